"""SmolLM2, a small chat model of Llama's design, answers a question."""

import textwrap
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from demos.gpt2_weights import show_text, token_label
from demos.hub import Checkpoint
from demos.llama_weights import END, REPOSITORY, chat_prompt, load_llama
from grader.errors import KataError

QUESTION = "Why is the sky blue? Answer in two sentences."
MAX_PROMPT, MAX_ANSWER, N_DRAWN = 1000, 120, 30


@torch.no_grad()
def answer(
    llama: Any, caches: list[Any], prompt: list[int], stop: int
) -> Iterator[tuple[int, float]]:
    """Each likeliest token and its probability, up to and including `stop`."""
    unread = prompt
    while True:
        chance, token = llama(torch.tensor([unread]), caches)[0, -1].softmax(-1).max(-1)
        unread = [int(token)]
        yield int(token), float(chance)
        if token == stop:
            return


def demo(ex: Any, figure: Figure, text: str = QUESTION, model: Path | None = None) -> None:
    checkpoint = Checkpoint(REPOSITORY, model)
    tokenizer = checkpoint.tokenizer()
    if (stop := tokenizer.token_to_id(END)) is None:
        raise KataError(f"That model has no {END} token, so it has another chat format.")
    prompt = tokenizer.encode(chat_prompt(text), add_special_tokens=False).ids
    if len(prompt) > MAX_PROMPT:
        raise KataError(f"The prompt has {len(prompt)} tokens, and the limit is {MAX_PROMPT}.")
    llama: Any = load_llama(ex.Llama, ex.LlamaConfig, checkpoint)

    print(f"The question, which is {len(prompt)} tokens in the chat format:")
    show_text(text)
    caches, began = [ex.KVCache() for _ in range(len(llama.blocks))], time.perf_counter()
    tokens, chances = zip(*islice(answer(llama, caches, prompt, stop), MAX_ANSWER), strict=True)
    seconds = time.perf_counter() - began
    print("The answer, from your Llama:")
    for line in tokenizer.decode(list(tokens)).splitlines():
        show_text(line)
    ending = "ended its turn" if tokens[-1] == stop else "was cut off"
    account = (
        f"It {ending} after {len(tokens)} tokens, at {len(tokens) / seconds:.1f} a second. Each of "
        f"its {len(caches)} caches holds {caches[0].length} tokens. Small models often err."
    )
    print(textwrap.fill(account, 80))

    axes, labels = figure.subplots(), [token_label(tokenizer, t) for t in tokens[:N_DRAWN]]
    axes.bar(range(len(labels)), chances[:N_DRAWN])
    axes.set_xticks(range(len(labels)), labels, rotation=60, ha="right", parse_math=False)
    axes.set(title="How sure the model was", xlabel="the answer's first tokens")
    axes.set(ylabel="probability", ylim=(0, 1))
