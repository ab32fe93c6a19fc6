"""Kata 29's reference against a tiny random CLIP from `transformers`."""

import pytest
import torch
from torch import nn
from transformers import CLIPConfig, CLIPModel

from demos.hub import fill
from solutions.ex11_gpt import GPTConfig
from solutions.ex29_clip import CLIP, TextTower, contrastive_loss, zero_shot

END = 22
BLOCK = {
    "norm1": "layer_norm1",
    "norm2": "layer_norm2",
    "ffn.up": "mlp.fc1",
    "ffn.down": "mlp.fc2",
    "attention.w_q": "self_attn.q_proj",
    "attention.w_k": "self_attn.k_proj",
    "attention.w_v": "self_attn.v_proj",
    "attention.w_o": "self_attn.out_proj",
}


class TheirImageTower(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.body, self.head = model.vision_model, model.visual_projection

    def forward(self, images):
        return self.head(self.body(images).pooler_output)


@pytest.fixture
def case():
    torch.manual_seed(0)
    sizes = {"hidden_size": 12, "intermediate_size": 20}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 3}
    text = {"vocab_size": 23, "max_position_embeddings": 9, "hidden_act": "gelu_new"}
    text |= {"bos_token_id": 0, "eos_token_id": END}
    vision = {"image_size": 8, "patch_size": 4}
    config = CLIPConfig(text_config=sizes | text, vision_config=sizes | vision, projection_dim=7)
    theirs = CLIPModel(config).double().eval()
    for parameter in theirs.parameters():
        parameter.data.normal_(std=0.5)
    theirs.logit_scale.data.fill_(2.2)

    source = theirs.text_model.state_dict()
    weights = {
        "embeddings.tokens.weight": source["embeddings.token_embedding.weight"],
        "embeddings.positions.weight": source["embeddings.position_embedding.weight"],
        "projection.weight": theirs.text_projection.weight.data,
    }
    layers = {"final_norm": "final_layer_norm"} | {
        f"blocks.{i}.{a}": f"encoder.layers.{i}.{b}" for i in range(2) for a, b in BLOCK.items()
    }
    for kind in "weight", "bias":
        weights |= {f"{a}.{kind}": source[f"{b}.{kind}"] for a, b in layers.items()}
    ours = CLIP(TheirImageTower(theirs), TextTower(GPTConfig(23, 9, 12, 3, 20, 2), 7)).double()
    assert ours.log_scale.item() == pytest.approx(config.logit_scale_init_value, abs=1e-4)
    fill(ours.text_tower, weights)
    fill(ours, {"log_scale": theirs.logit_scale.data})

    tokens, lengths = torch.randint(END, (5, 6)), torch.tensor([6, 1, 3, 4, 2])
    tokens[range(5), lengths - 1] = END
    images = torch.randn(5, 3, 8, 8).double()
    expected = theirs(input_ids=tokens, pixel_values=images, return_loss=True)
    return ours, theirs, (images, tokens, lengths), expected


def test_logits_loss_and_gradients_agree(case):
    ours, theirs, batch, expected = case
    logits = ours(*batch)
    loss = contrastive_loss(logits)
    print(f"CLIP: the loss differs by {(loss - expected.loss).abs().item():.1e}")
    torch.testing.assert_close(logits, expected.logits_per_image)
    torch.testing.assert_close(loss, expected.loss)
    mine = ours.log_scale, ours.text_tower.embeddings.tokens.weight, ours.image_tower.head.weight
    table = theirs.text_model.embeddings.token_embedding.weight
    others = theirs.logit_scale, table, theirs.visual_projection.weight
    torch.testing.assert_close(
        torch.autograd.grad(loss, mine), torch.autograd.grad(expected.loss, others)
    )


def test_zero_shot_with_one_prompt_agrees(case):
    ours, _, (images, tokens, lengths), expected = case
    prompts = ours.text_tower(tokens, lengths)[:, None]
    chances = zero_shot(ours.image_tower(images), prompts, ours.log_scale.exp().item())
    torch.testing.assert_close(chances, expected.logits_per_image.softmax(1))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_with_many_labels_and_a_large_batch(dtype):
    torch.manual_seed(0)
    eps = torch.finfo(dtype).eps
    shared = 30 * torch.randn(512)  # trained vectors have much in common
    pictures = (shared + 30 * torch.randn(16, 512)).to(dtype)
    prompts = (shared + 10 * torch.randn(1000, 1, 512)).to(dtype)
    unit = [nn.functional.normalize(x.double(), dim=1) for x in (pictures, prompts[:, 0])]
    exact = (100 * unit[0] @ unit[1].T).softmax(1).to(dtype)
    torch.testing.assert_close(zero_shot(pictures, prompts, 100.0), exact, rtol=eps, atol=1e-7)

    logits, answers = (30 * torch.randn(2048, 2048)).clamp(-100, 100).to(dtype), torch.arange(2048)
    exact = sum(nn.functional.cross_entropy(x.double(), answers) for x in (logits, logits.T)) / 2
    torch.testing.assert_close(contrastive_loss(logits), exact.to(dtype), rtol=eps, atol=0)
