"""Kata 19's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch

POINTS = {"alibi_slopes": 3, "alibi_bias": 3, "alibi_attention": 4}
pytestmark = pytest.mark.refuse("attention")
RESULTS = "the context", "the weights"


@pytest.mark.task("alibi_slopes")
def test_slopes_for_powers_of_two_and_other_counts(ex, draw, observe):
    powers, others = (8, 4, 16, 64, 2, 1), (6, 12, 3, 5, 7, 15, 17)
    for n_heads in *powers, *others, *draw.integers(18, 256, 5).tolist():
        observe.call(ex.alibi_slopes, n_heads, gives="the slopes")


@pytest.mark.task("alibi_bias")
def test_penalty_grows_with_distance(ex, draw, observe):
    H, Tq, Tk = sorted(draw.sizes(3))
    slopes = draw.normal(H).exp()
    for lengths in (Tq, Tk), (Tk, Tk), (1, Tk):
        observe.call(ex.alibi_bias, slopes, *lengths, gives="the bias")
    observe.call(ex.alibi_bias, slopes[:1].double(), 1, 1, gives="the bias")


@pytest.mark.task("alibi_bias")
def test_neighbours_stay_apart_in_half_precision(ex, draw, observe):
    slopes = draw.normal(3).clamp(-1, 1).exp()
    for dtype, n_keys in (torch.bfloat16, 1100), (torch.float16, 4200):
        bias = observe.call(ex.alibi_bias, slopes.to(dtype), 2, n_keys, gives="the bias")
        observe("the bias of the last five keys", bias[..., -5:])


@pytest.mark.task("alibi_bias")
def test_bias_on_the_device(ex, draw, observe, device):
    H, Tq, Tk = sorted(draw.sizes(3))
    observe.gradients(ex.alibi_bias, draw.normal(H).exp().to(device), Tq, Tk, tolerance=2e-2)


def heads(draw, H):
    """q, k and v, with fewer queries than keys."""
    others = [size for size in draw.sizes(6) if size != H]
    B, Tq, d, dv, Tk = sorted(others)[:5]
    return draw.normal(B, H, Tq, d), draw.normal(B, H, Tk, d), draw.normal(B, H, Tk, dv)


@pytest.mark.task("alibi_attention")
def test_each_head_prefers_near_keys(ex, draw, observe):
    for H in (6, 8):
        q, k, v = heads(draw, H)
        observe.call(ex.alibi_attention, draw.normal(*k.shape), k, v, gives=RESULTS)
        observe.call(ex.alibi_attention, q, k, v, gives=RESULTS)


@pytest.mark.task("alibi_attention")
def test_one_query_after_a_long_text(ex, draw, observe):
    q, k, v = draw.normal(1, 1, 1, 3), draw.normal(1, 1, 2100, 3), draw.normal(1, 1, 2100, 2)
    observe.call(ex.alibi_attention, q, k, v, gives=RESULTS)


@pytest.mark.task("alibi_attention")
def test_later_keys_stay_hidden_whatever_their_scores(ex, draw, observe):
    q, k, v = (part.double() for part in heads(draw, 3))
    q[..., 0], k[..., 0], k[:, :, -1, 0] = 200, -200, 200  # the last key is by far the best match
    observe.call(ex.alibi_attention, q, k, v, gives=RESULTS, tolerance=1e-2)


@pytest.mark.task("alibi_attention")
def test_attention_keeps_the_dtype(ex, draw, observe):
    observe.call(ex.alibi_attention, *(part.half() for part in heads(draw, 5)), gives=RESULTS)


@pytest.mark.task("alibi_attention")
def test_gradients_flow_through_attention(ex, draw, observe):
    observe.gradients(ex.alibi_attention, *heads(draw, 7))


@pytest.mark.task("alibi_attention")
def test_attention_on_the_device(ex, draw, observe, device):
    q, k, v = (part.to(device) for part in heads(draw, 5))
    observe.gradients(ex.alibi_attention, q, k, v, tolerance=2e-2)


HINTS = {
    "alibi_slopes": [
        "Get the powers of two right first. Every other count is made from two of those series.",
        "To find P, start at 1 and double for as long as the result is at most H. In the formula, "
        "h starts at 1.",
        "List the slopes for P heads. List those for 2P heads and keep every second one, starting "
        "with the first. Join the two lists, and keep the first H.",
    ],
    "alibi_bias": [
        "Make one [Tq, Tk] table of distances. Each head multiplies it by minus its slope.",
        "The keys stand at 0 to Tk - 1, and the queries at the last Tq of those. A column of "
        "positions minus a row of positions broadcasts to a table.",
        "Make integer positions on the device of slopes, subtract, and take the absolute value. "
        "Shape the slopes as [H, 1, 1], multiply, and give the result the dtype of the slopes.",
    ],
    "alibi_attention": [
        "It is kata 08's causal attention with one more step, between the scaling and the mask.",
        "Read H, Tq and Tk from the shapes. The slopes arrive in float32 on the CPU, so give them "
        "the dtype and device of q. The mask needs the device too.",
        "Add the bias to the scaled scores, put -inf where the causal mask is False, and take the "
        "softmax over the keys. Those weights average the values.",
    ],
}
