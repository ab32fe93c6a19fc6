"""The published GPT-2 in kata 11's reference, run by kata 13's loop, against `transformers`."""

import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2
from demos.hub import Checkpoint
from solutions.ex11_gpt import GPT, GPTConfig
from solutions.ex13_sampling import generate

TEXT = "Alan Turing theorized that computers would one day become"


@torch.no_grad()
def test_logits_and_greedy_text_agree():
    checkpoint = Checkpoint(REPOSITORY)
    tokenizer, prompt = encode_prompt(checkpoint, TEXT, 16)
    assert prompt[0].tolist() == AutoTokenizer.from_pretrained(REPOSITORY)(TEXT).input_ids
    ours = load_gpt2(GPT, GPTConfig, checkpoint)
    theirs = GPT2LMHeadModel.from_pretrained(REPOSITORY).eval()

    expected = theirs.generate(prompt, max_new_tokens=16, do_sample=False)
    difference = (ours(expected) - theirs(expected).logits).abs().max().item()
    print(f"GPT-2: logits differ by {difference:.1e}: {tokenizer.decode(expected[0].tolist())!r}")
    assert difference < 1e-3
    assert generate(ours, prompt, 16, temperature=0).equal(expected)
