"""Kata 03's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch

POINTS = {"softmax_rows": 5, "attention": 5}
pytestmark = pytest.mark.refuse("softmax", "attention")
RESULTS = "the context", "the weights"
FAR_OUT = 5e-3  # near 10,000, float32 numbers are 0.001 apart


@pytest.mark.task("softmax_rows")
def test_each_row_becomes_weights(ex, draw, observe):
    B, H, Tq, Tk = draw.sizes(4)
    for shape in [(Tk, Tk), (Tq, Tk), (B, H, Tq, Tk), (Tk,), (B, 1, 1)]:
        observe.call(ex.softmax_rows, 2 * draw.normal(*shape), gives="the weights")
    scores = draw.normal(B, Tq, Tk)
    for other_dtype in scores.double(), scores.half(), scores.bfloat16():
        observe.call(ex.softmax_rows, other_dtype, gives="the weights")


@pytest.mark.task("softmax_rows")
def test_huge_and_tiny_scores(ex, draw, observe):
    Tq, Tk = draw.sizes(2, low=3)
    for centre in (1e4, -1e4):
        scores = centre + draw.normal(Tq, Tk)
        observe.call(ex.softmax_rows, scores, gives="the weights", tolerance=FAR_OUT)


@pytest.mark.task("softmax_rows")
def test_scores_far_apart(ex, draw, observe):
    [Tk] = draw.sizes(1, low=4)
    rows_apart = draw.normal(3, Tk) + torch.tensor([[-1e4], [0.0], [1e4]])
    observe.call(ex.softmax_rows, rows_apart, gives="the weights", tolerance=FAR_OUT)
    within_a_row = draw.normal(3, Tk) - 1e4
    within_a_row[:, 1:3] += 2e4
    observe.call(ex.softmax_rows, within_a_row, gives="the weights", tolerance=FAR_OUT)


@pytest.mark.task("softmax_rows")
def test_minus_infinity_gets_no_weight(ex, draw, observe):
    Tq, Tk = draw.sizes(2, low=4)
    for centre in (0, -1e4):
        scores = centre + draw.normal(Tq, Tk)
        scores[0, 1:] = scores[1:, 0] = -torch.inf
        weights = observe.call(ex.softmax_rows, scores, gives="the weights", tolerance=FAR_OUT)
        zero = (weights[scores.isinf()] == 0).all()
        observe.fact(zero, "A score of -inf must get a weight of exactly 0, not just a small one.")


@pytest.mark.task("softmax_rows")
def test_gradients_flow_through_softmax(ex, draw, observe):
    B, Tq, Tk = draw.sizes(3, low=3)
    scores = draw.normal(B, Tq, Tk)
    observe.gradients(ex.softmax_rows, scores)
    scores[..., 0] = -torch.inf
    observe.gradients(ex.softmax_rows, scores)


@pytest.mark.task("attention")
def test_context_is_a_weighted_average_of_values(ex, draw, observe):
    B, T, d, dv = draw.sizes(4)
    q, k, v = draw.normal(B, T, d), draw.normal(B, T, d), draw.normal(B, T, dv)
    observe.call(ex.attention, q, k, v, gives=RESULTS)


@pytest.mark.task("attention")
def test_any_leading_axes_lengths_and_widths(ex, draw, observe):
    B, H, Tq, Tk, d, dv = draw.sizes(6)
    for leading in [(B, H), ()]:
        q, k, v = (draw.normal(*leading, *shape) for shape in [(Tq, d), (Tk, d), (Tk, dv)])
        observe.call(ex.attention, q, k, v, gives=RESULTS)
    for dtype in torch.float16, torch.bfloat16:
        mild = q / 2, k, v + 1  # small scores, and values that do not cancel out
        observe.call(ex.attention, *(tensor.to(dtype) for tensor in mild), gives=RESULTS)
    # Huge scores, in float64 so that rounding cannot change the winner.
    observe.call(ex.attention, 50 * q.double(), 50 * k.double(), v.double(), gives=RESULTS)


@pytest.mark.task("attention")
def test_gradients_reach_queries_keys_and_values(ex, draw, observe):
    B, Tq, Tk, d = draw.sizes(4)
    q, k, v = draw.normal(B, Tq, d), draw.normal(B, Tk, d), draw.normal(B, Tk, d)
    observe.gradients(ex.attention, q, k, v)


HINTS = {
    "softmax_rows": [
        "Write the formula as it stands first, with exp and a sum over the last axis. Then ask "
        "which shift would make exp safe.",
        "If a row's largest score is 0, no exp can overflow and at least one is 1. Each row needs "
        "its own shift.",
        "Subtract each row's maximum, take exp, and divide by each row's sum. Give both the "
        "maximum and the sum keepdim=True, so that they line up with the rows.",
    ],
    "attention": [
        "There are three steps, and you have already written the first two.",
        "Scores come from scaled_scores and weights from softmax_rows. The weighted average is a "
        "matrix product.",
        "The weights are [..., Tq, Tk] and v is [..., Tk, dv], so they multiply as they are. "
        "Return the context first and the weights second.",
    ],
}
