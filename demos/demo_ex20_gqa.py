"""The cache's size against the number of KV heads, measured on the learner's attention."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

# The sizes of Llama 3 8B, which has 8 KV heads.
HEADS, WIDTH, LAYERS, CONTEXT = 32, 128, 32, 8192
KV_HEADS, TOKENS = (32, 16, 8, 4, 2, 1), 4
NOTES = {32: "multi-head", 8: "as in Llama 3 8B", 1: "multi-query"}


@torch.no_grad()
def demo(ex: Any, figure: Figure) -> None:
    print(f"{HEADS} query heads of width {WIDTH}, in float16. What one layer puts in its")
    print(f"cache, and what that comes to for {LAYERS} layers and {CONTEXT:,} tokens:")
    print("  KV heads   bytes a token   whole cache")
    gibibytes = []
    for count in KV_HEADS:
        cache, shared = ex.KVCache(), torch.ones(1, count, TOKENS, WIDTH).half()
        ex.grouped_attention(torch.ones(1, HEADS, TOKENS, WIDTH).half(), shared, shared, cache)
        held = cache.append(shared, shared)  # the one way that kata 14 gives to look inside
        per_token = sum(tensor.nbytes for tensor in held) // cache.length
        gibibytes.append(per_token * LAYERS * CONTEXT / 2**30)
        row = f"  {count:8} {per_token:15,} {gibibytes[-1]:9.3f} GiB   {NOTES.get(count, '')}"
        print(row.rstrip())

    left, right = figure.subplots(1, 2)
    reads = ex.repeat_kv(torch.eye(8)[None, :, None], HEADS)[0, :, 0]  # [H, G], one-hot
    heat_map(left, reads.T, "Who reads what, with 8 KV heads", ("query head", "KV head"))
    right.bar_label(right.bar([str(count) for count in KV_HEADS], gibibytes), fmt="%.3g")
    right.set(title=f"The cache for {CONTEXT:,} tokens", xlabel="KV heads", ylabel="GiB")
