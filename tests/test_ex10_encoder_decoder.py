"""Kata 10's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest
import torch
from torch import nn

POINTS = {"EncoderLayer": 1.5, "DecoderLayer": 3, "Transformer": 3, "greedy_decode": 2.5}
pytestmark = pytest.mark.refuse("attention")
ENCODER_PARTS = "self_attention", "ffn", "norm1", "norm2"
DECODER_PARTS = *ENCODER_PARTS, "cross_attention", "norm3"
MODEL_PARTS = "embedding", "positions", "encoder", "decoder", "output"
VOCAB, HIDDEN = 23, 13


def sizes(draw):
    """B, S, T, H and an even D, and source lengths that include the shortest and the longest."""
    B, S, T, H, d = draw.sizes(5, low=3)
    lengths = draw.integers(1, S + 1, B)
    lengths[:3] = torch.tensor([2, S, 1])
    return B, S, T, H, 2 * H * min(d, 5), lengths


def real_tokens(lengths, S):
    """The padding mask, [B, 1, 1, S]."""
    return torch.arange(S) < lengths.reshape(-1, 1, 1, 1)


def clear_of_the_kink(*layers):
    """Keep each ReLU clearly on or off. Rounding could flip one near 0, and its gradient too."""
    for layer in layers:
        layer.ffn[0].weight.data *= 0.1
        layer.ffn[0].bias.data.sign_()


def faint(layer):
    """Shrink the gains and biases, until the norms' eps matters."""
    for parameter in layer.parameters():
        if parameter.dim() == 1:
            parameter.data *= 0.003
    return layer


def encoder_layer(ex, draw):
    B, S, _, H, D, lengths = sizes(draw)
    layer = draw.weights(ex.EncoderLayer(D, H, HIDDEN), *ENCODER_PARTS)
    return layer, draw.normal(B, S, D), real_tokens(lengths, S)


@pytest.mark.task("EncoderLayer")
def test_encoder_layer_ignores_padding(ex, draw, observe):
    layer, x, mask = encoder_layer(ex, draw)
    observe.call(layer, x, mask, gives="the output")
    observe.call(layer.half(), x.half(), mask, gives="the output")
    observe.call(faint(layer.double()), 0.003 * x.double(), mask, gives="the output")


@pytest.mark.task("EncoderLayer")
def test_encoder_layer_can_learn(ex, draw, observe):
    layer, x, mask = encoder_layer(ex, draw)
    clear_of_the_kink(layer)
    observe.gradients(layer, x, mask)


@pytest.mark.task("DecoderLayer")
def test_decoder_layer_looks_back_and_across(ex, draw, observe):
    B, S, T, H, D, lengths = sizes(draw)
    layer = draw.weights(ex.DecoderLayer(D, H, HIDDEN), *DECODER_PARTS)
    memory, mask = draw.normal(B, S, D), real_tokens(lengths, S)
    for length in S, S + T, 1:  # as long as the source, longer and shorter
        observe.call(layer, draw.normal(B, length, D), memory, mask, gives="the output")
    x = draw.normal(B, T, D)
    observe.call(layer.half(), x.half(), memory.half(), mask, gives="the output")
    x, memory = 0.003 * x.double(), 0.003 * memory.double()
    observe.call(faint(layer.double()), x, memory, mask, gives="the output")


@pytest.mark.task("DecoderLayer")
def test_gradients_reach_the_memory_on_the_device(ex, draw, observe, device):
    B, S, T, H, D, lengths = sizes(draw)
    layer = draw.weights(ex.DecoderLayer(D, H, HIDDEN), *DECODER_PARTS)
    clear_of_the_kink(layer)
    inputs = draw.normal(B, T, D), draw.normal(B, S, D), real_tokens(lengths, S)
    observe.gradients(layer.to(device), *(tensor.to(device) for tensor in inputs), tolerance=2e-2)


def model_and_batch(ex, draw, n_layers):
    B, S, T, H, D, lengths = sizes(draw)
    model = draw.weights(ex.Transformer(VOCAB, D, H, HIDDEN, n_layers), *MODEL_PARTS)
    source, target = draw.integers(0, VOCAB, B, S), draw.integers(0, VOCAB, B, T)
    source[0, 0] = target[0, 1] = 0  # token 0 is as real as any other
    return model, source, lengths, target


@pytest.mark.task("Transformer")
def test_encode_and_then_decode(ex, draw, observe):
    model, source, lengths, target = model_and_batch(ex, draw, n_layers=2)
    memory = observe.call(model.encode, source, lengths, gives="the memory")
    # Another memory and other lengths, none of them full: decode must use what it is given.
    other, shorter = draw.normal(*memory.shape), lengths.clamp(max=2).flip(0)
    observe.call(model.decode, target, other, shorter, gives="the logits")
    observe.call(model.double(), source, shorter, target, gives="the logits")
    observe.call(model.half(), source, lengths, target, gives="the logits")


@pytest.mark.task("Transformer")
def test_whole_model_learns_on_the_device(ex, draw, observe, device):
    model, *batch = model_and_batch(ex, draw, n_layers=1)
    clear_of_the_kink(*model.encoder, *model.decoder)
    observe.gradients(model.to(device), *(tensor.to(device) for tensor in batch), tolerance=2e-2)


class Reciter(nn.Module):
    """A stand-in model that recites its source. It goes astray if it is given anything wrong."""

    def __init__(self, bos):
        super().__init__()
        self.bos, self.encodings, self.tracked = bos, 0, False

    def encode(self, source, source_lengths):
        self.encodings += 1
        self.tracked |= torch.is_grad_enabled()
        return (source + source_lengths[:, None])[:, :, None].float()

    def decode(self, target, memory, source_lengths):
        self.tracked |= torch.is_grad_enabled()
        source = memory[:, :, 0].long() - source_lengths[:, None]  # undoes encode
        script = source[:, : target.shape[1]]  # [B, T], what to write at each position
        due = nn.functional.pad(script[:, :-1], (1, 0), value=self.bos)  # what target should be
        wrong_so_far = (target != due).cumsum(1)
        best = (script + 2 * wrong_so_far) % VOCAB
        distances = (torch.arange(VOCAB, device=best.device) - best[:, :, None]).abs()  # [B, T, V]
        return -0.1 * distances - 1  # highest at `best`, and all below 0

    def forward(self, source, source_lengths, target):
        return self.decode(target, self.encode(source, source_lengths), source_lengths)


def recite(ex, draw, observe, ends, limit, bos=2, eos=1, device="cpu"):
    """Decode a batch in which the model chooses eos for row b at step ends[b] alone."""
    source = draw.integers(5, VOCAB, len(ends), 12)
    source[range(len(ends)), ends] = eos
    lengths = draw.integers(1, 13, len(ends))
    model = Reciter(bos)
    batch = source.to(device), lengths.to(device)
    observe.call(ex.greedy_decode, model, *batch, bos, eos, limit, gives="the tokens")
    return model


@pytest.mark.task("greedy_decode")
def test_finished_rows_get_only_eos(ex, draw, observe):
    recite(ex, draw, observe, ends=[2, 9, 0], limit=6)


@pytest.mark.task("greedy_decode")
def test_decoding_stops_when_every_row_is_finished(ex, draw, observe):
    recite(ex, draw, observe, ends=[1, 4, 2], limit=9, bos=0, eos=3)
    recite(ex, draw, observe, ends=[0], limit=9)
    recite(ex, draw, observe, ends=[5, 7], limit=1)
    recite(ex, draw, observe, ends=[3, 1], limit=9, bos=4, eos=4)


@pytest.mark.task("greedy_decode")
def test_decoding_does_no_needless_work(ex, draw, observe):
    model = recite(ex, draw, observe, ends=[5, 4], limit=7, eos=0)
    observe.fact(model.encodings == 1, "The source must be encoded once, and not at every step.")
    observe.fact(not model.tracked, "The model must be run with gradients switched off.")
    observe.fact(torch.is_grad_enabled(), "Gradients are left switched off afterwards.")


@pytest.mark.task("greedy_decode")
def test_decoding_on_the_device(ex, draw, observe, device):
    recite(ex, draw, observe, ends=[0, 5, 4], limit=7, device=device)


HINTS = {
    "EncoderLayer": [
        "This is kata 06's block without dropout, on kata 08's attention.",
        "That attention takes queries, keys, values and a mask. Here all three come from x.",
        "Attend with source_mask, add x and apply norm1. Keep the result: it is both the input "
        "of ffn and the residual that goes into norm2.",
    ],
    "DecoderLayer": [
        "There are three sublayers. Each is followed by a residual sum and a norm of its own.",
        "The two attentions get different masks. Which keys does each look at, and which of "
        "those must be hidden?",
        "Self-attention gets a T by T causal mask on the device of x. Cross attention gets the "
        "output of norm1 as queries, the memory as keys and values, and source_mask.",
    ],
    "Transformer": [
        "encode and decode are the two lines with arrows in the lesson. forward joins them.",
        "Both need the source's padding mask. In decode, the shape of the memory tells you S.",
        "In each, embed the tokens, multiply by the root of D, pass them through positions and "
        "loop over the layers. Only decode ends with the output layer.",
    ],
    "greedy_decode": [
        "Keep a [B, so far] tensor of tokens that starts as one column of bos, and grow it.",
        "Keep a bool for each row too, saying whether it is finished. Make both on the device of "
        "source, and run the model inside torch.no_grad.",
        "At each step take the argmax at the last position, overwrite it with eos in finished "
        "rows, and append it. Then update the flags, and leave the loop if all are set.",
    ],
}
