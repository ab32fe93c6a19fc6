"""Kata 23's tests. Each task starts with the plainest model, and adds one feature at a time."""

import itertools

import pytest
import torch

POINTS = {"block_weights": 2.5, "count_parameters": 3, "forward_flops": 3, "cache_bytes": 1.5}
EXPERTS = {"n_experts": 11, "top_k": 3}


def model(ex, draw, grouped=False, **features):
    """With `grouped`, there are fewer key/value heads than query heads, and H * d is not D."""
    G, group, d, n_layers = draw.sizes(4, low=3)
    V, F = int(draw.integers(1000, 50_000)), int(draw.integers(400, 5000))
    H = G * group
    if grouped:
        return ex.Config(V, H * d + 5, H, G, d, F, n_layers, **features)
    return ex.Config(V, H * d, H, H, d, F, n_layers, **features)


def every_kind(ex, draw):
    """Yields each combination of features, with words for it."""
    mixtures = {}, EXPERTS, {"n_experts": 5, "top_k": 1}, {"n_experts": 1, "top_k": 1}
    flags, heads = (False, True), ("tied", "untied", "pooler")
    for gated, bias, head, experts in itertools.product(flags, flags, heads, mixtures):
        features = {"gated": gated, "bias": bias, "head": head, **experts}
        config = model(ex, draw, grouped=True, n_positions=37, n_token_types=2, **features)
        yield config, ", ".join(f"{name}={value}" for name, value in features.items())


@pytest.mark.task("block_weights")
def test_matrices_of_a_block(ex, draw, observe):
    for words, features in {
        "a plain block": {},
        "a gated block": {"gated": True},
        "a block with G < H, and H * d unlike D": {"grouped": True},
        "a block with experts": EXPERTS,
    }.items():
        config = model(ex, draw, **features)
        observe.call(ex.block_weights, config, gives=f"the count for {words}")
        observe.call(ex.block_weights, config, active=True, gives=f"the active count for {words}")


@pytest.mark.task("block_weights")
def test_matrices_of_every_kind_of_block(ex, draw, observe):
    for config, words in every_kind(ex, draw):
        for active in (False, True):
            observe.call(ex.block_weights, config, active, gives=f"the count with {words}")


@pytest.mark.task("count_parameters")
def test_parameters_feature_by_feature(ex, draw, observe):
    for words, features in {
        "a plain, tied model": {},
        "an untied head": {"head": "untied"},
        "a pooler": {"head": "pooler"},
        "learned positions": {"n_positions": 37},
        "token types": {"n_token_types": 3},
        "biases": {"bias": True},
        "biases and a gate": {"bias": True, "gated": True},
        "biases, G < H, and H * d unlike D": {"bias": True, "grouped": True},
        "experts": EXPERTS,
        "experts with biases": {"bias": True, **EXPERTS},
    }.items():
        config = model(ex, draw, **features)
        observe.call(ex.count_parameters, config, gives=f"the count for {words}")
        observe.call(
            ex.count_parameters, config, active=True, gives=f"the active count for {words}"
        )


@pytest.mark.task("count_parameters")
def test_parameters_of_every_kind_of_model(ex, draw, observe):
    for config, words in every_kind(ex, draw):
        for active in (False, True):
            observe.call(ex.count_parameters, config, active, gives=f"the count with {words}")


@pytest.mark.task("forward_flops")
def test_flops_feature_by_feature(ex, draw, observe):
    B, T, cached = draw.sizes(3, low=3)
    plain = model(ex, draw)
    observe.call(ex.forward_flops, plain, 1, 1, gives="the FLOPs for one token")
    observe.call(ex.forward_flops, plain, B, T, gives="the FLOPs for a batch")
    observe.call(ex.forward_flops, plain, B, 1, cached, gives="the FLOPs for a decoding step")
    for words, features in {
        "G < H, and H * d unlike D": {"grouped": True},
        "experts": EXPERTS,
        "a pooler": {"head": "pooler"},
    }.items():
        config = model(ex, draw, **features)
        observe.call(ex.forward_flops, config, B, T, cached, gives=f"the FLOPs with {words}")


@pytest.mark.task("forward_flops")
def test_flops_of_every_kind_of_model(ex, draw, observe):
    sizes = draw.sizes(3, low=3)
    for config, words in every_kind(ex, draw):
        observe.call(ex.forward_flops, config, *sizes, gives=f"the FLOPs with {words}")


@pytest.mark.task("cache_bytes")
def test_cache_grows_with_key_value_heads(ex, draw, observe):
    (B,) = draw.sizes(1, low=3)
    for words, grouped in ("G = H", False), ("G < H, and H * d unlike D", True):
        config, T = model(ex, draw, grouped), int(draw.integers(20, 5000))
        observe.call(ex.cache_bytes, config, B, T, torch.float32, gives=f"the bytes with {words}")


@pytest.mark.task("cache_bytes")
def test_cache_of_any_dtype_and_length(ex, draw, observe):
    config = model(ex, draw, grouped=True, gated=True, bias=True, head="untied", **EXPERTS)
    for dtype in torch.float16, torch.bfloat16, torch.float64, torch.int8:
        for T in 1, 0, int(draw.integers(1_000_000, 2_000_000)):
            observe.call(ex.cache_bytes, config, 1, T, dtype, gives=f"the bytes in {dtype}")


HINTS = {
    "block_weights": [
        "Go through the lesson's table of layers, and add up inputs times outputs.",
        "Two attention matrices grow with H and two with G. Experts repeat only the feed-forward.",
        "A feed-forward has two or three matrices of D by F. Count it once with no experts, top_k "
        "times if active, and otherwise E times. The router is counted in full either way.",
    ],
    "count_parameters": [
        "Count one whole block, multiply by the depth, and add what lies outside the blocks.",
        "A layer has one bias for each output. Each expert has its own, and the router has none.",
        "A block is its matrices, two norms, and any biases: H*d, G*d twice and D for attention; "
        "F once or twice and D for each feed-forward. Outside are three tables, a norm, the head.",
    ],
    "forward_flops": [
        "There are three parts: the blocks' matrices, attention's own products, and the head.",
        "A token pays only for the experts that it visits. Sharing key/value heads makes their "
        "projections cheaper, but every query head still meets every key.",
        "In each block, a new token pays 2 FLOPs for each active weight, and 4 * d for each query "
        "head and each key, cached or new. Add the head once, and multiply it all by the batch.",
    ],
    "cache_bytes": [
        "Picture the tensors that one block keeps, and their shape.",
        "There are two of them, each [B, G, T, d]. Queries are not kept.",
        "Multiply that shape out, for keys and values and every block, and then by the itemsize.",
    ],
}
