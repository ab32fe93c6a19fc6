"""The published GPT-2's attention weights, captured by kata 30, against `transformers`."""

import torch
from transformers import GPT2LMHeadModel

from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2
from demos.hub import Checkpoint
from solutions.ex08_masks import causal_mask
from solutions.ex11_gpt import GPT, GPTConfig
from solutions.ex30_attention_maps import capture_maps


@torch.no_grad()
def test_every_head_agrees():
    checkpoint = Checkpoint(REPOSITORY)
    _, tokens = encode_prompt(checkpoint, "The cat that the dog chased ran up the old tree", 0)
    ours = load_gpt2(GPT, GPTConfig, checkpoint)
    theirs = GPT2LMHeadModel.from_pretrained(REPOSITORY, attn_implementation="eager").eval()
    expected = theirs(tokens, output_attentions=True)

    T = tokens.shape[1]
    maps = capture_maps(ours, tokens, [b.attention for b in ours.blocks], 12, causal_mask(T, T))
    weights = (maps - torch.stack(expected.attentions)).abs().max().item()
    logits = (ours(tokens) - expected.logits).abs().max().item()
    print(f"GPT-2: attention weights differ by {weights:.1e}, and logits after it by {logits:.1e}")
    assert weights < 1e-4
    assert logits < 1e-3
