"""Kata 21's reference against a tiny, random Llama from `transformers`."""

import pytest
import torch
import transformers

from demos.hub import Checkpoint
from demos.llama_weights import REPOSITORY, load_llama
from grader.errors import KataError
from solutions.ex14_kv_cache import KVCache
from solutions.ex21_llama import Llama, LlamaConfig


def saved_model(folder, **changes):
    torch.manual_seed(0)
    sizes = {"vocab_size": 31, "hidden_size": 48, "intermediate_size": 11, "num_hidden_layers": 2}
    rope = {"rope_type": "default", "rope_theta": 50.0}
    settings = {"num_attention_heads": 6, "rms_norm_eps": 0.1, "rope_parameters": rope}
    config = transformers.LlamaConfig(**sizes | settings | changes)
    theirs = transformers.LlamaForCausalLM(config).eval().requires_grad_(False)
    for parameter in theirs.parameters():
        parameter.normal_(mean=parameter.dim() == 1, std=0.2)
    theirs.save_pretrained(folder)
    return theirs


@pytest.mark.parametrize(("G", "tied"), [(2, True), (1, False), (6, False)])
def test_logits_agree_in_one_pass_and_in_chunks(tmp_path, G, tied):
    theirs = saved_model(tmp_path, num_key_value_heads=G, tie_word_embeddings=tied)
    ours = load_llama(Llama, LlamaConfig, Checkpoint(REPOSITORY, tmp_path))
    tokens, caches = torch.randint(31, (3, 16)), [KVCache(), KVCache()]
    full = theirs(tokens, use_cache=True)
    chunks = [ours(chunk, caches) for chunk in tokens.split([6, 1, 2, 7], dim=1)]
    for logits in ours(tokens), torch.cat(chunks, dim=1):
        torch.testing.assert_close(logits, full.logits, rtol=0, atol=1e-4)
    for cache, layer in zip(caches, full.past_key_values.layers, strict=True):
        torch.testing.assert_close(cache.held, (layer.keys, layer.values), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"attention_bias": True},
        {"head_dim": 4},
        {"rope_parameters": {"rope_type": "linear", "rope_theta": 50.0, "factor": 2.0}},
    ],
)
def test_a_checkpoint_of_another_design_is_refused(tmp_path, change):
    saved_model(tmp_path, **change)
    with pytest.raises(KataError):
        load_llama(Llama, LlamaConfig, Checkpoint(REPOSITORY, tmp_path))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_at_512_tokens(dtype):
    torch.manual_seed(0)
    model, tokens = Llama(LlamaConfig(50, 32, 2, 1, 64, 4)), torch.randint(50, (1, 512))
    ours = model.to(dtype)(tokens)
    exact = model.double()(tokens)
    assert (ours - exact).norm() < 3 * torch.finfo(dtype).eps * exact.norm()
