"""Kata 19's reference against BLOOM, as `transformers` has it."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from transformers import BloomConfig, BloomModel
from transformers.models.bloom.modeling_bloom import build_alibi_tensor

from solutions.ex04_heads import merge_heads
from solutions.ex19_alibi import alibi_attention, alibi_bias, alibi_slopes


def test_slopes_and_bias_match_bloom():
    for H in range(1, 129):
        theirs = build_alibi_tensor(torch.ones(1, 5), H, torch.float32)  # [H, 1, Tk]
        assert_close(alibi_slopes(H), theirs[:, 0, 1], atol=0, rtol=1e-5)
        # BLOOM's bias differs by a constant in each row, which the softmax ignores.
        assert_close(alibi_bias(alibi_slopes(H), 1, 5), theirs - theirs[..., -1:])


@pytest.mark.parametrize("H", [1, 6, 8, 12])
@pytest.mark.parametrize("n_queries", [9, 3, 1])
def test_attention_matches_bloom(H, n_queries):
    torch.manual_seed(0)
    config = BloomConfig(vocab_size=17, hidden_size=4 * H, n_head=H, n_layer=1)
    model = BloomModel(config).eval()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)
    layer, seen = model.h[0].self_attention, {}
    layer.query_key_value.register_forward_hook(lambda _, x, out: seen.update(qkv=out))
    layer.dense.register_forward_pre_hook(lambda _, x: seen.update(context=x[0]))
    theirs = model(torch.randint(17, (2, 9)), output_attentions=True).attentions[0]

    q, k, v = seen["qkv"].unflatten(-1, (H, 3, 4)).permute(3, 0, 2, 1, 4)
    context, weights = alibi_attention(q[:, :, -n_queries:], k, v)
    print(f"largest difference: {(weights - theirs[:, :, -n_queries:]).abs().max():.1e}")
    assert_close(weights, theirs[:, :, -n_queries:])
    assert_close(merge_heads(context), seen["context"][:, -n_queries:])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_at_100000_keys(dtype):
    torch.manual_seed(0)
    H, Tk, eps = 8, 100_000, torch.finfo(dtype).eps
    exact = -alibi_slopes(H).double()[:, None, None] * torch.arange(Tk).flip(0)  # [H, 1, Tk]
    assert_close(alibi_bias(alibi_slopes(H).to(dtype), 1, Tk), exact.to(dtype), rtol=eps, atol=0)

    q, k, v = (torch.randn(1, H, T, 4).to(dtype) for T in (1, Tk, Tk))
    theirs = nn.functional.scaled_dot_product_attention(q.double(), k.double(), v.double(), exact)
    assert_close(alibi_attention(q, k, v)[0], theirs.to(dtype), rtol=0, atol=2 * eps)
