"""Kata 11's tests. Kata 01's explain `ex`, `draw` and `observe`."""

import pytest

POINTS = {"Embeddings": 3, "GPTBlock": 3, "GPT": 4}
pytestmark = pytest.mark.refuse("attention")
PARTS = {
    "Embeddings": ("tokens", "positions"),
    "GPTBlock": ("attention", "ffn", "norm1", "norm2"),
    "GPT": ("embeddings", "blocks", "final_norm", "output"),
}
V, MAX_LEN, HIDDEN = 23, 17, 13


def build(ex, draw, name, n_layers=2):
    """The named module with its weights set, and the sizes B, T and D for an input."""
    B, H, T, d = sorted(draw.sizes(4))
    config = ex.GPTConfig(V, MAX_LEN, H * d, H, HIDDEN, n_layers)
    return draw.weights(getattr(ex, name)(config), *PARTS[name]), B, T, H * d


def some_tokens(draw, B, T):
    tokens = draw.integers(0, V, B, T)
    tokens[0, 0], tokens[-1, -1] = 0, V - 1  # the first and last are as real as any other
    return tokens


@pytest.mark.task("Embeddings")
def test_token_and_position_rows_are_added(ex, draw, observe):
    embeddings, B, T, _ = build(ex, draw, "Embeddings")
    for shape in (T, T), (B, T), (1, MAX_LEN):
        observe.call(embeddings, some_tokens(draw, *shape), gives="the embeddings")


@pytest.mark.task("Embeddings")
def test_positions_count_from_start(ex, draw, observe):
    embeddings, B, T, _ = build(ex, draw, "Embeddings")
    embeddings.double()
    for length, start in (T, 2), (T, MAX_LEN - T), (1, MAX_LEN - 1), (T, 0):
        observe.call(embeddings, some_tokens(draw, B, length), start, gives="the embeddings")
    observe.call(embeddings.half(), some_tokens(draw, B, T), 1, gives="the embeddings")


@pytest.mark.task("Embeddings")
def test_both_tables_learn_on_the_device(ex, draw, observe, device):
    embeddings, B, T, _ = build(ex, draw, "Embeddings")
    observe.gradients(embeddings.to(device), some_tokens(draw, B, T).to(device), tolerance=2e-2)


@pytest.mark.task("GPTBlock")
def test_block_is_causal_and_pre_norm(ex, draw, observe):
    block, B, T, D = build(ex, draw, "GPTBlock")
    observe.call(block, draw.normal(B, T, D), gives="the output")
    block.double().eval()
    for length in 1, MAX_LEN:
        observe.call(block, draw.normal(1, length, D).double(), gives="the output")
    observe.call(block.half(), draw.normal(B, T, D).half(), gives="the output")


@pytest.mark.task("GPTBlock")
def test_gelu_has_the_tanh_form(ex, draw, observe):
    block, B, T, D = build(ex, draw, "GPTBlock")
    # The two forms differ most near -2.7, so work there and magnify the result.
    block.ffn.up.weight.data *= 0.1
    block.ffn.up.bias.data.fill_(-2.7)
    block.ffn.down.weight.data *= 100
    observe.call(block, draw.normal(B, T, D), gives="the output")


@pytest.mark.task("GPTBlock")
def test_norms_have_the_default_eps(ex, draw, observe):
    block, B, T, D = build(ex, draw, "GPTBlock")
    for norm in block.norm1, block.norm2:
        observe.call(norm, 3e-3 * draw.normal(B, T, D), gives="the norm of a tiny input")


@pytest.mark.task("GPTBlock")
def test_block_learns_on_the_device(ex, draw, observe, device):
    block, B, T, D = build(ex, draw, "GPTBlock")
    observe.gradients(block.to(device), draw.normal(B, T, D).to(device), tolerance=2e-2)


@pytest.mark.task("GPT")
def test_tokens_pass_through_every_block(ex, draw, observe):
    model, B, T, D = build(ex, draw, "GPT", n_layers=3)
    observe.call(model, some_tokens(draw, B, T), gives="the logits")
    observe.call(model.final_norm, 3e-3 * draw.normal(B, T, D), gives="the norm of a tiny input")


@pytest.mark.task("GPT")
def test_shortest_and_longest_inputs(ex, draw, observe):
    model, *_ = build(ex, draw, "GPT", n_layers=1)
    model.double().eval()
    for length in 1, MAX_LEN:
        observe.call(model, some_tokens(draw, 1, length), gives="the logits")
    observe.call(model.half(), some_tokens(draw, 1, MAX_LEN), gives="the logits")


@pytest.mark.task("GPT")
def test_model_learns_on_the_device(ex, draw, observe, device):
    model, B, T, _ = build(ex, draw, "GPT")
    observe.gradients(model.to(device), some_tokens(draw, B, T).to(device), tolerance=2e-2)


HINTS = {
    "Embeddings": [
        "There are two lookups: one by the tokens themselves, and one by where they stand.",
        "The positions are T whole numbers that count up from start, the same for every row of "
        "the batch. They are a new tensor: which device will it be on?",
        "Make the positions with torch.arange, on the device of tokens. Their rows, [T, D], "
        "broadcast over the batch when you add them to the tokens' rows.",
    ],
    "GPTBlock": [
        "forward is the lesson's two formulas. Each is one pre-norm step from kata 09.",
        "Kata 08's layer takes queries, keys, values and a mask. Here the first three are one "
        "and the same tensor: x after norm1.",
        "Make a T by T causal_mask on the device of x. Add the attention's output to x itself, "
        "and not to its norm. Then do the same to that sum, with norm2 and ffn.",
    ],
    "GPT": [
        "__init__ creates four parts, and forward is the line with the arrows in the lesson.",
        "An nn.Linear from D to V keeps its weight as [V, D], just like the token table. To tie "
        "them, both must hold the very same Parameter, and not equal copies.",
        "Create each block in a loop. Create output, and then assign the token table's weight to "
        "its weight attribute, without .data or a clone. Return the logits with no softmax.",
    ],
}
