"""A Llama checkpoint's weights under the names of kata 21, and SmolLM2's chat format."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from demos.hub import Checkpoint, block_names, fill, require
from grader.errors import KataError

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
START, END = "<|im_start|>", "<|im_end|>"
# What the model's own chat template puts first, and so what it was tuned to expect.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
FIXED_SETTINGS = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_type": "default",
    "rope_interleaved": False,
}
BLOCK_NAMES = {
    "norm1": "input_layernorm",
    "norm2": "post_attention_layernorm",
    **{f"attention.w_{name}": f"self_attn.{name}_proj" for name in "qkvo"},
    **{f"ffn.w_{name}": f"mlp.{name}_proj" for name in ("gate", "up", "down")},
}


def rename(tensors: dict[str, Tensor], n_layers: int, tied: bool) -> dict[str, Tensor]:
    names = {"embedding": "model.embed_tokens", "final_norm": "model.norm"}
    if not tied:
        names["output"] = "lm_head"
    names |= block_names(BLOCK_NAMES, "model.layers", n_layers)
    return {f"{ours}.weight": tensors[f"{theirs}.weight"] for ours, theirs in names.items()}


def load_llama(
    llama_class: Callable[[Any], nn.Module],
    config_class: Callable[..., Any],
    checkpoint: Checkpoint,
) -> nn.Module:
    """Build llama_class(config_class(...)) with the checkpoint's weights, in float32."""
    settings = checkpoint.config("llama")
    settings |= settings.get("rope_parameters") or {}  # where transformers 5 saves the base
    require(settings, FIXED_SETTINGS)
    try:
        config = config_class(
            vocab_size=settings["vocab_size"],
            d_model=settings["hidden_size"],
            n_heads=settings["num_attention_heads"],
            n_kv_heads=settings.get("num_key_value_heads") or settings["num_attention_heads"],
            hidden_dim=settings["intermediate_size"],
            n_layers=settings["num_hidden_layers"],
            rope_base=float(settings.get("rope_theta", 10000)),
            eps=settings["rms_norm_eps"],
            tied=settings.get("tie_word_embeddings", False),
        )
        weights = rename(checkpoint.tensors(), config.n_layers, config.tied)
    except KeyError as error:
        raise KataError(f"That is not a whole Llama checkpoint: it has no {error}.") from None
    model = llama_class(config)
    fill(model, weights)
    return model.eval()


def chat_prompt(question: str) -> str:
    """A conversation that stops just where the assistant's answer begins."""
    return f"{START}system\n{SYSTEM}{END}\n{START}user\n{question}{END}\n{START}assistant\n"
