"""Kata 01's tests.

`ex` is your module. `draw` makes random sizes, inputs and weights. `observe` notes what your code
gives, and the grader compares that with what the reference gives at the same point.
"""

import pytest

POINTS = {"project": 5, "QKVProjection": 5}
LAYERS = "w_q", "w_k", "w_v"


@pytest.mark.task("project")
@pytest.mark.refuse("linear")
def test_square_weight_is_read_as_out_by_in(ex, draw, observe):
    B, T, D = draw.sizes(3)
    observe.call(ex.project, draw.normal(B, T, D), draw.normal(D, D), draw.normal(D))


@pytest.mark.task("project")
@pytest.mark.refuse("linear")
def test_width_can_change(ex, draw, observe):
    B, T, n_in, n_out = draw.sizes(4)
    weight, bias = draw.normal(n_out, n_in), draw.normal(n_out)
    observe.call(ex.project, draw.normal(B, T, n_in), weight, bias)


@pytest.mark.task("project")
@pytest.mark.refuse("linear")
def test_any_leading_axes_and_dtype(ex, draw, observe):
    B, H, T, n_in, n_out = draw.sizes(5)
    weight, bias = draw.normal(n_out, n_in), draw.normal(n_out)
    for leading in [(), (T,), (1, 1), (B, H, T)]:
        observe.call(ex.project, draw.normal(*leading, n_in), weight, bias)
    x = draw.normal(T, B, n_in).transpose(0, 1)  # its memory is not in order
    observe.call(ex.project, x.double(), weight.double(), bias.double())
    observe.call(ex.project, x.half(), weight.half(), bias.half())


@pytest.mark.task("project")
@pytest.mark.refuse("linear")
def test_gradients_reach_x_weight_and_bias(ex, draw, observe):
    B, T, n_in, n_out = draw.sizes(4)
    weight, bias = draw.normal(n_out, n_in), draw.normal(n_out)
    observe.gradients(ex.project, draw.normal(B, T, n_in), weight, bias)


@pytest.mark.task("QKVProjection")
def test_each_role_has_its_own_layer(ex, draw, observe):
    B, T, D = draw.sizes(3)
    layer = draw.weights(ex.QKVProjection(D), *LAYERS)
    observe.call(layer, draw.normal(B, T, D), gives=("q", "k", "v"))


@pytest.mark.task("QKVProjection")
def test_same_layer_on_another_batch_and_a_single_token(ex, draw, observe):
    B, T, D = draw.sizes(3)
    layer = draw.weights(ex.QKVProjection(D), *LAYERS).double()
    for shape in [(B, T, D), (1, 1, D)]:
        observe.call(layer, draw.normal(*shape).double(), gives=("q", "k", "v"))
    observe.call(layer.half(), draw.normal(B, T, D).half(), gives=("q", "k", "v"))


@pytest.mark.task("QKVProjection")
def test_all_three_layers_can_learn(ex, draw, observe):
    B, T, D = draw.sizes(3)
    observe.gradients(draw.weights(ex.QKVProjection(D), *LAYERS), draw.normal(B, T, D))


HINTS = {
    "project": [
        "Each output is the dot product of x with one row of the weight, plus one bias.",
        "A matrix product sums over the last axis on its left and the first on its right. "
        "Which axis of the weight has the size of x's last?",
        "Transpose the weight to [in, out] and multiply x by it with @. That handles any leading "
        "axes, and the bias broadcasts when you add it.",
    ],
    "QKVProjection": [
        "__init__ creates the layers once, and forward uses them on each call.",
        "Start __init__ by calling the parent's. A layer stored on self is then registered, and "
        "its weights will be trained.",
        "Make three separate nn.Linear layers under the names in the stub. In forward, pass the "
        "same x through each, and return the three results in the order q, k, v.",
    ],
}
