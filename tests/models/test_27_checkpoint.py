"""The published GPT-2 with kata 27's adapters, and with them merged, against `peft`."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import GPT2LMHeadModel

from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2
from demos.hub import Checkpoint
from solutions.ex11_gpt import GPT, GPTConfig
from solutions.ex13_sampling import generate
from solutions.ex27_lora import add_lora, merge


@torch.no_grad()
def test_logits_and_greedy_text_agree():
    torch.manual_seed(0)
    checkpoint = Checkpoint(REPOSITORY)
    _, prompt = encode_prompt(checkpoint, "The capital of the Moon is", 8)
    ours = load_gpt2(GPT, GPTConfig, checkpoint)
    add_lora(ours, ["up"], 4, 12)
    settings = LoraConfig(r=4, lora_alpha=12, target_modules=["c_fc"], fan_in_fan_out=True)
    theirs = get_peft_model(GPT2LMHeadModel.from_pretrained(REPOSITORY), settings).eval()
    for block, twin in zip(ours.blocks, theirs.transformer.h, strict=True):
        twin.mlp.c_fc.lora_A.default.weight.copy_(block.ffn.up.a)
        twin.mlp.c_fc.lora_B.default.weight.copy_(block.ffn.up.b.normal_(std=0.05))

    text = theirs.generate(prompt, max_new_tokens=8, do_sample=False)
    expected = theirs(text).logits
    adapted = (ours(text) - expected).abs().max().item()
    for block in ours.blocks:
        block.ffn.up = merge(block.ffn.up)
    merged = (ours(text) - expected).abs().max().item()
    print(f"GPT-2 with LoRA: logits differ by {adapted:.1e}, and by {merged:.1e} once merged")
    assert max(adapted, merged) < 1e-3
    assert generate(ours, prompt, 8, temperature=0).equal(text)
