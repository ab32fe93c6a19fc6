"""Kata 22's reference against the Mixtral and DeepSeek-V2 layers of `transformers`."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from transformers import DeepseekV2Config, MixtralConfig
from transformers.models.deepseek_v2.modeling_deepseek_v2 import DeepseekV2Moe
from transformers.models.mixtral.modeling_mixtral import (
    MixtralSparseMoeBlock,
    load_balancing_loss_func,
)

from solutions.ex22_moe import MixtureOfExperts, balance_loss, dispatch, route

D, HIDDEN, E = 8, 13, 6
SIZES = {"hidden_size": D, "num_attention_heads": 2, "num_key_value_heads": 2}


def randomised_copy(theirs, k, shared_dim=None):
    torch.manual_seed(0)
    for parameter in theirs.parameters():
        nn.init.normal_(parameter, std=0.4)
    state = {"router.weight": theirs.gate.weight}
    for e in range(E):
        matrices = *theirs.experts.gate_up_proj[e].chunk(2), theirs.experts.down_proj[e]
        for name, matrix in zip(("gate", "up", "down"), matrices, strict=True):
            state[f"experts.{e}.w_{name}.weight"] = matrix
            if shared_dim:
                shared = getattr(theirs.shared_experts, f"{name}_proj")
                state[f"shared.w_{name}.weight"] = shared.weight
    ours = MixtureOfExperts(D, HIDDEN, E, k, shared_dim)
    ours.load_state_dict(state)
    return ours


@pytest.mark.parametrize("k", [1, 2, 3, E])
def test_layer_and_loss_match_mixtral(k):
    config = MixtralConfig(
        **SIZES, intermediate_size=HIDDEN, num_local_experts=E, num_experts_per_tok=k
    )
    theirs = MixtralSparseMoeBlock(config)
    ours = randomised_copy(theirs, k)
    x = torch.randn(3, 7, D, requires_grad=True)
    got = ours(x)
    wanted = theirs(x), load_balancing_loss_func((theirs.gate(x)[0],), E, k)
    for a, b in zip(got, wanted, strict=True):
        print(f"largest difference: {(a - b).abs().max():.1e}")
        assert_close(a, b)
        assert_close(
            torch.autograd.grad(a.sum(), [x, ours.router.weight], retain_graph=True),
            torch.autograd.grad(b.sum(), [x, theirs.gate.weight]),
            atol=1e-4,
            rtol=1e-4,
        )


def test_shared_expert_matches_deepseek():
    # DeepSeek-V2 does not renormalise, so its routing is ours only when all experts are chosen.
    config = DeepseekV2Config(
        **SIZES,
        moe_intermediate_size=HIDDEN,
        n_routed_experts=E,
        num_experts_per_tok=E,
        n_shared_experts=2,
    )
    theirs = DeepseekV2Moe(config)
    ours = randomised_copy(theirs, E, 2 * HIDDEN)
    x = torch.randn(3, 7, D)
    assert_close(ours(x)[0], theirs(x))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_with_many_tokens_and_experts(dtype):
    torch.manual_seed(0)
    eps = torch.finfo(dtype).eps
    # The last expert is chosen more often than float16 can count.
    logits = (torch.randn(131072, E) + torch.arange(E)).to(dtype)
    exact = load_balancing_loss_func((logits.double(),), E, 2)
    assert_close(balance_loss(logits, 2), exact.to(dtype), rtol=2 * eps, atol=0)

    experts = MixtureOfExperts(D, HIDDEN, 64, 8).experts
    x, (weights, chosen) = torch.randn(512, D).to(dtype), route(torch.randn(512, 64).to(dtype), 8)
    ours = dispatch(x, weights, chosen, experts.to(dtype))
    exact = dispatch(x.double(), weights.double(), chosen, experts.double())
    assert (ours - exact).norm() < 2 * eps * exact.norm()
