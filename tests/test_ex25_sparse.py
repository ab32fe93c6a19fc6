"""Kata 25's tests. Work is counted, and never timed."""

import pytest
from growth import check_linear_growth

POINTS = {"sparse_mask": 2, "sliding_windows": 2, "sparse_attention": 6}
pytestmark = pytest.mark.refuse("attention")


def qkv(draw, *shape, d=3, dv=5):
    return draw.normal(*shape, d), draw.normal(*shape, d), draw.normal(*shape, dv)


def any_pattern(draw):
    """n_tokens, window and n_global. The last query has keys that it cannot see."""
    window, n_global, hidden = draw.integers(1, 21, 3).tolist()
    return window + n_global + hidden, window, n_global


@pytest.mark.task("sparse_mask")
def test_mask_has_a_window_and_global_tokens(ex, draw, observe):
    window, n_global = draw.sizes(2)
    for pattern in (window + n_global + 3, window, n_global), (4, 2, 0), (5, 1, 1):
        observe.call(ex.sparse_mask, *pattern, gives="the mask")
    for _ in range(3):
        observe.call(ex.sparse_mask, *any_pattern(draw), gives="the mask")


@pytest.mark.task("sparse_mask")
def test_mask_for_short_sequences_and_on_the_device(ex, draw, observe, device):
    for pattern in (3, 5, 0), (3, 1, 5), (1, 1, 0):
        observe.call(ex.sparse_mask, *pattern, gives="the mask")
    for _ in range(3):
        observe.call(ex.sparse_mask, *any_pattern(draw), device, gives="the mask")


@pytest.mark.task("sliding_windows")
def test_each_window_ends_with_its_token(ex, draw, observe):
    B, H, d, window = draw.sizes(4)
    observe.call(ex.sliding_windows, draw.normal(B, H, 11, d), window, gives="the windows")
    for T, window in (4, 1), (2, 5), (1, 2):
        observe.call(ex.sliding_windows, draw.normal(T, d).double(), window, gives="the windows")
    observe.call(ex.sliding_windows, draw.normal(4, d).half(), 3, gives="the windows")


@pytest.mark.task("sliding_windows")
def test_gradients_flow_through_the_windows_on_the_device(ex, draw, observe, device):
    B, d, window = draw.sizes(3)
    observe.gradients(ex.sliding_windows, draw.normal(B, 11, d).to(device), window)


@pytest.mark.task("sparse_attention")
def test_one_softmax_covers_the_window_and_the_global_tokens(ex, draw, observe):
    B, H, d, dv = draw.sizes(4)
    inputs = qkv(draw, B, H, 13, d=d, dv=dv)
    for window, n_global in (4, 3), (2, 5), (3, 0):
        observe.call(ex.sparse_attention, *inputs, window, n_global, gives="the context")
    observe.call(ex.sparse_attention, *(x.half() for x in inputs), 4, 3, gives="the context")


@pytest.mark.task("sparse_attention")
def test_short_sequences_and_axes_of_one(ex, draw, observe):
    for T, window, n_global in (4, 2, 0), (4, 1, 1), (3, 1, 0), (3, 7, 1), (3, 2, 6), (1, 2, 1):
        inputs = [x.double() for x in qkv(draw, 1, T, dv=1)]
        observe.call(ex.sparse_attention, *inputs, window, n_global, gives="the context")


@pytest.mark.task("sparse_attention")
def test_hidden_keys_lose_to_any_score(ex, draw, observe):
    q, k, v = (x.double() for x in qkv(draw, 2, 7))
    q[..., 0], k[..., 0] = 180, -180  # every real score is near -19,000
    k[:, -1, 0] = 180  # but the last key's is near +19,000
    observe.call(ex.sparse_attention, q, k, v, 3, 1, gives="the context")


@pytest.mark.task("sparse_attention")
def test_gradients_reach_near_and_global_tokens(ex, draw, observe):
    observe.gradients(ex.sparse_attention, *qkv(draw, 2, 9), 4, 2)


@pytest.mark.task("sparse_attention")
def test_attention_on_the_device(ex, draw, observe, device):
    inputs = [x.to(device) for x in qkv(draw, 2, 7)]
    observe.gradients(ex.sparse_attention, *inputs, 4, 2, tolerance=2e-2)


@pytest.mark.task("sparse_attention")
def test_work_is_linear_in_the_length(ex, draw, observe):
    def cost_at(T):
        # Narrow heads and a narrow window, so that even a [T, T] mask stands out.
        return observe.cost(ex.sparse_attention, *qkv(draw, T, d=2, dv=3), 4, 1)

    complaint = (
        "The work grows faster than T. Each query may touch only its own few keys: no row of T "
        "scores, no [T, T] mask, no block of over 64 tokens, and no copy of all rows so far."
    )
    check_linear_growth(observe, cost_at, complaint)


HINTS = {
    "sparse_mask": [
        "Make a [T, T] table of how far back each key is from each query.",
        "There are three conditions: not in the future, near enough, and among the first tokens. "
        "The first must always hold, with at least one of the others.",
        "Subtract a row of positions from a column of them. Allow distances from 0 to window - 1, "
        "and any distance from 0 up in the first n_global columns.",
    ],
    "sliding_windows": [
        "If enough zeros stand before the first token, every window is a plain slice.",
        "The first window needs window - 1 rows of zeros. F.pad takes its amounts in pairs, "
        "starting from the last axis.",
        "Pad the front of the token axis, and unfold that axis in steps of 1. unfold puts the "
        "window's axis last, so swap it with d.",
    ],
    "sparse_attention": [
        "Treat each position as a tiny attention of its own, with one query and n_global + window "
        "keys. masked_attention takes any leading axes, and T can be one of them.",
        "Join the global keys and the windows into [..., T, C, d], and the values likewise. "
        "Then work out which position each of the C slots holds, to build a [T, C] mask.",
        "Allow a global slot unless it lies after the query. Allow a window slot if its position "
        "is n_global or more, which drops padding and repeats alike. Give the queries and the "
        "mask an axis for the single query, and remove just that axis from the context.",
    ],
}
