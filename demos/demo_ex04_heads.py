"""Four heads, wired by hand to follow four different relations."""

from typing import Any

import torch
from matplotlib.figure import Figure

from demos.drawing import heat_map

WORDS = ["the", "cat", "sat", "on", "the", "mat"]
T, H = len(WORDS), 4


def demo(ex: Any, figure: Figure) -> None:
    place = torch.eye(T)  # each token is its position, one-hot
    same_word = torch.tensor([[float(a == b) for b in WORDS] for a in WORDS])
    wanted = {
        "previous token": place[(torch.arange(T) - 1).clamp(min=0)],
        "next token": place[(torch.arange(T) + 1).clamp(max=T - 1)],
        "first token": place[[0] * T],
        "same word": same_word,
    }
    layer = ex.MultiHeadAttention(H * T, H).requires_grad_(False)
    for linear in layer.w_q, layer.w_k, layer.w_v, layer.w_o:
        linear.weight.copy_(torch.eye(H * T))
        linear.bias.zero_()
    layer.w_q.weight.copy_(10 * torch.block_diag(*(table.T for table in wanted.values())))

    # The values are one-hot positions too, so each head's output is its own weights.
    maps = ex.split_heads(layer(place.repeat(1, H)[None]), H)[0]  # [H, T, T]
    print('One layer, with weights set by hand. Where each head looks from "on":')
    for head, (axes, name) in enumerate(zip(figure.subplots(1, H), wanted, strict=True)):
        labels = "key", "" if head else "query"
        image = heat_map(axes, maps[head], f"Head {head}: {name}", labels, WORDS, WORDS, limit=1)
        print(f"  head {head} ({name}) looks at {WORDS[maps[head, 3].argmax()]}")
    figure.colorbar(image, label="attention weight")
