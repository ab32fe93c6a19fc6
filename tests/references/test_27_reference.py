"""Kata 27's reference against `peft`, on a tiny Llama."""

import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM

from solutions.ex27_lora import LoRALinear, add_lora, merge


@pytest.mark.parametrize(("rank", "alpha"), [(2, 6), (5, 3)])
def test_logits_gradients_and_merged_weights_agree_with_peft(rank, alpha):
    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "intermediate_size": 20, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=17, num_hidden_layers=2, attention_bias=True, **sizes)
    ours = LlamaForCausalLM(config).double().eval()
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    names = ["q_proj", "v_proj", "down_proj"]
    settings = LoraConfig(r=rank, lora_alpha=alpha, target_modules=names)
    theirs = get_peft_model(copy.deepcopy(ours), settings)
    add_lora(ours, names, rank, alpha)
    tokens = torch.randint(17, (3, 7))
    torch.testing.assert_close(ours(tokens).logits, theirs(tokens).logits)

    adapters = {path: m for path, m in ours.named_modules() if isinstance(m, LoRALinear)}
    twins = []
    for path, adapter in adapters.items():
        twin = theirs.get_base_model().get_submodule(path)
        twins += [(adapter.a, twin.lora_A.default.weight), (adapter.b, twin.lora_B.default.weight)]
    for model in ours, theirs:
        assert sum(p.requires_grad for p in model.parameters()) == len(twins) == 12
    for mine, other in twins:
        other.detach().copy_(mine.detach().normal_(std=0.3))
    logits = ours(tokens).logits, theirs(tokens).logits
    print(f"peft: logits differ by {(logits[0] - logits[1]).abs().max().item():.1e}")
    torch.testing.assert_close(*logits)
    sum(x.square().mean() for x in logits).backward()
    for mine, other in twins:
        torch.testing.assert_close(mine.grad, other.grad, atol=1e-6, rtol=1e-5)

    plain = theirs.merge_and_unload()
    for path, adapter in adapters.items():
        expected = plain.get_submodule(path).state_dict()
        torch.testing.assert_close(merge(adapter).state_dict(), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_in_a_wide_layer(dtype):
    torch.manual_seed(0)
    adapter = LoRALinear(torch.nn.Linear(4096, 64, dtype=dtype), 8, 16)
    torch.nn.init.normal_(adapter.b, std=0.02)
    x = torch.randn(4, 4096).to(dtype)
    exact = copy.deepcopy(adapter).double()(x.double())
    for layer in adapter, merge(adapter):
        assert (layer(x) - exact).norm() < torch.finfo(dtype).eps * exact.norm()
