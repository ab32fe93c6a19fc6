"""What GPT-2's heads look at in your text, and what a probe can read from its layers."""

from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from tokenizers import Tokenizer
from torch import Tensor

from demos.drawing import heat_map
from demos.gpt2_weights import REPOSITORY, encode_prompt, load_gpt2, show_text, token_label
from demos.hub import Checkpoint
from exercises.ex11_gpt import GPT, GPTConfig
from grader.errors import KataError

TEXT = "Ada Lovelace wrote notes, and Ada Lovelace wrote code"
FEWEST, MOST = 3, 32
WORDS = "cat", "red", "run", "sea", "old", "box"
LISTS, UNSEEN, LENGTH, RIDGE = 48, 12, 12, 100.0


def patterns(ids: Tensor) -> dict[str, Tensor]:
    """For each habit that a head may have, the keys that it would pick: [T, T], bool."""
    place = torch.arange(len(ids))
    back = place[:, None] - place
    same = ids[:, None] == ids
    found = {
        "previous token": back == 1,
        "itself": back == 0,
        "first token": (place == 0) & (back > 0),
        "an earlier copy": same & (back > 0),
        "token after a copy": same.roll(1, 1) & (back > 0) & (place > 0),
    }
    return {name: keys for name, keys in found.items() if keys.any()}


def probe(ex: Any, gpt: Any, tokenizer: Tokenizer) -> dict[str, list[float]]:
    """By depth, how often a probe names a word of a random list that it has not seen."""
    ids = torch.tensor([tokenizer.encode(f" {word}").ids[0] for word in WORDS])
    words = torch.randint(len(WORDS), (LISTS, LENGTH))
    states = ex.record(gpt, ids[words], [gpt.embeddings, *gpt.blocks])
    cut = UNSEEN * (LENGTH - 2)
    scores: dict[str, list[float]] = {}
    for back, name in enumerate(["this word", "one word back", "two words back"]):
        answers = words[:, 2 - back : LENGTH - back].flatten()
        for state in states:
            rows = state[:, 2:].flatten(0, 1)
            rows = rows / rows[cut:].std(0).clamp(min=1e-6)  # so that one ridge suits every depth
            fitted = ex.fit_probe(rows[cut:], answers[cut:], len(WORDS), RIDGE)
            guesses = torch.nn.functional.linear(rows[:cut], *fitted).argmax(1)
            scores.setdefault(name, []).append((guesses == answers[:cut]).float().mean().item())
    return scores


def check_hookable(gpt: Any, tokens: Tensor) -> None:
    """Kata 11 accepts a model that uses a layer's weights without calling it. A hook cannot."""
    parts = [gpt.embeddings, *gpt.blocks]
    parts += [getattr(block.attention, name) for block in gpt.blocks for name in ("w_q", "w_k")]
    calls: list[object] = []
    spies = [part.register_forward_pre_hook(lambda part, _: calls.append(part)) for part in parts]
    gpt(tokens)
    for spy in spies:
        spy.remove()
    if any(calls.count(part) != 1 for part in parts):
        raise KataError(
            "A hook sees only a module that is called. Make your GPT (katas 08 and 11) call "
            "its embeddings, each block, and each w_q and w_k, once each."
        )


@torch.no_grad()
def demo(ex: Any, figure: Figure, text: str = TEXT, model: Path | None = None) -> None:
    checkpoint = Checkpoint(REPOSITORY, model)
    tokenizer, tokens = encode_prompt(checkpoint, text, 0)
    if not FEWEST <= (T := tokens.shape[1]) <= MOST:
        raise KataError(f"The maps need {FEWEST} to {MOST} tokens, and the text has {T}.")
    gpt: Any = load_gpt2(GPT, GPTConfig, checkpoint)
    check_hookable(gpt, tokens)
    layers, H = [block.attention for block in gpt.blocks], checkpoint.config("gpt2")["n_head"]
    maps = ex.capture_maps(gpt, tokens, layers, H, torch.ones(T, T).tril().bool())
    names = [token_label(tokenizer, token) for token in tokens[0].tolist()]
    habits = patterns(tokens[0])

    figure.set_size_inches(16, 9)
    panels = list(figure.subplots(2, 4).flat)

    def show(values: Tensor, title: str) -> Any:
        axes = panels.pop(0)
        axes.tick_params(labelsize=8 if T <= 20 else 6)
        return heat_map(axes, values, title, ("key", "query"), names, names, limit=1)

    show_text(text)
    print(f"\nOf {len(layers) * H} heads, counted from 0, the one that looks most at")
    for name, keys in habits.items():
        shares = (maps[:, 0] * keys).sum((2, 3)) / keys.any(1).sum()  # [L, H]
        layer, head = divmod(int(shares.argmax()), H)
        print(
            f"  {name:20}is layer {layer:2}, head {head:2}, with {shares.max():.0%} of its weight"
        )
        show(maps[layer, 0, head], f"Layer {layer}, head {head}: {name}")
    show(ex.rollout(maps[:2])[0], "Rollout, first two layers")
    whole = ex.rollout(maps)[0]
    figure.colorbar(show(whole, "Rollout, all layers"), label="weight, in every map")
    print(f"\nRollout traces {whole[-1, 0]:.0%} of the last token back to the first.")

    print(f"\nA linear probe on lists of random words (a blind guess gets {1 / len(WORDS):.0%}):")
    curves = panels.pop(0)
    for name, scores in probe(ex, gpt, tokenizer).items():
        best = f"{max(scores):4.0%} at best, after {scores.index(max(scores))} blocks"
        print(f"  {name:16}{scores[0]:4.0%} from the embeddings, {best}")
        curves.plot(scores, "o-", label=name)
    curves.axhline(1 / len(WORDS), color="grey", linestyle=":", label="blind guess")
    curves.set(title="What a probe can read", xlabel="blocks passed", ylabel="accuracy, unseen")
    curves.legend()
    for axes in panels:
        axes.set_axis_off()
