"""Kata 17's reference with the real T5-small, against `transformers`."""

import torch
from transformers import T5ForConditionalGeneration

from demos import t5_weights
from demos.demo_ex17_t5 import REPOSITORY, reply
from demos.hub import Checkpoint
from solutions.ex17_t5 import T5

TEXT = "The train was late, so we walked to the old bridge and waited there until the rain stopped."


@torch.no_grad()
def test_t5_small_matches_transformers():
    checkpoint = Checkpoint(REPOSITORY)
    config, tokenizer = checkpoint.config("t5"), checkpoint.tokenizer()
    ours = T5(*t5_weights.sizes(config)).eval()
    t5_weights.load(ours, checkpoint.tensors(), config["num_layers"])
    theirs = T5ForConditionalGeneration.from_pretrained(REPOSITORY).eval()

    ids = tokenizer.encode(f"translate English to German: {TEXT}").ids
    written = theirs.generate(torch.tensor([ids]), max_new_tokens=60, do_sample=False, num_beams=1)
    assert reply(ours, ids) == written[0, 1:].tolist()

    source, target = torch.tensor([ids * 6]), written.repeat(1, 6)  # past max_distance
    lengths = torch.tensor([source.shape[1]])
    logits = ours.decode(target, ours.encode(source, lengths), lengths)
    gap = (logits - theirs(source, decoder_input_ids=target).logits).abs().max().item()
    print(f"{REPOSITORY}: largest logit difference {gap:.1e}")
    assert gap < 1e-3
