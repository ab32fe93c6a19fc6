"""GPT-2's published weights, under the names of kata 11."""

import textwrap
from collections.abc import Callable
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from demos.hub import Checkpoint, fill, require
from grader.errors import KataError

REPOSITORY = "openai-community/gpt2"
FIXED_SETTINGS = {
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def rename(tensors: dict[str, Tensor], n_layers: int) -> dict[str, Tensor]:
    """The output layer is left out: it is tied to the token embedding."""
    source = {name.removeprefix("transformer."): tensor for name, tensor in tensors.items()}
    weights = {
        "embeddings.tokens.weight": source["wte.weight"],
        "embeddings.positions.weight": source["wpe.weight"],
    }
    for kind in "weight", "bias":
        weights[f"final_norm.{kind}"] = source[f"ln_f.{kind}"]
        for i in range(n_layers):
            # GPT-2 keeps its matrices as [in, out], and Q, K and V in a single one.
            q, k, v = source[f"h.{i}.attn.c_attn.{kind}"].t().chunk(3)
            block = {
                "norm1": source[f"h.{i}.ln_1.{kind}"],
                "norm2": source[f"h.{i}.ln_2.{kind}"],
                "attention.w_q": q,
                "attention.w_k": k,
                "attention.w_v": v,
                "attention.w_o": source[f"h.{i}.attn.c_proj.{kind}"].t(),
                "ffn.up": source[f"h.{i}.mlp.c_fc.{kind}"].t(),
                "ffn.down": source[f"h.{i}.mlp.c_proj.{kind}"].t(),
            }
            weights |= {f"blocks.{i}.{name}.{kind}": tensor for name, tensor in block.items()}
    return weights


def load_gpt2(
    gpt_class: Callable[[Any], nn.Module], config_class: Callable[..., Any], checkpoint: Checkpoint
) -> nn.Module:
    """Build gpt_class(config_class(...)) with the checkpoint's sizes and weights, in eval mode."""
    settings = checkpoint.config("gpt2")
    require(settings, FIXED_SETTINGS)
    try:
        config = config_class(
            vocab_size=settings["vocab_size"],
            max_len=settings["n_positions"],
            d_model=settings["n_embd"],
            n_heads=settings["n_head"],
            hidden_dim=settings.get("n_inner") or 4 * settings["n_embd"],
            n_layers=settings["n_layer"],
        )
        weights = rename(checkpoint.tensors(), settings["n_layer"])
    except KeyError as error:
        raise KataError(f"That is not a whole GPT-2 checkpoint: it has no {error}.") from None
    model = gpt_class(config)
    fill(model, weights)
    return model.eval()


def encode_prompt(checkpoint: Checkpoint, text: str, n_new: int) -> tuple[Tokenizer, Tensor]:
    """The tokenizer, and the text's tokens [1, T], with room for n_new more."""
    room = checkpoint.config("gpt2").get("n_positions", 1024) - n_new
    tokenizer = checkpoint.tokenizer()
    # In GPT-2's tokens a space belongs to the word after it, so a last one derails the text.
    ids = tokenizer.encode(text.rstrip(" ")).ids
    if len(ids) > room:
        raise KataError(f"The text has {len(ids)} tokens, and there is room for {max(room, 0)}.")
    return tokenizer, torch.tensor([ids])


def token_label(tokenizer: Tokenizer, token: int) -> str:
    """In quotes, so that spaces and line breaks show."""
    return repr(tokenizer.decode([token], skip_special_tokens=False))


def show_text(text: str) -> None:
    """Print it as one indented paragraph. A model may write line breaks and control characters."""
    visible = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    print(textwrap.fill(visible, 80, initial_indent="  ", subsequent_indent="  "), flush=True)
