"""Kata 07's tests. `device` is a GPU if there is one, and otherwise a simulated second device.

The reference's values are always computed by the CPU, so each comparison is a check of parity.
"""

import copy

import pytest
import torch
from torch import nn

POINTS = {"mean_pool": 3, "Encoder": 4, "parity_gap": 3}
PARTS = "embedding", "positions", "blocks"
# A GPU may multiply float32 matrices in TF32, which keeps only as many digits as float16 does.
PRECISIONS = pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 2e-2), (torch.float16, 5e-2)], ids=["float32", "half"]
)


def padded_batch(draw):
    B, T, D = draw.sizes(3, low=3)
    lengths = draw.integers(1, T + 1, B)
    lengths[:3] = torch.tensor([2, T, 1])
    return draw.normal(B, T, D), lengths


@pytest.mark.task("mean_pool")
def test_padding_does_not_count(ex, draw, observe):
    x, lengths = padded_batch(draw)
    observe.call(ex.mean_pool, x, lengths, gives="the averages")
    x[0, 0], x[0, 2:] = 0, 1e6  # a real token may be all zeros, and padding may be huge
    observe.call(ex.mean_pool, x[:1], lengths[:1], gives="the averages")


@pytest.mark.task("mean_pool")
def test_pooling_keeps_the_dtype(ex, draw, observe):
    x, lengths = padded_batch(draw)
    for dtype in torch.float16, torch.bfloat16, torch.float64:
        observe.call(ex.mean_pool, x.to(dtype), lengths, gives="the averages")


@pytest.mark.task("mean_pool")
@PRECISIONS
def test_pooling_on_the_device(ex, draw, observe, device, dtype, tolerance):
    x, lengths = padded_batch(draw)
    observe.gradients(ex.mean_pool, x.to(device, dtype), lengths.to(device), tolerance=tolerance)


def encoder_and_tokens(ex, draw, n_layers):
    H, pairs, B, T = sorted(draw.sizes(4))
    d = 2 * pairs  # positions need an even width
    encoder = draw.weights(ex.Encoder(23, H * d, H, 13, n_layers), *PARTS).eval()
    tokens = draw.integers(0, 23, B, T)
    tokens[0, 0] = 0  # token 0 is as real as any other
    return encoder, tokens


@pytest.mark.task("Encoder")
def test_tokens_pass_through_every_block(ex, draw, observe):
    for n_layers in (3, 1):
        encoder, tokens = encoder_and_tokens(ex, draw, n_layers)
        observe.call(encoder, tokens, gives="the output")
    varies = not torch.equal(encoder.train()(tokens), encoder(tokens))
    observe.fact(varies, "The blocks have no dropout in training mode. Leave it at its default.")


@pytest.mark.task("Encoder")
@PRECISIONS
def test_encoder_on_the_device(ex, draw, observe, device, dtype, tolerance):
    encoder, tokens = encoder_and_tokens(ex, draw, n_layers=2)
    for block in encoder.blocks:
        # Keep each ReLU clearly on or off. Rounding could flip one near 0, and its gradient too.
        block.ffn[0].weight.data *= 0.1
        block.ffn[0].bias.data.sign_()
    observe.gradients(encoder.to(device, dtype), tokens.to(device), tolerance=tolerance)


class Drifting(nn.Module):
    """A model that is off by a known amount when it is not on the CPU."""

    def __init__(self, drift):
        super().__init__()
        rows, width = drift.shape
        self.layers = nn.Sequential(nn.Embedding(rows, width), nn.BatchNorm1d(width), nn.Dropout())
        self.register_buffer("drift", drift)

    def forward(self, tokens):
        output = self.layers(tokens)
        return output if tokens.is_cpu else output + self.drift


def drifting_model(draw, largest):
    rows, width = draw.sizes(2, low=3)
    drift = draw.normal(rows, width).clamp(-1, 1)
    drift[1, 1] = largest
    return draw.weights(Drifting(drift)), torch.arange(rows)


@pytest.mark.task("parity_gap")
def test_gap_is_the_largest_absolute_difference(ex, draw, observe, device):
    for sign in (1, -1):
        model, tokens = drifting_model(draw, largest=sign * draw.number(2, 3))
        observe.call(ex.parity_gap, model.eval(), tokens, device, gives="the gap")
    observe.call(ex.parity_gap, model.half(), tokens, device, gives="the gap", tolerance=5e-2)
    kept = all(weight.dtype == torch.float16 for weight in model.parameters())
    observe.fact(kept, "The module is left in another dtype than it came in.")


@pytest.mark.task("parity_gap")
def test_gap_is_measured_in_eval_mode(ex, draw, observe, device):
    model, tokens = drifting_model(draw, largest=draw.number(2, 3))
    gap = ex.parity_gap(model.train(), tokens, device)
    steady = abs(gap - ex.parity_gap(model.eval(), tokens, device)) < 1e-4
    observe.fact(steady, "The gap depends on the module's mode. Run both sides in eval mode.")
    observe("the gap", gap)


@pytest.mark.task("parity_gap")
def test_module_is_left_as_it_was(ex, draw, observe, device):
    for training in (True, False):
        model, tokens = drifting_model(draw, largest=draw.number(2, 3))
        before = copy.deepcopy(model.train(training).state_dict())
        gap = ex.parity_gap(model, tokens, device)
        after = model.state_dict()
        on_cpu = all(tensor.is_cpu for tensor in after.values())
        observe.fact(on_cpu, "The module is left on the other device: .to() moves it in place.")
        same_mode = all(part.training == training for part in model.modules())
        observe.fact(same_mode, "The module is left in another mode than it came in.")
        intact = all(torch.equal(before[name], after[name].cpu()) for name in before)
        observe.fact(intact, "The module's weights or buffers have changed. Was it in eval mode?")
        observe("the gap", gap)


HINTS = {
    "mean_pool": [
        "Set the padding to zero, add up the tokens, and divide by how many were real.",
        "Compare the positions 0 to T - 1 with each length to get a [B, T] mask. Those positions "
        "are a new tensor: which device will it be on?",
        "Give torch.arange the device of x. Keep the mask as bool, add an axis for D, and "
        "multiply; then sum over the tokens and divide by lengths, shaped [B, 1].",
    ],
    "Encoder": [
        "__init__ creates three parts, and forward is the line with the arrows in the lesson.",
        "A plain list hides its layers from torch; nn.ModuleList and nn.Sequential do not. "
        "Multiplying a list repeats one block, so create each in a loop.",
        "Look the tokens up, multiply by the root of D as a plain Python number, and pass that "
        "through positions, which does the adding. Then feed each block the last one's output.",
    ],
    "parity_gap": [
        "Run the module twice, once on each device, and compare the outputs on the CPU.",
        "A module's .to() and .eval() change it in place, unlike a tensor's .to(). The simplest "
        "way to leave it as it was is never to touch it.",
        "Make a copy.deepcopy in eval mode. Run it, move it and x to the device, and run it again. "
        "Bring that output back, and take the maximum absolute difference with .item().",
    ],
}
