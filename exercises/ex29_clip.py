"""CLIP: pictures and captions in one space.

A classifier knows only the labels that it was trained on. CLIP learns from pictures with captions
instead, and only has to say which caption goes with which picture. Afterwards, any text is a label.

It has two towers, which share nothing. Each turns its input into one vector of E numbers. Kata 16's
ViT will do as the image tower, with n_classes = E. The text tower is kata 11's GPT with a new end:

    tokens -> embeddings -> each block in turn -> last real token -> final_norm -> projection

Captions are padded on the right, and caption b has lengths[b] real tokens, at least one. The blocks
are causal, so only the last real token has read the whole caption, and it never sees the padding.

A picture and a caption are compared by their cosine: the dot product of the two vectors, once each
is divided by its own Euclidean length. No vector is zero. Cosines lie between -1 and 1, too close
for a sharp softmax, so they are multiplied by a learned scale. Learning its logarithm keeps it
positive. The scale starts at 1 / 0.07, and forward caps it at 100, without changing the parameter:

    logits[i, j] = min(exp(log_scale), 100) * cosine(picture i, caption j)

    picture [3, 4]    captions [6, 8] and [0, 2]    scale 10    logits [[10, 8]]

In a training batch, picture i belongs with caption i. So each row is a multiple-choice question
whose answer is on the diagonal, and so is each column. The contrastive loss asks both:

    by_image = the mean over i of -log softmax(row i)[i]
    by_text  = the mean over j of -log softmax(column j)[j]
    loss     = (by_image + by_text) / 2

B x B equal logits give log B. Logits reach +-100, where a softmax followed by a log gives -inf. The
built-in log-softmax and cross-entropy are safe, and allowed. Built-in attention is not allowed.

Zero-shot labelling needs no more training. Write each of K labels as P prompts, such as "a photo of
a dog" and "a sketch of a dog", and run them through the text tower. Bring each prompt's vector to
length 1, so that all count equally, and average them: that is the label's vector. A picture's
probabilities are the softmax, over the labels, of scale * cosine(picture, label).

    prompts [9, 0] and [0, 1]    label [0.5, 0.5]    its cosine with the picture [2, 2] is 1

A scale of 100 magnifies the rounding of a half-precision cosine, and in bfloat16 the probabilities
can be 20% off. So it is best to do this step in float32, and convert the probabilities back. The
tests do not insist on that.

As always: leave the inputs unchanged, follow their device and dtype, and let gradients flow.

Paper: Radford et al. 2021, "Learning Transferable Visual Models From Natural Language Supervision",
sections 2.3 to 2.5 and 3.1.4. arxiv.org/abs/2103.00020
"""

import torch
from torch import Tensor, nn

from ex06_block import LayerNorm
from ex11_gpt import Embeddings, GPTBlock, GPTConfig


class TextTower(nn.Module):
    """Turns each caption into one vector."""

    def __init__(self, config: GPTConfig, d_joint: int) -> None:
        """Create these. d_joint is E.

        embeddings    an Embeddings
        blocks        n_layers separate GPTBlocks, in an nn.ModuleList
        final_norm    a LayerNorm, yours or torch's, with the default eps
        projection    an nn.Linear, D to E, with no bias
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        """tokens [B, T] and lengths [B], integers -> [B, E], not yet brought to length 1."""
        raise NotImplementedError  # Replace this with your code.


class CLIP(nn.Module):
    """Scores every picture against every caption."""

    def __init__(self, image_tower: nn.Module, text_tower: nn.Module) -> None:
        """Keep `image_tower` and `text_tower`, and create `log_scale`: an nn.Parameter, shape [].

        image_tower(images) gives [N, E], and text_tower(tokens, lengths) gives [M, E].
        """
        raise NotImplementedError  # Replace this with your code.

    def forward(self, images: Tensor, tokens: Tensor, lengths: Tensor) -> Tensor:
        """N images, tokens [M, T], lengths [M] -> logits [N, M], a row for each picture."""
        raise NotImplementedError  # Replace this with your code.


def contrastive_loss(logits: Tensor) -> Tensor:
    """logits [B, B], already scaled -> the loss, a tensor of shape []."""
    raise NotImplementedError  # Replace this with your code.


def zero_shot(image_vectors: Tensor, prompt_vectors: Tensor, scale: float) -> Tensor:
    """The towers' raw outputs, [N, E] and [K, P, E] -> each label's probability, [N, K].

    scale is used as it is: it is not a logarithm, and needs no cap.
    """
    raise NotImplementedError  # Replace this with your code.
