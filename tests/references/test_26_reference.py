"""Kata 26's reference against the quadratic formula, and against torch's attention."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from solutions.ex26_linear import EPS, causal_linear_attention, linear_attention, recurrent_step


def by_steps(q, k, v):
    state, rows = None, []
    for token in zip(q.unbind(-2), k.unbind(-2), v.unbind(-2), strict=True):
        row, state = recurrent_step(*token, state)
        rows.append(row)
    return torch.stack(rows, -2)


@pytest.mark.parametrize("T", [1, 4, 37])
@pytest.mark.parametrize("form", [linear_attention, causal_linear_attention, by_steps])
def test_agrees_with_the_quadratic_formula(form, T):
    torch.manual_seed(0)
    qkv = [torch.randn(2, 3, T, d, dtype=torch.float64, requires_grad=True) for d in (6, 6, 7)]
    q, k, v = qkv
    similarity = torch.where(q > 0, q + 1, q.exp()) @ torch.where(k > 0, k + 1, k.exp()).mT
    if form is not linear_attention:
        similarity = similarity.tril()
    ours, theirs = form(*qkv), similarity / (similarity.sum(-1, keepdim=True) + EPS) @ v
    assert_close(ours, theirs, rtol=0, atol=1e-12)
    push = torch.randn_like(ours)
    gradients = [torch.autograd.grad(output, qkv, push) for output in (ours, theirs)]
    assert_close(*gradients, rtol=0, atol=1e-12)

    # A softmax of log similarities gives the same weights, but for EPS.
    built_in = scaled_dot_product_attention(0 * q, k, v, similarity.detach().log())
    assert_close(ours, built_in, rtol=0, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    ("form", "T"), [(linear_attention, 32768), (causal_linear_attention, 32768), (by_steps, 2048)]
)
def test_half_precision_on_a_long_text(form, T, dtype):
    torch.manual_seed(0)
    q, k, v = (x.to(dtype) for x in (*torch.randn(2, T, 64), 3 + torch.randn(T, 2)))
    ours = form(q, k, v)
    query, keys = (torch.where(x > 0, x + 1, x.exp()) for x in (q[-1].double(), k.double()))
    similarity = keys @ query  # the last query sees every key, in each form
    exact = similarity / similarity.sum() @ v.double()
    assert ours.isfinite().all()
    assert_close(ours[-1], exact.to(dtype), rtol=torch.finfo(dtype).eps, atol=0)
