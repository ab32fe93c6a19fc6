"""Greedy GPT-2 on the CPU: kata 14's reference, against `transformers`' generate."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from grader.course.course import Course
from grader.course.kata import Kata

RUNS = 3
PROMPT_LENGTHS = 8, 256
N_NEW = 24


def race(ways: list[Callable[[], Any]], clock: Callable[[], float]) -> list[float]:
    """Each way's median time. They take turns, and swap places, so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in ways]
    texts = []
    for run in range(RUNS):
        for index in sorted(range(len(ways)), reverse=run % 2 == 1):
            started = clock()
            texts.append(ways[index]().tolist())
            times[index].append(clock() - started)
    assert all(text == texts[0] for text in texts), "The two ways give different tokens."
    return [statistics.median(seconds) for seconds in times]


def report(
    course: Course, katas: list[Kata], clock: Callable[[], float] = time.perf_counter
) -> Iterator[str]:
    # Imported here, so that the other suites run without them.
    from pydoc_data.topics import topics

    import torch
    import transformers

    from demos.gpt2_weights import REPOSITORY, load_gpt2
    from demos.hub import Checkpoint
    from solutions.ex11_gpt import GPTConfig
    from solutions.ex14_kv_cache import CachedGPT, generate

    checkpoint = Checkpoint(REPOSITORY)
    ours: Any = load_gpt2(CachedGPT, GPTConfig, checkpoint)
    theirs = transformers.GPT2LMHeadModel.from_pretrained(REPOSITORY).eval()
    prose = torch.tensor([checkpoint.tokenizer().encode(topics["objects"]).ids])

    def their_generate(prompt: torch.Tensor, n_new: int) -> torch.Tensor:
        settings = {"do_sample": False, "eos_token_id": None, "pad_token_id": 0}
        mask = torch.ones_like(prompt)
        return theirs.generate(prompt, attention_mask=mask, max_new_tokens=n_new, **settings)

    ways = partial(generate, ours), their_generate
    for way in ways:
        way(prose[:, :8], 2)  # untimed, to bring the weights into memory
    yield f"Greedy GPT-2 in float32: new tokens a second, prefill included, median of {RUNS}."
    yield f"Threads: {torch.get_num_threads()}. transformers {transformers.__version__}."
    yield "prompt  new  kata 14  transformers  ratio  tokens"
    for length in PROMPT_LENGTHS:
        seconds = race([partial(way, prose[:, :length], N_NEW) for way in ways], clock)
        kata, library = (N_NEW / each for each in seconds)
        yield f"{length:6}{N_NEW:5}{kata:9.1f}{library:14.1f}{kata / library:6.2f}x  identical"
