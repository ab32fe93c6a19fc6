"""A published BERT checkpoint, under the names that kata 15 uses."""

from typing import Any

from torch import nn

from demos.hub import Checkpoint, fill
from grader.errors import KataError

REPOSITORY = "google-bert/bert-base-uncased"
CONFIG = {
    "vocab_size": "vocab_size",
    "max_len": "max_position_embeddings",
    "d_model": "hidden_size",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "eps": "layer_norm_eps",
}
PARAMETERS = {
    "tokens.weight": "bert.embeddings.word_embeddings.weight",
    "positions.weight": "bert.embeddings.position_embeddings.weight",
    "segments.weight": "bert.embeddings.token_type_embeddings.weight",
    "output.weight": "bert.embeddings.word_embeddings.weight",
    "output.bias": "cls.predictions.bias",
}
LAYERS = {
    "embedding_norm": "bert.embeddings.LayerNorm",
    "head": "cls.predictions.transform.dense",
    "head_norm": "cls.predictions.transform.LayerNorm",
}
BLOCK = {
    "attention.w_q": "attention.self.query",
    "attention.w_k": "attention.self.key",
    "attention.w_v": "attention.self.value",
    "attention.w_o": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "ffn.up": "intermediate.dense",
    "ffn.down": "output.dense",
    "norm2": "output.LayerNorm",
}


def load(ex: Any, checkpoint: Checkpoint) -> nn.Module:
    """The BERT of the module `ex`, with the checkpoint's sizes and weights."""
    settings = checkpoint.config("bert")
    if settings.get("hidden_act", "gelu") != "gelu":
        raise KataError(f"That model uses {settings['hidden_act']}, and yours the exact GELU.")
    # The first checkpoints call a norm's weight and bias gamma and beta.
    tensors = {
        name.replace(".gamma", ".weight").replace(".beta", ".bias"): values
        for name, values in checkpoint.tensors().items()
    }
    try:
        config = ex.BERTConfig(**{ours: settings[theirs] for ours, theirs in CONFIG.items()})
        weights = {ours: tensors[theirs] for ours, theirs in _names(config.n_layers).items()}
    except KeyError as error:
        raise KataError(f"That model has no {error}. It must be like {REPOSITORY}.") from None
    model: nn.Module = ex.BERT(config)
    fill(model, weights)
    return model.eval().requires_grad_(False)


def _names(n_layers: int) -> dict[str, str]:
    layers = LAYERS | {
        f"blocks.{i}.{ours}": f"bert.encoder.layer.{i}.{theirs}"
        for i in range(n_layers)
        for ours, theirs in BLOCK.items()
    }
    return PARAMETERS | {
        f"{ours}.{kind}": f"{theirs}.{kind}"
        for ours, theirs in layers.items()
        for kind in ("weight", "bias")
    }
