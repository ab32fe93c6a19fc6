"""A small Transformer learns to rewrite dates, and shows where it looks while it writes."""

import random
import string
from datetime import date, timedelta
from typing import Any
from unittest.mock import patch

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from tqdm import tqdm

from demos.drawing import heat_map
from demos.training import best_device
from exercises.ex04_heads import split_heads
from exercises.ex08_masks import masked_attention
from grader.errors import KataError

ALPHABET = "^$ ,-./" + string.digits + string.ascii_lowercase
BOS, EOS = 0, 1
MONTHS = "january february march april may june july august september october november december"
STYLES = "{d} {month} {y}", "{month} {d}, {y}", "{d} {month:.3} {y}", "{d}.{m}.{y}"
WIDTH, HEADS, STEPS, BATCH, LONGEST = 48, 4, 700, 32, 18
FIRST, LAST = date(1900, 1, 1), date(2099, 12, 31)


def example(day: date, style: str) -> tuple[str, str]:
    month = MONTHS.split()[day.month - 1]
    return style.format(d=day.day, m=day.month, month=month, y=day.year), day.isoformat()


def examples(count: int, chance: random.Random, held_out: bool) -> list[tuple[str, str]]:
    """Every tenth day is kept out of training."""
    days: list[date] = []
    while len(days) < count:
        offset = chance.randint(0, (LAST - FIRST).days)
        if (offset % 10 == 0) == held_out:
            days.append(FIRST + timedelta(offset))
    return [example(day, chance.choice(STYLES)) for day in days]


def as_tokens(texts: list[str], device: torch.device) -> tuple[Tensor, Tensor]:
    """The padded tokens [B, S], and their lengths [B]."""
    width = max(map(len, texts))
    rows = [[ALPHABET.index(letter) for letter in text.ljust(width)] for text in texts]
    return torch.tensor(rows, device=device), torch.tensor(list(map(len, texts)), device=device)


def train(model: nn.Module, device: torch.device) -> list[float]:
    chance, history = random.Random(0), []
    adam = torch.optim.Adam(model.parameters(), lr=5e-3, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda n: min(n / 40, 1, 2 - 2 * n / STEPS))
    for _ in tqdm(range(STEPS), "Training", ncols=80, leave=False):
        pairs = examples(BATCH, chance, held_out=False)
        questions = as_tokens([question for question, _ in pairs], device)
        shown, _ = as_tokens([f"^{answer}" for _, answer in pairs], device)
        wanted, _ = as_tokens([f"{answer}$" for _, answer in pairs], device)
        error = nn.functional.cross_entropy(model(*questions, shown).mT, wanted)
        adam.zero_grad()
        error.backward()
        adam.step()
        schedule.step()
        history.append(error.item())
    return history


def rewrite(ex: Any, model: nn.Module, texts: list[str], device: torch.device) -> list[str]:
    rows = ex.greedy_decode(model, *as_tokens(texts, device), BOS, EOS, 12).tolist()
    return ["".join(ALPHABET[token] for token in row).partition("$")[0] for row in rows]


@torch.no_grad()
def alignment(model: Any, text: str, answer: str, device: torch.device) -> Tensor:
    """The last layer's cross attention [T, S], averaged over heads."""
    layer = model.decoder[-1].cross_attention
    with patch.object(layer, "forward", wraps=layer.forward) as spy:
        model(*as_tokens([text], device), as_tokens([f"^{answer[:-1]}"], device)[0])
    given = dict(zip("qk", spy.call_args.args, strict=False)) | dict(spy.call_args.kwargs)
    asked = split_heads(layer.w_q(given["q"]), HEADS)
    offered = split_heads(layer.w_k(given["k"]), HEADS)
    return masked_attention(asked, offered, offered)[1][0].mean(0)


def demo(ex: Any, figure: Figure, text: str = "12 june 2017") -> None:
    text = " ".join(text.lower().split())
    if not 0 < len(text) <= LONGEST or not set(text) <= set(ALPHABET[2:]):
        raise KataError(
            f"Give a date of at most {LONGEST} characters, such as '12 june 2017', "
            "'june 12, 2017' or '12.6.2017'."
        )
    device = best_device()
    model = ex.Transformer(len(ALPHABET), WIDTH, HEADS, 2 * WIDTH, 1)
    nn.init.normal_(model.embedding.weight, std=WIDTH**-0.5)
    history = train(model.to(device), device)

    unseen = examples(200, random.Random(1), held_out=True)
    *answers, yours = rewrite(ex, model.eval(), [*(q for q, _ in unseen), text], device)
    right = sum(answer == wanted for answer, (_, wanted) in zip(answers, unseen, strict=True))
    print(f"{STEPS} steps on {device}, with dates from {FIRST.year} to {LAST.year} in four styles.")
    print("The demo first initialised the embedding again, with a std of 1 / sqrt(D).")
    print("With torch's std of 1, the scaled tokens would drown out their positions.")
    print(f"The loss fell from {history[0]:.2f} to {history[-1]:.3f}.")
    print(f"Of {len(unseen)} dates that it never saw, it rewrites {right} exactly:\n")
    for (question, wanted), answer in zip(unseen[:5], answers, strict=False):
        print(f"  {question:>{LONGEST}} -> {answer}{'' if answer == wanted else '  (wrong)'}")
    print(f"\n  {text:>{LONGEST}} -> {yours}  (pictured; try another with --text)")

    left, panel = figure.subplots(1, 2)
    left.semilogy(history)
    left.set(title="Learning to rewrite dates", xlabel="step", ylabel="loss")
    yours = yours or "$"
    weights, labels = alignment(model, text, yours, device), ("source", "character being written")
    image = heat_map(panel, weights, "Where the decoder looks", labels, list(yours))
    panel.set_xticks(range(len(text)), list(text))
    figure.colorbar(image, label="cross attention, mean of heads")
