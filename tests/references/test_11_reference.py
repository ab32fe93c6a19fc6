"""Kata 11's reference against a tiny random GPT-2 from `transformers`."""

import json
import math

import pytest
import torch
from safetensors.torch import save_file
from transformers import GPT2Config, GPT2LMHeadModel

from demos.gpt2_weights import REPOSITORY, load_gpt2, rename
from demos.hub import Checkpoint
from grader.errors import KataError
from solutions.ex11_gpt import GPT, GPTConfig


@pytest.fixture
def theirs():
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=23, n_positions=11, n_embd=12, n_head=3, n_layer=2, n_inner=20)
    model = GPT2LMHeadModel(config).eval()
    for parameter in model.parameters():
        parameter.data.normal_(std=0.5)
    return model


def load(folder, theirs, prefix="", leave_out="", **settings):
    tensors = theirs.transformer.state_dict()
    tensors = {prefix + name: tensor for name, tensor in tensors.items() if name != leave_out}
    save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(theirs.config.to_dict() | settings))
    return load_gpt2(GPT, GPTConfig, Checkpoint(REPOSITORY, folder))


@pytest.mark.parametrize("prefix", ["", "transformer."])
def test_logits_and_gradients_agree(tmp_path, theirs, prefix):
    ours = load(tmp_path, theirs, prefix).double()
    assert not ours.training
    tokens, direction = torch.randint(23, (2, 11)), torch.randn(2, 11, 23).double()
    logits, expected = ours(tokens), theirs.double()(tokens).logits
    torch.testing.assert_close(logits, expected)

    logits.backward(direction)
    expected.backward(direction)
    gradients = rename({name: p.grad for name, p in theirs.named_parameters()}, n_layers=2)
    torch.testing.assert_close({name: p.grad for name, p in ours.named_parameters()}, gradients)


@torch.no_grad()
def test_the_first_loss_is_as_the_lesson_says():
    torch.manual_seed(0)
    model = GPT(GPTConfig(vocab_size=5000, max_len=64, n_layers=4))
    tokens = torch.randint(5000, (257,))

    def loss():
        logits = model(tokens[:-1].reshape(4, 64)).flatten(0, 1)
        return torch.nn.functional.cross_entropy(logits, tokens[1:]).item()

    assert loss() == pytest.approx(500, rel=0.1)
    for table in model.embeddings.tokens, model.embeddings.positions:
        torch.nn.init.normal_(table.weight, std=0.02)
    assert loss() == pytest.approx(math.log(5000), abs=0.3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"leave_out": "h.1.ln_2.bias"}, "has no 'h.1.ln_2.bias'"),
        ({"activation_function": "relu"}, "activation_function is 'relu'"),
        ({"model_type": "bert"}, "needs a gpt2 model"),
        ({"vocab_size": 24}, "in the checkpoint"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, theirs, change, message):
    with pytest.raises(KataError, match=message):
        load(tmp_path, theirs, **change)
