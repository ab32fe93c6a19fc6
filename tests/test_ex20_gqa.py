"""Kata 20's tests. Six query heads can share 2, 3, 1 or 6 KV heads."""

import pytest

POINTS = {"repeat_kv": 2, "grouped_attention": 3, "GroupedQueryAttention": 3, "pool_heads": 2}
pytestmark = pytest.mark.refuse("attention")
H, KV_HEADS = 6, (2, 3, 1, 6)


def sizes(draw):
    """B, T and d, which differ from one another and from every head count."""
    choices = 4, 5, 7
    shuffled = draw.normal(3).argsort()  # 0, 1 and 2, in a random order
    return [choices[i] for i in shuffled]


def watched_cache(ex):
    """A cache, and a list that gets the head count of each tensor appended to it."""
    heads = []

    class Watched(ex.KVCache):
        def append(self, k, v):
            heads.extend([k.shape[1], v.shape[1]])
            return super().append(k, v)

    return Watched(), heads


def check_only_kv_heads(observe, heads, G):
    observe.fact(heads, "The new keys and values are never appended to the cache.")
    observe.fact(set(heads) <= {G}, "The cache must hold only the G KV heads, and no copies.")


@pytest.mark.task("repeat_kv")
def test_neighbours_share_a_kv_head(ex, draw, observe):
    B, T, d = sizes(draw)
    for G in KV_HEADS:
        observe.call(ex.repeat_kv, draw.normal(B, G, T, d), H, gives="the repeated heads")
    just_split = draw.normal(1, T, 2, d).double().transpose(1, 2)  # its memory is not in order
    observe.call(ex.repeat_kv, just_split, 8, gives="the repeated heads")
    observe.call(ex.repeat_kv, just_split.half(), 4, gives="the repeated heads")


@pytest.mark.task("repeat_kv")
def test_every_copy_sends_its_gradient_back(ex, draw, observe, device):
    B, T, d = sizes(draw)
    observe.gradients(ex.repeat_kv, draw.normal(B, 2, T, d).to(device), H)


@pytest.mark.task("grouped_attention")
def test_groups_attend_causally(ex, draw, observe):
    B, T, d = sizes(draw)
    for G in KV_HEADS:
        q, (k, v) = draw.normal(B, H, T, d), draw.normal(2, B, G, T, d)
        observe.call(ex.grouped_attention, q, k, v, gives="the context")
    q, (k, v) = draw.normal(B, H, T, d).half(), draw.normal(2, B, 2, T, d).half()
    for cache in None, ex.KVCache():
        observe.call(ex.grouped_attention, q, k, v, cache, gives="the context")


@pytest.mark.task("grouped_attention")
def test_the_cache_holds_only_the_kv_heads(ex, draw, observe):
    (B, T, d), G = sizes(draw), 2
    cache, heads = watched_cache(ex)
    for n_tokens in (T, 3, 1):
        q, (k, v) = draw.normal(B, 8, n_tokens, d), draw.normal(2, B, G, n_tokens, d).double()
        observe.call(ex.grouped_attention, q.double(), k, v, cache, gives="the context")
        check_only_kv_heads(observe, heads, G)
        observe("the cache's length", cache.length)
    observe("what the cache holds", cache.append(k, v))


@pytest.mark.task("grouped_attention")
def test_gradients_and_a_cache_on_the_device(ex, draw, observe, device):
    B, T, d = sizes(draw)
    old, new = (draw.normal(2, B, 2, n, d).to(device) for n in (3, T))
    q = draw.normal(B, H, T, d).to(device)
    observe.gradients(ex.grouped_attention, q, *new, tolerance=2e-2)
    cache = ex.KVCache()
    cache.append(*old)
    observe.call(ex.grouped_attention, q, *new, cache, gives="the context", tolerance=2e-2)


def layer_and_input(ex, draw, G, n_heads=H):
    B, T, d = sizes(draw)
    layer = ex.GroupedQueryAttention(n_heads * d, n_heads, G)
    return draw.weights(layer, "w_q", "w_k", "w_v", "w_o"), draw.normal(B, T, n_heads * d)


@pytest.mark.task("GroupedQueryAttention")
def test_grouped_multi_query_and_multi_head(ex, draw, observe):
    for G, n_heads in (2, H), (1, 3), (2, 2):
        layer, x = layer_and_input(ex, draw, G, n_heads)
        observe.call(layer.project, x, gives=("the queries", "the keys", "the values"))
        observe.call(layer, x, gives="the output")
    observe.call(layer.half(), x.half(), gives="the output")


@pytest.mark.task("GroupedQueryAttention")
def test_prefill_then_one_token_then_a_chunk(ex, draw, observe):
    layer, x = layer_and_input(ex, draw, G=3)
    cache, heads = watched_cache(ex)
    for chunk in x.double(), x[:, :1].double(), x[:, 1:3].double():
        observe.call(layer.double(), chunk, cache, gives="the output")
        check_only_kv_heads(observe, heads, G=3)
    for _ in range(2):  # twice, since the layer must remember nothing of the first call
        observe.call(layer, chunk, gives="the output with no cache")


@pytest.mark.task("GroupedQueryAttention")
def test_all_four_layers_learn_on_the_device(ex, draw, observe, device):
    layer, x = layer_and_input(ex, draw, G=2)
    observe.gradients(layer.to(device), x.to(device), tolerance=2e-2)


@pytest.mark.task("GroupedQueryAttention")
def test_groups_must_be_equal(ex, draw, observe):
    complaint = "The constructor must raise ValueError if n_heads is not a multiple of n_kv_heads."
    errors = ValueError, AssertionError
    n = int(draw.integers(1, 6))
    for G in 4 * n, 5 * n, 12 * n:  # each divides the width, so only the head count is at fault
        observe.raises(errors, ex.GroupedQueryAttention, 60 * n, H * n, G, otherwise=complaint)


@pytest.mark.task("pool_heads")
def test_each_group_becomes_its_mean(ex, draw, observe):
    _, n, d = sizes(draw)
    for G in KV_HEADS:
        observe.call(ex.pool_heads, draw.normal(H * d, n), H, G, gives="the pooled weight")
    observe.call(ex.pool_heads, draw.normal(16, 16).double().T, 8, 2, gives="the pooled weight")
    observe.call(ex.pool_heads, draw.normal(H * d, n).half(), H, 2, gives="the pooled weight")


@pytest.mark.task("pool_heads")
def test_pooling_on_the_device(ex, draw, observe, device):
    _, n, d = sizes(draw)
    observe.gradients(ex.pool_heads, draw.normal(H * d, n).to(device), H, 2, tolerance=2e-2)


HINTS = {
    "repeat_kv": [
        "Each KV head is needed H / G times in a row. G is in the shape of x.",
        "Tensor.repeat tiles a whole axis, as 0 1 0 1. You need each entry repeated in place.",
        "Look up repeat_interleave, and use it on the head axis. Or add an axis after G, expand "
        "it to H / G, and join the two.",
    ],
    "grouped_attention": [
        "Kata 08's masked_attention does the attending, once every query head has its keys.",
        "Append first and repeat afterwards, so that the cache never sees a copy. The mask is "
        "needed with or without a cache.",
        "If there is a cache, replace k and v by what its append returns. Repeat both to q's head "
        "count. Make a causal mask of T queries by all the keys, on q's device, and attend.",
    ],
    "GroupedQueryAttention": [
        "It is kata 04's layer, with narrower keys and values and without biases.",
        "A head's width comes from the query heads, d = D / H. Keep both head counts on self.",
        "In project, split the queries into H heads, and the keys and values into G. In forward, "
        "hand those and the cache to grouped_attention, merge the heads, and apply w_o.",
    ],
    "pool_heads": [
        "Only the rows are regrouped. Row r of a pooled head is the mean of row r of its heads.",
        "Read in order, the rows run through groups, then heads in a group, then a head's d rows.",
        "Reshape to [G, H / G, d, n], average over the second axis, and join G and d again.",
    ],
}
