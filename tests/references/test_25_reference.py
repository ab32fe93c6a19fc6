"""Kata 25's reference against torch's attention with a dense mask, and transformers' window."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close
from transformers.masking_utils import sliding_window_causal_mask_function

from solutions.ex25_sparse import sparse_attention, sparse_mask


@pytest.mark.parametrize("T", [1, 4, 37])
@pytest.mark.parametrize("window", [1, 2, 8, 50])
@pytest.mark.parametrize("n_global", [0, 1, 5])
def test_agrees_with_a_dense_mask(T, window, n_global):
    torch.manual_seed(0)
    qkv = [torch.randn(2, 3, T, d, dtype=torch.float64, requires_grad=True) for d in (6, 6, 7)]
    positions = torch.arange(T)
    mask = sliding_window_causal_mask_function(window)(0, 0, positions[:, None], positions)
    mask[:, :n_global] = True
    mask = mask.tril()
    assert torch.equal(sparse_mask(T, window, n_global), mask)

    ours = sparse_attention(*qkv, window, n_global)
    theirs = scaled_dot_product_attention(*qkv, mask)
    assert_close(ours, theirs, rtol=0, atol=1e-12)
    push = torch.randn_like(ours)
    gradients = [torch.autograd.grad(output, qkv, push) for output in (ours, theirs)]
    assert_close(*gradients, rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_with_a_wide_window(dtype):
    torch.manual_seed(0)
    T, window, n_global = 1024, 512, 4
    q, k, v = torch.randn(3, T, 4)
    inputs = [x.to(dtype) for x in (q, k, 5 + v)]
    mask = sparse_mask(T, window, n_global)
    exact = scaled_dot_product_attention(*(x.double() for x in inputs), mask)
    ours = sparse_attention(*inputs, window, n_global)
    assert_close(ours, exact.to(dtype), rtol=2 * torch.finfo(dtype).eps, atol=0)
