"""Kata 21's reference against `transformers`, on the real SmolLM2."""

from itertools import islice

import torch
from transformers import AutoTokenizer, LlamaForCausalLM

from demos.demo_ex21_llama import answer
from demos.hub import Checkpoint
from demos.llama_weights import END, REPOSITORY, chat_prompt, load_llama
from solutions.ex14_kv_cache import KVCache
from solutions.ex21_llama import Llama, LlamaConfig


@torch.no_grad()
def test_chat_format_logits_and_greedy_text_agree():
    checkpoint, question = Checkpoint(REPOSITORY), "What is the capital of France?"
    tokenizer = checkpoint.tokenizer()
    ids = tokenizer.encode(chat_prompt(question), add_special_tokens=False).ids
    chat = AutoTokenizer.from_pretrained(REPOSITORY).apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    )
    assert chat["input_ids"].tolist() == [ids]

    ours = load_llama(Llama, LlamaConfig, checkpoint)
    theirs = LlamaForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32).eval()
    prompt, caches = chat["input_ids"], [KVCache() for _ in ours.blocks]
    expected = theirs(prompt).logits
    chunks = [ours(chunk, caches) for chunk in prompt.tensor_split([20, 21, 25], dim=1)]
    for way, logits in ("in one pass", ours(prompt)), ("in chunks", torch.cat(chunks, dim=1)):
        difference = (logits - expected).abs().max().item()
        print(f"SmolLM2 {way}: the largest difference in logits is {difference:.1e}")
        assert difference < 1e-3

    written = answer(ours, [KVCache() for _ in ours.blocks], ids, tokenizer.token_to_id(END))
    tokens = [token for token, _ in islice(written, 40)]
    print(f"{len(tokens)} greedy tokens: {tokenizer.decode(tokens)!r}")
    assert [ids + tokens] == theirs.generate(**chat, max_new_tokens=40, do_sample=False).tolist()
