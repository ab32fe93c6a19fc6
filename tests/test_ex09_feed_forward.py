"""Kata 09's tests. Kata 01's explain `ex`, `draw` and `observe`, and kata 07's `device`."""

import pytest
import torch
from torch import nn

POINTS = {"gelu": 2.5, "SwiGLU": 2.5, "RMSNorm": 3.5, "pre_norm": 1.5}
LAYERS = "w_gate", "w_up", "w_down"
PRECISIONS = (torch.float32, 2e-2), (torch.float16, 5e-2)
no_gelu = pytest.mark.refuse("gelu", "gelu_", "gelu.out")
no_norms = pytest.mark.refuse("normalisation")


def negative_tail(draw):
    """Where GELU is small, so that the difference between its two forms stands out."""
    return torch.linspace(-3.5, -1, 11) + draw.number(-0.1, 0.1)


@pytest.mark.task("gelu")
@no_gelu
def test_the_exact_form_is_the_default(ex, draw, observe):
    observe.call(ex.gelu, negative_tail(draw), gives="the output")
    observe.call(ex.gelu, 2 * draw.normal(*draw.sizes(3)), False, gives="the output")
    observe.gradients(ex.gelu, torch.arange(-8, 9) / 2)


@pytest.mark.task("gelu")
@no_gelu
def test_the_tanh_form(ex, draw, observe):
    observe.call(ex.gelu, negative_tail(draw), approximate=True, gives="the output")
    observe.call(ex.gelu, 2 * draw.normal(*draw.sizes(3)), True, gives="the output")
    observe.gradients(ex.gelu, torch.arange(-8, 9) / 2, True)


@pytest.mark.task("gelu")
@no_gelu
def test_gelu_in_other_dtypes_and_on_the_device(ex, draw, observe, device):
    x, far_out = draw.normal(*draw.sizes(2)), torch.tensor([-300.0, -20, 20, 300])
    for approximate in False, True:
        for dtype in torch.float64, torch.float16, torch.bfloat16:
            observe.call(ex.gelu, x.to(dtype), approximate, gives="the output")
        observe.call(ex.gelu, far_out, approximate, gives="the output")
        observe.gradients(ex.gelu, x.to(device), approximate, tolerance=2e-2)


def network_and_input(ex, draw):
    B, T, D, hidden = draw.sizes(4, low=3)
    return draw.weights(ex.SwiGLU(D, hidden), *LAYERS), draw.normal(B, T, D)


@pytest.mark.task("SwiGLU")
def test_the_gate_scales_the_other_branch(ex, draw, observe):
    network, x = network_and_input(ex, draw)
    for tokens in x, 5 * x[0], x[0, 0], x[None, :, :1]:
        observe.call(network, tokens, gives="the output")
    observe.call(network.double().eval(), x.double(), gives="the output")


@pytest.mark.task("SwiGLU")
def test_all_three_layers_can_learn(ex, draw, observe):
    observe.gradients(*network_and_input(ex, draw))


@pytest.mark.task("SwiGLU")
def test_swiglu_on_the_device(ex, draw, observe, device):
    network, x = network_and_input(ex, draw)
    for dtype, tolerance in PRECISIONS:
        observe.gradients(network.to(device, dtype), x.to(device, dtype), tolerance=tolerance)


def norm_and_input(ex, draw, **options):
    B, T, D = draw.sizes(3, low=3)
    return draw.weights(ex.RMSNorm(D, **options), "weight"), 0.5 + draw.normal(B, T, D)


@pytest.mark.task("RMSNorm")
@no_norms
def test_each_token_is_divided_by_its_own_size(ex, draw, observe):
    norm, x = norm_and_input(ex, draw)
    # A tiny input first, since only then does eps matter.
    for tokens in 1e-3 * x, 3 * x, x[0], x[0, 0], x[None, :, :1]:
        observe.call(norm, tokens, gives="the output")


@pytest.mark.task("RMSNorm")
@no_norms
def test_eps_is_used(ex, draw, observe):
    norm, x = norm_and_input(ex, draw, eps=draw.number(0.2, 0.7))
    x[0, 0] = 0
    observe.call(norm, x, gives="the output")
    # The tolerance is float32's, so the statistics may be in either float32 or float64.
    observe.call(norm.double().eval(), x.double(), gives="the output")


@pytest.mark.task("RMSNorm")
@no_norms
def test_new_norm_starts_at_one_and_can_learn(ex, draw, observe):
    B, T, D = draw.sizes(3, low=3)
    norm = ex.RMSNorm(D)
    observe.fact((norm.weight == 1).all(), "`weight` must start as all ones.")
    observe.gradients(draw.weights(norm, "weight"), draw.normal(B, T, D))


@pytest.mark.task("RMSNorm")
@no_norms
def test_squares_that_float16_cannot_hold(ex, draw, observe):
    norm, x = norm_and_input(ex, draw)
    x[0, 0], x[0, 1], x[0, 2] = 300 * x[0, 0].sign(), 50_000 * x[0, 1].sign(), 0
    x[1] *= 1e-3
    for dtype in torch.float16, torch.bfloat16:
        observe.call(norm.to(dtype), x.to(dtype), gives="the output")


@pytest.mark.task("RMSNorm")
@no_norms
def test_norm_on_the_device(ex, draw, observe, device):
    norm, x = norm_and_input(ex, draw)
    x += x.sign()  # a token near 0 would magnify rounding in its gradient
    x[0, 0, 0] = 300
    for dtype, tolerance in PRECISIONS:
        observe.gradients(norm.to(device, dtype), x.to(device, dtype), tolerance=tolerance)


def parts_and_input(draw):
    B, T, D, hidden = draw.sizes(4, low=4)
    sublayer = nn.Sequential(nn.Linear(D, hidden), nn.Tanh(), nn.Linear(hidden, D))
    return draw.weights(nn.LayerNorm(D)), draw.weights(sublayer), 1 + 3 * draw.normal(B, T, D)


@pytest.mark.task("pre_norm")
def test_only_the_sublayer_sees_the_norm(ex, draw, observe):
    norm, sublayer, x = parts_and_input(draw)
    observe.call(ex.pre_norm, x, norm, sublayer, gives="the output")
    observe.call(ex.pre_norm, x[0, 0].double(), torch.sin, torch.square, gives="the output")
    observe.call(ex.pre_norm, x.half(), torch.sin, torch.zeros_like, gives="the output")


@pytest.mark.task("pre_norm")
def test_gradients_take_both_paths_on_the_device(ex, draw, observe, device):
    norm, sublayer, x = (part.to(device) for part in parts_and_input(draw))
    observe.gradients(ex.pre_norm, x, norm, sublayer, tolerance=2e-2)
    learns = all(p.grad is not None for p in [*norm.parameters(), *sublayer.parameters()])
    observe.fact(learns, "No gradient reaches the parameters of the norm or the sublayer.")


HINTS = {
    "gelu": [
        "Both forms are half of x, times one plus a curve that runs from -1 to 1.",
        "Use torch's erf and tanh on tensors, and Python's math module for the constants.",
        "The exact curve is erf of x over the root of 2. In the other, the root of 2 / pi "
        "multiplies the whole sum, cubic term included. A power in Python is **, not ^.",
    ],
    "SwiGLU": [
        "Three linear layers: two take x up to hidden_dim, and one brings their product back.",
        "nn.Linear has a bias unless you tell it otherwise. Both upward layers read the same x.",
        "Apply silu to w_gate's output only, multiply entry by entry with w_up's output, and pass "
        "the product through w_down.",
    ],
    "RMSNorm": [
        "Start from kata 06's LayerNorm, and take out the centring and the bias.",
        "Convert x to float32 before you square it: afterwards is too late. Average over the "
        "last axis, and keep that axis so that the result broadcasts.",
        "Add eps to the mean square, inside the root. Divide the float32 copy by that root, "
        "convert back to the dtype of x, and multiply by weight.",
    ],
    "pre_norm": [
        "x is used twice: once as it is, and once on its way through the sublayer.",
        "norm and sublayer are functions that you call. Nothing is normalised after the sum.",
        "Pass x through norm and then through sublayer. Add the original x to that, with + and "
        "not +=, which would change the caller's tensor.",
    ],
}
