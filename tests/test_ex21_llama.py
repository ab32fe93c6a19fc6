"""Kata 21's tests. eps is large and the rotary base small, so that both show in the results."""

import pytest

POINTS = {"LlamaAttention": 4, "LlamaBlock": 3, "Llama": 3}
pytestmark = pytest.mark.refuse("attention")
ATTENTION = "w_q", "w_k", "w_v", "w_o"
BLOCK = "attention", "ffn", "norm1", "norm2"
MODEL = "embedding", "blocks", "final_norm", "output"
B, P, T, V, H, G, d = 3, 5, 7, 13, 6, 2, 4
D = H * d


def config(ex, draw, **changes):
    sizes = {"d_model": D, "n_heads": H, "n_kv_heads": G, "hidden_dim": 11, "n_layers": 2}
    numbers = {"rope_base": draw.number(10, 30), "eps": draw.number(0.2, 0.4)}
    settings = sizes | numbers | changes  # the last one wins
    return ex.LlamaConfig(vocab_size=V, **settings)


def used_cache(ex, draw):
    """It holds P keys and values that no token ever gave, in float64."""
    cache = ex.KVCache()
    cache.append(*draw.normal(2, B, G, P, d).double())
    return cache


@pytest.mark.task("LlamaAttention")
def test_queries_and_keys_are_rotated(ex, draw, observe):
    layer = draw.weights(ex.LlamaAttention(config(ex, draw)), *ATTENTION)
    for n_tokens in (T, 2):  # the second text starts afresh
        observe.call(layer, draw.normal(B, n_tokens, D), gives="the output")
    multi_query = ex.LlamaAttention(config(ex, draw, d_model=16, n_heads=2, n_kv_heads=1))
    observe.call(draw.weights(multi_query, *ATTENTION), draw.normal(1, T, 16), gives="the output")
    for cache in None, ex.KVCache():
        observe.call(layer.half(), draw.normal(1, T, D).half(), cache, gives="the output")


@pytest.mark.task("LlamaAttention")
def test_new_tokens_stand_after_the_cached_ones(ex, draw, observe):
    layer = draw.weights(ex.LlamaAttention(config(ex, draw)), *ATTENTION).double()
    cache = used_cache(ex, draw)
    for n_tokens in (T, 1):
        observe.call(layer, draw.normal(B, n_tokens, D).double(), cache, gives="the output")
    observe("what the cache holds", cache.append(*draw.normal(2, B, G, 1, d).double()))


@pytest.mark.task("LlamaAttention")
def test_attention_learns_on_the_cpu_and_the_device(ex, draw, observe, device):
    layer = draw.weights(ex.LlamaAttention(config(ex, draw)), *ATTENTION)
    x = draw.normal(B, T, D)
    observe.gradients(layer, x)
    layer.zero_grad()
    observe.gradients(layer.to(device), x.to(device), tolerance=2e-2)
    observe.call(layer, x.to(device), ex.KVCache(), gives="the output", tolerance=2e-2)


@pytest.mark.task("LlamaBlock")
def test_two_pre_norm_steps(ex, draw, observe):
    block = draw.weights(ex.LlamaBlock(config(ex, draw)), *BLOCK)
    observe.call(block, draw.normal(B, T, D), gives="the output")
    observe.gradients(block, draw.normal(B, T, D))
    observe.call(block.half(), draw.normal(1, T, D).half(), gives="the output")


@pytest.mark.task("LlamaBlock")
def test_the_block_passes_its_cache_on(ex, draw, observe):
    block = draw.weights(ex.LlamaBlock(config(ex, draw)), *BLOCK).double()
    cache = used_cache(ex, draw)
    observe.call(block, draw.normal(B, T, D).double(), cache, gives="the output")
    observe("the cache's length", cache.length)


@pytest.mark.task("Llama")
def test_logits_of_tied_and_untied_models(ex, draw, observe):
    for tied, n_layers in (True, 2), (False, 1):
        model = draw.weights(ex.Llama(config(ex, draw, tied=tied, n_layers=n_layers)), *MODEL)
        observe.call(model, draw.integers(0, V, B, T), gives="the logits")
    observe.call(model, draw.integers(0, V, 1, 1), gives="the logits")
    observe.call(model.half(), draw.integers(0, V, 1, T), gives="the logits")


@pytest.mark.task("Llama")
def test_each_block_fills_its_own_cache(ex, draw, observe):
    model = draw.weights(ex.Llama(config(ex, draw)), *MODEL).double()
    caches = [ex.KVCache(), ex.KVCache()]
    for n_tokens in (P, 1, 2):
        observe.call(model, draw.integers(0, V, B, n_tokens), caches, gives="the logits")
    last = draw.normal(2, B, G, 1, d).double()
    observe("what the first cache holds", caches[0].append(*last))


@pytest.mark.task("Llama")
def test_the_model_learns_on_the_cpu_and_the_device(ex, draw, observe, device):
    model = draw.weights(ex.Llama(config(ex, draw)), *MODEL)
    tokens = draw.integers(0, V, B, T)
    tokens[0, 0] = 0  # token 0 is as real as any other
    observe.gradients(model, tokens)
    model.zero_grad()
    observe.gradients(model.to(device), tokens.to(device), tolerance=2e-2)


HINTS = {
    "LlamaAttention": [
        "It is kata 20's forward, with one more step between projecting and attending.",
        "The first new token's position is the cache's length before anything is appended, or 0 "
        "with no cache. forward needs the rotary base, so keep it on self.",
        "Call project. Pass q and k through kata 18's rope, with that position and the base. Give "
        "them, v and the cache to grouped_attention, then merge the heads and apply w_o.",
    ],
    "LlamaBlock": [
        "forward is the lesson's two lines. The attention makes its own mask.",
        "RMSNorm has a default eps of its own, which is not the config's. Only the attention "
        "needs the cache.",
        "Add to x the attention of norm1's output, with the cache. Then add to that sum the ffn "
        "of norm2's output, where norm2 reads the sum too.",
    ],
    "Llama": [
        "It is kata 11's GPT without the position table. Follow the arrows in the lesson.",
        "To tie, assign the embedding's parameter itself to the output layer, and only if the "
        "config asks. The final norm needs the config's eps too.",
        "Embed the tokens. Give block i the running x and cache i, or None if there are no "
        "caches. Then apply final_norm and output.",
    ],
}
