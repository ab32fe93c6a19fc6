"""Kata 06's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch

POINTS = {"LayerNorm": 5, "TransformerBlock": 5}
PARTS = "attention", "ffn", "norm1", "norm2"
by_hand = pytest.mark.refuse("normalisation")


@pytest.mark.task("LayerNorm")
@by_hand
def test_each_token_is_normalised_alone(ex, draw, observe):
    B, T, D = draw.sizes(3, low=3)
    norm = draw.weights(ex.LayerNorm(D), "weight", "bias")
    # A tiny variance first, since only then does eps matter.
    observe.call(norm, 3e-3 * draw.normal(B, T, D), gives="the output")
    for leading in [(B, T), (), (T,), (2, B, T)]:
        observe.call(norm, 1 + 3 * draw.normal(*leading, D), gives="the output")


@pytest.mark.task("LayerNorm")
@by_hand
def test_eps_is_used(ex, draw, observe):
    B, T, D = draw.sizes(3, low=3)
    norm = draw.weights(ex.LayerNorm(D, eps=draw.number(0.2, 0.7)), "weight", "bias").double()
    x = draw.normal(B, T, D).double()
    x[0, 0] = 2.0  # a token with no variance at all
    observe.call(norm, x, gives="the output")
    for dtype in torch.float16, torch.bfloat16:
        observe.call(norm.to(dtype), x.to(dtype), gives="the output")


@pytest.mark.task("LayerNorm")
@by_hand
def test_new_norm_neither_stretches_nor_shifts(ex, draw, observe):
    B, T, D = draw.sizes(3, low=3)
    norm = ex.LayerNorm(D)
    observe.fact((norm.weight == 1).all(), "`weight` must start as all ones.")
    observe.fact((norm.bias == 0).all(), "`bias` must start as all zeros.")
    observe.call(norm, draw.normal(B, T, D), gives="the output")


@pytest.mark.task("LayerNorm")
@by_hand
def test_gradients_flow_through_mean_and_variance(ex, draw, observe):
    B, T, D = draw.sizes(3, low=4)
    observe.gradients(draw.weights(ex.LayerNorm(D), "weight", "bias"), draw.normal(B, T, D))


def block_and_input(ex, draw, **options):
    B, T, H, d, hidden = draw.sizes(5)
    block = draw.weights(ex.TransformerBlock(H * d, H, 2 * hidden + 1, **options), *PARTS)
    return block, draw.normal(B, T, H * d)


@pytest.mark.task("TransformerBlock")
def test_two_sublayers_each_with_residual_and_norm(ex, draw, observe):
    block, x = block_and_input(ex, draw, dropout=0.0)
    observe.call(block, x, gives="the output")
    observe.call(block.double(), x[:1, :1].double(), gives="the output")
    observe.call(block.half(), x.half(), gives="the output")


@pytest.mark.task("TransformerBlock")
def test_dropout_acts_in_training_only(ex, draw, observe):
    block, x = block_and_input(ex, draw, dropout=0.5)
    steady = torch.equal(block.eval()(x), block(x))
    observe.fact(steady, "Two calls in eval mode differ: dropout must act in training only.")
    observe.call(block, x, gives="the output")
    varies = not torch.equal(block.train()(x), block(x))
    observe.fact(varies, "Two calls in training mode are the same: dropout is never applied.")


@pytest.mark.task("TransformerBlock")
def test_dropout_spares_the_residual_path(ex, draw, observe):
    # A dropout of 1 zeroes both sublayers' outputs, so only the residual path is left.
    block, x = block_and_input(ex, draw, dropout=1.0)
    observe.call(block, x, gives="the output with dropout=1")


@pytest.mark.task("TransformerBlock")
@pytest.mark.parametrize("sublayer", ["attention", "ffn"])
def test_dropout_rate_is_as_asked(ex, draw, observe, sublayer):
    B, T = draw.sizes(2, low=9)
    percent = draw.integers(30, 46, 1).item()
    block = draw.weights(ex.TransformerBlock(64, 2, 8, dropout=percent / 100), *PARTS)
    # Make one sublayer output all ones, and the other zeros. Dropped entries then end up negative.
    for parameter in block.parameters():
        parameter.data.zero_()
    for norm in block.norm1, block.norm2:
        norm.weight.data.fill_(1)
    (block.attention.w_o if sublayer == "attention" else block.ffn[-1]).bias.data.fill_(1)
    x = 1e-6 * draw.normal(B, T, 64)  # too faint to change a sign, even after a norm
    dropped = 100 * (block(x) < 0).float().mean()
    complaint = (
        f"With dropout={percent / 100}, about {percent}% of the output of `{sublayer}` should be "
        "dropped. Apply dropout to it exactly once."
    )
    observe.fact(abs(dropped - percent) < 5, complaint)


@pytest.mark.task("TransformerBlock")
def test_every_part_can_learn(ex, draw, observe):
    block, x = block_and_input(ex, draw, dropout=0.0)
    observe.gradients(block.double(), x.double())  # in float32, rounding could flip a ReLU


HINTS = {
    "LayerNorm": [
        "The mean and the variance are taken over the last axis alone, so each token has its own.",
        "Wrap weight and bias in nn.Parameter, and keep eps on self. Beware that torch's var and "
        "std divide by D - 1 unless told otherwise.",
        "Subtract the mean (keepdim=True). The variance is the mean of the squares of that. Add "
        "eps, take the root and divide; then multiply by weight and add bias.",
    ],
    "TransformerBlock": [
        "forward is the last two formulas of the lesson, almost as they are written.",
        "Create an nn.Dropout in __init__. As a part of the block it switches itself off in eval "
        "mode, and one can serve both sublayers. The two norms must be separate objects.",
        "Keep the output of norm1 in a variable: it is both the input of ffn and the residual "
        "that ffn's output, after dropout, is added to. norm2 of that sum is the result.",
    ],
}
