"""Kata 24's reference against torch's built-in attention."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from solutions.ex24_flash import flash_attention


@pytest.mark.parametrize("tile", [1, 4, 7, 64])
@pytest.mark.parametrize(
    ("Tq", "Tk", "causal"), [(13, 9, False), (13, 13, True), (6, 17, True), (1, 17, True)]
)
def test_contexts_and_gradients(Tq, Tk, causal, tile):
    torch.manual_seed(0)
    shapes = (Tq, 5), (Tk, 5), (Tk, 8)
    inputs = [torch.randn(2, 3, *shape, dtype=torch.float64).requires_grad_() for shape in shapes]
    mask = torch.ones(Tq, Tk, dtype=torch.bool).tril(Tk - Tq) if causal else None
    ours = flash_attention(*inputs, tile, causal)
    theirs = scaled_dot_product_attention(*inputs, attn_mask=mask)
    upstream = torch.randn_like(ours)
    results = [(out, *torch.autograd.grad(out, inputs, upstream)) for out in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-12, rtol=0)


def test_a_long_causal_sequence_in_float32():
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 2, 1000, 64)
    theirs = scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(flash_attention(q, k, v, 128, causal=True), theirs)
