"""What a Transformer costs.

Will this model fit? How long will it take? You can tell from its configuration, without building
it. Three counts matter: parameters, arithmetic, and the cache. Every answer here is an exact int.

Letters: V words, width D, H query heads, G key/value heads, head width d, feed-forward width F.
H * d need not equal D. Each block has these linear layers, written as inputs -> outputs:

    attention       query D -> H*d     key D -> G*d     value D -> G*d     output H*d -> D
    feed-forward    up D -> F          down F -> D      and, if gated, a gate D -> F

With E experts, a block has E such feed-forwards in place of the one, and a router D -> E. A token
visits only top_k of them. The "active" count includes top_k experts a block, and all else in full.

Parameters. A layer from n to m has n * m weights. With `bias`, each attention and feed-forward
layer also has m biases. A router never has any. Around the matrices, there are:

    norms       two in each block and one more outside, each with D gains, and D biases if `bias`
    tables      a row of D numbers for each word, learned position and token type
    the head    "untied": a layer D -> V, never with a bias
                "tied":   the same layer, but its matrix is the word table, so nothing is new
                "pooler": BERT's layer D -> D, always with a bias, run on one token a sequence

FLOPs. Count matrix products only, a multiplication and an addition being 2 FLOPs. So a weight costs
2 FLOPs for each token that passes through it, tied or not. Lookups, biases, norms, activations and
the softmax count as free. A tied or untied head runs on every new token. In a mixture, a token
passes through the router and its top_k experts.

Attention has two more products, which use no weights: the scores, and the weighted sum of values.
Each costs 2 * d FLOPs for every query head and every pair of a query and a key. Only new tokens
make queries and pass through layers. The keys are the cached tokens and the new ones together.
Count every pair, even those that a causal mask would hide. (Some papers halve this term.)

The cache. Each block keeps a key and a value, of d numbers each, for every token and every
key/value head. A dtype's `itemsize` is the bytes in one number.

For example, take V = 10, D = 4, H = 2, G = 1, d = 2, F = 8, one block, and Config's defaults:

    one block's matrices        16 + 8 + 8 + 16 + 32 + 32 = 112
    parameters                  112 + 12 in norms + 40 in the table = 164
    FLOPs for 3 new tokens      672 in the block + 144 for 9 pairs + 240 in the head = 1056
    their cache, in float16     12 numbers = 24 bytes

Paper: Kaplan et al. 2020, "Scaling Laws for Neural Language Models", section 2.1.
arxiv.org/abs/2001.08361
"""

from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Config:
    """Supplied: the sizes of a model."""

    vocab_size: int  # V
    d_model: int  # D
    n_heads: int  # H
    n_kv_heads: int  # G
    head_dim: int  # d
    hidden_dim: int  # F
    n_layers: int  # blocks
    n_positions: int = 0  # learned ones: rotary positions have no table
    n_token_types: int = 0  # BERT marks each token as of the first or the second sentence
    gated: bool = False
    bias: bool = False
    head: str = "tied"  # or "untied", or "pooler"
    n_experts: int = 0  # E. With 0, a block has one feed-forward and no router
    top_k: int = 0  # from 1 to E, if there are experts


def block_weights(config: Config, active: bool = False) -> int:
    """The weights in one block's matrices, with no biases or norms. `active`: top_k experts."""
    ### BEGIN SOLUTION
    D, d = config.d_model, config.head_dim
    query_and_output = 2 * D * config.n_heads * d
    key_and_value = 2 * D * config.n_kv_heads * d
    feed_forward = (3 if config.gated else 2) * D * config.hidden_dim
    experts = config.top_k if active else config.n_experts
    copies = max(experts, 1)  # a block without experts has one feed-forward
    router = D * config.n_experts
    return query_and_output + key_and_value + copies * feed_forward + router
    ### END SOLUTION


def count_parameters(config: Config, active: bool = False) -> int:
    """All of the model's parameters. `active`: with only top_k experts in each block."""
    ### BEGIN SOLUTION
    D, V = config.d_model, config.vocab_size
    norm = 2 * D if config.bias else D
    block = block_weights(config, active) + 2 * norm
    if config.bias:  # one for each output of each layer
        H, G, d, F = config.n_heads, config.n_kv_heads, config.head_dim, config.hidden_dim
        attention_biases = H * d + 2 * G * d + D  # query, key and value, output
        feed_forward_biases = (2 * F if config.gated else F) + D  # up and any gate, down
        experts = config.top_k if active else config.n_experts
        block += attention_biases + max(experts, 1) * feed_forward_biases
    tables = (V + config.n_positions + config.n_token_types) * D
    head = {"tied": 0, "untied": D * V, "pooler": D * D + D}[config.head]
    return tables + config.n_layers * block + norm + head
    ### END SOLUTION


def forward_flops(config: Config, batch: int, n_new: int, n_cached: int = 0) -> int:
    """One forward pass over `batch` sequences, each of n_new tokens after n_cached earlier ones."""
    ### BEGIN SOLUTION
    D = config.d_model
    layers = 2 * n_new * block_weights(config, active=True)
    pairs = n_new * (n_cached + n_new)
    attention = 4 * pairs * config.n_heads * config.head_dim  # two products, 2 FLOPs a term
    # A pooler runs on one token of a sequence, and the other heads on every new token.
    head = 2 * D * D if config.head == "pooler" else 2 * n_new * D * config.vocab_size
    return batch * (config.n_layers * (layers + attention) + head)
    ### END SOLUTION


def cache_bytes(config: Config, batch: int, n_tokens: int, dtype: torch.dtype) -> int:
    """The size of the whole model's cache, for `batch` sequences of n_tokens each."""
    ### BEGIN SOLUTION
    per_token = 2 * config.n_layers * config.n_kv_heads * config.head_dim  # keys and values
    return batch * n_tokens * per_token * dtype.itemsize
    ### END SOLUTION
