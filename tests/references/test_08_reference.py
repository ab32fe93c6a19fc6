"""Kata 08's reference against torch's own attention and masks."""

import itertools

import pytest
import torch
from torch import nn
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from solutions.ex08_masks import (
    MaskedMultiHeadAttention,
    causal_mask,
    masked_attention,
    padding_mask,
)

B, H, Tq, Tk, d = 2, 3, 5, 7, 4
CHOICES = (B, 1), (H, 1), (Tq, 1), (Tk, 1)
SHAPES = [shape for missing in range(5) for shape in itertools.product(*CHOICES[missing:])]


@pytest.fixture
def qkv():
    torch.manual_seed(0)
    return [torch.randn(B, H, T, d, dtype=torch.float64, requires_grad=True) for T in (Tq, Tk, Tk)]


def test_causal_mask_is_aligned_to_the_lower_right(qkv):
    expected = scaled_dot_product_attention(*qkv, causal_lower_right(Tq, Tk))
    assert_close(masked_attention(*qkv, causal_mask(Tq, Tk))[0], expected)
    assert_close(causal_mask(Tk, Tk), nn.Transformer.generate_square_subsequent_mask(Tk) == 0)


def test_padding_mask_matches_pad_sequence():
    lengths = [3, 0, Tk]
    expected = nn.utils.rnn.pad_sequence([torch.ones(n) for n in lengths], batch_first=True)
    assert_close(padding_mask(torch.tensor(lengths), Tk), expected.bool()[:, None, None])


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_context_and_gradients_match_the_built_in(qkv, shape):
    mask = torch.rand(shape) < 0.5  # with rows that allow no key
    ours = masked_attention(*qkv, mask)[0]
    theirs = scaled_dot_product_attention(*qkv, mask.expand(B, H, Tq, Tk))
    assert_close(ours, theirs)
    probe = torch.randn_like(ours)
    assert_close(torch.autograd.grad(ours, qkv, probe), torch.autograd.grad(theirs, qkv, probe))


def test_float16_with_an_empty_sequence(qkv):
    mask = causal_mask(Tq, Tk) & padding_mask(torch.tensor([4, 0]), Tk)
    ours = masked_attention(*(x.half() for x in qkv), mask)[0]
    assert_close(ours.double(), scaled_dot_product_attention(*qkv, mask), atol=5e-3, rtol=0)
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(ours.sum(), qkv))


def test_layer_matches_multihead_attention():
    torch.manual_seed(0)
    ours = MaskedMultiHeadAttention(H * d, H)
    theirs = nn.MultiheadAttention(H * d, H, batch_first=True)
    projections = ours.w_q, ours.w_k, ours.w_v
    theirs.in_proj_weight.data = torch.cat([layer.weight.data for layer in projections])
    theirs.in_proj_bias.data = torch.cat([layer.bias.data for layer in projections])
    theirs.out_proj.load_state_dict(ours.w_o.state_dict())
    q, k, v = (torch.randn(B, T, H * d) for T in (Tq, Tk, Tk))
    causal, padding = causal_mask(Tq, Tk), padding_mask(torch.tensor([Tk, 3]), Tk)
    # In nn.MultiheadAttention, True means hidden.
    expected, _ = theirs(q, k, v, key_padding_mask=~padding[:, 0, 0], attn_mask=~causal)
    assert_close(ours(q, k, v, causal & padding), expected)
    assert_close(ours(q, k, v), theirs(q, k, v)[0])
