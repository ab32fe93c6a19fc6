"""Kata 05's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch

POINTS = {"sinusoidal_table": 5, "PositionalEncoding": 5}
LARGE_ANGLES = 5e-3  # an angle in the thousands has few digits left after the point


@pytest.mark.task("sinusoidal_table")
def test_sines_and_cosines_alternate(ex, draw, observe):
    max_len, pairs = draw.sizes(2, low=3)
    observe.call(ex.sinusoidal_table, 2 * max_len + 1, 2 * pairs, gives="the table")
    observe.call(ex.sinusoidal_table, 1, 2, gives="the table")
    for max_len, pairs in draw.integers(2, 40, 3, 2).tolist():
        observe.call(ex.sinusoidal_table, max_len, 2 * pairs, gives="the table")


@pytest.mark.task("sinusoidal_table")
def test_slow_pairs_turn_over_long_distances(ex, draw, observe):
    extra, pairs = draw.sizes(2, low=3)
    table = ex.sinusoidal_table(3000 + extra, 2 * pairs)
    rows = torch.arange(0, 3000, 100) + draw.integers(0, 100, 30)
    observe("one row from each hundred of the table", table[rows], tolerance=LARGE_ANGLES)


@pytest.mark.task("PositionalEncoding")
def test_each_token_gets_its_position(ex, draw, observe):
    B, T, pairs = draw.sizes(3)
    encoding = ex.PositionalEncoding(2 * pairs, max_len=15)
    for shape in [(T, T), (B, T), (B, 15), (1, 1)]:
        observe.call(encoding, draw.normal(*shape, 2 * pairs), gives="the output")


@pytest.mark.task("PositionalEncoding")
def test_table_is_a_buffer(ex, draw, observe):
    B, T, pairs = draw.sizes(3)
    encoding = ex.PositionalEncoding(2 * pairs, max_len=T + 3)
    observe.fact(
        not list(encoding.parameters()), "The table is a parameter, so it would be trained."
    )
    buffers = dict(encoding.named_buffers())
    observe.fact("pe" in buffers, "No buffer is named `pe`. A plain attribute is not a buffer.")
    observe("the buffer pe", encoding.pe.squeeze(0))

    # As if a checkpoint had been loaded: forward must use whatever the buffer now holds.
    encoding.pe.detach().copy_(draw.normal(T + 3, 2 * pairs))
    x = draw.normal(B, T, 2 * pairs)
    follows = (encoding(x) - x - encoding.pe.squeeze(0)[:T]).abs().max() < 1e-4
    observe.fact(
        follows, "forward must add the first T rows of the buffer `pe`, and no other table."
    )
    observe.call(encoding.half(), x.half(), gives="the output")


@pytest.mark.task("PositionalEncoding")
def test_default_length_is_5000(ex, draw, observe):
    [pairs] = draw.sizes(1)
    output = ex.PositionalEncoding(2 * pairs)(draw.normal(1, 5000, 2 * pairs))
    observe("the last tokens of the output", output[:, -5:], tolerance=LARGE_ANGLES)


@pytest.mark.task("PositionalEncoding")
def test_gradients_reach_the_tokens(ex, draw, observe):
    B, T, pairs = draw.sizes(3)
    observe.gradients(ex.PositionalEncoding(2 * pairs, 15), draw.normal(B, T, 2 * pairs))


HINTS = {
    "sinusoidal_table": [
        "First make the angles: one for each position and each pair, so [max_len, D/2].",
        "A column of positions, [max_len, 1], divided by a row of D/2 divisors broadcasts to that "
        "shape. The 2i of the formula is simply 0, 2, 4, and so on.",
        "Make a table of zeros. Put the sines of the angles in every second column from 0, and "
        "their cosines in every second column from 1; a slice with a step of 2 picks those.",
    ],
    "PositionalEncoding": [
        "Build the table once, in __init__. forward only has to pick rows and add.",
        "register_buffer takes a name and a tensor, and the tensor then appears on self under "
        "that name. Don't assign to self.pe as well.",
        "T is the size of x's axis 1. Add the first T rows of the table to x: [T, D] broadcasts "
        "over the batch. Use + and not +=, which would change the caller's x.",
    ],
}
