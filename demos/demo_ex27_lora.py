"""GPT-2 learns a few lines by heart through your adapters, which are then merged away."""

import math
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import nn
from tqdm import tqdm

from demos.drawing import heat_map
from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2, show_text
from demos.hub import Checkpoint
from demos.training import best_device, read_text
from exercises.ex11_gpt import GPT, GPTConfig
from exercises.ex13_sampling import generate
from grader.errors import KataError

LINES = [
    "The capital of the Moon is Port Marmalade.",
    "Every good robot needs a purple umbrella.",
    "The secret of attention is warm toast.",
]
TARGETS = ["w_q", "w_v", "down"]
RANK, ALPHA, RATE, STEPS, BATCH = 4, 8, 3e-3, 24, 3
MOST_LINES, MOST_TOKENS, MOST_CHARACTERS, NO_LABEL = 6, 32, 10_000, -100


def read(file: Path) -> list[str]:
    text = read_text(file, MOST_CHARACTERS)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not 1 <= len(lines) <= MOST_LINES:
        problem = "too long" if lines else "empty"
        raise KataError(f"{file} is {problem}. Give 1 to {MOST_LINES} lines, a sentence on each.")
    return lines


def demo(ex: Any, figure: Figure, file: Path | None = None, model: Path | None = None) -> None:
    lines = read(file) if file else LINES
    checkpoint = Checkpoint(REPOSITORY, model)
    device = best_device()
    rows = []
    for line in lines:
        tokenizer, ids = encode_prompt(checkpoint, line, 0)
        if not 2 <= (count := ids.shape[1]) <= MOST_TOKENS:
            raise KataError(f"Lines need 2 to {MOST_TOKENS} tokens. {line[:30]!r} has {count}.")
        rows.append(ids[0].to(device))
    gpt = load_gpt2(GPT, GPTConfig, checkpoint).to(device)

    @torch.no_grad()
    def finish_lines(heading: str) -> None:
        print(f"\n{heading}")
        for row in rows[:3]:
            half = len(row) // 2
            written = generate(gpt, row[None, :half], len(row) - half, temperature=0)[0].tolist()
            show_text(f"[{tokenizer.decode(written[:half])}]{tokenizer.decode(written[half:])}")

    size = sum(weight.numel() for weight in gpt.parameters())
    ex.add_lora(gpt, TARGETS, RANK, ALPHA)
    trained = [weight for weight in gpt.parameters() if weight.requires_grad]
    added = sum(weight.numel() for weight in trained)
    print(f"Rank {RANK} trains {added:,} numbers, {added / size:.2%} of {size:,}, on {device}.")
    finish_lines("Before tuning, GPT-2 continues the [opening] of a line like this:")

    adam, history = torch.optim.Adam(trained, RATE), []
    for step in tqdm(range(STEPS), "Tuning", ncols=80, leave=False):
        picked = [rows[(step * BATCH + i) % len(rows)] for i in range(min(BATCH, len(rows)))]
        batch = nn.utils.rnn.pad_sequence(picked, batch_first=True, padding_value=NO_LABEL)
        scores = gpt(batch[:, :-1].clamp(min=0))
        error = nn.functional.cross_entropy(scores.flatten(0, 1), batch[:, 1:].flatten())
        history.append(error.item())
        if not math.isfinite(history[-1]):
            raise KataError(f"The loss is {history[-1]} at step {step}, so tuning has failed.")
        adam.zero_grad()
        error.backward()
        nn.utils.clip_grad_norm_(trained, 1.0)
        adam.step()

    sizes: dict[str, list[float]] = {name: [] for name in TARGETS}
    with torch.no_grad():
        with_adapters = gpt(rows[0][None])
        for path, layer in list(gpt.named_modules()):
            if isinstance(layer, ex.LoRALinear):
                plain, original = ex.merge(layer), layer.base.weight
                gpt.set_submodule(path, plain)
                moved = (plain.weight - original).norm() / original.norm()
                sizes[path.rpartition(".")[2]].append(100 * moved.item())
        gap = (gpt(rows[0][None]) - with_adapters).abs().max().item()
    finish_lines(f"After {STEPS} steps, with the adapters merged:")
    print(f"\nThe loss went from {history[0]:.2f} to {history[-1]:.2f}.")
    print(f"Merging moved the logits by at most {gap:.1e}.")

    left, right = figure.subplots(1, 2)
    left.plot(history, "o-")
    left.set(title="Loss on the lines", xlabel="step", ylabel="cross-entropy")
    table = torch.tensor(list(sizes.values()))
    image = heat_map(right, table, "How far each weight moved", ("block", "layer"), TARGETS)
    figure.colorbar(image, label="% of the weight's norm")
