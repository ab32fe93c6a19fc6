"""Kata 18's tests. Far positions get a wider tolerance, since float32 rounds their angles."""

import pytest
import torch

POINTS = {"rotary_angles": 3, "rotate": 4, "rope": 3}


def queries(draw):
    """[B, H, T, d], with at least three pairs."""
    B, H, T, pairs = draw.sizes(4, low=3)
    return draw.normal(B, H, T, 2 * pairs)


def angles_for(draw, x):
    return 2 * draw.normal(x.shape[-2], x.shape[-1] // 2)


@pytest.mark.task("rotary_angles")
def test_each_pair_turns_at_its_own_speed(ex, draw, observe):
    T, pairs = draw.sizes(2, low=3)
    observe.call(ex.rotary_angles, T, 2 * pairs, gives="the angles")
    observe.call(ex.rotary_angles, T, 2, gives="the angles")
    for T, pairs in draw.integers(1, 48, 3, 2).tolist():
        observe.call(ex.rotary_angles, T, 2 * pairs, gives="the angles")


@pytest.mark.task("rotary_angles")
def test_angles_follow_the_start_and_the_base(ex, draw, observe):
    T, pairs, start = draw.sizes(3, low=3)
    observe.call(ex.rotary_angles, T, 2 * pairs, start, gives="the angles")
    observe.call(ex.rotary_angles, T, 2 * pairs, base=draw.number(20, 90), gives="the angles")
    observe.call(ex.rotary_angles, 1, 2 * pairs, 70000 + start, 500000, gives="the angles")


@pytest.mark.task("rotary_angles")
def test_angles_on_the_device(ex, draw, observe, device):
    T, pairs, start = draw.sizes(3, low=3)
    base = draw.number(20, 90)
    observe.call(ex.rotary_angles, T, 2 * pairs, start, base, device=device, gives="the angles")


@pytest.mark.task("rotate")
def test_the_two_halves_make_the_pairs(ex, draw, observe):
    x = queries(draw)
    observe.call(ex.rotate, x, angles_for(draw, x), gives="the rotated vectors")


@pytest.mark.task("rotate")
def test_any_leading_axes(ex, draw, observe):
    x = queries(draw)
    for part in x[0], x[0, 0], x[None, :, :, :1], x[..., :2], x.transpose(1, 2):
        observe.call(ex.rotate, part, angles_for(draw, part), gives="the rotated vectors")


@pytest.mark.task("rotate")
def test_large_angles_in_every_dtype(ex, draw, observe):
    x = queries(draw)
    angles = 5000 + angles_for(draw, x)
    for dtype in torch.bfloat16, torch.float16, torch.float64:
        observe.call(ex.rotate, x.to(dtype), angles, gives="the rotated vectors")


@pytest.mark.task("rotate")
def test_rotation_keeps_gradients_and_device(ex, draw, observe, device):
    x = queries(draw)
    angles = angles_for(draw, x)
    observe.gradients(ex.rotate, x, angles)
    observe.gradients(ex.rotate, x.to(device), angles.to(device), tolerance=2e-2)


@pytest.mark.task("rope")
def test_tokens_turn_by_their_positions(ex, draw, observe):
    x, (start,) = queries(draw), draw.sizes(1)
    observe.call(ex.rope, x, gives="the rotated vectors")
    observe.call(ex.rope, x, start, gives="the rotated vectors")
    observe.call(ex.rope, x, start, draw.number(20, 90), gives="the rotated vectors")
    for part in x[0], x[0, 0, :1].double():
        observe.call(ex.rope, part, start=start + 1, gives="the rotated vectors")


@pytest.mark.task("rope")
def test_far_positions_in_half_precision(ex, draw, observe):
    x, (extra,) = queries(draw), draw.sizes(1)
    for dtype in torch.bfloat16, torch.float16:
        observe.call(ex.rope, x.to(dtype), 9000 + extra, gives="the rotated vectors")


@pytest.mark.task("rope")
def test_rope_keeps_gradients_and_device(ex, draw, observe, device):
    observe.gradients(ex.rope, queries(draw), 3)
    observe.gradients(ex.rope, queries(draw).to(device), 3, tolerance=2e-2)


HINTS = {
    "rotary_angles": [
        "Each angle is a token's position times a pair's speed.",
        "Make the T positions and the d/2 speeds as two vectors, both on the device. Pair 0 has "
        "speed 1, and the rest are slower.",
        "Count T positions up from start. Count 0, 2, 4, ... below d, divide by d, and raise the "
        "base to minus that. A column of positions times a row of speeds gives [T, d/2].",
    ],
    "rotate": [
        "All the a's are one half of the last axis, and all the b's are the other.",
        "Each half is [..., T, d/2], so the angles' sines and cosines broadcast against it. Both "
        "new halves are made from the old ones: do not write into x.",
        "Cut the last axis in two, apply the lesson's two formulas, and join the results along "
        "that axis. Mixing with float32 changes the dtype, so convert back at the end.",
    ],
    "rope": [
        "Your other two functions do all the work.",
        "There may be any number of leading axes, so count T and d from the end of the shape.",
        "Ask for the angles of T tokens of width d, passing on start, base and the device of x. "
        "Leave them in float32, and rotate x by them.",
    ],
}
