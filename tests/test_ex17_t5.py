"""Kata 17's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch

POINTS = {"relative_buckets": 3, "RelativeBias": 2, "corrupt_spans": 2, "T5Stack": 3}
pytestmark = pytest.mark.refuse("attention")
PARTS = "position_bias", "blocks", "norm"
SMALL = 12, 11  # n_buckets and max_distance, chosen so that no distance is on a bucket's edge
# With the defaults, these distances are on an edge, where rounding may go either way.
EDGES = torch.tensor([16, 32, 64])
CORRUPTED = "the inputs", "the targets"


@pytest.mark.task("relative_buckets")
def test_buckets_in_both_directions(ex, draw, observe):
    offsets = torch.cat([torch.arange(-150, 151), draw.integers(-200, 201, 30)])
    clear = offsets[~torch.isin(offsets.abs(), EDGES)]
    observe.call(ex.relative_buckets, clear, True, gives="the buckets")


@pytest.mark.task("relative_buckets")
def test_buckets_in_one_direction(ex, draw, observe):
    far = torch.tensor([-100_000, 100_000])
    offsets = torch.cat([torch.arange(-150, 20), far, draw.integers(-200, 20, 30)])
    observe.call(ex.relative_buckets, offsets, False, gives="the buckets")


@pytest.mark.task("relative_buckets")
def test_other_settings_and_shapes(ex, draw, observe, device):
    for settings in SMALL, (20, 47), (4, 5):
        for bidirectional in True, False:
            offsets = draw.integers(-60, 61, *draw.sizes(3, low=3)).to(device)
            observe.call(
                ex.relative_buckets, offsets, bidirectional, *settings, gives="the buckets"
            )


@pytest.mark.task("RelativeBias")
def test_each_head_looks_up_each_pair(ex, draw, observe):
    (H,) = draw.sizes(1)
    for bidirectional in True, False:
        bias = draw.weights(ex.RelativeBias(H, bidirectional, *SMALL), "table")
        for n_tokens in 13, 1, 15:
            observe.call(bias, n_tokens, gives="the bias")


@pytest.mark.task("RelativeBias")
def test_default_settings_and_dtype(ex, draw, observe):
    bias = draw.weights(ex.RelativeBias(2, False), "table").double()
    observe.call(bias, 116, gives="the bias")  # one-way, the defaults have no distance on an edge
    observe.call(bias.half(), 5, gives="the bias")


@pytest.mark.task("RelativeBias")
def test_the_table_learns_on_the_device(ex, draw, observe, device):
    H, T = draw.sizes(2)
    bias = draw.weights(ex.RelativeBias(H, True, *SMALL), "table")
    observe.gradients(bias.to(device), T, tolerance=2e-2)


def corrupt(ex, draw, observe, pattern, device="cpu"):
    """In `pattern`, x marks a hidden token."""
    tokens = draw.integers(1, 50, len(pattern))
    tokens[-2:] = 0  # token 0 is as real as any other, and a token may repeat
    noise = torch.tensor([mark == "x" for mark in pattern])
    sentinel = int(draw.integers(70, 100))
    observe.call(ex.corrupt_spans, tokens.to(device), noise.to(device), sentinel, gives=CORRUPTED)


@pytest.mark.task("corrupt_spans")
def test_each_span_becomes_one_sentinel(ex, draw, observe):
    corrupt(ex, draw, observe, "..xxx.x...xx..")


@pytest.mark.task("corrupt_spans")
def test_spans_at_the_ends(ex, draw, observe):
    for pattern in "xx..x.", ".x.xx", "x.x.xx", "xxxx", "....", "x", ".":
        corrupt(ex, draw, observe, pattern)


@pytest.mark.task("corrupt_spans")
def test_any_noise_on_the_device(ex, draw, observe, device):
    pattern = [".x"[bit] for bit in draw.integers(0, 2, 30).tolist()]
    corrupt(ex, draw, observe, pattern, device)


def stack_and_inputs(ex, draw, decoder, n_layers=2, T=13):
    B, H, d, S = draw.sizes(4, low=3)
    stack = draw.weights(ex.T5Stack(H * d, H, 11, n_layers, decoder, *SMALL), *PARTS)
    for block in stack.blocks:
        block.self_attention.w_q.weight.data *= 0.3  # unscaled scores would magnify rounding
    longest = S if decoder else T
    lengths = draw.integers(1, longest + 1, B)
    lengths[:3] = torch.tensor([2, longest, 1])
    memory = [draw.normal(B, S, H * d)] if decoder else []
    return stack, [draw.normal(B, T, H * d), lengths, *memory]


@pytest.mark.task("T5Stack")
def test_encoder_sees_both_ways_but_no_padding(ex, draw, observe):
    stack, inputs = stack_and_inputs(ex, draw, decoder=False, n_layers=3)
    observe.call(stack, *inputs, gives="the output")
    stack, (x, lengths) = stack_and_inputs(ex, draw, decoder=False, n_layers=1)
    observe.call(stack.half(), x.half(), lengths, gives="the output")


@pytest.mark.task("T5Stack")
def test_decoder_sees_the_past_and_the_source(ex, draw, observe):
    stack, (x, lengths, memory) = stack_and_inputs(ex, draw, decoder=True)
    observe.call(stack, x, lengths, memory, gives="the output")
    first_step = x[:1, :1].double(), lengths[:1], memory[:1].double()  # a batch with no full row
    observe.call(stack.double().eval(), *first_step, gives="the output")
    stack, (x, lengths, memory) = stack_and_inputs(ex, draw, decoder=True, n_layers=1)
    stack.blocks[0].cross_attention.w_q.weight.data *= 0.3
    observe.call(stack.half(), x.half(), lengths, memory.half(), gives="the output")


@pytest.mark.task("T5Stack")
def test_default_buckets_on_a_long_target(ex, draw, observe):
    stack = draw.weights(ex.T5Stack(6, 2, 5, 1, True), *PARTS)
    inputs = draw.normal(1, 116, 6), torch.tensor([3]), draw.normal(1, 4, 6)
    observe.call(stack, *inputs, gives="the output")


@pytest.mark.task("T5Stack")
@pytest.mark.parametrize("decoder", [False, True], ids=["encoder", "decoder"])
def test_stack_learns_on_the_device(ex, draw, observe, device, decoder):
    stack, inputs = stack_and_inputs(ex, draw, decoder)
    for block in stack.blocks:
        block.ffn[2].weight.data.zero_()  # so that a ReLU flipped by rounding changes no gradient
        if decoder:
            block.cross_attention.w_q.weight.data *= 0.3
    observe.gradients(stack.to(device), *(part.to(device) for part in inputs), tolerance=2e-2)


HINTS = {
    "relative_buckets": [
        "Work in three steps: the distance, its bucket within one side, and then the side.",
        "Find N first, and E from N. Compute the log formula for every entry, and afterwards "
        "choose between it and the plain distance with torch.where.",
        "Round the log term down to int64, add E, and clamp at N - 1. Keep the distance itself "
        "where it is at most E. Only when bidirectional, add N wherever the offset is above 0.",
    ],
    "RelativeBias": [
        "Build the [T, T] table of offsets, turn it into buckets, and look each one up.",
        "Rows are queries and columns are keys, so a row of positions minus a column of positions "
        "gives the offsets. Make the positions on the device of the table's weight.",
        "Keep all three settings on self and pass them to relative_buckets. The lookup gives "
        "[T, T, H]: move H to the front with permute, keeping the other two in order.",
    ],
    "corrupt_spans": [
        "Walk along the tokens, and grow two Python lists. Each token goes to exactly one of them.",
        "A span starts at a hidden token that is first, or that follows a visible one. Only there "
        "is a sentinel used up.",
        "At a span's start, add the sentinel to both lists and lower it by one. After the loop, "
        "add the current sentinel to the targets. Make both tensors on the device of tokens.",
    ],
    "T5Stack": [
        "The blocks do the work. forward prepares one bias and the masks, and hands them to each.",
        "The bias is bidirectional in the encoder only. The padding mask is as wide as the "
        "source: x in the encoder, and memory in the decoder.",
        "An encoder's blocks get the padding mask as mask. A decoder's get a causal mask, on the "
        "device of x, and the padding mask as memory_mask. Apply norm once, after the last block.",
    ],
}
