"""Kata 15's reference against a tiny BERT from `transformers`."""

import pytest
import torch
from matplotlib.figure import Figure
from transformers import BertConfig, BertForMaskedLM

from demos.bert_weights import load
from demos.demo_ex15_bert import demo
from demos.hub import Checkpoint
from grader.errors import KataError
from solutions import ex15_bert


def test_logits_and_loss_match_transformers(tmp_path):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=29,
        hidden_size=12,
        num_hidden_layers=2,
        num_attention_heads=3,
        intermediate_size=17,
        max_position_embeddings=11,
        layer_norm_eps=0.01,
    )
    theirs = BertForMaskedLM(config).eval()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    theirs.save_pretrained(tmp_path)
    ours = load(ex15_bert, Checkpoint("tiny", tmp_path)).double()

    tokens, segments = torch.randint(29, (4, 7)), torch.randint(2, (4, 7))
    lengths = torch.tensor([7, 1, 4, 6])
    real = torch.arange(7) < lengths[:, None]
    inputs, labels = ex15_bert.mask_tokens(tokens, real, 3, 29, rate=0.5)
    wanted = theirs.double()(inputs, attention_mask=real, token_type_ids=segments, labels=labels)
    logits = ours(inputs, segments, lengths)
    torch.testing.assert_close(logits, wanted.logits)
    torch.testing.assert_close(ex15_bert.masked_loss(logits, labels), wanted.loss)


@pytest.mark.parametrize("text", ["", "No blank here.", "_ _ _ _ _"])
def test_demo_needs_a_few_blanks(text):
    with pytest.raises(KataError, match="1 to 4 blanks"):
        demo(ex15_bert, Figure(), text)
