"""Kata 13's tests. Kata 01's explain `ex`, `draw` and `observe`.

Random draws are never compared. A test leaves only one token possible, or counts thousands.
"""

import pytest
import torch

POINTS = {"probabilities": 2, "top_k": 2, "top_p": 3, "generate": 3}
# Percentages, from a sure model to an unsure one. No row has a tie.
ROWS = [[70, 12, 8, 4, 3, 2, 1], [36, 27, 15, 10, 6, 4, 2], [20, 18, 16, 15, 13, 10, 8]]
V = len(ROWS[0])
DRAWS, MARGIN = 2000, 0.08  # seven standard deviations of a share, or more


def shuffled(draw, row):
    """The row's values in an order in which sorting twice does not bring them back."""
    while True:
        order = draw.normal(len(row)).argsort()
        if (order[order] != torch.arange(len(row))).sum() > 2:
            return torch.tensor(row)[order]


def some_probs(draw):
    return torch.stack([shuffled(draw, row) for row in ROWS]) / 100


def other_shapes(draw):
    return some_probs(draw)[1], torch.stack([some_probs(draw), some_probs(draw)]).double()


def half_precision(draw):
    return [some_probs(draw).to(dtype) for dtype in (torch.float16, torch.bfloat16)]


@pytest.mark.task("probabilities")
def test_temperature_sharpens_and_flattens(ex, draw, observe):
    for temperature in draw.number(0.4, 0.7), draw.number(1.5, 3), 1.0:
        logits = draw.normal(*draw.sizes(2, low=3))
        observe.call(ex.probabilities, logits, temperature, gives="the probabilities")
    close = torch.arange(V) / 1024 + 2  # exp overflows at this temperature
    observe.call(ex.probabilities, close.double(), 2**-10, gives="the probabilities")


@pytest.mark.task("probabilities")
def test_temperature_zero_is_greedy(ex, draw, observe):
    for probs in some_probs(draw), *other_shapes(draw):
        for logits in probs.log(), 1e-7 * probs:  # however narrow the lead
            observe.call(ex.probabilities, logits, 0.0, gives="the probabilities")


@pytest.mark.task("probabilities")
def test_temperature_on_the_device_and_in_half_precision(ex, draw, observe, device):
    for probs in other_shapes(draw)[1].float().to(device), *half_precision(draw):
        for temperature in 0.5, 0:
            observe.call(ex.probabilities, probs.log(), temperature, gives="the probabilities")


@pytest.mark.task("top_k")
def test_the_k_likeliest_are_kept(ex, draw, observe):
    for k in 3, 1, V - 1, V, V + 2:
        observe.call(ex.top_k, some_probs(draw), k, gives="the probabilities")


@pytest.mark.task("top_k")
def test_top_k_on_other_shapes_dtypes_and_the_device(ex, draw, observe, device):
    for probs in *other_shapes(draw), some_probs(draw).to(device), *half_precision(draw):
        observe.call(ex.top_k, probs, 4, gives="the probabilities")


@pytest.mark.task("top_p")
def test_the_token_that_crosses_p_is_kept(ex, draw, observe):
    for p in 0.605, 0.885:  # halfway between whole percentages, where rounding decides nothing
        observe.call(ex.top_p, some_probs(draw), p, gives="the probabilities")


@pytest.mark.task("top_p")
def test_p_at_its_limits(ex, draw, observe):
    for p in 1e-9, 1.0:
        observe.call(ex.top_p, some_probs(draw), p, gives="the probabilities")
    exact = shuffled(draw, [8, 4, 3, 1, 0])[None] / 16  # the first two make exactly 0.75
    observe.call(ex.top_p, exact, 0.75, gives="the probabilities")


@pytest.mark.task("top_p")
def test_a_total_that_rounds_below_one(ex, draw, observe):
    # Every sum of these is exact in float32, so the total falls short in any order of adding.
    row = [24 - 2**-17, 15, 10, 7, 4, 3, 1]
    probs = torch.stack([shuffled(draw, row) for _ in range(3)]) / 64
    observe.call(ex.top_p, probs, 1.0, gives="the probabilities")


@pytest.mark.task("top_p")
def test_top_p_on_other_shapes_dtypes_and_the_device(ex, draw, observe, device):
    for probs in *other_shapes(draw), some_probs(draw).to(device), *half_precision(draw):
        observe.call(ex.top_p, probs, 0.755, gives="the probabilities")


def model_and_prompt(draw, device="cpu"):
    """A model whose favourite token depends on every token that it has seen, and on their order."""
    vocab_size = 31
    # Rows of logits, each with a different favourite.
    table = torch.stack([torch.arange(vocab_size).roll(row) for row in range(vocab_size)]) / 4
    table = table[draw.normal(vocab_size).argsort()].to(device)

    def model(tokens):
        ranks = torch.arange(1, tokens.shape[1] + 1, device=tokens.device)
        checksums = ((tokens + 1) * ranks).cumsum(1)  # [B, T], of the tokens up to each position
        return table[checksums % vocab_size]

    return model, draw.integers(0, vocab_size, *draw.sizes(2, low=4)).to(device)


@pytest.mark.task("generate")
def test_each_new_token_follows_from_all_before_it(ex, draw, observe):
    model, prompt = model_and_prompt(draw)
    for only_the_best in {"temperature": 0.0}, {"k": 1}, {"p": 0.01}:
        observe.call(ex.generate, model, prompt, 3, **only_the_best, gives="the tokens")
    for n_new in 2, 0:
        observe.call(ex.generate, model, prompt[:1, :1], n_new, 0.0, gives="the tokens")


@pytest.mark.task("generate")
def test_the_model_sees_the_last_max_len_tokens(ex, draw, observe, device):
    model, prompt = model_and_prompt(draw, device)
    for max_len in 3, prompt.shape[1] + 1:
        observe.call(ex.generate, model, prompt, 3, 0.0, max_len=max_len, gives="the tokens")


def fixed_model(logits):
    return lambda tokens: logits.repeat(*tokens.shape, 1)


def shares_match(drawn, expected):
    """Whether each token is drawn about as often as expected, and an impossible one never."""
    shares = drawn.bincount(minlength=len(expected)) / len(drawn)
    return (shares - expected).abs().max() < MARGIN and not shares[expected == 0].any()


@pytest.mark.task("generate")
def test_tokens_are_drawn_by_their_probabilities(ex, draw, observe):
    rare, common = draw.number(0.05, 0.15), draw.number(0.55, 0.65)
    probs = torch.tensor([rare, common, 1 - rare - common])[draw.normal(3).argsort()]
    prompt = draw.integers(0, 3, DRAWS, 1)
    model = fixed_model(probs.log())
    first, second = ex.generate(model, prompt, 2)[:, -2:].T
    observe.fact(shares_match(first, probs), "Tokens are not drawn by their probabilities.")
    pairs = 3 * first + second  # a number for each of the 9 pairs of tokens
    independent = shares_match(pairs, probs.outer(probs).flatten())
    observe.fact(independent, "The draws of one step depend on those of the step before.")
    again = ex.generate(model, prompt, 2)[:, -2]
    observe.fact(not again.equal(first), "Two calls give the same draws. Set no seed.")
    wide = ex.generate(fixed_model(0.03 * draw.normal(60)), prompt, 1)[:, -1]
    observe.fact(len(wide.unique()) == 60, "With no k and no p, every token must be possible.")


@pytest.mark.task("generate")
def test_temperature_then_top_k_then_top_p(ex, draw, observe):
    probs, prompt = torch.tensor([0.4, 0.3, 0.2, 0.1]), draw.integers(0, 4, DRAWS, 1)
    cold, hot = draw.number(0.2, 0.3), draw.number(3.5, 4.5)
    for temperature, k, p, weights, complaint in [
        (cold, None, None, [4, 3, 2, 1], "The draws do not follow the temperature."),
        (hot, 3, None, [4, 3, 2, 0], "The draws do not follow temperature and then top-k."),
        (cold, None, 0.65, [4, 3, 0, 0], "The draws do not follow temperature and then top-p."),
        (1.0, 3, 0.75, [4, 3, 0, 0], "The draws do not follow top-k and then top-p."),
    ]:
        order = shuffled(draw, range(4))
        model = fixed_model(temperature * probs[order].log())  # the temperature then gives `probs`
        drawn = ex.generate(model, prompt, 1, temperature=temperature, k=k, p=p)[:, -1]
        observe.fact(shares_match(drawn, torch.tensor(weights)[order] / sum(weights)), complaint)


@pytest.mark.task("generate")
def test_the_model_runs_without_gradients(ex, draw, observe):
    model, prompt = model_and_prompt(draw)
    tracked = []

    def watched(tokens):
        tracked.append(torch.is_grad_enabled())
        return model(tokens)

    with torch.enable_grad():
        ex.generate(watched, prompt, 2)
        restored = torch.is_grad_enabled()
    observe.fact(not any(tracked), "The model runs with gradients on, which wastes memory.")
    observe.fact(restored, "Gradients are still switched off after generate returns.")


HINTS = {
    "probabilities": [
        "There are two cases. One is the lesson's formula, and the other cannot use it.",
        "Dividing by 0 gives NaN, and a tiny temperature in its place is only nearly greedy. "
        "For 0, find where each row's largest logit is.",
        "For 0, take the argmax over the last axis, and put a 1 there in zeros of the logits' "
        "dtype: scatter or one_hot can. Otherwise divide first, and take the softmax after.",
    ],
    "top_k": [
        "Find each row's k largest entries, set the others to 0, and make the row sum to 1 again.",
        "torch.topk gives the values and their indices. It refuses a k that is larger than V.",
        "Limit k to V. Scatter topk's values into zeros at its indices, along the last axis. "
        "Then divide each row by its own sum, keeping that axis.",
    ],
    "top_p": [
        "Sort each row from likeliest to least likely, decide there, and then undo the sort.",
        "A token is needed if the tokens ahead of it, without itself, sum to less than p. For "
        "the first token that sum is 0, so it always stays.",
        "The cumulative sum less each token's own probability is the sum ahead of it. Zero the "
        "tokens that are not needed, scatter back with the indices from sort, and renormalise.",
    ],
    "generate": [
        "Repeat the lesson's four steps n_new times, under torch.no_grad.",
        "Cut to max_len only what the model sees, and keep every token for the result. Only the "
        "last position's logits say what comes next.",
        "Pass the [B, V] logits through your three functions in order, skipping a filter that is "
        "None. torch.multinomial draws [B, 1] from those; join that on along the token axis.",
    ],
}
