"""Kata 26's tests. Work is counted, and never timed."""

import pytest
import torch
from growth import check_linear_growth

POINTS = {
    "feature_map": 1,
    "linear_attention": 3,
    "causal_linear_attention": 3,
    "recurrent_step": 3,
}
pytestmark = pytest.mark.refuse("attention")
STEP = "the context", "the new state"


def qkv(draw, *shape, d=3, dv=5):
    return draw.normal(*shape, d), draw.normal(*shape, d), draw.normal(*shape, dv)


def faint(q, k, v):
    """Features near 0.001 give similarities near EPS, so its size and its place both show."""
    return q.double() / 4 - 7, k.double() / 4 - 7, v.double()


def loud(draw):
    """In float16. The keys' features are near 10,000, so nine of them are too much to add up."""
    q, k, v = qkv(draw, 2, 9)
    return q.half(), (10_000 + 1000 * k).half(), (v + 1).half()


def check_growth(function, draw, observe):
    def cost_at(T):
        # Wide heads, so that summing the past afresh stands out, even if only once for each block.
        return observe.cost(function, *qkv(draw, T, d=32, dv=40))

    complaint = (
        "The work grows faster than T. Add each key to the sums just once: no row of T "
        "similarities, no block of over 64 tokens, and no copy of all rows so far."
    )
    check_linear_growth(observe, cost_at, complaint)


@pytest.mark.task("feature_map")
def test_features_are_positive(ex, draw, observe):
    x = draw.normal(2, 3, 5)
    x[0, 0, :3] = x.new_tensor([-2, 0, 2])
    for inputs in x, x[0, 0].double(), x.half():
        observe.call(ex.feature_map, inputs, gives="the features")


@pytest.mark.task("feature_map")
def test_gradients_stay_finite_far_out(ex, draw, observe, device):
    x = draw.normal(3, 5)
    x[0, :4] = x.new_tensor([-1000, -1, 1, 1000])
    observe.gradients(ex.feature_map, x.to(device))


@pytest.mark.task("linear_attention")
def test_every_query_averages_every_value(ex, draw, observe):
    B, Tq, Tk, d, dv = draw.sizes(5)
    _, k, v = qkv(draw, B, 2, Tk, d=d, dv=dv)
    q = draw.normal(B, 2, Tq, d)
    ones = torch.ones_like(v)  # any average of these is 1
    for inputs in (q, k, v), (q, k, ones), faint(q, k, v), qkv(draw, 1, 1, dv=1):
        observe.call(ex.linear_attention, *inputs, gives="the context")
    observe.call(ex.linear_attention, *loud(draw), gives="the context")


@pytest.mark.task("linear_attention")
def test_gradients_flow_through_both_sums(ex, draw, observe, device):
    inputs = qkv(draw, 2, 7)
    observe.gradients(ex.linear_attention, *inputs)
    observe.gradients(ex.linear_attention, *(x.to(device) for x in inputs), tolerance=2e-2)


@pytest.mark.task("linear_attention")
def test_work_is_linear_in_the_length(ex, draw, observe):
    check_growth(ex.linear_attention, draw, observe)


@pytest.mark.task("causal_linear_attention")
def test_each_query_averages_the_values_so_far(ex, draw, observe):
    B, T, d, dv = draw.sizes(4, low=3)
    q, k, v = qkv(draw, B, 2, T, d=d, dv=dv)
    ones = torch.ones_like(v)  # any average of these is 1
    for inputs in (q, k, v), (q, k, ones), faint(q, k, v), qkv(draw, 1, 1, dv=1):
        observe.call(ex.causal_linear_attention, *inputs, gives="the context")
    observe.call(ex.causal_linear_attention, *loud(draw), gives="the context")


@pytest.mark.task("causal_linear_attention")
def test_gradients_flow_through_the_running_sums(ex, draw, observe, device):
    observe.gradients(ex.causal_linear_attention, *qkv(draw, 67))  # past the end of any block
    inputs = [x.to(device) for x in qkv(draw, 2, 7)]
    observe.gradients(ex.causal_linear_attention, *inputs, tolerance=2e-2)


@pytest.mark.task("causal_linear_attention")
def test_causal_work_is_linear_in_the_length(ex, draw, observe):
    check_growth(ex.causal_linear_attention, draw, observe)


@pytest.mark.task("recurrent_step")
def test_a_step_adds_its_token_and_then_reads(ex, draw, observe):
    B, H, d, dv = draw.sizes(4)
    state = draw.normal(B, H, d, dv), 1 + draw.normal(B, H, d).abs()
    observe.call(ex.recurrent_step, *qkv(draw, B, H, d=d, dv=dv), state, gives=STEP)


@pytest.mark.task("recurrent_step")
def test_steps_start_from_no_state(ex, draw, observe):
    for inputs in qkv(draw, 4), faint(*qkv(draw, 4, 2)), qkv(draw, 2, 1, dv=1):
        state = None
        for q, k, v in zip(*inputs, strict=True):
            _, state = observe.call(ex.recurrent_step, q, k, v, state, gives=STEP)
    for dtype in torch.float16, torch.bfloat16:  # the state must come back in float32
        state = None
        for token in zip(*(x.to(dtype) for x in qkv(draw, 2, 4)), strict=True):
            _, state = observe.call(ex.recurrent_step, *token, state, gives=STEP, tolerance=5e-2)


@pytest.mark.task("recurrent_step")
def test_a_step_keeps_axes_of_size_one(ex, draw, observe):
    for inputs in qkv(draw, 2, 1), qkv(draw, 2, dv=1):
        observe.call(ex.recurrent_step, *inputs, None, gives=STEP)


@pytest.mark.task("recurrent_step")
def test_gradients_flow_through_the_state(ex, draw, observe, device):
    def three_steps(q, k, v):
        state = None
        for t in range(3):
            context, state = ex.recurrent_step(q[t], k[t], v[t], state)
        return context, state

    inputs = qkv(draw, 3, 2, d=4)
    observe.gradients(three_steps, *inputs)
    observe.gradients(three_steps, *(x.to(device) for x in inputs), tolerance=2e-2)


HINTS = {
    "feature_map": [
        "elu never goes below -1, so a small shift makes it positive.",
        "torch.where computes both of its branches. An infinite exp in the unused one still "
        "turns the gradient into NaN.",
        "Call the elu in torch.nn.functional, not in place, and add one. By hand, cap the "
        "argument of exp at 0.",
    ],
    "linear_attention": [
        "A product of three matrices can be bracketed in two ways. Start with keys and values.",
        "One matrix product over the token axis gives the memory, [..., d, dv]. A plain sum over "
        "the same axis gives the normaliser.",
        "Multiply the queries' features by the memory, and also by the normaliser as a column. "
        "The second is [..., Tq, 1]: add EPS to it, and divide the first by that.",
    ],
    "causal_linear_attention": [
        "Each position needs a memory and a normaliser of its own. cumsum gives running sums.",
        "Broadcast the keys' features against the values to get [..., T, d, dv]. The token axis "
        "is third from the end there, but second from the end in the keys.",
        "Take both running sums over the tokens. Multiply each by that position's query features "
        "and sum over d. Then divide as before.",
    ],
    "recurrent_step": [
        "This is one position of the causal form, with the running sums handed to you.",
        "Write first, and then read, so that the token sees itself. No state means sums of zero. "
        "+= would change the caller's tensors.",
        "Add the outer product of the key's features and the value to the memory, and the "
        "features alone to the normaliser. Read both with the query's features, summing over d.",
    ],
}
