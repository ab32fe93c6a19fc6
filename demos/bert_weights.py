"""A published BERT checkpoint, under the names that kata 15 uses."""

from typing import Any

from torch import nn

from demos.hub import Checkpoint, block_names, fill, layer_weights, require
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
    require(settings, {"hidden_act": "gelu"})
    # The first checkpoints call a norm's weight and bias gamma and beta.
    tensors = {
        name.replace(".gamma", ".weight").replace(".beta", ".bias"): values
        for name, values in checkpoint.tensors().items()
    }
    try:
        config = ex.BERTConfig(**{ours: settings[theirs] for ours, theirs in CONFIG.items()})
        layers = LAYERS | block_names(BLOCK, "bert.encoder.layer", config.n_layers)
        weights = {ours: tensors[theirs] for ours, theirs in PARAMETERS.items()}
        weights |= layer_weights(tensors, layers)
    except KeyError as error:
        raise KataError(f"That model has no {error}. It must be like {REPOSITORY}.") from None
    model: nn.Module = ex.BERT(config)
    fill(model, weights)
    return model.eval().requires_grad_(False)
