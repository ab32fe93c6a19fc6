"""Kata 09's reference against torch's built-ins and the Llama layers of `transformers`."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from transformers import LlamaConfig
from transformers.models.llama.modeling_llama import LlamaMLP, LlamaRMSNorm

from solutions.ex09_feed_forward import FeedForward, RMSNorm, SwiGLU, gelu, pre_norm

D, HIDDEN = 8, 13


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(2, 5, D)


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu_matches_the_built_in(form):
    x = torch.linspace(-10, 10, 201, dtype=torch.float64, requires_grad=True)
    ours, theirs = gelu(x, form == "tanh"), nn.functional.gelu(x, approximate=form)
    assert_close(ours, theirs, atol=1e-12, rtol=0)
    assert_close(torch.autograd.grad(ours.sum(), x), torch.autograd.grad(theirs.sum(), x))


def test_swiglu_matches_llama(x):
    theirs = LlamaMLP(LlamaConfig(hidden_size=D, intermediate_size=HIDDEN, num_attention_heads=2))
    ours = SwiGLU(D, HIDDEN)
    names = "gate", "up", "down"
    ours.load_state_dict({f"w_{n}.weight": getattr(theirs, f"{n}_proj").weight for n in names})
    assert_close(ours(x), theirs(x))


@pytest.mark.parametrize("built_in", [nn.RMSNorm, LlamaRMSNorm])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("size", [1e-3, 1, 300])
def test_rms_norm_matches(x, built_in, dtype, size):
    ours, theirs = RMSNorm(D), built_in(D, eps=1e-6)
    nn.init.normal_(theirs.weight)
    ours.load_state_dict(theirs.state_dict())
    x = (size * x).to(dtype)
    assert_close(ours.to(dtype)(x), theirs.to(dtype)(x))


def test_two_pre_norm_steps_make_an_encoder_layer(x):
    layer = nn.TransformerEncoderLayer(D, 2, HIDDEN, 0.0, "gelu", batch_first=True, norm_first=True)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.5)
    network = FeedForward(D, HIDDEN)
    network.up, network.down = layer.linear1, layer.linear2
    h = pre_norm(x, layer.norm1, lambda y: layer.self_attn(y, y, y)[0])
    assert_close(pre_norm(h, layer.norm2, network), layer(x))
