"""Kata 18's reference against the rotary embedding of `transformers`' Llama."""

import pytest
import torch
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding, apply_rotary_pos_emb

from solutions.ex18_rope import rope


@pytest.mark.parametrize(("start", "base"), [(0, 10000.0), (37, 50.0), (900, 500000.0)])
def test_queries_and_keys_agree(start, base):
    torch.manual_seed(0)
    settings = {"rope_type": "default", "rope_theta": base}
    config = LlamaConfig(hidden_size=48, num_attention_heads=4, rope_parameters=settings)
    q, k = torch.randn(3, 4, 7, 12), torch.randn(3, 2, 7, 12)
    tables = LlamaRotaryEmbedding(config)(q, start + torch.arange(7)[None])
    ours, theirs = (rope(q, start, base), rope(k, start, base)), apply_rotary_pos_emb(q, k, *tables)
    # Rounding in a speed is multiplied by the position.
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5 + 3e-7 * start)


def test_scores_depend_on_distance_alone():
    torch.manual_seed(0)
    q, k = torch.randn(2, 7, 12)
    here, there = (rope(q, start) @ rope(k, start).T for start in (0, 50))
    torch.testing.assert_close(here, there, rtol=0, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_at_position_131072(dtype):
    torch.manual_seed(0)
    x, start = torch.randn(7, 64).to(dtype), 131072
    speeds = 10000.0 ** -(torch.arange(32).double() / 32)
    angles = torch.arange(start, start + 7)[:, None] * speeds
    turned = torch.complex(*x.double().chunk(2, -1)) * torch.exp(1j * angles)
    exact = torch.cat([turned.real, turned.imag], -1).to(dtype)
    # This far out, float32 rounds an angle by up to 0.01.
    torch.testing.assert_close(rope(x, start), exact, rtol=torch.finfo(dtype).eps, atol=0.03)
