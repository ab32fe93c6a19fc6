"""Kata 14's reference against `transformers`, on the real GPT-2."""

import torch
from transformers import GPT2LMHeadModel

from demos.gpt2_weights import REPOSITORY, load_gpt2
from demos.hub import Checkpoint
from solutions.ex11_gpt import GPTConfig
from solutions.ex14_kv_cache import CachedGPT, KVCache, generate


@torch.no_grad()
def test_chunked_logits_and_greedy_text_agree():
    checkpoint = Checkpoint(REPOSITORY)
    ours = load_gpt2(CachedGPT, GPTConfig, checkpoint)
    theirs = GPT2LMHeadModel.from_pretrained(REPOSITORY).eval()
    text = "A cache keeps the keys and values of earlier tokens, so that the model can"
    prompt = torch.tensor([checkpoint.tokenizer().encode(text).ids])

    caches = [KVCache() for _ in ours.blocks]
    chunks = prompt.tensor_split([6, 7, 10], dim=1)
    logits = torch.cat([ours.step(chunk, caches) for chunk in chunks], dim=1)
    difference = (logits - theirs(prompt).logits).abs().max().item()
    print(f"GPT-2 in chunks: the largest difference in logits is {difference:.1e}")
    assert difference < 1e-3

    mask = torch.ones_like(prompt)
    expected = theirs.generate(prompt, attention_mask=mask, max_new_tokens=20, do_sample=False)
    assert torch.equal(generate(ours, prompt, 20), expected)
