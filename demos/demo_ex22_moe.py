"""A mixture learns to guess the next character, with and without the balance loss."""

import copy
import re
from pydoc_data.topics import topics
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from demos.training import best_device

STEPS, BATCH, CONTEXT, WIDTH, EXPERTS, K = 500, 256, 4, 48, 8, 2
RUNS = {"without": 0.0, "with": 0.05}  # how much the balance loss counts
ALPHABET = " abcdefghijklmnopqrstuvwxyz"


class Guesser(nn.Module):
    """The last few characters, side by side, make one token for the mixture."""

    def __init__(self, ex: Any) -> None:
        super().__init__()
        self.letters = nn.Embedding(len(ALPHABET), WIDTH // CONTEXT)
        # Real hidden states share a large common part, which is what starts a collapse.
        self.common = nn.Parameter(2 * torch.randn(WIDTH))
        self.mixture = ex.MixtureOfExperts(WIDTH, WIDTH, EXPERTS, K)
        self.output = nn.Linear(WIDTH, len(ALPHABET))

    def embed(self, windows: Tensor) -> Tensor:
        return nn.functional.rms_norm(self.letters(windows).flatten(1) + self.common, [WIDTH])

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        hidden, balance = self.mixture(self.embed(windows)[None])
        return self.output(hidden[0]), balance


def train(model: Guesser, windows: Tensor, name: str) -> list[float]:
    adam = torch.optim.Adam(model.parameters(), lr=6e-3)
    batches = torch.randint(len(windows), (STEPS, BATCH), generator=torch.Generator())
    history = []
    for rows in tqdm(batches, f"Training {name} the balance loss", ncols=80, leave=False):
        batch = windows[rows.to(windows.device)]
        scores, balance = model(batch[:, :-1])
        loss = nn.functional.cross_entropy(scores, batch[:, -1])
        adam.zero_grad()
        (loss + RUNS[name] * balance).backward()
        adam.step()
        history.append(loss.item())
    return history


def write(model: Guesser, device: torch.device) -> str:
    story = [ALPHABET.index(letter) for letter in "the "]
    while len(story) < 66:
        scores = model(torch.tensor([story[-CONTEXT:]], device=device))[0][0].cpu()
        story.append(int(torch.distributions.Categorical(logits=scores / 0.6).sample()))
    return "".join(ALPHABET[letter] for letter in story)


def demo(ex: Any, figure: Figure) -> None:
    device = best_device()
    text = " ".join(re.findall("[a-z]+", " ".join(topics.values()).lower()))
    data = torch.tensor([ALPHABET.index(letter) for letter in text], device=device)
    windows = data.unfold(0, CONTEXT + 1, 1)
    start = Guesser(ex).to(device)
    print(f"{EXPERTS} experts, {K} for each token, learn from Python's manual, on {device}.")
    print("Its inputs are given a large common part, which invites a collapse.")
    print(f"Both runs start from the same weights. An even load is {K / EXPERTS:.0%} each.")

    curves, bars = figure.subplots(1, 2)
    for offset, name in zip((-0.2, 0.2), RUNS, strict=True):
        model = copy.deepcopy(start)
        smooth = torch.tensor(train(model, windows, name)).unfold(0, 20, 1).mean(1)
        with torch.no_grad():
            picks = ex.route(model.mixture.router(model.embed(windows[::50, :-1])), K)[1].cpu()
            sample = write(model, device)
        shares = picks.flatten().bincount(minlength=EXPERTS) / len(picks)
        print(f"\n{name.capitalize()} the balance loss, the cross-entropy is {smooth[-1]:.2f}.")
        print("  load:  " + "".join(f"{share:5.0%}" for share in shares.tolist()))
        print(f"  writes: {sample}")
        curves.plot(range(20, STEPS + 1), smooth, label=f"{name} the balance loss")
        bars.bar(torch.arange(EXPERTS) + offset, 100 * shares, 0.4, label=name)
    curves.set(title="Next-character loss", xlabel="step", ylabel="cross-entropy, mean of 20 steps")
    curves.legend()
    bars.axhline(100 * K / EXPERTS, color="grey", linestyle=":", label="even")
    bars.set(title="Load after training", xlabel="expert", ylabel="% of tokens that choose it")
    bars.legend()
