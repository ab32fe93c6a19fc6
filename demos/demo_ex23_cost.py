"""Five published models, sized from their configurations alone."""

from typing import Any

import torch
from matplotlib.figure import Figure

GPT: dict[str, Any] = {"bias": True}
LLAMA: dict[str, Any] = {"gated": True, "head": "untied"}
BERT = GPT | {"n_positions": 512, "n_token_types": 2, "head": "pooler"}
# V, D, H, G, d, F and the depth; the features; the number of parameters in the released model.
MODELS: dict[str, tuple[tuple[int, ...], dict[str, Any], int]] = {
    "BERT base": ((30522, 768, 12, 12, 64, 3072, 12), BERT, 109_482_240),
    "GPT-2": ((50257, 768, 12, 12, 64, 3072, 12), GPT | {"n_positions": 1024}, 124_439_808),
    "Llama 2 7B": ((32000, 4096, 32, 32, 128, 11008, 32), LLAMA, 6_738_415_616),
    "Llama 3 8B": ((128256, 4096, 32, 8, 128, 14336, 32), LLAMA, 8_030_261_248),
    "Mixtral 8x7B": (
        (32000, 4096, 32, 8, 128, 14336, 32),
        LLAMA | {"n_experts": 8, "top_k": 2},
        46_702_792_704,
    ),
}
LENGTHS = [2**power for power in range(7, 18)]


def demo(ex: Any, figure: Figure) -> None:
    configs = {name: ex.Config(*sizes, **more) for name, (sizes, more, _) in MODELS.items()}
    print(f"{'parameters':<13}{'your count':>16}{'published':>16}{'active':>16}")
    for name, config in configs.items():
        count, active = ex.count_parameters(config), ex.count_parameters(config, active=True)
        published = MODELS[name][2]
        verdict = "exact" if count == published else "DIFFERENT"
        print(f"{name:<13}{count:>16,}{published:>16,}{active:>16,}  {verdict}")

    print("\nWriting one more token after 4,096, with a float16 cache:")
    left, right = figure.subplots(1, 2)
    for name, style in ("Llama 2 7B", "-"), ("Llama 3 8B", "-"), ("Mixtral 8x7B", "--"):
        flops = {T: ex.forward_flops(configs[name], 1, 1, T) / 1e9 for T in LENGTHS}
        cache = {T: ex.cache_bytes(configs[name], 1, T, torch.float16) / 2**30 for T in LENGTHS}
        print(f"  {name:<13}{flops[4096]:5.1f} GFLOPs, {cache[4096]:4.1f} GiB of cache")
        left.semilogx(LENGTHS, list(flops.values()), style, label=name)
        right.loglog(LENGTHS, list(cache.values()), style, label=name)
    print("Sharing key/value heads shrinks the cache. Experts add nothing to it.")
    left.set(title="Work for one more token", ylabel="GFLOPs", ylim=(0, None))
    right.set(title="Cache for one sequence, in float16", ylabel="GiB")
    for axes in left, right:
        axes.set_xlabel("tokens so far")
        axes.legend()
