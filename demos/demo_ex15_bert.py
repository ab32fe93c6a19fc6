"""BERT's published weights, in the learner's model, fill in blanks."""

import re
import textwrap
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from tokenizers import Tokenizer
from torch import Tensor

from demos.bert_weights import REPOSITORY, load
from demos.hub import Checkpoint
from grader.errors import KataError

TEXT = "The ___ barked all night, so nobody in the village could ___."
BLANK = re.compile(r"\[MASK\]|__+|\b_\b", re.IGNORECASE)  # but not the _ in snake_case
MAX_BLANKS, GUESSES = 4, 5


def demo(ex: Any, figure: Figure, text: str = TEXT, model: Path | None = None) -> None:
    marked, n_blanks = BLANK.subn("[MASK]", text)
    if not 1 <= n_blanks <= MAX_BLANKS:
        raise KataError(
            f"The text needs 1 to {MAX_BLANKS} blanks, written ___ or [MASK], and has {n_blanks}. "
            'Try --text "Paris is the ___ of France."'
        )
    checkpoint = Checkpoint(REPOSITORY, model)
    limit = checkpoint.config("bert").get("max_position_embeddings", 512)
    tokenizer = checkpoint.tokenizer()
    encoding = tokenizer.encode(marked)
    if len(encoding.ids) > limit:
        raise KataError(f"The text has {len(encoding.ids)} tokens, and BERT reads at most {limit}.")
    blanks = [i for i, token in enumerate(encoding.tokens) if token == "[MASK]"]
    if len(blanks) != n_blanks:
        raise KataError(f"That model's tokenizer has no [MASK] token, as that of {REPOSITORY} has.")
    bert, ids = load(ex, checkpoint), torch.tensor([encoding.ids])
    mask_id = encoding.ids[blanks[0]]

    def read(row: Tensor) -> Tensor:
        return bert(row, torch.zeros_like(row), torch.tensor([row.shape[1]]))

    chances, guesses = read(ids)[0, blanks].softmax(-1).topk(GUESSES)  # each [blanks, GUESSES]
    say("Text", spell(tokenizer, ids))
    for i, axes in enumerate(figure.subplots(1, n_blanks, squeeze=False)[0]):
        words = [tokenizer.id_to_token(guess) or "?" for guess in guesses[i].tolist()]
        shares = chances[i].tolist()
        say(f"Blank {i + 1}", ", ".join(f"{w} {p:.0%}" for w, p in zip(words, shares, strict=True)))
        axes.bar_label(axes.barh(range(GUESSES), shares), fmt="{:.0%}", padding=2)
        axes.set_yticks(range(GUESSES), words, parse_math=False)
        axes.set(title=f"Blank {i + 1}", xlabel="probability", xlim=(0, 1.15))
        axes.invert_yaxis()
    figure.suptitle(textwrap.shorten(spell(tokenizer, ids), 100), parse_math=False)
    ids[0, blanks] = guesses[:, 0]
    say("Filled", spell(tokenizer, ids))

    print("\nHow it learned that: your mask_tokens damages the text, here at rate 0.3.")
    ordinary = torch.tensor([encoding.special_tokens_mask]) == 0
    damaged, labels = ex.mask_tokens(ids, ordinary, mask_id, tokenizer.get_vocab_size(), 0.3)
    logits = read(damaged)
    loss, blind = ex.masked_loss(logits, labels), ex.masked_loss(torch.zeros_like(logits), labels)
    say("Damaged", spell(tokenizer, damaged))
    chosen = int((labels != ex.IGNORE).sum())
    say("Loss", f"{loss:.2f} on the {chosen} chosen, where blind guessing gets {blind:.2f}")


def spell(tokenizer: Tokenizer, ids: Tensor) -> str:
    return tokenizer.decode(ids[0, 1:-1].tolist(), skip_special_tokens=False)


def say(label: str, text: str) -> None:
    print(textwrap.fill(text, 80, initial_indent=f"{label:9}", subsequent_indent=" " * 9))
