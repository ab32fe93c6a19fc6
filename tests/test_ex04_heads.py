"""Kata 04's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest

POINTS = {"split_heads": 2.5, "merge_heads": 2.5, "MultiHeadAttention": 5}
pytestmark = pytest.mark.refuse("attention")
LAYERS = "w_q", "w_k", "w_v", "w_o"


@pytest.mark.task("split_heads")
def test_each_head_gets_a_slice_of_every_token(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    observe.call(ex.split_heads, draw.normal(B, T, H * d), H, gives="the heads")
    observe.call(ex.split_heads, draw.normal(1, 1, d).double(), 1, gives="the heads")
    observe.call(ex.split_heads, draw.normal(B, T, H * d).half(), H, gives="the heads")


@pytest.mark.task("split_heads")
def test_gradients_flow_through_the_split(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    observe.gradients(ex.split_heads, draw.normal(B, T, H * d), H)


@pytest.mark.task("merge_heads")
def test_each_token_gets_its_slices_back(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    observe.call(ex.merge_heads, draw.normal(B, H, T, d), gives="the merged heads")
    just_split = draw.normal(B, T, H, d).transpose(1, 2)  # its memory is not in order
    observe.call(ex.merge_heads, just_split, gives="the merged heads")
    observe.call(ex.merge_heads, draw.normal(1, H, 1, d).double(), gives="the merged heads")
    observe.call(ex.merge_heads, just_split.half(), gives="the merged heads")


@pytest.mark.task("merge_heads")
def test_gradients_flow_through_the_merge(ex, draw, observe):
    observe.gradients(ex.merge_heads, draw.normal(*draw.sizes(4)))


@pytest.mark.task("MultiHeadAttention")
def test_heads_attend_on_their_own(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    layer = draw.weights(ex.MultiHeadAttention(H * d, H), *LAYERS)
    observe.call(layer, draw.normal(B, T, H * d), gives="the output")
    observe.call(layer.half(), draw.normal(B, T, H * d).half() / 2, gives="the output")


@pytest.mark.task("MultiHeadAttention")
def test_other_lengths_and_huge_inputs(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    layer = draw.weights(ex.MultiHeadAttention(H * d, H), *LAYERS).double().eval()
    for x in draw.normal(B, T, H * d), draw.normal(1, 1, H * d), 40 * draw.normal(B, T, H * d):
        observe.call(layer, x.double(), gives="the output")


@pytest.mark.task("MultiHeadAttention")
def test_all_four_layers_can_learn(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    layer = draw.weights(ex.MultiHeadAttention(H * d, H), *LAYERS)
    observe.gradients(layer, draw.normal(B, T, H * d))


@pytest.mark.task("MultiHeadAttention")
def test_heads_must_divide_the_width(ex, draw, observe):
    H, d = draw.sizes(2, low=3)
    errors = ValueError, AssertionError
    complaint = "If n_heads does not divide d_model, raise ValueError or fail an assert."
    for d_model in (H * d + 1, H * d + 2, H - 1):
        observe.raises(errors, ex.MultiHeadAttention, d_model, H, otherwise=complaint)
    for n_heads in (1, H):
        ex.MultiHeadAttention(H, n_heads)  # the two extremes are allowed


HINTS = {
    "split_heads": [
        "It takes two steps: cut each token into slices, and then gather the slices by head.",
        "A reshape can cut the last axis, D, into H and d. It cannot move H in front of T.",
        "Reshape to [B, T, H, d], and then swap the T and H axes with transpose.",
    ],
    "merge_heads": [
        "Undo the two steps of split_heads, in reverse order.",
        "A reshape can join H and d only when they are neighbours, in that order.",
        "Swap the H and T axes to get [B, T, H, d], and then reshape to [B, T, H * d]. "
        "view would refuse, since the memory is no longer in order.",
    ],
    "MultiHeadAttention": [
        "Follow the five steps of the lesson. Each is one call to something that you have.",
        "forward needs the number of heads, so keep it on self. attention takes any leading "
        "axes, so it needs no loop over heads, and it does the scaling for you.",
        "Project x three times and split each result. attention returns a pair: merge the first "
        "of the two, and pass that through w_o.",
    ],
}
