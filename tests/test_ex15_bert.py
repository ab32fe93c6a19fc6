"""Kata 15's tests. Random choices are counted and never compared, so draw them as you like."""

import pytest
import torch

POINTS = {"mask_tokens": 3, "masked_loss": 2, "BERTBlock": 2, "BERT": 3}
pytestmark = pytest.mark.refuse("attention")
IGNORE = -100
PAIR = "the inputs", "the labels"
BLOCK = "attention", "ffn", "norm1", "norm2"
MODEL = "tokens", "positions", "segments", "embedding_norm", "blocks", "head", "head_norm", "output"
FINE = 1e-5  # tells the two forms of GELU apart


def about(hits, chance):
    """Whether the share of True is within 6.5 standard deviations of `chance`."""
    margin = 6.5 * (chance * (1 - chance) / max(hits.numel(), 1)) ** 0.5
    return abs(hits.float().mean().item() - chance) < margin


def many_tokens(draw):
    """20,000 ordinary tokens, all 7, 8 or 9, with a mask id and a vocabulary size."""
    tokens = draw.integers(7, 10, 100, 200)
    mask_id, V = draw.integers(1, 7, 1).item(), draw.integers(12, 17, 1).item()
    return tokens, torch.ones_like(tokens, dtype=torch.bool), mask_id, V


@pytest.mark.task("mask_tokens")
def test_only_ordinary_tokens_are_chosen(ex, draw, observe, device):
    for place in "cpu", device:
        B, T = draw.sizes(2, low=9)
        tokens, ordinary = draw.integers(0, 50, B, T), draw.normal(B, T) > 0
        tokens[0, 0], ordinary[0, 0] = 0, True  # token 0 is as real as any other
        given = tokens.to(place, copy=True), ordinary.to(place, copy=True)
        inputs, labels = ex.mask_tokens(*given, 50, 53, rate=1.0)
        intact = torch.equal(given[0].cpu(), tokens) and torch.equal(given[1].cpu(), ordinary)
        observe.fact(intact, "mask_tokens changes its arguments. Work on copies.")
        observe("the labels at rate 1", labels)
        observe("the inputs that are not ordinary", inputs.masked_fill(given[1], 0))
        observe.call(ex.mask_tokens, *given, 50, 53, rate=0.0, gives=PAIR)


@pytest.mark.task("mask_tokens")
def test_tokens_are_chosen_at_the_rate(ex, draw, observe):
    tokens, *rest = many_tokens(draw)
    inputs, labels = ex.mask_tokens(tokens, *rest)
    chosen = labels != IGNORE
    observe.fact(about(chosen, 0.15), "By default, 15% of the ordinary tokens must get a label.")
    observe.fact((labels == tokens)[chosen].all(), "A label is not the original token.")
    observe.fact((inputs == tokens)[~chosen].all(), "A token with no label has been changed.")
    again = ex.mask_tokens(tokens, *rest)[1] != IGNORE
    observe.fact(about(again[chosen], 0.15), "Each call must choose its tokens afresh.")
    below_a_chosen = chosen[1:][chosen[:-1]]
    after_a_chosen = chosen[:, 1:][chosen[:, :-1]]
    for neighbours in below_a_chosen, after_a_chosen:
        observe.fact(about(neighbours, 0.15), "Each token of each row must be chosen on its own.")


@pytest.mark.task("mask_tokens")
def test_the_split_is_80_10_10(ex, draw, observe):
    tokens, ordinary, mask_id, _ = many_tokens(draw)
    V = 10**6  # so that a random token is hardly ever the mask or the original
    for rate in 1.0, draw.number(0.4, 0.6):
        inputs, labels = ex.mask_tokens(tokens, ordinary, mask_id, V, rate)
        chosen = labels != IGNORE
        masked, kept = (inputs == mask_id)[chosen], (inputs == tokens)[chosen]
        observe.fact(about(chosen, rate) or rate == 1, "The share of labels is not `rate`.")
        observe.fact(about(masked, 0.8), "80% of the chosen tokens must become the mask token.")
        observe.fact(about(~masked & ~kept, 0.1), "10% of the chosen tokens must become random.")
        observe.fact(about(kept, 0.1), "10% of the chosen tokens must stay as they are.")


@pytest.mark.task("mask_tokens")
def test_random_tokens_come_from_the_whole_vocabulary(ex, draw, observe):
    tokens, ordinary, mask_id, V = many_tokens(draw)
    inputs, _ = ex.mask_tokens(tokens, ordinary, mask_id, V, 1.0)
    observe.fact(0 <= inputs.min() <= inputs.max() < V, "An input is outside the vocabulary.")
    only_random = set(range(V)) - {7, 8, 9, mask_id}  # these can get in no other way
    even = all(about(inputs == token, 0.1 / V) for token in only_random)
    observe.fact(even, "A random token must be equally likely to be any from 0 to V - 1.")


def logits_and_labels(draw):
    B, T, V = draw.sizes(3, low=3)
    labels = draw.integers(0, V, B, T)
    labels[0, 0] = 0  # a label of 0 counts
    labels[0, 1:] = labels[1, 0] = labels[2] = IGNORE  # rows with one label, several and none
    return 3 * draw.normal(B, T, V), labels


@pytest.mark.task("masked_loss")
def test_only_chosen_tokens_count(ex, draw, observe):
    logits, labels = logits_and_labels(draw)
    observe.call(ex.masked_loss, logits, labels, gives="the loss")
    observe.gradients(ex.masked_loss, logits, labels)
    for dtype in torch.float16, torch.bfloat16:
        observe.call(ex.masked_loss, logits.to(dtype), labels, gives="the loss")
    logits[0, 0, 0] = -2000  # sure, and wrong
    observe.call(ex.masked_loss, logits[:1].double(), labels[:1], gives="the loss")


@pytest.mark.task("masked_loss")
def test_nothing_was_chosen(ex, draw, observe):
    logits, labels = logits_and_labels(draw)
    observe.gradients(ex.masked_loss, logits, labels.fill_(IGNORE))
    observe.call(ex.masked_loss, logits.half(), labels, gives="the loss")


@pytest.mark.task("masked_loss")
def test_loss_on_the_device(ex, draw, observe, device):
    logits, labels = logits_and_labels(draw)
    observe.gradients(ex.masked_loss, logits.to(device), labels.to(device), tolerance=2e-2)


def config_and_lengths(ex, draw, n_layers=2):
    B, T, H, d = draw.sizes(4, low=3)
    H, d = min(H, d) - 1, max(H, d)
    lengths = draw.integers(1, T + 1, B)
    lengths[:3] = torch.tensor([2, T, 1])
    sizes = {"vocab_size": 23, "max_len": T + 2, "d_model": H * d, "n_heads": H, "hidden_dim": 13}
    # A huge eps, so that a norm which is not given it stands out.
    return ex.BERTConfig(**sizes, n_layers=n_layers, eps=draw.number(0.05, 0.1)), lengths


def block_and_inputs(ex, draw):
    config, lengths = config_and_lengths(ex, draw)
    B, T = len(lengths), lengths.max().item()
    block = draw.weights(ex.BERTBlock(config), *BLOCK)
    mask = torch.arange(T) < lengths.reshape(B, 1, 1, 1)
    return block, draw.normal(B, T, config.d_model), mask


@pytest.mark.task("BERTBlock")
def test_block_looks_both_ways_but_not_at_padding(ex, draw, observe):
    block, x, mask = block_and_inputs(ex, draw)
    observe.call(block.double(), x.double(), mask, gives="the output", tolerance=FINE)
    observe.call(block.half(), x.half(), mask, gives="the output")


@pytest.mark.task("BERTBlock")
def test_block_learns_on_the_device(ex, draw, observe, device):
    block, x, mask = block_and_inputs(ex, draw)
    observe.gradients(block.to(device), x.to(device), mask.to(device), tolerance=2e-2)


def model_and_inputs(ex, draw, n_layers):
    config, lengths = config_and_lengths(ex, draw, n_layers)
    B, T = len(lengths), lengths.max().item()
    model = draw.weights(ex.BERT(config), *MODEL)
    tokens, segments = draw.integers(0, 23, B, T), draw.integers(0, 2, B, T)
    tokens[0, 0], segments[0, :2] = 0, torch.tensor([0, 1])
    return model, (tokens, segments, lengths)


@pytest.mark.task("BERT")
def test_logits_for_a_padded_batch(ex, draw, observe):
    model, (tokens, segments, lengths) = model_and_inputs(ex, draw, n_layers=2)
    observe.call(model.double(), tokens, segments, lengths, gives="the logits", tolerance=FINE)
    # One row, and wider than its length.
    observe.call(model.eval(), tokens[:1], segments[:1], lengths[:1], gives="the logits")
    observe.call(model.half(), tokens, segments, lengths, gives="the logits")


@pytest.mark.task("BERT")
def test_model_learns_on_the_device(ex, draw, observe, device):
    model, inputs = model_and_inputs(ex, draw, n_layers=1)
    observe.gradients(model.to(device), *(x.to(device) for x in inputs), tolerance=2e-2)


HINTS = {
    "mask_tokens": [
        "There are two separate decisions: whether a token is chosen, and what then becomes of it.",
        "A uniform random number is below p with probability p. Draw one for each token and each "
        "decision, on the tokens' device.",
        "Cut the second number's range at 0.8 and 0.9 to get the three fates. torch.where picks "
        "between tensors without changing them. The labels depend on the first decision alone.",
    ],
    "masked_loss": [
        "Only the positions whose label is not IGNORE count, in the sum and in the divisor.",
        "Indexing with a [B, T] bool tensor keeps those positions: n rows of logits and n labels, "
        "as cross_entropy wants them. It does the softmax itself.",
        "The mean of no numbers is NaN. Ask for the sum instead, and divide by the count of "
        "chosen tokens, raised to at least 1.",
    ],
    "BERTBlock": [
        "It is kata 06's block, with kata 08's attention and kata 09's FeedForward.",
        "In self-attention, x is the queries, the keys and the values. Pass the mask on as it is.",
        "Give both norms config.eps. Add the attention's output to x and normalise to get h; "
        "then add the ffn's output to h, and normalise with the other norm.",
    ],
    "BERT": [
        "forward is the four lines in the lesson, with a loop over the blocks in the middle.",
        "The positions are 0 to T - 1, on the tokens' device, and kata 08 turns lengths into a "
        "mask. To tie two weights, assign the parameter itself and not a copy of its values.",
        "Add the three look-ups and normalise. Give every block the same mask. Then apply head, "
        "gelu, head_norm and output, in that order. Both norms here take config.eps too.",
    ],
}
