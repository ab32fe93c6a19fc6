"""Training a language model.

Plain text is its own answer sheet: the logits at position t should predict the token at t + 1. The
loss of one prediction is its cross-entropy, the surprise at the token that really came:

    loss[b, t] = -log softmax(logits[b, t])[tokens[b, t + 1]]

Sequences are padded at the end, and a prediction counts only if its label, the next token, is real.
Padding may be any token, so only the lengths tell. With a length of 3:

    tokens    5  8  2  0        the last token is padding
    labels    8  2  -  -        so two predictions count

The batch's loss is one average over all the predictions that count, so a long sequence weighs more
than a short one. Equal logits for all V tokens give log V, the loss of guessing blindly.

Large steps early on can wreck a Transformer. So the learning rate warms up in a straight line from
0 to its peak, and then falls along half a cosine to a floor. Steps count from 0:

    before warmup_steps:    peak * step / warmup_steps
    from then on:           floor + (peak - floor) * (1 + cos(pi * progress)) / 2

progress runs evenly from 0 at warmup_steps to 1 at total_steps, and then stays at 1. With peak 1,
floor 0, warmup_steps 2 and total_steps 4, steps 0 to 5 get 0, 0.5, 1, 0.5, 0, 0.

One odd batch can give a huge gradient. Clipping treats all the gradients as one long vector. If its
length, or norm, is above max_norm, all are scaled by max_norm / norm, which keeps the direction:

    [3] and [4] have norm 5, so with max_norm = 1 they become [0.6] and [0.8]

A training step puts it all together:

    1. put the model in training mode, and clear any old gradients, since torch adds to them
    2. run the model on the whole of tokens, take the loss, and backpropagate
    3. clip the gradients
    4. set "lr" in every one of optimizer.param_groups, and let the optimiser step

Torch's cross_entropy and clip_grad_norm_ are allowed. Leave the input tensors unchanged. The loss
keeps the dtype and device of the logits, lets gradients flow, and is right for logits of +-1000.
In float16, the softmax's sum over a large vocabulary can overflow. So the reference takes the loss
of half-precision logits in float32, and converts it back. The tests do not require that.

Papers: warm-up, arxiv.org/abs/1706.03762, section 5.3. Cosine decay, arxiv.org/abs/1608.03983.
Clipping, arxiv.org/abs/1211.5063
"""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer


def next_token_loss(logits: Tensor, tokens: Tensor, lengths: Tensor) -> Tensor:
    """logits [B, T, V], tokens [B, T], lengths [B] -> the loss, a tensor with no axes.

    Each length is from 1 to T, and at least one is above 1. All three are on the same device.
    """
    raise NotImplementedError  # Replace this with your code.


def learning_rate(
    step: int, peak: float, floor: float, warmup_steps: int, total_steps: int
) -> float:
    """The rate for any step from 0 on, as a Python number. 0 <= warmup_steps < total_steps."""
    raise NotImplementedError  # Replace this with your code.


def train_step(
    model: nn.Module,
    optimizer: Optimizer,
    tokens: Tensor,
    lengths: Tensor,
    lr: float,
    max_norm: float,
) -> tuple[float, float]:
    """Update the model once. model(tokens) gives logits. Frozen parameters have no gradient.

    Return two Python floats: the loss before the update, and the gradient's norm before clipping.
    """
    raise NotImplementedError  # Replace this with your code.
