"""A T5 checkpoint's sizes and weights, under kata 17's names."""

from typing import Any

from torch import Tensor, nn

from demos.hub import fill
from grader.errors import KataError


def sizes(config: dict[str, Any]) -> tuple[int, ...]:
    """The arguments of kata 17's T5."""
    names = "vocab_size", "d_model", "num_heads", "d_ff", "num_layers", "d_kv"
    if missing := [name for name in names if name not in config]:
        raise KataError(f"The model's config.json has no {missing[0]}.")
    original = (
        config.get("feed_forward_proj", "relu") == "relu"
        and config.get("tie_word_embeddings", True)
        and config.get("num_decoder_layers") in (None, config["num_layers"])
        and config["d_kv"] * config["num_heads"] == config["d_model"]
    )
    if not original:
        raise KataError("This demo needs the original t5-small, t5-base or t5-large design.")
    n_buckets = config.get("relative_attention_num_buckets", 32)
    max_distance = config.get("relative_attention_max_distance", 128)
    return *(config[name] for name in names[:-1]), n_buckets, max_distance


def load(model: nn.Module, tensors: dict[str, Tensor], n_layers: int) -> None:
    names = {"shared": "shared"}
    for stack in "encoder", "decoder":
        # The checkpoint keeps a stack's one bias table inside its first block.
        table = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias"
        names[f"{stack}.position_bias.table"] = table
        names[f"{stack}.norm"] = f"{stack}.final_layer_norm"
        sublayers = ["self", "ffn"] if stack == "encoder" else ["self", "cross", "ffn"]
        for n in range(n_layers):
            for index, kind in enumerate(sublayers):
                ours, theirs = f"{stack}.blocks.{n}.{kind}", f"{stack}.block.{n}.layer.{index}"
                names[f"{ours}_norm"] = f"{theirs}.layer_norm"
                if kind == "ffn":
                    names[f"{ours}.0"] = f"{theirs}.DenseReluDense.wi"
                    names[f"{ours}.2"] = f"{theirs}.DenseReluDense.wo"
                else:
                    layer = "SelfAttention" if kind == "self" else "EncDecAttention"
                    names |= {f"{ours}_attention.w_{w}": f"{theirs}.{layer}.{w}" for w in "qkvo"}
    try:
        weights = {f"{ours}.weight": tensors[f"{theirs}.weight"] for ours, theirs in names.items()}
    except KeyError as error:
        raise KataError(f"The checkpoint has no tensor {error}.") from None
    fill(model, weights)
