"""The real T5-small, on your stacks: it translates, and fills in the spans that you hide."""

import textwrap
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from demos import t5_weights
from demos.drawing import heat_map
from demos.hub import Checkpoint
from grader.errors import KataError

REPOSITORY = "google-t5/t5-small"
START, END, UNKNOWN = 0, 1, 2  # token ids
MAX_TOKENS, MAX_REPLY, REACH = 60, 120, 40
SENTENCE = "I would like to invite you to my birthday party next week."
HIDDEN = {1, 2, 9}  # "would like" and "party"


@torch.no_grad()
def reply(t5: Any, ids: list[int], stop: int = END) -> list[int]:
    """The likeliest token at each step, up to END or `stop`."""
    length = torch.tensor([len(ids)])
    encoded = t5.encode(torch.tensor([ids]), length)
    said = [START]
    while said[-1] not in (END, stop) and len(said) <= MAX_REPLY:
        said.append(int(t5.decode(torch.tensor([said]), encoded, length)[0, -1].argmax()))
    return said[1:]


def show(label: str, words: str) -> None:
    print(
        textwrap.fill(
            words or "(nothing)", 80, initial_indent=f"  {label:10}", subsequent_indent=" " * 12
        )
    )


def demo(
    ex: Any,
    figure: Figure,
    text: str = "The cat is sleeping in the garden because the weather is nice.",
    model: Path | None = None,
) -> None:
    checkpoint = Checkpoint(REPOSITORY, model)
    config, tokenizer = checkpoint.config("t5"), checkpoint.tokenizer()
    pieces = tokenizer.encode(text, add_special_tokens=False).ids
    if len(pieces) > MAX_TOKENS:
        raise KataError(f"The text has {len(pieces)} tokens, and the demo takes {MAX_TOKENS}.")
    if not tokenizer.decode(pieces).strip():
        raise KataError("T5 knows none of the text's characters. Give it an English sentence.")
    t5 = ex.T5(*t5_weights.sizes(config)).eval()
    t5_weights.load(t5, checkpoint.tensors(), config["num_layers"])

    print('T5 on your stacks, asked to "translate English to ...":')
    show("English", text)
    if UNKNOWN in pieces:
        show("", "(T5 does not know some of these characters.)")
    for language in "German", "French":
        said = reply(t5, tokenizer.encode(f"translate English to {language}: {text}").ids)
        show(language, tokenizer.decode(said) + ("" if said[-1] == END else " (cut short)"))

    print("Its pretraining task, made by your corrupt_spans:")
    whole = torch.tensor(tokenizer.encode(SENTENCE).ids)
    noise = torch.tensor([place in HIDDEN for place in range(len(whole))])
    pair = ex.corrupt_spans(whole, noise, tokenizer.token_to_id("<extra_id_0>"))
    gaps, wanted = (part.tolist() for part in pair)
    guess = reply(t5, gaps, stop=wanted[-1])
    for label, ids in ("inputs", gaps), ("targets", wanted), ("its guess", guess):
        show(
            label,
            tokenizer.decode(ids, skip_special_tokens=False).replace("<extra", " <extra").strip(),
        )

    left, right = figure.subplots(1, 2)
    offsets = torch.arange(-REACH, REACH + 1)
    xlabel = "offset (key - query)"
    for name, both_ways in ("encoder", True), ("decoder", False):
        left.step(offsets, ex.relative_buckets(offsets, both_ways), where="mid", label=name)
    left.set(title="Far offsets share buckets", xlabel=xlabel, ylabel="bucket")
    left.legend()
    middle_query = t5.encoder.position_bias(len(offsets))[:, REACH]  # [H, offsets]
    image = heat_map(right, middle_query, "The encoder's learned bias", (xlabel, "head"), limit=12)
    right.set_xticks(range(0, len(offsets), 10), [str(n) for n in offsets[::10].tolist()])
    figure.colorbar(image, label="added to the score", extend="both")
