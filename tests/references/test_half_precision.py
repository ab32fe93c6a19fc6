"""Katas 01 to 15 in half precision, on long, wide and large inputs, against float64.

The katas' own tests use small numbers, so that an answer may stay in half precision. The references
are held to more: no overflow where the result fits, and an error of only a few roundings.
"""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from solutions.ex01_qkv import project
from solutions.ex02_scaling import scaled_scores
from solutions.ex03_softmax import attention, softmax_rows
from solutions.ex04_heads import MultiHeadAttention
from solutions.ex05_positions import PositionalEncoding
from solutions.ex06_block import LayerNorm, TransformerBlock
from solutions.ex07_gpu_parity import Encoder, mean_pool
from solutions.ex08_masks import masked_attention
from solutions.ex09_feed_forward import RMSNorm, SwiGLU, gelu
from solutions.ex10_encoder_decoder import Transformer
from solutions.ex11_gpt import GPTConfig
from solutions.ex12_training import next_token_loss
from solutions.ex13_sampling import probabilities, top_k, top_p
from solutions.ex14_kv_cache import CachedGPT, KVCache
from solutions.ex15_bert import BERT, BERTConfig, masked_loss

LONG = 2**17  # more ones than float16 can add up


@pytest.fixture(params=[torch.float16, torch.bfloat16], ids=["float16", "bfloat16"])
def dtype(request):
    torch.manual_seed(0)
    return request.param


def converted(inputs, dtype):
    return [x.to(dtype) if torch.is_tensor(x) and x.is_floating_point() else x for x in inputs]


def check(dtype, ours, exact, *inputs, roundings=2):
    """Both get the same rounded inputs: `ours` in half precision, and `exact` in float64."""
    inputs = converted(inputs, dtype)
    got, wanted = ours(*inputs), exact(*converted(inputs, torch.float64))
    assert got.dtype == dtype
    assert (got.double() - wanted).norm() / wanted.norm() < roundings * torch.finfo(dtype).eps


def check_module(dtype, module, *inputs, roundings=2):
    ours = module.to(dtype).eval()
    with torch.no_grad():
        check(dtype, ours, copy.deepcopy(ours).double(), *inputs, roundings=roundings)


def gradient_of(function):
    def gradient(x):
        output = function(x.requires_grad_())
        direction = (torch.arange(output.numel()) % 5 - 2).reshape(output.shape)
        return torch.autograd.grad(output, x, direction.to(output))[0]

    return gradient


def test_a_wide_projection(dtype):
    x, weight = 300 * torch.randn(8, 4096), torch.randn(64, 4096) / 64
    check(dtype, project, F.linear, x, weight, torch.randn(64))


def test_scores_that_fit_only_once_they_are_scaled(dtype):
    q = 30 * torch.randn(8, 128)
    check(dtype, scaled_scores, lambda q, k: q @ k.T / 128**0.5, q, q)


def test_softmax_of_a_long_flat_row(dtype):
    # In float16 these weights are so small that they have fewer digits than usual.
    check(dtype, softmax_rows, lambda x: x.softmax(-1), 0.1 * torch.randn(2, LONG), roundings=4)


@pytest.mark.parametrize(("size", "n_keys"), [(0.1, LONG), (5, 512), (300, 512)])
def test_attention_over_many_keys_or_large_scores(dtype, size, n_keys):
    q, k, v = size * torch.randn(16, 32), size * torch.randn(n_keys, 32), torch.randn(n_keys, 8)
    exact = F.scaled_dot_product_attention
    check(dtype, lambda *inputs: attention(*inputs)[0], exact, q, k, v)
    mask = torch.rand(16, n_keys) < 0.9
    check(dtype, lambda *inputs: masked_attention(*inputs)[0], exact, q, k, v, mask)


@pytest.mark.parametrize(("centre", "size"), [(0, 300), (300, 3), (0, 1e-3)])
def test_norms_of_large_offset_and_tiny_tokens(dtype, centre, size):
    x = centre + size * torch.randn(4, 4096)
    for ours, exact in (
        (LayerNorm(4096), nn.LayerNorm(4096)),
        (RMSNorm(4096), nn.RMSNorm(4096, 1e-6)),
    ):
        ours, exact = ours.to(dtype), exact.double()
        check(dtype, ours, exact, x)
        check(dtype, gradient_of(ours), gradient_of(exact), x)


def test_an_eps_that_float16_cannot_hold(dtype):
    assert not LayerNorm(8, eps=1e-12).to(dtype)(torch.ones(8, dtype=dtype)).any()


@pytest.mark.parametrize(("centre", "T"), [(300, 4096), (0.1, LONG)])
def test_pooling_a_long_sequence(dtype, centre, T):
    x = centre * (1 + torch.rand(1, T, 4))
    check(dtype, mean_pool, lambda x, _: x[:, :-3].mean(1), x, torch.tensor([T - 3]))


@pytest.mark.parametrize("form", ["none", "tanh"])
@pytest.mark.parametrize("size", [1, 300])
def test_gelu_and_its_gradient(dtype, form, size):
    ours, exact = (lambda x: gelu(x, form == "tanh")), nn.GELU(form)
    x = size * torch.randn(4096)
    check(dtype, ours, exact, x)
    check(dtype, gradient_of(ours), gradient_of(exact), x)


@pytest.mark.parametrize(("T", "V", "size"), [(16384, 50, 3), (4, LONG, 0.1)])
def test_losses_of_a_large_batch_or_vocabulary(dtype, T, V, size):
    logits, tokens = size * torch.randn(1, T, V), torch.randint(V, (1, T))

    def exact(logits, labels):
        return F.cross_entropy(logits[0], labels[0])

    def exact_shifted(logits, tokens, _):
        return exact(logits[:, :-1], tokens[:, 1:])

    check(dtype, masked_loss, exact, logits, tokens)
    check(dtype, next_token_loss, exact_shifted, logits, tokens, torch.tensor([T]))


@pytest.mark.parametrize("temperature", [0.001, 0.7])
def test_temperature_on_logits_like_gpt2s(dtype, temperature):
    logits = 3 * torch.randn(4, 50257) - 100
    check(dtype, probabilities, lambda x, t: (x / t).softmax(-1), logits, temperature)


def test_filters_keep_as_many_tokens_as_in_float64(dtype):
    probs = (2 * torch.randn(50257)).softmax(-1).to(dtype)
    for keep, limit in (top_k, 50), (top_p, 0.5), (top_p, 0.9), (top_p, 0.99):
        got, wanted = keep(probs, limit), keep(probs.double(), limit)
        assert got.dtype == dtype
        assert abs(got.count_nonzero() - wanted.count_nonzero()) <= 1
        assert got.double().sum().item() == pytest.approx(1, abs=torch.finfo(dtype).eps)


def test_layers_on_large_tokens(dtype):
    x = torch.randn(1, 64, 256)
    check_module(dtype, PositionalEncoding(256), torch.randn(1, 5000, 256))
    check_module(dtype, SwiGLU(256, 512), 100 * x)
    # Attention this sharp magnifies the rounding of the projected queries and keys.
    check_module(dtype, MultiHeadAttention(256, 4), 300 * x, roundings=20)
    check_module(dtype, TransformerBlock(256, 4, 512), 300 * x, roundings=20)


def test_whole_models(dtype):
    tokens, lengths = torch.randint(100, (1, 128)), torch.tensor([120])
    sizes = 100, 128, 4, 256, 2
    check_module(dtype, Encoder(*sizes), tokens, roundings=10)
    check_module(dtype, Transformer(*sizes), tokens, lengths, tokens, roundings=10)
    check_module(dtype, BERT(BERTConfig(100, 128, *sizes[1:])), tokens, tokens % 2, lengths)

    gpt = CachedGPT(GPTConfig(100, 128, *sizes[1:])).to(dtype)
    check_module(dtype, gpt, tokens)
    caches = [KVCache(), KVCache()]

    def in_chunks(tokens):
        return torch.cat([gpt.step(chunk, caches) for chunk in tokens.split(50, dim=1)], dim=1)

    check(dtype, in_chunks, copy.deepcopy(gpt).double(), tokens)
