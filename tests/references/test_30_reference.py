"""Kata 30's reference against `transformers`, NumPy's least squares, and autograd."""

import numpy as np
import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from demos.gpt2_weights import rename
from demos.hub import fill
from solutions.ex08_masks import causal_mask
from solutions.ex11_gpt import GPT, GPTConfig
from solutions.ex30_attention_maps import capture_maps, fit_probe, record, rollout


def test_maps_and_hidden_states_agree():
    torch.manual_seed(0)
    sizes = {"vocab_size": 23, "n_positions": 11, "n_embd": 12, "n_head": 3, "n_inner": 20}
    config = GPT2Config(**sizes, n_layer=2, attn_implementation="eager")
    theirs = GPT2LMHeadModel(config).double().eval()
    for parameter in theirs.parameters():
        parameter.data.normal_(std=0.5)
    ours = GPT(GPTConfig(23, 11, 12, 3, 20, 2)).double()
    fill(ours, rename(theirs.state_dict(), n_layers=2))
    tokens = torch.randint(23, (5, 7))
    expected = theirs(tokens, output_attentions=True, output_hidden_states=True)

    maps = capture_maps(ours, tokens, [b.attention for b in ours.blocks], 3, causal_mask(7, 7))
    torch.testing.assert_close(maps, torch.stack(expected.attentions))
    states = record(ours, tokens, [ours.embeddings, ours.blocks[0], ours.final_norm])
    torch.testing.assert_close(states, list(expected.hidden_states))


def test_rollout_is_the_jacobian_of_a_stack_that_only_mixes():
    torch.manual_seed(0)
    maps = torch.randn(3, 1, 4, 5, 5).double().softmax(-1)

    def stack(x):
        for heads in maps[:, 0]:
            x = torch.lerp(x, (heads @ x).mean(0), 0.5)
        return x

    expected = torch.autograd.functional.jacobian(stack, torch.zeros(5).double())
    torch.testing.assert_close(rollout(maps)[0], expected)


def test_probe_agrees_with_least_squares():
    random = np.random.default_rng(0)
    features, labels = random.normal(2, size=(30, 5)), random.integers(3, size=30)
    # A ridge of 9 is five more examples, each of length 3, with no bias and a target of 0.
    rows = np.block([[features, np.ones((30, 1))], [3 * np.eye(5), np.zeros((5, 1))]])
    expected = np.linalg.lstsq(rows, np.vstack([np.eye(3)[labels], np.zeros((5, 3))]))[0]
    weight, bias = fit_probe(torch.tensor(features), torch.tensor(labels), 3, 9.0)
    np.testing.assert_allclose(np.vstack([weight.T, bias]), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_rollout_of_48_layers(dtype):
    torch.manual_seed(0)
    maps = (2 * torch.randn(48, 1, 4, 100, 100)).softmax(-1).to(dtype)
    ours, exact = rollout(maps), rollout(maps.double())
    assert (ours - exact).norm() < 3 * torch.finfo(dtype).eps * exact.norm()
