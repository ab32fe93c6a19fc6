"""Kata 27's tests. They give `b` random values, as training would, or no adapter would matter."""

import pytest
import torch
from torch import nn

POINTS = {"LoRALinear": 4, "add_lora": 3, "merge": 3}
PARTS = "base", "a", "b"
SAME_DTYPE = "`a` and `b` need the dtype of the base."


def trained_adapter(ex, draw, n_in, n_out, rank, bias=True):
    base = nn.Linear(n_in, n_out, bias).requires_grad_(False)
    return draw.weights(ex.LoRALinear(base, rank, rank * draw.number(2.2, 2.8)), *PARTS)


@pytest.mark.task("LoRALinear")
def test_scaled_change_is_added(ex, draw, observe):
    B, T, n_in, n_out, rank = draw.sizes(5, low=3)
    layer = draw.weights(ex.LoRALinear(nn.Linear(n_in, n_out), 2, 6), *PARTS)
    observe.call(layer, draw.normal(B, T, n_in), gives="the output")
    for r, leading in (rank, [B]), (1, []):
        layer = trained_adapter(ex, draw, n_in, n_out, r, bias=False).double().eval()
        observe.call(layer, draw.normal(*leading, n_in).double(), gives="the output")
    layer = draw.weights(ex.LoRALinear(nn.Linear(n_in, n_out).half(), rank, 6), *PARTS)
    observe.fact(layer.a.dtype == layer.b.dtype == torch.float16, SAME_DTYPE)
    observe.call(layer, draw.normal(B, n_in).half(), gives="the output")


@pytest.mark.task("LoRALinear")
def test_a_new_adapter_changes_nothing_but_can_learn(ex, draw, observe):
    base = draw.weights(nn.Linear(400, 5)).double()
    x = draw.normal(3, 400).double()
    layer = ex.LoRALinear(base, 4, 40)
    observe.fact(layer.base is base, "`base` must be the given layer itself, and not a copy.")
    observe.fact(not layer.b.any(), "`b` must start at zero, so that the model starts unchanged.")
    a = layer.a.detach()
    observe.fact(a.any(), "`a` starts at zero, like `b`, so neither will ever get a gradient.")
    # Along each axis in turn, since copies of one random row or column would not do.
    deviations = [a.var(dim=axis).mean().sqrt() for axis in (0, 1)]
    wanted = 1 / 400**0.5
    spread = all(wanted / 4 < deviation < 4 * wanted for deviation in deviations)
    complaint = "`a` must be random around 0, with a standard deviation near 1 / sqrt(in)."
    observe.fact(spread and a.mean().abs() < a.std() / 4, complaint)
    observe.fact(a.dtype == layer.b.dtype == x.dtype, SAME_DTYPE)
    observe.call(layer, x, gives="the output")


@pytest.mark.task("LoRALinear")
def test_gradients_pass_through_a_frozen_base(ex, draw, observe, device):
    B, T, n_in, n_out, rank = draw.sizes(5)
    layer = trained_adapter(ex, draw, n_in, n_out, rank)
    observe.gradients(layer, draw.normal(B, T, n_in))
    layer = ex.LoRALinear(layer.base.to(device), rank, 3 * rank)
    follows = layer.a.device == layer.b.device == layer.base.weight.device
    observe.fact(follows, "`a` and `b` must be created on the device of the base.")
    x = draw.normal(B, T, n_in).to(device)
    observe.gradients(draw.weights(layer, *PARTS), x, tolerance=2e-2)


@pytest.mark.task("LoRALinear")
def test_the_full_change_is_never_built(ex, draw, observe):
    cost = observe.cost(trained_adapter(ex, draw, 48, 64, 2), draw.normal(3, 48))
    complaint = "forward builds a tensor as big as W. Apply A to x first, and then B."
    observe.within(cost.largest, 48 * 64 / 2, complaint)


def nested_model(draw):
    """Layers at several depths, with names that are easy to confuse. Its width stays the same."""
    (D,) = draw.sizes(1, low=4)

    def chain(**layers):
        sequence = nn.Sequential()
        for name, layer in layers.items():
            sequence.add_module(name, layer)
        return sequence

    def block():
        return chain(w_q=nn.Linear(D, D + 1), w_k=nn.Linear(D + 1, D), up=nn.LayerNorm(D))

    model = chain(
        up=nn.Linear(D, D, bias=False),
        blocks=nn.Sequential(block(), block()),
        w_q=chain(warm_up=nn.Linear(D, D), w_q2=nn.Linear(D, D), up=nn.Linear(D, D)),
    )
    model.register_parameter("spare", nn.Parameter(torch.empty(D)))
    return draw.weights(model), D


def adapters(ex, model):
    found = {name: m for name, m in model.named_modules() if isinstance(m, ex.LoRALinear)}
    return dict(sorted(found.items()))


@pytest.mark.task("add_lora")
def test_named_layers_get_adapters(ex, draw, observe):
    model, D = nested_model(draw)
    x = draw.normal(2, D)
    ex.add_lora(model, ["w_q", "up"], 3, 7.5)
    observe("the names of the wrapped layers", ", ".join(adapters(ex, model)))
    observe("the output before training", model(x))
    for adapter in adapters(ex, model).values():
        draw.weights(adapter, "a", "b")
    observe("the output after training", model(x))
    model = draw.weights(nn.ModuleDict({"up": nn.Linear(D, D)})).half()
    ex.add_lora(model, ["up"], 3, 7.5)
    observe("the output of a wrapped float16 layer", model["up"](x.half()))
    kept = all(p.dtype == torch.float16 for p in model.parameters())
    observe.fact(kept, "Every parameter of a float16 model must be float16, the new ones too.")


@pytest.mark.task("add_lora")
def test_only_the_adapters_train(ex, draw, observe, device):
    model, D = nested_model(draw)
    old = list(model.to(device).parameters())
    ex.add_lora(model, ["w_k"], 2, 6)
    kept = {id(p) for p in old} <= {id(p) for p in model.parameters()}
    observe.fact(kept, "Some of the model's parameters are replaced. Wrap the layers themselves.")
    frozen = not any(p.requires_grad for p in old)
    observe.fact(frozen, "Some old parameters still train. Freeze all, biases and norms too.")
    for adapter in adapters(ex, model).values():
        learns = adapter.a.requires_grad and adapter.b.requires_grad
        observe.fact(learns, "The adapters are frozen too, so nothing can learn.")
        draw.weights(adapter, "a", "b")
    observe("the output", model(draw.normal(3, D).to(device)), tolerance=2e-2)


@pytest.mark.task("add_lora")
def test_new_adapters_are_not_searched(ex, draw, observe):
    model = nn.ModuleDict({"base": nn.Linear(*draw.sizes(2))})  # the name inside an adapter too
    try:
        ex.add_lora(model, ["base"], 2, 6)
        once = list(adapters(ex, model)) == ["base"]
    except RecursionError:
        once = False
    complaint = 'A layer named "base" must be wrapped once. Do not search the adapters you add.'
    observe.fact(once, complaint)


@pytest.mark.task("merge")
def test_merged_weight_holds_the_change(ex, draw, observe):
    n_in, n_out, rank = draw.sizes(3)
    for width, bias, dtype in [
        (n_out, True, torch.float32),
        (n_in, False, torch.float64),
        (n_out, True, torch.float16),
    ]:
        merged = ex.merge(trained_adapter(ex, draw, n_in, width, rank, bias).to(dtype))
        observe.fact(type(merged) is nn.Linear, "merge must return a plain nn.Linear.")
        observe("the merged weight", merged.weight)
        observe("the merged bias", merged.bias)
        observe("the merged layer's sizes", [merged.in_features, merged.out_features])


@pytest.mark.task("merge")
def test_merging_leaves_the_adapter_alone(ex, draw, observe):
    adapter = trained_adapter(ex, draw, *draw.sizes(3)).requires_grad_()
    before = [p.detach().clone() for p in adapter.parameters()]

    def intact():
        return all(map(torch.equal, before, adapter.parameters()))

    merged = ex.merge(adapter)
    observe.fact(intact(), "merge changes the adapter's own weights. Work on a copy of the base.")
    learns = all(p.requires_grad for p in adapter.parameters())
    observe.fact(learns, "merge freezes parameters of the adapter. Leave it as it was.")
    leaves = all(p.is_leaf for p in merged.parameters())
    observe.fact(leaves, "The merged layer still depends on the adapter's autograd graph.")
    for parameter in merged.parameters():
        parameter.detach().zero_()
    observe.fact(intact(), "The merged layer shares memory with the adapter. Copy the bias too.")
    observe("the weight from a second merge", ex.merge(adapter).weight)


@pytest.mark.task("merge")
def test_merging_on_the_device(ex, draw, observe, device):
    B, n_in, n_out, rank = draw.sizes(4)
    merged = ex.merge(trained_adapter(ex, draw, n_in, n_out, rank).to(device))
    observe("the merged layer's output", merged(draw.normal(B, n_in).to(device)), tolerance=2e-2)


HINTS = {
    "LoRALinear": [
        "x takes two paths, through the old layer and through the adapter, and they are added.",
        "Read the sizes off base's weight, which is [out, in]. Keep alpha over the rank on self. "
        "Set a tensor's dtype and device before you wrap it in nn.Parameter, and not after.",
        "Multiply x by the transpose of a, and that by the transpose of b. Scale only this path, "
        "and add what base gives for x.",
    ],
    "add_lora": [
        "There are two jobs, freezing and wrapping. One order of them is much easier.",
        "Freeze everything first: new parameters are trainable. To replace a layer, you need the "
        "module that holds it and the name that it has there.",
        "Make a list of all the model's modules. Go through the named children of each, and where "
        "both name and type fit, use setattr to put the wrapped child in its place.",
    ],
    "merge": [
        "Two linear maps of the same x add up to one. The lesson's first formula gives its weight.",
        "A deep copy of the base has the right bias, dtype and device, and memory of its own.",
        "With gradients off, multiply b by a, scale that as forward does, and add it in place to "
        "the weight of the copy.",
    ],
}
