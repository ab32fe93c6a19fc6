"""Your CLIP learns from drawn shapes with captions, and then labels new drawings."""

import itertools
import math
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor
from tqdm import tqdm

from demos.drawing import heat_map
from demos.training import best_device
from exercises.ex11_gpt import GPTConfig
from exercises.ex16_vit import ViT, ViTConfig
from grader.errors import KataError

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0.3, 1), "yellow": (1, 1, 0)}
SHAPES = "disc", "ring", "cross", "bar"
PAIRS = list(itertools.product(COLOURS, SHAPES))
NAMES = [" ".join(pair) for pair in PAIRS]
TEMPLATES = "{} end", "a {} end", "picture of a {} end"
WORDS = ["end", "a", "picture", "of", *COLOURS, *SHAPES]
STEPS, RATE, SIDE, WIDTH, CONTEXT, TRIALS = 700, 2e-3, 16, 48, 6, 20


def draw_all() -> Tensor:
    """A new drawing of each pair, at a random place and size: [pairs, 3, SIDE, SIDE]."""
    n = len(PAIRS)
    line = torch.linspace(-1, 1, SIDE)
    shift, size = 0.4 * torch.rand(2, n, 1, 1) - 0.2, 0.6 + 0.2 * torch.rand(n, 1, 1)
    x, y = ((line - shift[0]) / size).abs(), ((line[:, None] - shift[1]) / size).abs()
    radius = x.hypot(y)
    inside = [radius < 1, (radius - 0.8).abs() < 0.2, x.minimum(y) < 0.25, x.maximum(3 * y) < 1]
    masks = torch.stack([inside[SHAPES.index(shape)][i] for i, (_, shape) in enumerate(PAIRS)])
    paint = torch.tensor([COLOURS[colour] for colour, _ in PAIRS])[:, :, None, None]
    return paint * (masks & (x.maximum(y) < 1))[:, None] + 0.05 * torch.randn(n, 3, SIDE, SIDE)


def encode(names: list[str], device: torch.device) -> tuple[Tensor, Tensor]:
    """Each name in each template: tokens [names, templates, CONTEXT], and their lengths."""
    rows = [[WORDS.index(w) for w in t.format(name).split()] for name in names for t in TEMPLATES]
    padded = torch.tensor([row + [0] * (CONTEXT - len(row)) for row in rows], device=device)
    counts = torch.tensor([len(row) for row in rows], device=device)
    return padded.view(len(names), -1, CONTEXT), counts.view(len(names), -1)


@torch.no_grad()
def label(ex: Any, clip: Any, drawings: Tensor, names: list[str]) -> Tensor:
    tokens, lengths = encode(names, drawings.device)
    vectors = clip.text_tower(tokens.flatten(0, 1), lengths.flatten()).unflatten(0, lengths.shape)
    return ex.zero_shot(clip.image_tower(drawings), vectors, clip.log_scale.exp().item()).cpu()


def demo(ex: Any, figure: Figure) -> None:
    device, n = best_device(), len(PAIRS)
    eyes = ViT(ViTConfig(3, SIDE, SIDE, 8, WIDTH, 4, 2 * WIDTH, 2, WIDTH, eps=1e-5))
    reader = ex.TextTower(GPTConfig(len(WORDS), CONTEXT, WIDTH, 4, 2 * WIDTH, 1), WIDTH)
    print("The ViT's positions may start as zeros, so they are initialised again, at random.")
    torch.nn.init.normal_(eyes.embeddings.positions, std=0.2)
    clip = ex.CLIP(eyes, reader).to(device)
    adam = torch.optim.AdamW(clip.parameters(), RATE, betas=(0.9, 0.99))
    tokens, lengths = encode(NAMES, device)
    fresh = torch.cat([draw_all() for _ in range(TRIALS)]).to(device)

    def accuracy(names: list[str], answers: list[str]) -> float:
        guesses = label(ex, clip, fresh, names).argmax(1).tolist()
        return sum(names[g] == answers[i % n] for i, g in enumerate(guesses)) / len(guesses)

    print(f"{len(COLOURS)} colours and {len(SHAPES)} shapes, with captions, on {device}.")
    before, losses = accuracy(NAMES, NAMES), []
    for step in tqdm(range(STEPS), "Training", ncols=80, leave=False):
        adam.param_groups[0]["lr"] = RATE * min((step + 1) / 30, 1 - step / STEPS)
        # One of each pair, so that no picture has two right captions.
        wording = list(range(n)), torch.randint(len(TEMPLATES), (n,)).tolist()
        loss = ex.contrastive_loss(clip(draw_all().to(device), tokens[wording], lengths[wording]))
        losses.append(loss.item())
        if not math.isfinite(losses[-1]):
            raise KataError(f"The loss is {losses[-1]} at step {step}, so training has failed.")
        adam.zero_grad()
        loss.backward()
        adam.step()

    print(f"In {STEPS} steps, the loss goes from {losses[0]:.2f} to {losses[-1]:.2f}.")
    print(f"\nRight labels for {len(fresh)} new drawings:")
    print(f"  before training, as in 'a red ring'   {before:4.0%}")
    print(f"  after training                        {accuracy(NAMES, NAMES):4.0%}")
    print("And with labels that were never a caption (a blind guess gets 25%):")
    for kind, names in enumerate([list(COLOURS), list(SHAPES)]):
        share = accuracy(names, [pair[kind] for pair in PAIRS])
        print(f"  {', '.join(names):38}{share:4.0%}")

    chances = label(ex, clip, fresh, NAMES)
    left, middle, right = figure.subfigures(1, 3, squeeze=False, width_ratios=[2, 3, 3])[0]
    curve = left.subplots()
    curve.plot(losses, linewidth=0.6)
    curve.axhline(math.log(n), color="grey", linestyle=":", label="blind guess")
    curve.set(title="Contrastive loss", xlabel="step", ylabel="loss")
    curve.legend()
    table, labels = chances.view(TRIALS, n, n).mean(0), ("label", "drawing")
    image = heat_map(middle.subplots(), table, "Zero-shot labels", labels, NAMES, NAMES, limit=1)
    middle.colorbar(image, label="mean probability")
    right.suptitle("New drawings, and the labels chosen")
    for i, axes in enumerate(right.subplots(len(COLOURS), len(SHAPES)).flat):
        axes.imshow(fresh[i].cpu().permute(1, 2, 0).clamp(0, 1).numpy())
        axes.set_title(NAMES[int(chances[i].argmax())], fontsize=8)
        axes.set_axis_off()
