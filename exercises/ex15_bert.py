"""BERT: a model that fills in blanks.

BERT lets every token see both ways, so predicting the next token would be mere copying. It learns
by repairing damaged text instead. Each ordinary token is chosen, on its own, with probability
`rate`. Real text has no [MASK] in it, so a chosen token then becomes:

    80% of the time    the mask token
    10%                a random token: any of the V in the vocabulary, all equally likely
    10%                itself

The label is the original token wherever one was chosen, changed or not, and IGNORE elsewhere:

    tokens    the      cat       sat       on      mats
    inputs    the      [MASK]    sat       on      plum       cat, on and mats were chosen
    labels    IGNORE   cat       IGNORE    on      mats

BERT made these choices ahead of time, when its data was prepared. We follow RoBERTa, and choose
afresh at each call, so that a text is damaged differently each time that the model reads it.

The loss is the cross-entropy, -log softmax(logits)[label], averaged over all the chosen tokens of
the batch together. Nothing is shifted: each position predicts its own token. The loss has the dtype
of the logits. In float16 the sum over a large batch can overflow, so the reference takes the loss
of half-precision logits in float32, and converts it back. The tests do not require that.

The model adds three learned embeddings, unscaled: of the token, of its position from 0, and of its
segment, which is 0 in a first sentence and 1 in a second. Its blocks are post-norm:

    x      = embedding_norm(token + position + segment)
    h      = norm1(x + attention(x))       these two lines are one block
    x      = norm2(h + ffn(h))
    logits = output(head_norm(gelu(head(x))))

The only attention mask hides padding, as keys. Padded positions still get outputs, like any other.
Every GELU is the exact form, every LayerNorm takes config.eps, and we leave dropout out.

Built-in attention is not allowed. The built-in cross-entropy is.

As always: leave the inputs unchanged, follow their device and the weights' dtype, and let gradients
flow. A LayerNorm may be yours or torch's.

Papers: Devlin et al. 2018, "BERT", section 3.1, arxiv.org/abs/1810.04805. Liu et al. 2019,
"RoBERTa", arxiv.org/abs/1907.11692
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ex06_block import LayerNorm
from ex08_masks import MaskedMultiHeadAttention, padding_mask
from ex09_feed_forward import FeedForward, gelu

IGNORE = -100


@dataclass
class BERTConfig:
    """Supplied. The defaults are those of BERT-base."""

    vocab_size: int = 30522
    max_len: int = 512
    d_model: int = 768
    n_heads: int = 12
    hidden_dim: int = 3072
    n_layers: int = 12
    eps: float = 1e-12


def mask_tokens(
    tokens: Tensor, ordinary: Tensor, mask_id: int, vocab_size: int, rate: float = 0.15
) -> tuple[Tensor, Tensor]:
    """tokens [B, T], integers -> (inputs, labels), each like tokens.

    ordinary [B, T] is bool. It is False at padding and special tokens, which are never chosen.
    """
    raise NotImplementedError  # Replace this with your code.


def masked_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """logits [B, T, V], labels [B, T] -> the loss, a tensor with no axes.

    If nothing was chosen, the loss is 0 and its gradient is zeros, so that training can go on.
    """
    raise NotImplementedError  # Replace this with your code.


class BERTBlock(nn.Module):
    """One post-norm block that looks both ways."""

    def __init__(self, config: BERTConfig) -> None:
        """Create these:

        attention       a MaskedMultiHeadAttention
        ffn             a FeedForward
        norm1, norm2    a LayerNorm each
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """x [B, T, D], mask [B, 1, 1, T] as in kata 08 -> [B, T, D]."""
        raise NotImplementedError  # Replace this with your code.


class BERT(nn.Module):
    """The encoder, and the head that turns its output into a guess at each token."""

    def __init__(self, config: BERTConfig) -> None:
        """Create these:

        tokens, positions, segments    an nn.Embedding each, of vocab_size, max_len and 2 rows
        embedding_norm, head_norm      a LayerNorm each
        blocks                         n_layers separate BERTBlocks, in an nn.ModuleList
        head                           an nn.Linear, D to D, with a bias
        output                         an nn.Linear, D to V, with a bias. Its weight is tied: it
                                       is the very same parameter as the weight of `tokens`.
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, tokens: Tensor, segments: Tensor, lengths: Tensor) -> Tensor:
        """tokens and segments [B, T], lengths [B], all integers -> logits [B, T, V].

        The first lengths[b] tokens of row b are real, and the rest are padding.
        """
        raise NotImplementedError  # Replace this with your code.
