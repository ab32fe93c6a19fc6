"""Kata 23's reference against `transformers` models and torch's FLOP counter."""

import pytest
import torch
import transformers as hf
from torch.utils.flop_counter import FlopCounterMode

from demos.demo_ex23_cost import MODELS
from solutions.ex23_cost import Config, cache_bytes, count_parameters, forward_flops

LLAMA_3 = {"vocab_size": 128256, "intermediate_size": 14336, "num_key_value_heads": 8}
PUBLISHED = {  # each class's defaults are the sizes of a released model
    "BERT base": lambda: hf.BertModel(hf.BertConfig()),
    "GPT-2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config()),
    "Llama 2 7B": lambda: hf.LlamaForCausalLM(hf.LlamaConfig()),
    "Llama 3 8B": lambda: hf.LlamaForCausalLM(hf.LlamaConfig(**LLAMA_3)),
    "Mixtral 8x7B": lambda: hf.MixtralForCausalLM(hf.MixtralConfig()),
}


@pytest.mark.parametrize("name", MODELS)
def test_published_parameter_counts(name):
    sizes, features, published = MODELS[name]
    with torch.device("meta"):
        theirs = PUBLISHED[name]()
    assert count_parameters(Config(*sizes, **features)) == theirs.num_parameters() == published


def test_mixtral_has_12_9_billion_active_parameters():
    sizes, features, _ = MODELS["Mixtral 8x7B"]
    assert round(count_parameters(Config(*sizes, **features), active=True) / 1e9, 1) == 12.9


def tiny(name):
    both = {"vocab_size": 31, "hidden_size": 20, "num_attention_heads": 4, "num_hidden_layers": 2}
    both |= {"attn_implementation": "eager", "bos_token_id": None, "eos_token_id": None}
    if name == "gpt2":
        theirs = hf.GPT2LMHeadModel(hf.GPT2Config(**both, n_inner=11, n_positions=16))
        return Config(31, 20, 4, 4, 5, 11, 2, n_positions=16, bias=True), theirs
    both["intermediate_size"] = 11
    if name == "bert":
        ours = Config(31, 20, 4, 4, 5, 11, 2, 512, 2, bias=True, head="pooler")
        return ours, hf.BertModel(hf.BertConfig(**both))
    both |= {"num_key_value_heads": 2, "head_dim": 6}
    sizes, features = (31, 20, 4, 2, 6, 11, 2), {"gated": True, "head": "untied"}
    if name == "llama":
        return Config(*sizes, **features), hf.LlamaForCausalLM(hf.LlamaConfig(**both))
    config = hf.MixtralConfig(**both, num_local_experts=5, experts_implementation="eager")
    return Config(*sizes, **features, n_experts=5, top_k=2), hf.MixtralForCausalLM(config)


def counted(model, n_tokens, **kwargs):
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        output = model.eval()(torch.randint(31, (3, n_tokens)), **kwargs)
    # The table of rotary angles may be made by a matrix product, which is no part of a layer.
    by_module = counter.get_flop_counts().items()
    angles = sum(sum(ops.values()) for name, ops in by_module if name.endswith("rotary_emb"))
    return counter.get_total_flops() - angles, output


@pytest.mark.parametrize("name", ["bert", "gpt2", "llama", "mixtral"])
def test_flops_and_cache_of_tiny_models(name):
    ours, theirs = tiny(name)
    assert count_parameters(ours) == theirs.num_parameters()
    flops, output = counted(theirs, 7)
    assert forward_flops(ours, 3, 7) == flops
    if name != "bert":
        cache = output.past_key_values
        assert forward_flops(ours, 3, 2, 7) == counted(theirs, 2, cache=cache)[0]
        stored = sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers)
        assert cache_bytes(ours, 3, 9, torch.float32) == stored
