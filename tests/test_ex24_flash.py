"""Kata 24's tests. `observe.cost` counts the values that code allocates, and the work it does."""

import math

import pytest
import torch

POINTS = {"absorb_tile": 4, "tile_mask": 1, "flash_attention": 5}
pytestmark = pytest.mark.refuse("attention")
STATE = "the maximum", "the total", "the weighted sum"
TOO_LARGE = "One tensor is far larger than a tile. Cut both the queries and the keys into tiles."


def state_and_tile(draw):
    """The tile raises the maximum of query 0, and not that of query 1."""
    B, T, n, dv = draw.sizes(4)
    maximum, scores = draw.normal(B, T, 1), draw.normal(B, T, n)
    maximum[:, 0] = scores[:, 0].amax(-1, keepdim=True) - 1
    maximum[:, 1] = scores[:, 1].amax(-1, keepdim=True) + 1
    total, weighted = 1 + draw.normal(B, T, 1).abs(), draw.normal(B, T, dv)
    return maximum, total, weighted, scores, draw.normal(B, n, dv)


def absorb_in_turn(ex, scores, v):
    """The context from three tiles of two keys. How the maximum is kept makes no difference."""
    Tq, dv = scores.shape[0], v.shape[1]
    maximum = scores.new_full((Tq, 1), -torch.inf)
    total, weighted = scores.new_zeros(Tq, 1), v.new_zeros(Tq, dv)
    for tile, values in zip(scores.split(2, dim=1), v.split(2, dim=0), strict=True):
        maximum, total, weighted = ex.absorb_tile(maximum, total, weighted, tile, values)
    return weighted / total


def partly_hidden(draw):
    """Row 0 is hidden in its first tile, row 1 in its first two, and row 2 in its last two."""
    scores = draw.normal(4, 6)
    scores[0, :2] = scores[1, :5] = scores[2, 2:] = -torch.inf
    return scores, draw.normal(6, 3)


@pytest.mark.task("absorb_tile")
def test_old_sums_follow_the_new_maximum(ex, draw, observe):
    observe.call(ex.absorb_tile, *state_and_tile(draw), gives=STATE)
    observe.call(ex.absorb_tile, *(x[None].double() for x in state_and_tile(draw)), gives=STATE)
    observe.call(ex.absorb_tile, *(x.half() for x in state_and_tile(draw)), gives=STATE)


@pytest.mark.task("absorb_tile")
def test_huge_scores_and_hidden_rows(ex, draw, observe):
    maximum, total, weighted, scores, v = (x.double() for x in state_and_tile(draw))
    for old, new in (1e4, 1e4), (-1e4, -1e4), (1e4, -1e4), (-1e4, 1e4), (0, -torch.inf):
        observe.call(ex.absorb_tile, maximum + old, total, weighted, scores + new, v, gives=STATE)


@pytest.mark.task("absorb_tile")
def test_a_row_may_start_with_hidden_tiles(ex, draw, observe):
    scores, v = partly_hidden(draw)
    observe("the context after three tiles", absorb_in_turn(ex, scores, v))
    far_below = absorb_in_turn(ex, scores.double() - 1e4, v.double())
    observe("the context after three tiles of scores near -10,000", far_below)


@pytest.mark.task("absorb_tile")
def test_gradients_flow_through_tiles_on_the_device(ex, draw, observe, device):
    def three_tiles(scores, v):
        return absorb_in_turn(ex, scores, v)

    observe.gradients(three_tiles, *(x.to(device) for x in partly_hidden(draw)), tolerance=2e-2)


@pytest.mark.task("tile_mask")
def test_tiles_on_above_and_below_the_diagonal(ex, draw, observe, device):
    rows, columns, start = draw.sizes(3, low=3)
    for ahead in (1, 0, -2, 20, -20):
        where = 20 + start + ahead, rows, 20 + start, columns
        observe.call(ex.tile_mask, *where, gives="the mask")
    for rows, columns, ahead in draw.integers(1, 40, 3, 3).tolist():
        observe.call(ex.tile_mask, start + ahead % columns, rows, start, columns, gives="the mask")
    observe.call(ex.tile_mask, 0, 1, 0, columns, device, gives="the mask")


def qkv(draw, Tq, Tk, leading=(), d=2, dv=3):
    return [draw.normal(*leading, *shape) for shape in [(Tq, d), (Tk, d), (Tk, dv)]]


@pytest.mark.task("flash_attention")
def test_tiles_give_exact_attention(ex, draw, observe):
    inputs = qkv(draw, 5, 7, leading=(2, 3), d=6, dv=8)
    for causal in (False, True):
        observe.call(ex.flash_attention, *inputs, 4, causal=causal, gives="the context")
    observe.call(ex.flash_attention, *qkv(draw, 7, 5), 4, gives="the context")


@pytest.mark.task("flash_attention")
def test_causal_tiles_of_any_size(ex, draw, observe):
    for Tq, Tk, tile in (3, 3, 2), (1, 5, 2), (4, 5, 2), (2, 2, 1), (4, 4, 50):
        observe.call(ex.flash_attention, *qkv(draw, Tq, Tk), tile, True, gives="the context")


@pytest.mark.task("flash_attention")
def test_huge_scores_keep_their_precision(ex, draw, observe):
    q, k, v = (x.double() for x in qkv(draw, 4, 5, d=4))
    # Every score of a row is near 10,000 or near -10,000, and the mask must still win.
    q[:, 0], k[:, 0] = torch.tensor([-200, 200, 200, -200]), 100
    for causal in (False, True):
        observe.call(ex.flash_attention, q, k, v, 3, causal, gives="the context", tolerance=1e-6)


@pytest.mark.task("flash_attention")
def test_running_sums_outgrow_half_precision(ex, draw, observe):
    # Key 0 outweighs each later tile 400 times, so in bfloat16 no tile would change the sums.
    # Together, those tiles hold a tenth of the weight.
    q, k, v = (0.05 * x for x in qkv(draw, 2, 96, d=4))
    q[:, 0], k[0, 0] = 2, math.log(800)
    v[0] += 1
    v[1:, 0] += 1  # the later keys agree with key 0 in one column, and not in the others
    inputs = (x.bfloat16() for x in (q, k, v))
    observe.call(ex.flash_attention, *inputs, 2, gives="the context", tolerance=2e-2)

    # A tile's values add up to about 24,000, which fits in float16. All six tiles' do not.
    q, k, v = qkv(draw, 2, 48)
    inputs = (x.half() for x in (0.05 * q, k, 3000 + 300 * v))
    observe.call(ex.flash_attention, *inputs, 8, True, gives="the context")


@pytest.mark.task("flash_attention")
def test_gradients_flow_on_the_device(ex, draw, observe, device):
    inputs = [x.to(device) for x in qkv(draw, 4, 5, leading=(2,), d=6, dv=7)]
    for causal in (False, True):
        observe.gradients(ex.flash_attention, *inputs, 3, causal, tolerance=2e-2)


@pytest.mark.task("flash_attention")
@pytest.mark.parametrize("causal", [False, True], ids=["plain", "causal"])
def test_only_a_few_tiles_are_alive(ex, draw, observe, causal):
    tile = 40
    cost = observe.cost(ex.flash_attention, *qkv(draw, tile, 16 * tile), tile, causal)
    observe.within(cost.largest, 4 * tile**2, TOO_LARGE)
    complaint = "Too many tiles are alive at once. Absorb each one, and let it go."
    observe.within(cost.held, 14 * tile**2, complaint)


@pytest.mark.task("flash_attention")
def test_neither_axis_is_taken_whole(ex, draw, observe):
    tile = 20
    cost = observe.cost(ex.flash_attention, *qkv(draw, 5 * tile, tile), tile)
    observe.within(cost.largest, 4 * tile**2, TOO_LARGE)
    B, tile = 2, 3  # so small that even one query's scores, or a copy of k, are too many
    cost = observe.cost(ex.flash_attention, *qkv(draw, tile, 13 * tile, leading=(B,)), tile)
    complaint = "One tensor grows with the number of keys. Work on `tile` of them at a time."
    observe.within(cost.largest, 4 * B * tile**2, complaint)


@pytest.mark.task("flash_attention")
def test_future_tiles_are_skipped(ex, draw, observe):
    inputs = qkv(draw, 32, 32, d=48, dv=3)  # of the 16 tiles, 6 lie wholly in the future
    plain, causal = (observe.cost(ex.flash_attention, *inputs, 8, flag) for flag in (False, True))
    complaint = "Causal attention saves too little work. Skip the tiles that are wholly hidden."
    observe.within(causal.work, 0.85 * plain.work.value, complaint)


HINTS = {
    "absorb_tile": [
        "Find the new maximum first. Everything else is measured from it.",
        "Each new sum is the old one, rescaled, plus this tile's share. One factor serves both. "
        "What are that factor and the tile's exponentials while the maximum is still -inf?",
        "Subtract a stand-in for the new maximum, finite even where that is -inf, from the old one "
        "and from the scores, and take exp of both. Return the true maximum, not the stand-in.",
    ],
    "tile_mask": [
        "A query may see a key whose position is not after its own.",
        "Row r is at position first_query + r, and column c at first_key + c.",
        "Make both runs of positions with arange on the device, turn the queries' into a column, "
        "and compare them.",
    ],
    "flash_attention": [
        "Use two loops: over runs of queries outside, and over runs of keys inside.",
        "Each run of queries starts with a fresh state, in float32 or wider, and divides once, at "
        "its end. Slices stop at a tensor's end, so read each tile's size from its shape.",
        "Query i is at position Tk - Tq + i. If causal, stop the inner loop after the run's last "
        "position, and set hidden scores to -inf before absorbing them. Join the runs with cat.",
    ],
}
