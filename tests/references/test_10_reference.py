"""Kata 10's reference against nn.Transformer."""

import pytest
import torch
from torch import nn

from solutions.ex05_positions import sinusoidal_table
from solutions.ex10_encoder_decoder import Transformer, greedy_decode

V, D, H, HIDDEN, LAYERS = 11, 12, 4, 17, 2
LENGTHS = torch.tensor([7, 3, 1, 5])


def copy_layer(ours, theirs):
    for name, part in ours.named_children():
        if name.endswith("attention"):
            twin = theirs.self_attn if name == "self_attention" else theirs.multihead_attn
            projections = part.w_q, part.w_k, part.w_v
            twin.in_proj_weight.data = torch.cat([linear.weight for linear in projections])
            twin.in_proj_bias.data = torch.cat([linear.bias for linear in projections])
            twin.out_proj.load_state_dict(part.w_o.state_dict())
        elif name == "ffn":
            theirs.linear1.load_state_dict(part[0].state_dict())
            theirs.linear2.load_state_dict(part[2].state_dict())
        else:
            getattr(theirs, name).load_state_dict(part.state_dict())


@pytest.fixture
def models():
    torch.manual_seed(0)
    ours = Transformer(V, D, H, HIDDEN, LAYERS).double().requires_grad_(False)
    for name, parameter in ours.named_parameters():
        parameter.normal_(float("norm" in name and name.endswith("weight")), 0.3)
    core = nn.Transformer(D, H, LAYERS, LAYERS, HIDDEN, dropout=0.0, batch_first=True).double()
    core.encoder.norm = core.decoder.norm = None  # torch adds these, and the paper has neither
    twins = [*core.encoder.layers, *core.decoder.layers]
    for layer, twin in zip([*ours.encoder, *ours.decoder], twins, strict=True):
        copy_layer(layer, twin)

    def embed(tokens):
        return ours.embedding(tokens) * D**0.5 + sinusoidal_table(tokens.shape[1], D)

    def theirs(source, lengths, target):
        padding = torch.arange(source.shape[1]) >= lengths[:, None]
        hidden = core(
            embed(source),
            embed(target),
            tgt_mask=core.generate_square_subsequent_mask(target.shape[1], dtype=torch.float64),
            src_key_padding_mask=padding,
            memory_key_padding_mask=padding,
        )
        return ours.output(hidden)

    return ours, theirs


def test_logits_agree_with_nn_transformer(models):
    ours, theirs = models
    batch = torch.randint(V, (4, 7)), LENGTHS, torch.randint(V, (4, 5))
    gap = (ours(*batch) - theirs(*batch)).abs().max().item()
    print(f"largest difference from nn.Transformer: {gap:.1e}")
    assert gap < 1e-10


@pytest.mark.parametrize("eos", range(V))
def test_each_greedy_token_is_nn_transformers_best(models, eos):
    ours, theirs = models
    source = torch.randint(V, (4, 7))
    written = greedy_decode(ours, source, LENGTHS, 0, eos, 6)
    best = theirs(source, LENGTHS, nn.functional.pad(written[:, :-1], (1, 0))).argmax(-1)
    for row, wanted in zip(written.tolist(), best.tolist(), strict=True):
        end = wanted.index(eos) if eos in wanted else 6
        assert row == wanted[:end] + [eos] * (len(row) - end)
