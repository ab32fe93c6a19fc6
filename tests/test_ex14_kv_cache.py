"""Kata 14's tests. Saved work is counted in rows, and never timed."""

import pytest
import torch

POINTS = {"KVCache": 2, "cached_attention": 3, "CachedGPT": 3, "generate": 2}
pytestmark = pytest.mark.refuse("attention")
PARTS = "embeddings", "blocks", "final_norm", "output"
V, MAX_LEN = 29, 13
PRECISIONS = (torch.float32, 2e-2), (torch.float16, 5e-2)


@pytest.fixture(autouse=True)
def without_gradients():
    """As in real use, so that a cache may write into its tensors in any way."""
    with torch.no_grad():
        yield


def rows_through(layer):
    """A list that gets, for each call of the layer, how many tokens went through it."""
    rows = []
    layer.register_forward_hook(lambda _, inputs, output: rows.append(output[..., 0].numel()))
    return rows


@pytest.mark.task("KVCache")
def test_each_cache_grows_on_its_own(ex, draw, observe):
    B, H, T, d = draw.sizes(4)
    caches = ex.KVCache(), ex.KVCache()
    observe("the length of a new cache", caches[0].length)
    for n_tokens in (T, 1, 2):
        for cache in caches:
            k, v = draw.normal(2, B, H, n_tokens, d)
            observe.call(cache.append, k, v, gives=("all keys", "all values"))
            observe("the cache's length", cache.length)


@pytest.mark.task("KVCache")
def test_cache_keeps_device_and_dtype(ex, draw, observe, device):
    B, H, T, d = draw.sizes(4)
    for dtype in torch.float32, torch.float16:
        cache = ex.KVCache()
        for n_tokens in (T, 1):
            k, v = draw.normal(2, B, H, n_tokens, d).to(device, dtype)
            observe.call(cache.append, k, v, gives=("all keys", "all values"))


def attention_layer(ex, draw, H, d):
    return draw.weights(ex.MaskedMultiHeadAttention(H * d, H), "w_q", "w_k", "w_v", "w_o")


@pytest.mark.task("cached_attention")
def test_prefill_then_a_chunk_then_one_token(ex, draw, observe):
    B, T, H, d = draw.sizes(4)
    layer, cache = attention_layer(ex, draw, H, d), ex.KVCache()
    for n_tokens in (T, 2, 1):
        x = draw.normal(B, n_tokens, H * d)
        observe.call(ex.cached_attention, layer, H, x, cache, gives="the output")
        observe("the cache's length", cache.length)


@pytest.mark.task("cached_attention")
def test_the_past_comes_from_the_cache_alone(ex, draw, observe):
    B, P, T, H, d = draw.sizes(5)
    layer, cache = attention_layer(ex, draw, H, d).double(), ex.KVCache()
    cache.append(*draw.normal(2, B, H, P, d).double())  # no token ever gave these
    x = draw.normal(B, T, H * d).double()
    observe.call(ex.cached_attention, layer, H, x, cache, gives="the output")
    observe("what the cache holds", cache.append(*draw.normal(2, B, H, 1, d).double()))


@pytest.mark.task("cached_attention")
def test_attention_keeps_device_and_dtype(ex, draw, observe, device):
    B, P, T, H, d = draw.sizes(5)
    layer = attention_layer(ex, draw, H, d)
    for dtype, tolerance in PRECISIONS:
        layer, cache = layer.to(device, dtype), ex.KVCache()
        for n_tokens in (P, T):
            x = draw.normal(B, n_tokens, H * d).to(device, dtype)
            arguments = layer, H, x, cache
            observe.call(ex.cached_attention, *arguments, gives="the output", tolerance=tolerance)


def model_and_tokens(ex, draw, n_tokens, n_layers=2):
    B, H, d = draw.sizes(3, low=3)
    config = ex.GPTConfig(V, MAX_LEN, H * d, H, 11, n_layers)
    model = draw.weights(ex.CachedGPT(config), *PARTS)
    model.embeddings.positions.weight.data *= 8  # so that greedy text does not settle on one token
    return model, draw.integers(0, V, B, n_tokens)


@pytest.mark.task("CachedGPT")
def test_chunks_give_the_logits_of_a_full_pass(ex, draw, observe):
    model, tokens = model_and_tokens(ex, draw, MAX_LEN)
    caches = [ex.KVCache(), ex.KVCache()]
    rows = rows_through(model.blocks[1].attention.w_k)
    for chunk in tokens.split([2, 2, 1, MAX_LEN - 5], dim=1):
        observe.call(model.step, chunk, caches, gives="the logits")
    once = sum(rows) <= tokens.numel()
    observe.fact(once, "Some tokens go through w_k more than once. Read old keys from the cache.")
    observe.call(model, tokens, gives="the logits of the full pass")


@pytest.mark.task("CachedGPT")
def test_each_block_reads_its_own_cache(ex, draw, observe):
    B, P, T, H, d = draw.sizes(5)
    model = draw.weights(ex.CachedGPT(ex.GPTConfig(V, P + T, H * d, H, 11, 3)), *PARTS).double()
    caches = [ex.KVCache() for _ in range(3)]
    for cache in caches:
        cache.append(*draw.normal(2, B, H, P, d).double())  # no token ever gave these
    observe.call(model.step, draw.integers(0, V, B, T), caches, gives="the logits")
    observe("the caches' lengths", [cache.length for cache in caches])


@pytest.mark.task("CachedGPT")
def test_last_only_spares_the_output_layer(ex, draw, observe):
    model, tokens = model_and_tokens(ex, draw, 7)
    caches, rows = [ex.KVCache(), ex.KVCache()], rows_through(model.output)
    for chunk in tokens.split([4, 3], dim=1):
        observe.call(model.step, chunk, caches, last_only=True, gives="the last logits")
    spared = sum(rows) <= 2 * len(tokens)
    observe.fact(spared, "With last_only, only the last position may go through the output layer.")


@pytest.mark.task("CachedGPT")
def test_steps_follow_device_and_dtype(ex, draw, observe, device):
    model, tokens = model_and_tokens(ex, draw, 5, n_layers=1)
    for dtype, tolerance in PRECISIONS:
        model, caches = model.to(device, dtype), [ex.KVCache()]
        for chunk in tokens.to(device).split([3, 2], dim=1):
            observe.call(model.step, chunk, caches, gives="the logits", tolerance=tolerance)


@pytest.mark.task("generate")
def test_the_likeliest_tokens_follow_the_prompt(ex, draw, observe):
    model, tokens = model_and_tokens(ex, draw, 5)
    model.double()  # so that rounding cannot decide between two tokens
    for prompt, n_new in (tokens, 6), (tokens[:1, :1], 1), (tokens, 0):
        observe.call(ex.generate, model, prompt, n_new, gives="the tokens")


@pytest.mark.task("generate")
def test_no_token_is_read_twice(ex, draw, observe):
    model, prompt = model_and_tokens(ex, draw, 4)
    step, fed, wanted = model.double().step, [], []

    def counting_step(tokens, caches, last_only=False):
        fed.append(tokens.numel())
        wanted.append(1 if last_only else tokens.shape[1])
        return step(tokens, caches, last_only)

    model.step = counting_step
    rows = rows_through(model.blocks[0].attention.w_k)
    observe.call(ex.generate, model, prompt, 3, gives="the tokens")
    observe.fact(fed, "generate never calls the model's step, so nothing is cached.")
    once = max(sum(fed), sum(rows)) <= len(prompt) * (4 + 3)
    observe.fact(once, "The model reads old tokens again. After the prompt, feed only the newest.")
    observe.fact(set(wanted) == {1}, "Logits are computed for the whole prompt. Use last_only.")


@pytest.mark.task("generate")
def test_generating_on_the_device(ex, draw, observe, device):
    model, prompt = model_and_tokens(ex, draw, 3, n_layers=1)
    favourite = draw.integers(0, V, 1).item()
    model.final_norm.bias.data += 10  # with the next line, the favourite wins whatever the rounding
    model.output.weight.data[favourite] += 1
    observe.call(ex.generate, model.to(device), prompt.to(device), 2, gives="the tokens")


HINTS = {
    "KVCache": [
        "Remember the keys and values that you last returned, and join the new ones onto them.",
        "A new cache knows no shape, dtype or device, so treat the first append on its own. Which "
        "axis of [B, H, T, d] counts the tokens?",
        "Start with None. If something is held, torch.cat it and the new tensor along axis 2, old "
        "first. Store both results, set length from their size, and return them.",
    ],
    "cached_attention": [
        "It is kata 08's layer, with one more step between splitting the heads and attending.",
        "The queries are the T new tokens alone. The keys and values are what append returns, so "
        "the mask is T by P + T, and a chunk of several tokens needs it even with a full cache.",
        "Project x three times and split each result. Append k and v. Kata 08's causal_mask "
        "already puts the queries last: give it both counts and the device of x. Then attend, "
        "merge and apply w_o.",
    ],
    "CachedGPT": [
        "step is GPT's forward, with each block's two residual steps written out.",
        "Embeddings takes a start. The caches know how many tokens came before, but only until "
        "you append to them. cached_attention needs the number of heads, so keep it on self.",
        "Embed from the first cache's length. For each block and its cache, add the cached "
        "attention of norm1's output, and then the ffn of norm2's. For last_only, slice the last "
        "position, keeping its axis, before final_norm and output.",
    ],
    "generate": [
        "The first step reads the prompt. Each later one reads only the token just chosen.",
        "Make a separate cache for each block, once, before the loop. Multiplying a list would "
        "repeat one cache.",
        "Keep a list of pieces, starting with the prompt. n_new times, step on the latest piece "
        "and add the argmax over the vocabulary, which is [B, 1]. Join the pieces along axis 1.",
    ],
}
