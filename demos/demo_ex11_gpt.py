"""The real GPT-2, in your model: it continues a text, and shows what else it might have said."""

import textwrap
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2, show_text, token_label
from demos.hub import Checkpoint

TEXT = "Alan Turing theorized that computers would one day become"
N_NEW, N_SHOWN = 16, 10


@torch.no_grad()
def demo(ex: Any, figure: Figure, text: str = TEXT, model: Path | None = None) -> None:
    checkpoint = Checkpoint(REPOSITORY, model)
    tokenizer, prompt = encode_prompt(checkpoint, text, N_NEW)
    gpt = load_gpt2(ex.GPT, ex.GPTConfig, checkpoint)
    size = sum(parameter.numel() for parameter in gpt.parameters())
    print(f"Your GPT has {size:,} parameters. Taking the likeliest token each time:\n")

    ids, steps = prompt[0].tolist(), []
    for _ in range(N_NEW):
        steps.append(gpt(torch.tensor([ids]))[0, -1].softmax(0))
        ids.append(int(steps[-1].argmax()))
    new = ids[-N_NEW:]
    show_text(f"{tokenizer.decode(ids[:-N_NEW], False)}[{tokenizer.decode(new, False)}]")

    first, later = figure.subplots(1, 2, width_ratios=[2, 3])
    chances, candidates = steps[0].topk(min(N_SHOWN, len(steps[0])))
    names = [token_label(tokenizer, token) for token in candidates.tolist()]
    listed = ", ".join(f"{names[i]} {chance:.0%}" for i, chance in enumerate(chances[:3].tolist()))
    print("", *textwrap.wrap(f"Its first choice was among {listed}, ...", 80), sep="\n")
    first.barh(range(len(names)), chances.tolist())
    first.set_yticks(range(len(names)), names, parse_math=False)
    first.invert_yaxis()
    first.set(title="Candidates for the first new token", xlabel="probability")

    later.bar(range(N_NEW), [step.max().item() for step in steps])
    names = [token_label(tokenizer, token) for token in new]
    later.set_xticks(range(N_NEW), names, rotation=60, ha="right", parse_math=False)
    later.set(title="How sure it was of each token it wrote", ylabel="probability", ylim=(0, 1))
