"""Kata 30's tests. The model is a stand-in that promises only what the stubs say."""

import pytest
import torch
from torch import nn

POINTS = {"record": 3, "capture_maps": 3, "rollout": 2, "fit_probe": 2}
PROBE = "the weight", "the bias"
LEFT_BEHIND = "A hook is still on the model after the call."


class Layer(nn.Module):
    """Makes its keys before its queries, and may make them from fewer tokens."""

    def __init__(self, width, n_keys):
        super().__init__()
        self.w_k, self.w_q = nn.Linear(width, width), nn.Linear(width, width)
        self.n_keys = n_keys

    def forward(self, x):
        offered = self.w_k(x[:, : self.n_keys].flip(2))
        # The formula means nothing, except that relu_ changes w_q's output in place.
        return x + self.w_q(x).relu_().tanh() * offered.mean(1, keepdim=True).cos()


class Model(nn.Module):
    def __init__(self, width, n_keys=None):
        super().__init__()
        self.layers = nn.ModuleList(Layer(width, n_keys) for _ in range(3))
        self.runs, self.broken = 0, False

    def forward(self, x):
        self.runs += 1
        for layer in self.layers:
            x = layer(x)
            if self.broken:
                raise FloatingPointError("this model fails on purpose")
        return x.sum(2)


def model_and_input(draw, cross=False):
    B, H, Tk, T, d = 4, 5, 6, 7, 3
    model = draw.weights(Model(H * d, Tk if cross else None))
    return model, draw.normal(B, T, H * d), H


def hooks(model):
    """The ids of the hooks on each part. Torch has no public way to list them."""
    return [[*part._forward_hooks, *part._forward_pre_hooks] for part in model.modules()]


def check_manners(observe, model, call):
    """What holds for any function that looks inside a model."""
    shared = model.layers[0].w_q
    foreign = shared.register_forward_hook(lambda *_: None)  # not the learner's to remove
    before = hooks(model)
    for training in (True, False):
        model.train(training)
        model.runs = 0
        results = call()
        observe("the result", results)
        kept = foreign.id in shared._forward_hooks
        observe.fact(kept, "A hook that was there before the call has been removed.")
        observe.fact(hooks(model) == before, LEFT_BEHIND)
        observe.fact(model.runs == 1, "The model must run exactly once.")
        attached = any(result.requires_grad for result in results)
        observe.fact(not attached, "The result carries gradients, and so keeps the whole graph.")
        same = all(part.training == training for part in model.modules())
        observe.fact(same, "The model is left in another mode than it came in.")
        learns = torch.is_grad_enabled() and all(p.requires_grad for p in model.parameters())
        observe.fact(learns, "Gradients are left switched off, so the model can no longer learn.")
    model.broken = True
    observe.raises(FloatingPointError, call, otherwise="An error in the model must get through.")
    observe.fact(hooks(model) == before, "A hook stays on the model when the model raises.")


@pytest.mark.task("record")
def test_outputs_come_in_the_order_asked_for(ex, draw, observe):
    model, x, _ = model_and_input(draw)
    first, second, third = model.layers
    observe.call(ex.record, model, x, [third.w_k, first, second.w_k], gives="the outputs")
    observe.call(ex.record, model.double(), x[:1].double(), [model], gives="the outputs")
    observe.call(ex.record, model.half(), x[:1].half(), [first], gives="the outputs")


@pytest.mark.task("record")
def test_an_output_may_later_be_changed_in_place(ex, draw, observe, device):
    model, x, _ = model_and_input(draw)
    parts = [model.to(device).layers[1].w_q]
    observe.call(ex.record, model, x.to(device), parts, gives="the outputs", tolerance=2e-2)


@pytest.mark.task("record")
def test_recording_leaves_no_trace(ex, draw, observe):
    model, x, _ = model_and_input(draw)
    parts = [model.layers[0].w_q, model.layers[2]]
    check_manners(observe, model, lambda: ex.record(model, x, parts))


@pytest.mark.task("capture_maps")
def test_every_head_of_every_layer_has_a_map(ex, draw, observe):
    model, x, H = model_and_input(draw)
    observe.call(ex.capture_maps, model, x, list(model.layers), H, gives="the maps")
    layers = [model.double().layers[1]]
    observe.call(ex.capture_maps, model, x[:1].double(), layers, 1, gives="the maps")
    layers = [model.half().layers[0]]
    observe.call(ex.capture_maps, model, x[:1].half(), layers, H, gives="the maps")


@pytest.mark.task("capture_maps")
def test_masks_and_cross_attention_on_the_device(ex, draw, observe, device):
    model, x, H = model_and_input(draw, cross=True)
    layers = [model.to(device).layers[2], model.layers[0]]
    causal = torch.ones(7, 6, dtype=torch.bool).tril()
    padding = torch.arange(6) < torch.tensor([2, 6, 0, 5]).view(4, 1, 1, 1)
    for mask in causal, padding:
        arguments = model, x.to(device), layers, H, mask.to(device)
        observe.call(ex.capture_maps, *arguments, gives="the maps", tolerance=2e-2)


@pytest.mark.task("capture_maps")
def test_capturing_leaves_no_trace(ex, draw, observe):
    model, x, H = model_and_input(draw)
    check_manners(observe, model, lambda: ex.capture_maps(model, x, [model.layers[0]], H))


@pytest.mark.task("rollout")
def test_later_layers_act_on_earlier_ones(ex, draw, observe):
    H, L, B, T = sorted(draw.sizes(4))
    maps = (4 * draw.normal(L, B, H, T, T)).softmax(-1)
    observe.call(ex.rollout, maps, gives="the rollout")
    observe.call(ex.rollout, maps[:1, :1, :1].double(), gives="the rollout")
    observe.call(ex.rollout, maps.half(), gives="the rollout")


@pytest.mark.task("rollout")
def test_gradients_flow_on_the_device(ex, draw, observe, device):
    def rollout_of_softmax(scores):  # so that the rows sum to 1 whichever way the scores move
        return ex.rollout(scores.softmax(-1))

    observe.gradients(rollout_of_softmax, draw.normal(3, 2, 4, 5, 5).to(device), tolerance=2e-2)


def examples(draw, count):
    K, D = draw.sizes(2, low=3)
    labels = draw.integers(0, K, count)
    labels[:3] = torch.tensor([K - 1, 0, 1])
    return draw.normal(count, D) + torch.linspace(-1, 2, D), labels, K


@pytest.mark.task("fit_probe")
def test_probe_is_ridge_regression_with_a_free_bias(ex, draw, observe):
    observe.call(ex.fit_probe, *examples(draw, 23), draw.number(2, 5), gives=PROBE, tolerance=1e-3)


@pytest.mark.task("fit_probe")
def test_few_examples_and_a_class_with_none(ex, draw, observe):
    features, labels, K = examples(draw, 3)
    observe.call(ex.fit_probe, features.double(), labels, K + 2, 0.1, gives=PROBE)


@pytest.mark.task("fit_probe")
def test_probe_on_the_device(ex, draw, observe, device):
    features, labels, K = examples(draw, 19)
    arguments = features.to(device), labels.to(device), K, 7.0
    observe.call(ex.fit_probe, *arguments, gives=PROBE, tolerance=2e-2)


HINTS = {
    "record": [
        "Put a hook on each part, run the model, and take the hooks off again.",
        "Hooks fire in the order in which the parts run, which need not be the order asked for. "
        "A hook is told its part, so a dict can keep them apart.",
        "Store a clone of each output under its part, and keep every handle. Run the model with "
        "gradients off, inside try, and remove the handles under finally.",
    ],
    "capture_maps": [
        "record can fetch every layer's queries and keys in a single run.",
        "What w_q and w_k give is not yet split into heads. The weights do not depend on the "
        "values, so any tensor of the keys' shape can stand in for them.",
        "List w_q and w_k of each layer, record them, and split each result. Give each pair to "
        "masked_attention with the mask, keep its second result, and stack those.",
    ],
    "rollout": [
        "Make one matrix for each layer, and then multiply them together.",
        "Heads are the third axis. The identity is a new tensor, so it needs a dtype and a device.",
        "Average the heads, add the identity, and halve. Start from the identity, and go from "
        "the first layer to the last, multiplying each onto the left of what you have.",
    ],
    "fit_probe": [
        "Follow the lesson's two equations. The first is a linear system with D unknowns a class.",
        "one_hot gives integers, and guesses the number of classes unless it is told. The means "
        "are over the examples. The ridge goes on the diagonal only.",
        "Centre the features: S and C are then one matrix product each. solve wants the unknown "
        "on the right, so transpose the equation, and then its answer. The bias needs both means.",
    ],
}
