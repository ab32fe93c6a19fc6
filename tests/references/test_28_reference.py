"""Kata 28's reference against torch's losses and distributions, and the papers' own results."""

import pytest
import torch
from torch.distributions import Categorical, kl_divergence
from torch.nn import functional
from torch.testing import assert_close
from transformers import GPT2Config, GPT2LMHeadModel

from solutions.ex28_rlhf import dpo_loss, ppo_loss, reward_loss, sequence_log_prob


def test_log_probability_agrees_with_the_masked_loss_of_transformers():
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=11, n_embd=8, n_layer=1, n_head=2)).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)
    tokens, spans = torch.randint(11, (3, 7)), torch.tensor([[1, 7], [3, 5], [4, 5]])
    ours = sequence_log_prob(model(tokens).logits, tokens, *spans.T)
    for row, (first, end), value in zip(tokens, spans, ours, strict=True):
        labels = torch.full_like(row, -100)
        labels[first:end] = row[first:end]
        assert_close(value, -model(row[None], labels=labels[None]).loss * (end - first))


def test_pair_losses_are_a_cross_entropy_between_two_responses():
    torch.manual_seed(0)
    policy, reference = 50 * torch.randn(2, 9, 2, dtype=torch.float64)
    first = torch.zeros(9, dtype=torch.long)
    assert_close(reward_loss(*policy.T), functional.cross_entropy(policy, first))
    expected = functional.cross_entropy(0.3 * (policy - reference), first)
    assert_close(dpo_loss(*policy.T, *reference.T, 0.3), expected)


def test_first_ppo_step_follows_the_exact_gradient_of_reward_less_kl():
    torch.manual_seed(0)
    actions = torch.tensor([0, 1, 1, 2, 2, 2, 2, 2])  # in exactly the policy's proportions
    logits = actions.bincount().double().log().requires_grad_()
    rewards, other = torch.randn(2, 3, dtype=torch.float64)
    policy, reference = Categorical(logits=logits), Categorical(logits=other)
    exact = 0.4 * kl_divergence(policy, reference) - policy.probs @ rewards
    new = policy.log_prob(actions)
    ours = ppo_loss(new, new, reference.log_prob(actions), rewards[actions], 0.2, 0.4)
    assert_close(*(torch.autograd.grad(x, logits, retain_graph=True) for x in (ours, exact)))


def test_clipping_stops_only_moves_that_already_gain():
    new = torch.tensor([0.5, 0.5, 2, 2]).log().requires_grad_()
    loss = ppo_loss(new, torch.zeros(4), torch.zeros(4), torch.tensor([1.0, -1, 1, -1]), 0.2, 0)
    assert_close(loss, -torch.tensor([0.5, -0.8, 1.2, -2]).mean())
    assert torch.autograd.grad(loss, new)[0].sign().tolist() == [-1, 0, 0, 1]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("T", "V", "spread"), [(8192, 256, 3), (8, 131072, 0.1)])
def test_half_precision_logits_of_a_long_response_or_a_large_vocabulary(T, V, spread, dtype):
    torch.manual_seed(0)
    logits, tokens = (spread * torch.randn(1, T, V)).to(dtype), torch.randint(V, (1, T))
    ours = sequence_log_prob(logits, tokens, torch.tensor([1]), torch.tensor([T]))
    exact = -functional.cross_entropy(logits[0, :-1].double(), tokens[0, 1:], reduction="sum")
    assert_close(ours, exact[None].float(), rtol=1e-6, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_losses_of_a_large_batch(dtype):
    torch.manual_seed(0)
    new, old, ref = (-20 + 0.2 * torch.randn(3, 131072)).to(dtype)
    rewards, others = torch.randn(2, 131072).to(dtype)
    for loss, inputs, settings in [
        (reward_loss, (rewards, others), ()),
        (ppo_loss, (new, old, ref, rewards), (0.2, 0.1)),
        (dpo_loss, (new, old, ref, ref), (0.1,)),
    ]:
        exact = loss(*(x.double() for x in inputs), *settings)
        assert_close(loss(*inputs, *settings), exact.to(dtype), rtol=0, atol=torch.finfo(dtype).eps)
