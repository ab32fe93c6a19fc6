"""Kata 20's reference against torch's grouped attention and `transformers`' Llama attention."""

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import DynamicCache, LlamaConfig
from transformers.models.llama.modeling_llama import LlamaAttention

from solutions.ex14_kv_cache import KVCache
from solutions.ex20_gqa import GroupedQueryAttention, grouped_attention, pool_heads

pytestmark = pytest.mark.parametrize("G", [1, 2, 3, 6])


def test_the_context_agrees_with_torch(G):
    torch.manual_seed(0)
    q, (k, v) = torch.randn(5, 6, 7, 4), torch.randn(2, 5, G, 7, 4)
    expected = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    torch.testing.assert_close(grouped_attention(q, k, v), expected)


@torch.no_grad()
def test_chunks_and_their_cache_agree_with_transformers(G):
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "num_attention_heads": 6, "num_key_value_heads": G}
    theirs = LlamaAttention(LlamaConfig(**sizes, attn_implementation="sdpa"), layer_idx=0)
    ours = GroupedQueryAttention(24, 6, G)
    ours.load_state_dict({f"w_{n[0]}.weight": w for n, w in theirs.state_dict().items()})
    x, our_cache, their_cache = torch.randn(5, 7, 24), KVCache(), DynamicCache()
    no_rotation = torch.ones(1, 7, 4), torch.zeros(1, 7, 4)
    expected, _ = theirs(x, no_rotation, None, their_cache)
    chunks = [ours(chunk, our_cache) for chunk in x.split([3, 1, 3], dim=1)]
    torch.testing.assert_close(torch.cat(chunks, dim=1), expected)
    layer = their_cache.layers[0]
    torch.testing.assert_close(our_cache.held, (layer.keys, layer.values))


def test_pooling_agrees_with_average_pooling_over_heads(G):
    torch.manual_seed(0)
    weight = torch.randn(6 * 4, 5)
    expected = torch.nn.functional.avg_pool1d(weight.view(6, 20).T, 6 // G).T.reshape(-1, 5)
    torch.testing.assert_close(pool_heads(weight, 6, G), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_at_32768_keys(G, dtype):
    torch.manual_seed(0)
    q, (k, v) = 0.1 * torch.randn(1, 2 * G, 1, 4), torch.randn(2, 1, G, 32768, 4)
    inputs = [x.to(dtype) for x in (q, k, 3 + v)]
    exact = scaled_dot_product_attention(*(x.double() for x in inputs), enable_gqa=True)
    eps = torch.finfo(dtype).eps
    torch.testing.assert_close(grouped_attention(*inputs), exact.to(dtype), rtol=eps, atol=0)
