"""Kata 14's reference against a tiny, random GPT-2 from `transformers`."""

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from demos.gpt2_weights import rename
from demos.hub import fill
from solutions.ex11_gpt import GPTConfig
from solutions.ex14_kv_cache import CachedGPT, KVCache, generate


@pytest.fixture
def models():
    torch.manual_seed(0)
    sizes = {"vocab_size": 31, "n_positions": 16, "n_embd": 20, "n_head": 4, "n_layer": 2}
    config = GPT2Config(**sizes, n_inner=11, bos_token_id=None, eos_token_id=None)
    theirs = GPT2LMHeadModel(config).double().eval().requires_grad_(False)
    for parameter in theirs.parameters():
        parameter.normal_(std=0.5)
    ours = CachedGPT(GPTConfig(31, 16, 20, 4, 11, 2)).double()
    fill(ours, rename(theirs.state_dict(), 2))
    return ours, theirs


def test_chunks_give_the_logits_and_caches_of_a_full_pass(models):
    ours, theirs = models
    tokens, caches = torch.randint(31, (3, 16)), [KVCache(), KVCache()]
    logits = [ours.step(chunk, caches) for chunk in tokens.split([6, 1, 2, 7], dim=1)]
    full = theirs(tokens, use_cache=True)
    torch.testing.assert_close(torch.cat(logits, dim=1), full.logits)
    for cache, layer in zip(caches, full.past_key_values.layers, strict=True):
        torch.testing.assert_close(cache.held, (layer.keys, layer.values))


def test_greedy_tokens_agree(models):
    ours, theirs = models
    prompt = torch.randint(31, (3, 5))
    mask = torch.ones_like(prompt)
    expected = theirs.generate(prompt, attention_mask=mask, max_new_tokens=11, do_sample=False)
    assert torch.equal(generate(ours, prompt, 11), expected)
