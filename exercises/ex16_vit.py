"""The Vision Transformer: a picture as a sentence.

Attention compares every token with every other, so one token for each pixel would cost too much.
ViT cuts a picture into squares of P x P pixels, and takes each of these N patches as a token. At
224 x 224 and P = 16, that is 196 tokens. Nothing after that step knows that it is a picture.

Patches are listed in reading order: left to right, then top to bottom. Each becomes a vector of
C*P*P numbers: all of channel 0 in reading order, then all of channel 1. With C = 2 and P = 2:

    channel 0       channel 1
    0 1 | 2 3        8  9 | 10 11        patch 0: [0, 1, 4, 5,  8,  9, 12, 13]
    4 5 | 6 7       12 13 | 14 15        patch 1: [2, 3, 6, 7, 10, 11, 14, 15]

A linear layer takes each patch to width D. In front of them goes the class token: one learned
vector, the same for every picture. It holds no pixels, and gathers what it needs by attention.
Then all N + 1 tokens, the class token too, have a learned position added, with no scaling:

    x = [class_token, projection(patch 0), projection(patch 1), ...] + positions

The blocks are pre-norm, as in kata 09, and need no mask:

    h      = x + attention(norm1(x))
    output = h + ffn(norm2(h))

After the last block, only the class token is read: logits = classifier(final_norm(token 0)).
GELU is the exact form, every LayerNorm takes config.eps, and we leave dropout out.

Built-in attention is not allowed, nor is nn.functional.unfold (im2col), which cuts patches for you.
Tensor.unfold is fine.

As always: leave the inputs unchanged, follow their device and the weights' dtype, and let gradients
flow. A LayerNorm may be yours or torch's.

Paper: Dosovitskiy et al. 2020, "An Image is Worth 16x16 Words", section 3.1.
arxiv.org/abs/2010.11929
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ex04_heads import MultiHeadAttention
from ex06_block import LayerNorm
from ex09_feed_forward import FeedForward, pre_norm


@dataclass
class ViTConfig:
    """Supplied. The defaults are those of ViT-Base, for ImageNet's classes."""

    n_channels: int = 3
    height: int = 224
    width: int = 224
    patch_size: int = 16
    d_model: int = 768
    n_heads: int = 12
    hidden_dim: int = 3072
    n_layers: int = 12
    n_classes: int = 1000
    eps: float = 1e-12


def patchify(images: Tensor, patch_size: int) -> Tensor:
    """images [B, C, height, width] -> [B, N, C*P*P]. P divides both the height and the width."""
    raise NotImplementedError  # Replace this with your code.


class PatchEmbeddings(nn.Module):
    """Turns pictures into tokens."""

    def __init__(self, config: ViTConfig) -> None:
        """Create these. The two parameters may start as zeros, or as small random numbers.

        projection     an nn.Linear, C*P*P to D, with a bias
        class_token    an nn.Parameter [D]
        positions      an nn.Parameter [N + 1, D]
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, images: Tensor) -> Tensor:
        """images [B, C, height, width] -> [B, N + 1, D]."""
        raise NotImplementedError  # Replace this with your code.


class ViTBlock(nn.Module):
    """One pre-norm block, in which every token sees every other."""

    def __init__(self, config: ViTConfig) -> None:
        """Create these:

        attention       a MultiHeadAttention
        ffn             a FeedForward
        norm1, norm2    a LayerNorm each
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor) -> Tensor:
        """x [B, T, D] -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.


class ViT(nn.Module):
    """The whole classifier."""

    def __init__(self, config: ViTConfig) -> None:
        """Create these:

        embeddings    a PatchEmbeddings
        blocks        n_layers separate ViTBlocks, in an nn.ModuleList
        final_norm    a LayerNorm
        classifier    an nn.Linear, D to n_classes, with a bias
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, images: Tensor) -> Tensor:
        """images [B, C, height, width] -> logits [B, n_classes], with no softmax."""
        raise NotImplementedError  # Replace this with your code.
