"""GPT-2 writes the same text twice: with the cache, and with a full pass for every token."""

import textwrap
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2
from demos.hub import Checkpoint

N_NEW = 32
PROMPT = (
    "The old lighthouse keeper had written down every ship that passed the island, so that he "
    "would never have to count them twice. One stormy night, he opened the book and"
)


@torch.no_grad()
def demo(ex: Any, figure: Figure, text: str = PROMPT, model: Path | None = None) -> None:
    checkpoint = Checkpoint(REPOSITORY, model)
    tokenizer, prompt = encode_prompt(checkpoint, text, N_NEW)
    gpt: Any = load_gpt2(ex.CachedGPT, ex.GPTConfig, checkpoint)
    gpt(prompt[:, :1])  # the first pass is slow, whichever way it is run

    step, with_cache = gpt.step, [time.perf_counter()]

    def timed_step(*args: Any, **kwargs: Any) -> Any:
        logits = step(*args, **kwargs)
        with_cache.append(time.perf_counter())
        return logits

    gpt.step = timed_step
    cached = ex.generate(gpt, prompt, N_NEW)
    del gpt.step
    written = tokenizer.decode(cached[0, prompt.shape[1] :].tolist())
    print(f"After a prompt of {prompt.shape[1]} tokens, GPT-2 writes {N_NEW} more:")
    print(textwrap.fill(written.strip(), 80, initial_indent="  ", subsequent_indent="  "))

    plain, without = prompt, [time.perf_counter()]
    # A full pass over a long prompt takes seconds, so stop once the rate is clear.
    while len(without) <= N_NEW and without[-1] - without[0] < 15:
        plain = torch.hstack([plain, gpt(plain)[:, -1:].argmax(-1)])
        without.append(time.perf_counter())

    axes, rates = figure.subplots(), []
    for label, clock in ("without the cache", without), ("with the cache", with_cache):
        seconds = np.diff(clock)
        rates.append(len(seconds) / seconds.sum())
        print(f"{label:>19}: {rates[-1]:5.1f} tokens a second, over {len(seconds)} tokens")
        axes.plot(range(1, len(seconds) + 1), 1000 * seconds, marker=".", label=label)
    same = torch.equal(plain, cached[:, : plain.shape[1]])
    verdict = "the same" if same else "DIFFERENT, which they should not be"
    print(f"That is {rates[1] / rates[0]:.1f} times the speed. The tokens are {verdict}.")
    axes.set(title="GPT-2's time for each token", ylabel="milliseconds", ylim=(0, None))
    axes.set_xlabel("new token (the first includes reading the prompt)")
    axes.legend()
