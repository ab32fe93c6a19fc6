"""Kata 02's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest

POINTS = {"dot_scores": 5, "scaled_scores": 5}


@pytest.mark.task("dot_scores")
def test_rows_are_queries_and_columns_are_keys(ex, draw, observe):
    B, T, d = draw.sizes(3)
    observe.call(ex.dot_scores, draw.normal(B, T, d), draw.normal(B, T, d), gives="the scores")


@pytest.mark.task("dot_scores")
def test_any_leading_axes_and_lengths(ex, draw, observe):
    B, H, Tq, Tk, d = draw.sizes(5)
    for leading in [(B,), (), (B, H), (1, B, H)]:
        q, k = draw.normal(*leading, Tq, d), draw.normal(*leading, Tk, d)
        observe.call(ex.dot_scores, q, k, gives="the scores")
    observe.call(ex.dot_scores, q[..., :1, :].double(), k.double(), gives="the scores")
    observe.call(ex.dot_scores, q.half(), k.half(), gives="the scores")


@pytest.mark.task("dot_scores")
def test_gradients_reach_queries_and_keys(ex, draw, observe):
    B, Tq, Tk, d = draw.sizes(4)
    observe.gradients(ex.dot_scores, draw.normal(B, Tq, d), draw.normal(B, Tk, d))


@pytest.mark.task("scaled_scores")
def test_scale_depends_on_the_width_alone(ex, draw, observe):
    B, Tq, Tk = draw.sizes(3)
    for d in (10, 13, 64, 1):
        q, k = draw.normal(B, Tq, d), draw.normal(B, Tk, d)
        observe.call(ex.scaled_scores, q, k, gives="the scaled scores")


@pytest.mark.task("scaled_scores")
def test_scaled_with_any_leading_axes_and_size(ex, draw, observe):
    B, H, Tq, Tk, d = draw.sizes(5)
    for leading in [(), (B, H), (1, B, H)]:
        q, k = draw.normal(*leading, Tq, d), draw.normal(*leading, Tk, d)
        observe.call(ex.scaled_scores, q, k, gives="the scaled scores")
    observe.call(ex.scaled_scores, 30 * q.double(), 30 * k.double(), gives="the scaled scores")
    observe.call(ex.scaled_scores, q.half(), k.half(), gives="the scaled scores")


@pytest.mark.task("scaled_scores")
def test_gradients_are_scaled_too(ex, draw, observe):
    B, Tq, Tk, d = draw.sizes(4)
    observe.gradients(ex.scaled_scores, draw.normal(B, Tq, d), draw.normal(B, Tk, d))


HINTS = {
    "dot_scores": [
        "One matrix product gives all the dot products at once. No loop is needed.",
        "The product must sum over d, so the keys have to become [..., d, Tk].",
        "Swap the last two axes of k, naming them from the end so that leading axes don't matter. "
        "(.T would reverse every axis.) Then multiply q by that with @.",
    ],
    "scaled_scores": [
        "These are the scores of the first task, divided by one number.",
        "That number depends on d, the width of a single query. Read it from q's shape.",
        "d is the size of q's last axis. Divide what dot_scores gives by the square root of d.",
    ],
}
