"""Kata 29's tests. CLIP is given two tiny towers, since it must work with any."""

import math

import pytest
import torch
from torch import nn

POINTS = {"TextTower": 3, "CLIP": 2.5, "contrastive_loss": 2.5, "zero_shot": 2}
pytestmark = pytest.mark.refuse("attention")
TOWER = "embeddings", "blocks", "final_norm", "projection"
MODEL = "image_tower", "text_tower", "log_scale"


def tower_and_captions(ex, draw, n_layers):
    B, T, E = draw.sizes(3, low=3)
    config = ex.GPTConfig(
        vocab_size=17, max_len=11, d_model=10, n_heads=2, hidden_dim=13, n_layers=n_layers
    )
    tokens, lengths = draw.integers(0, 16, B, T), draw.integers(1, T + 1, B)
    lengths[:3] = torch.tensor([2, T, 1])
    tokens[1, :2] = torch.tensor([16, 0])  # no token's number marks the end, or the padding
    return draw.weights(ex.TextTower(config, E), *TOWER), tokens, lengths


@pytest.mark.task("TextTower")
def test_each_caption_is_read_at_its_last_real_token(ex, draw, observe):
    tower, tokens, lengths = tower_and_captions(ex, draw, n_layers=2)
    observe.call(tower, tokens, lengths, gives="the vectors")
    observe.call(tower.double().eval(), tokens[:1], lengths[:1], gives="the vectors")
    observe.call(tower.half(), tokens, lengths, gives="the vectors")


@pytest.mark.task("TextTower")
def test_tower_learns_on_the_device(ex, draw, observe, device):
    tower, tokens, lengths = tower_and_captions(ex, draw, n_layers=1)
    observe.gradients(tower.to(device), tokens.to(device), lengths.to(device), tolerance=2e-2)


class Words(nn.Embedding):
    """A text tower that uses both of its arguments."""

    def forward(self, tokens, lengths):
        return super().forward(tokens).sum(1) + self.weight[0] * lengths[:, None]


def model_and_batch(ex, draw, square=False):
    N, M, E, T = draw.sizes(4, low=4)
    model = draw.weights(ex.CLIP(nn.Linear(3, E), Words(13, E)), *MODEL)
    model.log_scale.data.fill_(draw.number(1.5, 2.5))
    images = 3 * draw.normal(M if square else N, 3)
    return model, (images, draw.integers(0, 13, M, T), draw.integers(1, T + 1, M))


@pytest.mark.task("CLIP")
def test_logits_are_scaled_cosines(ex, draw, observe):
    model, batch = model_and_batch(ex, draw, square=True)
    observe.call(model, *batch, gives="the logits")
    model, (images, tokens, lengths) = model_and_batch(ex, draw)
    observe.call(model.eval(), images, tokens[:1], lengths[:1], gives="the logits")
    observe.call(model.double(), images[:1].double(), tokens, lengths, gives="the logits")
    observe.call(model.half(), images.half(), tokens, lengths, gives="the logits")


@pytest.mark.task("CLIP")
def test_scale_starts_as_in_the_paper(ex, draw, observe):
    N, M, E = draw.sizes(3)
    model = draw.weights(ex.CLIP(nn.Linear(3, E), Words(13, E)), "image_tower", "text_tower")
    observe("the first value of `log_scale`", model.log_scale)
    batch = draw.normal(N, 3), draw.integers(0, 13, M, 4), draw.integers(1, 5, M)
    observe.call(model, *batch, gives="the logits")


@pytest.mark.task("CLIP")
def test_scale_is_capped(ex, draw, observe):
    model, batch = model_and_batch(ex, draw)
    for scale in (300, 95, 0.1):
        model.log_scale.data.fill_(math.log(scale))
        observe.call(model, *batch, gives="the logits")
        observe("`log_scale` after the call", model.log_scale)


@pytest.mark.task("CLIP")
def test_both_towers_and_the_scale_learn(ex, draw, observe):
    model, batch = model_and_batch(ex, draw)
    observe.gradients(model, *batch, tolerance=1e-3)


@pytest.mark.task("CLIP")
def test_model_on_the_device(ex, draw, observe, device):
    model, batch = model_and_batch(ex, draw)
    batch = [tensor.to(device) for tensor in batch]
    observe.call(model.to(device), *batch, gives="the logits", tolerance=2e-2)


def lopsided_logits(draw):
    """One caption suits every picture, so the rows' loss is far from the columns'."""
    (B,) = draw.sizes(1, low=4)
    logits = draw.normal(B, B)
    logits[:, 1] += 8
    return logits


@pytest.mark.task("contrastive_loss")
def test_loss_asks_rows_and_columns(ex, draw, observe):
    observe.call(ex.contrastive_loss, lopsided_logits(draw), gives="the loss")
    observe.call(ex.contrastive_loss, draw.normal(2, 2).double(), gives="the loss")
    observe.call(ex.contrastive_loss, lopsided_logits(draw).half(), gives="the loss")


@pytest.mark.task("contrastive_loss")
def test_loss_survives_the_largest_scale(ex, draw, observe):
    logits = (100 + lopsided_logits(draw)).clamp(max=100)
    logits[0, 0] = -100
    observe.gradients(ex.contrastive_loss, logits)


@pytest.mark.task("contrastive_loss")
def test_loss_on_the_device(ex, draw, observe, device):
    observe.gradients(ex.contrastive_loss, lopsided_logits(draw).to(device), tolerance=2e-2)


def pictures_and_prompts(draw):
    P, N, K, E = draw.sizes(4, low=3)
    prompts = draw.normal(K, P, E)
    prompts[:, 0] *= 10  # a long vector must not outvote the others
    return 3 * draw.normal(N, E), prompts


@pytest.mark.task("zero_shot")
def test_labels_are_averages_of_their_prompts(ex, draw, observe):
    pictures, prompts = pictures_and_prompts(draw)
    observe.call(ex.zero_shot, pictures, prompts, draw.number(3, 5), gives="the probabilities")
    one, single = pictures[:1].double(), prompts[:, :1].double()
    observe.call(ex.zero_shot, one, single, 2.0, gives="the probabilities")
    observe.call(ex.zero_shot, pictures.half(), prompts.half(), 2.0, gives="the probabilities")


@pytest.mark.task("zero_shot")
def test_a_large_scale_does_not_overflow(ex, draw, observe):
    pictures, prompts = pictures_and_prompts(draw)
    alike = pictures[0] + 0.1 * pictures[0].abs().mean() * prompts[:, 1:]
    observe.call(ex.zero_shot, pictures[:1], alike, 150.0, gives="the probabilities")


@pytest.mark.task("zero_shot")
def test_labelling_on_the_device(ex, draw, observe, device):
    pictures, prompts = pictures_and_prompts(draw)
    observe.gradients(ex.zero_shot, pictures.to(device), prompts.to(device), 2.0, tolerance=2e-2)


HINTS = {
    "TextTower": [
        "It starts as your GPT does. Only the end differs: one token of each caption is read.",
        "Positions count from 0, so a caption of length 3 ends at position 2. Each caption has "
        "its own end, which is why a plain slice cannot pick them.",
        "Index the blocks' output with two tensors of shape [B]: the captions' numbers, from "
        "torch.arange, and their last positions. Then norm, and then project.",
    ],
    "CLIP": [
        "Run each tower, bring every vector to length 1, and take all the dot products at once.",
        "Only an nn.Parameter is trained, and only while it stays a tensor: .item() and math.exp "
        "cut it off. It holds the natural logarithm of the scale.",
        "Normalise over the last axis, and multiply the pictures by the transposed captions. "
        "Take the exponential of log_scale, clamp that from above, and multiply.",
    ],
    "contrastive_loss": [
        "It is an ordinary classification loss, twice. What is the right class of row i?",
        "The columns of the logits are the rows of their transpose, with the same right answers.",
        "Take a log-softmax along one axis, average its diagonal, and change the sign. Do the "
        "same along the other axis, and average the two results.",
    ],
    "zero_shot": [
        "First make one vector for each label. The rest is like CLIP's forward, and a softmax.",
        "An average of vectors of length 1 is shorter than 1, unless they all agree.",
        "Normalise the prompts, average over P, and normalise again. Multiply the normalised "
        "pictures by the transpose of that, scale, and take the softmax over K.",
    ],
}
