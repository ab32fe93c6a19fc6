"""Kata 11's GPT learns to write, a character at a time, from Python's manual or from your file."""

import math
import textwrap
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from demos.training import best_device, read_text
from exercises.ex11_gpt import GPT, GPTConfig
from grader.errors import KataError

STEPS, WARMUP, PEAK, MAX_NORM = 1600, 100, 8e-3, 1.0
BATCH, CONTEXT, WIDTH = 16, 32, 64
TABLE_STD = 0.05  # the token table is tied to the output, so this keeps the first logits small
SHORTEST, LONGEST, MOST_LETTERS = 2_000, 2_000_000, 200


def read(file: Path | None) -> str:
    if file is None:
        # The manual's rules and table borders are not worth learning.
        words = " ".join(topics.values()).split()
        return " ".join(word for word in words if word.strip("-=*+|~"))
    text = read_text(file, LONGEST)
    text = "".join(filter(str.isprintable, " ".join(text.split())))
    if len(text) < SHORTEST:
        raise KataError(f"{file} is too short to learn from. Give {SHORTEST:,} characters or more.")
    return text


def windows(data: Tensor, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Random stretches of the text [count, CONTEXT], and their lengths."""
    stretches = data.unfold(0, CONTEXT, 1)
    picked = stretches[torch.randint(len(stretches), (count,))]
    return picked.to(device), torch.full((count,), CONTEXT, device=device)


@torch.no_grad()
def write(model: nn.Module, opening: list[int], alphabet: list[str], device: torch.device) -> str:
    story = list(opening)
    while len(story) < 140:
        scores = model(torch.tensor([story[1 - CONTEXT :]], device=device))[0, -1].cpu()
        story.append(int(torch.distributions.Categorical(logits=scores / 0.7).sample()))
    return "".join(alphabet[token] for token in story)


def demo(ex: Any, figure: Figure, file: Path | None = None) -> None:
    text = read(file)
    alphabet = [letter for letter, _ in Counter(text).most_common(MOST_LETTERS)]
    numbers = {letter: number for number, letter in enumerate(alphabet)}
    data = torch.tensor([numbers.get(letter, len(alphabet)) for letter in text])
    alphabet.append("?")  # stands for all the rarer characters
    device = best_device()
    split = len(data) * 9 // 10
    unseen = windows(data[split:], 64, device)

    model = GPT(GPTConfig(len(alphabet), CONTEXT, WIDTH, 4, 3 * WIDTH, 2))
    for table in model.embeddings.tokens, model.embeddings.positions:
        nn.init.normal_(table.weight, std=TABLE_STD)
    adam = torch.optim.AdamW(model.to(device).parameters(), betas=(0.9, 0.99))
    size = sum(weight.numel() for weight in model.parameters())
    origin = "your file" if file else "Python's manual"
    print(f"{size:,} parameters, {len(text):,} characters of {origin}, on {device}.")
    print(f"The demo initialises both embedding tables again, with a std of {TABLE_STD}.")
    print("Torch's std of 1 would make the first loss far worse than a blind guess.")

    rates = [ex.learning_rate(step, PEAK, PEAK / 20, WARMUP, STEPS) for step in range(STEPS)]
    history, checks, samples = [], {}, {}

    def check(step: int) -> None:
        with torch.no_grad():
            checks[step] = float(ex.next_token_loss(model.eval()(unseen[0]), *unseen))
        if step in (0, 100, STEPS):
            samples[step] = write(model, data[:4].tolist(), alphabet, device)

    check(0)
    for step, rate in enumerate(tqdm(rates, "Training", ncols=80, leave=False), start=1):
        batch = windows(data[:split], BATCH, device)
        history.append(ex.train_step(model, adam, *batch, rate, MAX_NORM))
        if not math.isfinite(history[-1][0]):
            raise KataError(f"The loss is {history[-1][0]} at step {step}, so training has failed.")
        if step % 100 == 0:
            check(step)
    for step, sample in samples.items():
        print(f"\nAfter {step} steps, the loss on unseen text is {checks[step]:.2f}. It writes:")
        print(textwrap.fill(sample, 78, initial_indent="  ", subsequent_indent="  "))

    left, middle, right = figure.subplots(1, 3, width_ratios=[3, 2, 2])
    left.plot([loss for loss, _ in history], linewidth=0.6, label="training batch")
    left.plot(list(checks), list(checks.values()), "o-", label="unseen text")
    left.axhline(math.log(len(alphabet)), color="grey", linestyle=":", label="blind guess")
    left.set(title="Next-character loss", xlabel="step", ylabel="cross-entropy")
    left.legend(loc="center right")
    middle.plot(rates)
    middle.set(title="Warm-up, then cosine", xlabel="step", ylabel="learning rate")
    right.plot([norm for _, norm in history], linewidth=0.6)
    right.axhline(MAX_NORM, color="grey", linestyle=":", label="clipped above this")
    right.set(title="Gradient before clipping", xlabel="step", ylabel="norm")
    right.legend()
