"""Linear attention against softmax attention: time, and what generation has to remember."""

from functools import partial
from typing import Any

import torch
from matplotlib.figure import Figure
from torch.nn.functional import scaled_dot_product_attention

from demos.timing import milliseconds, plot_times

LENGTHS = [512, 1024, 2048, 4096, 8192, 16384]
WIDTH, STEPS = 16, 128


@torch.no_grad()
def demo(ex: Any, figure: Figure) -> None:
    print(f"One causal head of width {WIDTH}.")
    print(f"{'tokens':>8}{'softmax':>14}{'yours':>12}")
    generator, times = torch.Generator().manual_seed(0), []
    for T in LENGTHS:
        q, k, v = torch.randn(3, 1, 1, T, WIDTH, generator=generator)
        softmax = partial(scaled_dot_product_attention, q, k, v, is_causal=True)
        linear = partial(ex.causal_linear_attention, q, k, v)
        times.append([milliseconds(softmax), milliseconds(linear)])
        print(f"{T:>8}{times[-1][0]:>11.1f} ms{times[-1][1]:>9.1f} ms")

    q, k, v = torch.randn(3, STEPS, WIDTH, generator=generator)
    state, gaps, kept = None, [], []
    for t, parallel in enumerate(ex.causal_linear_attention(q, k, v)):
        context, state = ex.recurrent_step(q[t], k[t], v[t], state)
        gaps.append((context - parallel).abs().max().item())
        kept.append([2 * (t + 1) * WIDTH, sum(part.numel() for part in state)])
    print(f"Over {STEPS} tokens, your recurrent and parallel forms differ by {max(gaps):.1e}.")
    print(f"A key-value cache would now hold {kept[-1][0]} numbers. Your state has {kept[-1][1]}.")

    left, right = figure.subplots(1, 2)
    plot_times(left, LENGTHS, times, "built-in softmax attention")
    right.plot(range(1, STEPS + 1), kept, label=["key-value cache", "your state"])
    right.set(title="What generation remembers", xlabel="tokens so far", ylabel="numbers kept")
    right.legend()
