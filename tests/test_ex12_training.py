"""Kata 12's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch
from torch import nn

POINTS = {"next_token_loss": 4, "learning_rate": 2, "train_step": 4}
VOCAB = 13


def padded_batch(draw):
    B, T = draw.sizes(2, low=5)
    tokens, lengths = draw.integers(0, VOCAB, B, T), draw.integers(2, T + 1, B)
    lengths[:3] = torch.tensor([3, T, 1])
    tokens[1, :4] = torch.tensor([5, 0, 1, VOCAB - 1])  # no token is set aside for padding
    return 3 * draw.normal(B, T, VOCAB), tokens, lengths


@pytest.mark.task("next_token_loss")
def test_each_position_predicts_the_next_token(ex, draw, observe):
    logits, tokens, lengths = padded_batch(draw)
    full = torch.full_like(lengths, tokens.shape[1])
    observe.call(ex.next_token_loss, logits, tokens, full, gives="the loss")


@pytest.mark.task("next_token_loss")
def test_padding_does_not_count(ex, draw, observe):
    logits, tokens, lengths = padded_batch(draw)
    observe.call(ex.next_token_loss, logits, tokens, lengths, gives="the loss")
    observe.call(ex.next_token_loss, logits[:1], tokens[:1], lengths[:1], gives="the loss")
    shortest = logits[:1, :2].double(), tokens[:1, :2], torch.tensor([2])
    observe.call(ex.next_token_loss, *shortest, gives="the loss")
    for dtype in torch.float16, torch.bfloat16:
        observe.call(ex.next_token_loss, logits.to(dtype), tokens, lengths, gives="the loss")


@pytest.mark.task("next_token_loss")
def test_huge_logits(ex, draw, observe):
    logits, tokens, lengths = padded_batch(draw)
    huge = (200 * logits).clamp(-1000, 1000)
    observe.call(ex.next_token_loss, huge, tokens, lengths, gives="the loss")


@pytest.mark.task("next_token_loss")
def test_gradients_on_the_device(ex, draw, observe, device):
    observe.gradients(ex.next_token_loss, *(tensor.to(device) for tensor in padded_batch(draw)))


def observe_rates(ex, draw, observe, steps, warmup, total):
    peak, floor = draw.number(2, 3), draw.number(0.3, 0.6)
    for step in steps:
        observe.call(ex.learning_rate, step, peak, floor, warmup, total, gives="the rate")


@pytest.mark.task("learning_rate")
def test_rate_rises_and_falls(ex, draw, observe):
    warmup, decay = draw.sizes(2, low=4)
    total = warmup + decay
    observe_rates(ex, draw, observe, range(1, total), warmup, total)


@pytest.mark.task("learning_rate")
def test_rate_starts_at_zero_and_stays_at_the_floor(ex, draw, observe):
    warmup, decay = draw.sizes(2, low=4)
    total = warmup + decay
    observe_rates(ex, draw, observe, [total + 2, 9 * total + 1, 0], warmup, total)
    observe_rates(ex, draw, observe, [total], warmup, total)


@pytest.mark.task("learning_rate")
def test_no_warm_up(ex, draw, observe):
    observe_rates(ex, draw, observe, [0, 1, 2], 0, *draw.sizes(1, low=3))
    observe_rates(ex, draw, observe, [0, 1], 0, 1)


class TinyModel(nn.Module):
    """A stand-in language model. As with dropout, its logits depend on its mode."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(VOCAB, 4)
        self.frozen = nn.Parameter(torch.zeros(4), requires_grad=False)
        self.head = nn.Linear(4, VOCAB)

    def forward(self, tokens):
        return self.head(self.table(tokens) + self.frozen) * (4 if self.training else 1)


class Momentum(torch.optim.Optimizer):
    """SGD with momentum. It bypasses the base class's methods, which take seconds to load."""

    def __init__(self, *groups):
        self.param_groups = [{"params": list(group), "lr": 0.05} for group in groups]
        self.state = {}

    def zero_grad(self, set_to_none=True):
        for group in self.param_groups:
            for weight in group["params"]:
                weight.grad = None

    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self.state[weight] = 0.5 * self.state.get(weight, 0) + weight.grad
                    weight.detach().sub_(group["lr"] * self.state[weight])


def observe_steps(ex, draw, observe, limits, prepare=None, device="cpu", tolerance=None, lr=None):
    """Take one step for each max_norm in `limits`, and observe how the weights move."""
    model = draw.weights(TinyModel()).to(device)
    optimizer = Momentum([model.frozen, model.table.weight], model.head.parameters())
    if prepare:
        prepare(model)
    for limit in limits:
        batch = [tensor.to(device) for tensor in padded_batch(draw)[1:]]
        before = {name: weight.detach().clone() for name, weight in model.named_parameters()}
        rate = draw.number(0.4, 0.8)
        arguments = model, optimizer, *batch, rate if lr is None else lr, limit
        results = "the loss", "the gradient's norm"
        observe.call(ex.train_step, *arguments, gives=results, tolerance=tolerance)
        for name, weight in model.named_parameters():
            observe(f"the change in `{name}`", weight.detach() - before[name], tolerance)


@pytest.mark.task("train_step")
def test_large_gradients_are_clipped_together(ex, draw, observe):
    observe_steps(ex, draw, observe, [draw.number(0.2, 0.4)])


@pytest.mark.task("train_step")
def test_small_gradients_are_left_alone(ex, draw, observe):
    observe_steps(ex, draw, observe, [1000.0])


@pytest.mark.task("train_step")
def test_old_gradients_are_cleared(ex, draw, observe):
    def leave_gradients(model):
        model.head.bias.grad = draw.normal(VOCAB)

    observe_steps(ex, draw, observe, [0.5, 0.3, 1000.0], leave_gradients)


@pytest.mark.task("train_step")
def test_a_rate_of_zero_moves_nothing(ex, draw, observe):
    observe_steps(ex, draw, observe, [0.5], lr=0.0)  # as at the very start of the warm-up


@pytest.mark.task("train_step")
def test_model_is_put_in_training_mode(ex, draw, observe):
    observe_steps(ex, draw, observe, [0.5], nn.Module.eval)


@pytest.mark.task("train_step")
def test_step_on_the_device(ex, draw, observe, device):
    observe_steps(ex, draw, observe, [0.5], device=device, tolerance=2e-2)


HINTS = {
    "next_token_loss": [
        "Line each prediction up with its label first, and then decide which pairs count.",
        "The last position has no label, and the first token is nobody's label. Slice those off "
        "along T, before any flattening. A sequence of length n has n - 1 pairs that count.",
        "Compare the labels' positions, 1 to T - 1, with each length to get a mask. Select the "
        "predictions and the labels with it, and give both to cross_entropy as they are.",
    ],
    "learning_rate": [
        "There are three stretches: the warm-up, the cosine, and the floor after total_steps.",
        "progress is the share of the steps after the warm-up that are done. Cap it at 1, or the "
        "cosine will rise again.",
        "Return early while step is below warmup_steps, which also avoids dividing by 0. After "
        "that, take warmup_steps off both step and total_steps, and divide one by the other.",
    ],
    "train_step": [
        "Follow the four steps of the lesson. Their order matters.",
        "Gradients exist only after backward, and the optimiser uses them in step, so clipping "
        "goes between the two. Each of param_groups is a dict.",
        "Give all the parameters to nn.utils.clip_grad_norm_ in one call: it returns the norm "
        "from before clipping. Turn that and the loss into floats with item.",
    ],
}
