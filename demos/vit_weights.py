"""A published ViT checkpoint, under the names that kata 16 uses."""

from typing import Any

from torch import Tensor, nn

from demos.hub import Checkpoint, block_names, fill, layer_weights, require
from grader.errors import KataError

REPOSITORY = "google/vit-base-patch16-224"
CONFIG = {
    "n_channels": "num_channels",
    "height": "image_size",
    "width": "image_size",
    "patch_size": "patch_size",
    "d_model": "hidden_size",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "n_layers": "num_hidden_layers",
    "eps": "layer_norm_eps",
}
LAYERS = {
    "embeddings.projection": "vit.embeddings.patch_embeddings.projection",
    "final_norm": "vit.layernorm",
    "classifier": "classifier",
}
BLOCK = {
    "norm1": "layernorm_before",
    "attention.w_q": "attention.attention.query",
    "attention.w_k": "attention.attention.key",
    "attention.w_v": "attention.attention.value",
    "attention.w_o": "attention.output.dense",
    "norm2": "layernorm_after",
    "ffn.up": "intermediate.dense",
    "ffn.down": "output.dense",
}


def load(ex: Any, checkpoint: Checkpoint) -> nn.Module:
    """The ViT of the module `ex`, with the checkpoint's sizes and weights."""
    settings = checkpoint.config("vit")
    require(settings, {"hidden_act": "gelu"})
    tensors = checkpoint.tensors()
    try:
        sizes = {ours: settings[theirs] for ours, theirs in CONFIG.items()}
        weights = _renamed(tensors, sizes["n_layers"])
    except KeyError as error:
        raise KataError(f"That model has no {error}. It must be like {REPOSITORY}.") from None
    model: nn.Module = ex.ViT(ex.ViTConfig(**sizes, n_classes=len(weights["classifier.bias"])))
    fill(model, weights)
    return model.eval().requires_grad_(False)


def _renamed(tensors: dict[str, Tensor], n_layers: int) -> dict[str, Tensor]:
    weights = layer_weights(tensors, LAYERS | block_names(BLOCK, "vit.encoder.layer", n_layers))
    return weights | {
        # Stored as a convolution, [D, C, P, P]. With stride P, that is a linear layer on patches.
        "embeddings.projection.weight": weights["embeddings.projection.weight"].flatten(1),
        "embeddings.class_token": tensors["vit.embeddings.cls_token"].flatten(),
        "embeddings.positions": tensors["vit.embeddings.position_embeddings"][0],
    }
