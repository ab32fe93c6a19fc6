"""Kata 15's reference against `transformers`, on BERT's published weights."""

import torch
from transformers import AutoTokenizer, BertForMaskedLM

from demos.bert_weights import REPOSITORY, load
from demos.hub import Checkpoint
from solutions import ex15_bert


@torch.no_grad()
def test_logits_match_on_a_padded_batch_of_pairs():
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
    firsts, seconds = ["Paris is the [MASK] of France.", "Hello."], ["It is large.", "Go [MASK]."]
    batch = tokenizer(firsts, seconds, padding=True, return_tensors="pt")
    wanted = BertForMaskedLM.from_pretrained(REPOSITORY).eval()(**batch).logits
    ours = load(ex15_bert, Checkpoint(REPOSITORY))
    logits = ours(batch.input_ids, batch.token_type_ids, batch.attention_mask.sum(1))
    difference = (logits - wanted).abs().max().item()
    print(f"{REPOSITORY}: the logits differ by at most {difference:.1e}")
    assert difference < 1e-3
    assert tokenizer.decode(logits[0, 4].argmax()) == "capital"
