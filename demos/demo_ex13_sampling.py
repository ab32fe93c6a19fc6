"""One prompt, continued by your GPT-2 under each way of sampling."""

from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2, show_text
from demos.hub import Checkpoint
from exercises.ex11_gpt import GPT, GPTConfig

TEXT = "The best way to learn mathematics is"
N_NEW, K, P = 20, 40, 0.9
SETTINGS: dict[str, dict[str, float]] = {
    "greedy": {"temperature": 0},
    "temperature 0.7": {"temperature": 0.7},
    "temperature 1.5": {"temperature": 1.5},
    f"top-k {K}": {"k": K},
    f"top-p {P}": {"p": P},
}


@torch.no_grad()
def demo(ex: Any, figure: Figure, text: str = TEXT, model: Path | None = None) -> None:
    checkpoint = Checkpoint(REPOSITORY, model)
    tokenizer, prompt = encode_prompt(checkpoint, text, N_NEW)
    gpt = load_gpt2(GPT, GPTConfig, checkpoint)
    print("The prompt:")
    show_text(text)
    for name, settings in SETTINGS.items():
        written = ex.generate(gpt, prompt, N_NEW, **settings)
        print(f"\n{name}:")
        show_text("..." + tokenizer.decode(written[0, -N_NEW:].tolist(), False))

    # The last text was written under top-p. These are the distributions that it was drawn from.
    logits = gpt(written)[0, -N_NEW - 1 : -1]  # [N_NEW, V]
    plain = ex.probabilities(logits, 1.0)
    curves = {
        "temperature 0.7": ex.probabilities(logits[0], 0.7),
        "temperature 1": plain[0],
        "temperature 1.5": ex.probabilities(logits[0], 1.5),
        f"top-k {K}": ex.top_k(plain[0], K),
        f"top-p {P}": ex.top_p(plain[0], P),
    }
    left, right = figure.subplots(1, 2)
    for name, probs in curves.items():
        possible = sorted(probs[probs > 0].tolist(), reverse=True)
        end = {"marker": "o", "markevery": [-1]} if name.startswith("top") else {"linestyle": ":"}
        left.loglog(range(1, len(possible) + 1), possible, label=name, **end)
    left.set(xlabel="rank", ylabel="probability", ylim=(1e-7, 1))
    left.set_title("The first new token. Filters stop at the dots")
    left.legend()

    sizes = (ex.top_p(plain, P) > 0).sum(1).tolist()
    right.axhline(K, color="C3", label=f"top-k {K}")
    right.semilogy(range(1, N_NEW + 1), sizes, "o-", color="C4", label=f"top-p {P}")
    right.set(title="Top-p adapts to how sure the model is", xlabel="step", ylabel="tokens kept")
    right.set_xticks(range(0, N_NEW + 1, 5))
    right.legend()
    print(f"\nIn that last text, top-p chose among {min(sizes):,} to {max(sizes):,} tokens a step.")
