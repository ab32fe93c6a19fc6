"""Kata 12's reference against the loss and the schedule of `transformers`, and torch's AdamW."""

import copy

import pytest
import torch
from torch import nn
from transformers.loss.loss_utils import ForCausalLMLoss
from transformers.optimization import get_cosine_with_min_lr_schedule_with_warmup

from solutions.ex12_training import learning_rate, next_token_loss, train_step

V, T = 11, 7
LENGTHS = torch.tensor([T, 3, 1, 5])


def their_loss(logits, tokens):
    return ForCausalLMLoss(logits, tokens.masked_fill(torch.arange(T) >= LENGTHS[:, None], -100), V)


def test_loss_agrees_with_transformers():
    torch.manual_seed(0)
    logits, tokens = 3 * torch.randn(4, T, V), torch.randint(V, (4, T))
    torch.testing.assert_close(next_token_loss(logits, tokens, LENGTHS), their_loss(logits, tokens))


@pytest.mark.parametrize("warmup", [0, 4])
def test_a_whole_run_agrees(warmup):
    torch.manual_seed(0)
    peak, floor, total = 0.05, 0.01, 15
    ours = nn.Sequential(nn.Embedding(V, 6), nn.Linear(6, V))
    theirs = copy.deepcopy(ours)
    our_adam = torch.optim.AdamW(ours.parameters())
    their_adam = torch.optim.AdamW(theirs.parameters(), lr=peak)
    schedule = get_cosine_with_min_lr_schedule_with_warmup(their_adam, warmup, total, min_lr=floor)
    for step in range(total + 1):
        tokens, rate = torch.randint(V, (4, T)), learning_rate(step, peak, floor, warmup, total)
        assert rate == pytest.approx(schedule.get_last_lr()[0])
        loss = their_loss(theirs(tokens), tokens)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(theirs.parameters(), 0.7)
        their_adam.step()
        schedule.step()
        their_adam.zero_grad()
        got = train_step(ours, our_adam, tokens, LENGTHS, rate, 0.7)
        assert got == pytest.approx((loss.item(), norm.item()), rel=1e-5)
    pairs = zip(ours.parameters(), theirs.parameters(), strict=True)
    gap = max((a - b).abs().max().item() for a, b in pairs)
    print(f"largest difference in the trained weights: {gap:.1e}")
    assert gap < 1e-5
