"""Kata 17's reference against `transformers`, and against the paper's example."""

import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration
from transformers.models.t5.modeling_t5 import T5Attention

from demos import t5_weights
from solutions.ex17_t5 import T5, T5Stack, corrupt_spans, relative_buckets


@pytest.mark.parametrize("bidirectional", [True, False])
@pytest.mark.parametrize("settings", [(32, 128), (12, 11), (20, 47), (4, 5)])
def test_buckets_match_transformers(bidirectional, settings):
    offsets = torch.arange(-600, 601)
    expected = T5Attention._relative_position_bucket(offsets, bidirectional, *settings)
    assert torch.equal(relative_buckets(offsets, bidirectional, *settings), expected)


def test_corruption_matches_figure_2_of_the_paper():
    words = ["Thank", "you", "for", "inviting", "me", "to", "your", "party", "last", "week", "."]
    noise = torch.tensor([word in ("for", "inviting", "last") for word in words])
    vocabulary = [*words, "<Z>", "<Y>", "<X>"]
    pair = corrupt_spans(torch.arange(len(words)), noise, len(vocabulary) - 1)
    inputs, targets = (" ".join(vocabulary[i] for i in ids) for ids in pair)
    assert inputs == "Thank you <X> me to your party <Y> week ."
    assert targets == "<X> for inviting <Y> last <Z>"


@torch.no_grad()
def test_logits_match_transformers():
    torch.manual_seed(0)
    buckets = {"relative_attention_num_buckets": 12, "relative_attention_max_distance": 11}
    config = T5Config(
        vocab_size=29, d_model=20, d_kv=5, num_heads=4, d_ff=7, num_layers=2, **buckets
    )
    theirs = T5ForConditionalGeneration(config).eval()
    for parameter in theirs.parameters():
        parameter.normal_(float(parameter.dim() == 1), 0.3)
    ours = T5(*t5_weights.sizes(config.to_dict()))
    t5_weights.load(ours, theirs.state_dict(), 2)
    source, target = torch.randint(29, (3, 17)), torch.randint(29, (3, 14))
    lengths = torch.tensor([17, 1, 9])
    real = torch.arange(17) < lengths[:, None]
    expected = theirs(source, attention_mask=real.long(), decoder_input_ids=target).logits
    logits = ours.decode(target, ours.encode(source, lengths), lengths)
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_at_512_tokens(dtype):
    torch.manual_seed(0)
    stack = T5Stack(32, 2, 64, 6, decoder=False)
    x, lengths = torch.randn(1, 512, 32).to(dtype), torch.tensor([400])
    ours = stack.to(dtype)(x, lengths)
    exact = stack.double()(x.double(), lengths)
    assert (ours - exact).norm() < 3 * torch.finfo(dtype).eps * exact.norm()
