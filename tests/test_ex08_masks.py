"""Kata 08's tests. Kata 01's explain `ex`, `draw` and `observe`, and kata 07's `device`."""

import itertools

import pytest
import torch

POINTS = {
    "causal_mask": 1.5,
    "padding_mask": 1.5,
    "masked_attention": 4,
    "MaskedMultiHeadAttention": 3,
}
pytestmark = pytest.mark.refuse("attention")
LAYERS = "w_q", "w_k", "w_v", "w_o"
BOTH = "the context", "the weights"
PRECISIONS = (torch.float32, 2e-2), (torch.float16, 5e-2)


def larger_sizes(draw):
    """Three pairs (Tq, Tk), from a range too wide for their masks to be remembered."""
    return [sorted(pair) for pair in draw.integers(2, 50, 3, 2).tolist()]


@pytest.mark.task("causal_mask")
def test_the_last_query_sees_every_key(ex, draw, observe):
    Tq, Tk = sorted(draw.sizes(2, low=3))
    for sizes in (Tk, Tk), (Tq, Tk), (Tq, Tk + 1), (1, Tk), (1, 1), *larger_sizes(draw):
        observe.call(ex.causal_mask, *sizes, gives="the mask")


@pytest.mark.task("causal_mask")
def test_causal_mask_on_the_device(ex, draw, observe, device):
    Tq, Tk = sorted(draw.sizes(2, low=3))
    for sizes in (Tk, Tk), (Tq, Tk), (1, Tk), *larger_sizes(draw):
        observe.call(ex.causal_mask, *sizes, device=device, gives="the mask")


@pytest.mark.task("padding_mask")
def test_keys_past_each_length_are_hidden(ex, draw, observe):
    (Tk,) = draw.sizes(1, low=6)
    for lengths in [2, Tk, 0, 1, Tk - 1], [3, 1], [2], [Tk, Tk], [0]:
        observe.call(ex.padding_mask, torch.tensor(lengths), Tk, gives="the mask")
    observe.call(ex.padding_mask, torch.tensor([1, 0]), 1, gives="the mask")
    observe.call(ex.padding_mask, draw.integers(0, 4 * Tk, 7), 4 * Tk, gives="the mask")


@pytest.mark.task("padding_mask")
def test_padding_mask_on_the_device(ex, draw, observe, device):
    (Tk,) = draw.sizes(1, low=20)
    lengths = torch.cat([torch.tensor([2, Tk, 0]), draw.integers(0, Tk, 6)])
    observe.call(ex.padding_mask, lengths.to(device), Tk, gives="the mask")


def coin_flips(draw, *shape):
    """A random mask, which hides something and allows something if it has room to."""
    mask = draw.integers(0, 3, *shape) > 0
    mask.view(-1)[0] = False
    mask.view(-1)[-1] = True
    return mask


def mixed_mask(draw, *shape):
    """Every row hides its second key, and allows its first and its last."""
    mask = coin_flips(draw, *shape)
    mask[..., 1] = False
    mask[..., 0] = mask[..., -1] = True
    return mask


def with_empty_rows(mask):
    """In mask [B, H, Tq, Tk], leave no key to one query of one head, and to a whole sequence."""
    mask[0, 0, 1] = mask[-1] = False
    return mask


def attention_inputs(draw):
    B, H, Tq, Tk, d, dv = draw.sizes(6)
    Tq, Tk = sorted([Tq, Tk])
    q, k, v = draw.normal(B, H, Tq, d), draw.normal(B, H, Tk, d), draw.normal(B, H, Tk, dv)
    return q, k, v, mixed_mask(draw, B, H, Tq, Tk)


@pytest.mark.task("masked_attention")
def test_hidden_keys_get_no_weight(ex, draw, observe):
    q, k, v, mask = attention_inputs(draw)
    _, weights = observe.call(ex.masked_attention, q, k, v, mask, gives=BOTH)
    observe.fact((weights[~mask] == 0).all(), "A hidden key's weight must be exactly 0.")
    for first in (0,), (0, 0):  # fewer leading axes, and none
        inputs = (tensor[first].double() for tensor in (q, k, v))
        observe.call(ex.masked_attention, *inputs, mask=mask[first], gives=BOTH)


@pytest.mark.task("masked_attention")
def test_no_mask_allows_every_key(ex, draw, observe):
    q, k, v, _ = attention_inputs(draw)
    observe.call(ex.masked_attention, q, k, v, gives=BOTH)
    observe.call(ex.masked_attention, q.half(), k.half(), v.half(), None, gives=BOTH)
    observe.gradients(ex.masked_attention, q, k, v)


@pytest.mark.task("masked_attention")
def test_a_row_with_no_key_gives_zeros(ex, draw, observe):
    q, k, v, mask = attention_inputs(draw)
    mask = with_empty_rows(mask)
    context, weights = observe.call(ex.masked_attention, q, k, v, mask, gives=BOTH)
    zeros = (context[-1] == 0).all() and (weights[~mask] == 0).all()
    observe.fact(zeros, "A row with no allowed key must give exact zeros.")
    observe.gradients(ex.masked_attention, q, k, v, mask)


@pytest.mark.task("masked_attention")
def test_masks_of_every_shape_that_broadcasts(ex, draw, observe):
    B, H, Tq, Tk = 2, 3, 5, 4  # more queries than keys, this time
    q, k, v = draw.normal(B, H, Tq, 7), draw.normal(B, H, Tk, 7), draw.normal(B, H, Tk, 1)
    choices = (B, 1), (H, 1), (Tq, 1), (Tk, 1)
    for missing in range(5):  # how many leading axes the mask leaves out
        for shape in itertools.product(*choices[missing:]):
            observe.call(ex.masked_attention, q, k, v, coin_flips(draw, *shape), gives=BOTH)


@pytest.mark.task("masked_attention")
def test_half_precision(ex, draw, observe):
    q, k, v, mask = attention_inputs(draw)
    for dtype in torch.float16, torch.bfloat16:
        inputs = (tensor.to(dtype) for tensor in (q / 2, k, v))
        observe.call(ex.masked_attention, *inputs, with_empty_rows(mask), gives=BOTH)


@pytest.mark.task("masked_attention")
def test_the_mask_wins_over_huge_scores(ex, draw, observe):
    # With d = 1, each score is a plain product: here, +-20,000.
    q = torch.tensor([[100.0], [-100], [100], [-100]])
    k, v = torch.tensor([[-200.0], [200], [-200]]), draw.normal(3, 2)
    mask = torch.tensor([[1, 0, 1], [0, 1, 0], [0, 0, 0], [1, 1, 0]]).bool()
    for dtype in torch.float32, torch.float16:
        q, k, v = q.to(dtype), k.to(dtype), v.to(dtype)
        observe.call(ex.masked_attention, q, k, v, mask, gives=BOTH)
        observe.call(ex.masked_attention, q, -k.abs(), v, mask, gives=BOTH)
        observe.call(ex.masked_attention, q, k, v, gives=BOTH)


@pytest.mark.task("masked_attention")
def test_attention_on_the_device(ex, draw, observe, device):
    q, k, v, mask = attention_inputs(draw)
    mask = with_empty_rows(mask).to(device)
    for dtype, tolerance in PRECISIONS:
        inputs = [tensor.to(device, dtype) for tensor in (q, k, v)]
        observe.gradients(ex.masked_attention, *inputs, mask, tolerance=tolerance)
    observe.call(ex.masked_attention, *inputs, gives=BOTH)


def layer_and_inputs(ex, draw):
    B, H, Tq, Tk, d = draw.sizes(5)
    Tq, Tk = sorted([Tq, Tk])
    layer = draw.weights(ex.MaskedMultiHeadAttention(H * d, H), *LAYERS)
    q, k, v = (draw.normal(B, T, H * d) for T in (Tq, Tk, Tk))
    return layer, q, k, v, mixed_mask(draw, B, H, Tq, Tk)


@pytest.mark.task("MaskedMultiHeadAttention")
def test_self_attention_and_cross_attention(ex, draw, observe):
    layer, q, k, v, mask = layer_and_inputs(ex, draw)
    observe.call(layer, draw.normal(*k.shape), k, v, mask[0, 0, 0], gives="the output")
    observe.call(layer, q, k, v, mask=mask, gives="the output")
    observe.call(layer, q, q, q, gives="the output")
    observe.call(layer, k, q, q, gives="the output")  # more queries than keys
    one_token = q[:1, :1].double(), k[:1].double(), v[:1].double()
    observe.call(layer.double().eval(), *one_token, mask[:1, :, :1], gives="the output")


@pytest.mark.task("MaskedMultiHeadAttention")
def test_the_mask_is_used_as_it_is(ex, draw, observe):
    layer, q, k, v, mask = layer_and_inputs(ex, draw)
    B, H, Tq, Tk = mask.shape
    for shape in (Tq, Tk), (B, 1, 1, Tk), (B, 1, Tq, Tk), (H, Tq, Tk), (B, 1, Tq, 1), (H, 1, 1):
        observe.call(layer, q, k, v, coin_flips(draw, *shape), gives="the output")
    observe.gradients(layer, q, k, v, with_empty_rows(mask))


@pytest.mark.task("MaskedMultiHeadAttention")
def test_layer_on_the_device(ex, draw, observe, device):
    layer, q, k, v, mask = layer_and_inputs(ex, draw)
    mask = with_empty_rows(mask).to(device)
    inputs = [tensor.to(device) for tensor in (q, k, v)]
    observe.gradients(layer.to(device), *inputs, mask, tolerance=2e-2)
    observe.call(layer, *inputs, gives="the output", tolerance=2e-2)
    observe.call(layer.half(), *(tensor.half() for tensor in inputs), mask, gives="the output")


HINTS = {
    "causal_mask": [
        "Give every key and every query a position. A query may see a key that is not after it.",
        "The keys are at 0 to Tk - 1. The last query is at Tk - 1 too, so where is the first?",
        "The queries are at Tk - Tq to Tk - 1. Make both ranges on the device, turn the queries' "
        "into a column, and compare: broadcasting gives the [Tq, Tk] table.",
    ],
    "padding_mask": [
        "A key is real if its position is less than its sequence's length.",
        "Compare a range of Tk positions with lengths. Indexing with None adds an axis of size 1.",
        "Make the range on the device of lengths, and give lengths the shape [B, 1, 1, 1]. The "
        "comparison then broadcasts to [B, 1, 1, Tk].",
    ],
    "masked_attention": [
        "This is kata 03's attention with one more step: before the softmax, replace each hidden "
        "score with something so low that its exp is 0.",
        "masked_fill returns a new tensor, filled where its mask is True, so it needs the "
        "opposite of yours. A row that is all -inf turns into NaN; a finite fill does not.",
        "Fill with the lowest number that torch.finfo gives for the scores' dtype. A row with no "
        "key then comes out of the softmax uniform, so zero the hidden weights afterwards too.",
    ],
    "MaskedMultiHeadAttention": [
        "Start from kata 04's layer. Only the inputs and the attention call change.",
        "Each input goes through its own projection. split_heads reads the length from its "
        "argument, so Tq and Tk need no special care.",
        "Project and split q, k and v, and hand them to masked_attention with the mask untouched. "
        "Merge the context, and pass it through w_o.",
    ],
}
