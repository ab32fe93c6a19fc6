"""A tiny GPT writes restaurant reviews, and learns from pairs of them that kind ones win."""

import copy
import random
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from demos.training import best_device
from exercises.ex11_gpt import GPT, GPTConfig
from exercises.ex13_sampling import generate

DISHES = ["soup", "bread", "pie"]
KIND, UNKIND = ["lovely", "fresh", "tasty"], ["stale", "bland", "burnt"]
WORDS = [".", "the", "was", "and", *DISHES, *KIND, *UNKIND]
PROMPT, LONGEST, BATCH, PAIRS, ROUNDS, BETA, CLIP = 3, 7, 64, 1024, 60, 0.5, 0.2
Reviews = tuple[Tensor, Tensor]  # tokens [B, LONGEST] and lengths [B]


def with_lengths(tokens: Tensor) -> Reviews:
    """A review ends at its first full stop."""
    before_stop = (tokens != 0).cumprod(1).sum(1)
    return tokens, (before_stop + 1).clamp(max=LONGEST)


def examples(count: int, device: torch.device) -> Reviews:
    """Reviews such as "the pie was fresh and bland .", with kind and unkind words alike."""
    rows = []
    for _ in range(count):
        verdict = " and ".join(random.sample(KIND + UNKIND, random.randint(1, 2)))
        words = f"the {random.choice(DISHES)} was {verdict} . . .".split()[:LONGEST]
        rows.append([WORDS.index(word) for word in words])
    return with_lengths(torch.tensor(rows, device=device))


def counts(reviews: Reviews) -> Tensor:
    """How often each word occurs in each review, [B, V]."""
    tokens, lengths = reviews
    real = torch.arange(LONGEST, device=tokens.device) < lengths[:, None]
    return (nn.functional.one_hot(tokens, len(WORDS)) * real[..., None]).sum(1).float()


def descend(adam: torch.optim.Optimizer, error: Tensor) -> float:
    adam.zero_grad()
    error.backward()
    adam.step()
    return error.item()


def demo(ex: Any, figure: Figure) -> None:
    device = best_device()
    taste = torch.tensor([float((w in KIND) - (w in UNKIND)) for w in WORDS], device=device)

    def score(model: nn.Module, reviews: Reviews) -> Tensor:
        tokens, lengths = reviews
        return ex.sequence_log_prob(model(tokens), tokens, lengths * 0 + PROMPT, lengths)

    @torch.no_grad()
    def write(model: nn.Module, count: int) -> Reviews:
        openings = examples(count, device)[0][:, :PROMPT]
        return with_lengths(generate(model, openings, LONGEST - PROMPT, temperature=1.0))

    @torch.no_grad()
    def report(name: str, model: nn.Module) -> None:
        reviews = write(model, 512)
        kindness = (counts(reviews) @ taste).mean()
        drift = (score(model, reviews) - score(start, reviews)).mean()
        print(f"\n{name}: kindness {kindness:+.2f}, KL from the reference {drift:.2f}")
        for row, length in zip(reviews[0][:3].tolist(), reviews[1].tolist(), strict=False):
            print("  " + " ".join(WORDS[token] for token in row[:length]))

    start = GPT(GPTConfig(len(WORDS), LONGEST, 32, 2, 64, 1))
    print("Kata 11's GPT starts at a very high loss, so its two tables are initialised again,")
    print("with a standard deviation of 0.1.")
    for table in start.embeddings.tokens, start.embeddings.positions:
        nn.init.normal_(table.weight, std=0.1)
    adam = torch.optim.Adam(start.to(device).parameters(), 5e-3)
    for _ in tqdm(range(200), "Pretraining", ncols=80, leave=False):
        descend(adam, -score(start, examples(BATCH, device)).mean())
    print(f"A review's kindness is its kind words less its unkind ones. Running on {device}.")
    print(f"A simulated judge picks from {PAIRS:,} pairs, and usually takes the kinder.")
    report("The reference", start)

    one, other = write(start, PAIRS)[0], write(start, PAIRS)[0]
    other[:, :PROMPT] = one[:, :PROMPT]  # a pair shares its prompt; verdicts ignore the dish
    lead = (counts(with_lengths(one)) - counts(with_lengths(other))) @ taste
    first_wins = (torch.rand_like(lead) < lead.sigmoid())[:, None]
    winners, losers = one.where(first_wins, other), other.where(first_wins, one)
    worth = torch.zeros_like(taste, requires_grad=True)  # the reward model: a number per word
    adam = torch.optim.Adam([worth], 0.05)
    won, lost = counts(with_lengths(winners)), counts(with_lengths(losers))
    losses: dict[str, list[float]] = {"reward model": [], "DPO": []}
    for _ in range(ROUNDS):
        losses["reward model"].append(descend(adam, ex.reward_loss(won @ worth, lost @ worth)))

    left, middle, right = figure.subplots(1, 3)
    for name, beta in ("PPO", BETA), ("PPO, no KL penalty", 0.0), ("DPO", BETA):
        policy, kindness, drift = copy.deepcopy(start), [], []
        adam = torch.optim.Adam(policy.parameters(), 1e-3)
        for _ in tqdm(range(ROUNDS), name, ncols=80, leave=False):
            with torch.no_grad():
                reviews = write(policy, 2 * BATCH)
                then, anchor = score(policy, reviews), score(start, reviews)
                rated = counts(reviews) @ worth
            kindness.append((counts(reviews) @ taste).mean().item())
            drift.append((then - anchor).mean().item())
            if name == "DPO":
                picked = torch.randint(PAIRS, (2 * BATCH,), device=device)
                both = with_lengths(torch.cat([winners[picked], losers[picked]]))
                with torch.no_grad():
                    anchors = score(start, both).chunk(2)
                error = ex.dpo_loss(*score(policy, both).chunk(2), *anchors, beta)
                losses[name].append(descend(adam, error))
            else:
                for _ in range(2):  # clipping is what makes it safe to reuse a batch
                    now = score(policy, reviews)
                    descend(adam, ex.ppo_loss(now, then, anchor, rated, CLIP, beta))
        report(name, policy)
        middle.plot(kindness, label=name)
        right.plot(drift, label=name)

    for (name, curve), colour in zip(losses.items(), ["C4", "C2"], strict=True):
        left.plot(curve, colour, label=name)
    left.set(title="Learning from pairs", xlabel="step", ylabel="loss")
    middle.set(title="Reviews grow kinder", xlabel="round", ylabel="mean kindness")
    right.set(title="Drift from the reference", xlabel="round", ylabel="KL divergence")
    left.legend()
    middle.legend()
