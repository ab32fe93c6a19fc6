"""Kata 13's reference against the logits processors and `generate` of `transformers`."""

import pytest
import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from solutions.ex13_sampling import generate, probabilities, top_k, top_p


@pytest.mark.parametrize("temperature", [0.3, 1.0, 2.5])
@pytest.mark.parametrize(("k", "p"), [(1, 1.0), (7, 0.6), (80, 0.9), (80, 1e-6), (7, 1.0)])
def test_the_three_controls_agree(temperature, k, p):
    torch.manual_seed(0)
    logits = expected = 2 * torch.randn(20, 50, dtype=torch.float64)
    for warper in TemperatureLogitsWarper(temperature), TopKLogitsWarper(k), TopPLogitsWarper(p):
        expected = warper(None, expected)
    ours = top_p(top_k(probabilities(logits, temperature), k), p)
    torch.testing.assert_close(ours, expected.softmax(-1))


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 23, "n_positions": 16, "n_embd": 12, "n_head": 3, "n_layer": 2}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=None, eos_token_id=None)).eval()
    for parameter in model.parameters():
        parameter.data.normal_(std=0.5)
    return model


def test_greedy_tokens_agree(model):
    prompt = torch.randint(23, (5, 4))
    expected = model.generate(prompt, max_new_tokens=10, do_sample=False)
    assert generate(lambda tokens: model(tokens).logits, prompt, 10, 0).equal(expected)


def test_sampled_tokens_are_as_frequent(model):
    prompt = torch.randint(23, (1, 2)).repeat(4000, 1)
    settings = {"do_sample": True, "temperature": 0.7, "top_k": 6, "top_p": 0.8}
    theirs = model.generate(prompt, max_new_tokens=2, **settings)
    ours = generate(lambda tokens: model(tokens).logits, prompt, 2, 0.7, k=6, p=0.8)
    for step in -2, -1:
        shares = [tokens[:, step].bincount(minlength=23) / 4000 for tokens in (ours, theirs)]
        torch.testing.assert_close(*shares, atol=0.06, rtol=0)
