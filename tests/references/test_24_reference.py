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


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_at_32768_keys(dtype, causal):
    torch.manual_seed(0)
    Tq, Tk = 4, 32768
    # Even weights and values of one sign make the running sums as large as they can be.
    q, k, v = 0.1 * torch.randn(Tq, 64), torch.randn(Tk, 64), 3 + torch.randn(Tk, 64)
    inputs = [x[None, None].to(dtype) for x in (q, k, v)]
    mask = torch.ones(Tq, Tk, dtype=torch.bool).tril(Tk - Tq) if causal else None
    ours = flash_attention(*inputs, 64, causal)
    theirs = scaled_dot_product_attention(*inputs, attn_mask=mask)
    exact = scaled_dot_product_attention(*(x.double() for x in inputs), attn_mask=mask)
    eps = torch.finfo(dtype).eps
    torch.testing.assert_close(ours, theirs, atol=0, rtol=eps)
    torch.testing.assert_close(ours.double(), exact, atol=0, rtol=eps / 2)


def test_dot_products_too_large_for_float16():
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 1, 9, 64)
    inputs = [x.half() for x in (q + 35, k + 35, v)]  # the scaled scores are near 10,000
    exact = scaled_dot_product_attention(*(x.double() for x in inputs))
    torch.testing.assert_close(flash_attention(*inputs, 4), exact.half(), atol=1e-2, rtol=0)
