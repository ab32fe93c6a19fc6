"""Kata 16's tests. Most pictures are not square, so that rows cannot pass for columns."""

import pytest
import torch

POINTS = {"patchify": 3, "PatchEmbeddings": 3, "ViTBlock": 2, "ViT": 2}
pytestmark = pytest.mark.refuse("attention", "im2col")
EMBEDDINGS = "projection", "class_token", "positions"
BLOCK = "attention", "ffn", "norm1", "norm2"
MODEL = "embeddings", "blocks", "final_norm", "classifier"
FINE = 1e-5  # tells the two forms of GELU apart


@pytest.mark.task("patchify")
def test_patches_are_squares_in_reading_order(ex, draw, observe):
    C, rows, columns = draw.sizes(3, low=4)
    observe.call(ex.patchify, draw.normal(2, C, rows * 3, columns * 3), 3, gives="the patches")
    counting = torch.arange(32.0).reshape(1, 2, 4, 4)
    observe.call(ex.patchify, counting, 2, gives="the patches")


@pytest.mark.task("patchify")
def test_one_patch_one_pixel_and_other_layouts(ex, draw, observe):
    B, C, height, width = draw.sizes(4)
    observe.call(ex.patchify, draw.normal(1, 1, width, width).double(), width, gives="the patches")
    observe.call(ex.patchify, draw.normal(B, C, height, width), 1, gives="the patches")
    turned = draw.normal(B, 2 * width, 2 * height, C).transpose(1, 3)  # its memory is not in order
    observe.call(ex.patchify, turned, 2, gives="the patches")
    observe.call(ex.patchify, turned.half(), 2, gives="the patches")


@pytest.mark.task("patchify")
def test_gradients_reach_the_pixels_on_the_device(ex, draw, observe, device):
    C, rows, columns = draw.sizes(3, low=4)
    observe.gradients(ex.patchify, draw.normal(3, C, rows * 2, columns * 2).to(device), 2)


def config_and_images(ex, draw, n_layers=2, P=3):
    B, C, rows, columns = draw.random.permutation([2, 4, 5, 7]).tolist()
    H, d = sorted(draw.sizes(2, low=3))
    config = ex.ViTConfig(
        n_channels=C,
        height=rows * P,
        width=columns * P,
        patch_size=P,
        d_model=(H - 1) * d,
        n_heads=H - 1,
        hidden_dim=13,
        n_layers=n_layers,
        n_classes=17,
        eps=draw.number(0.05, 0.1),  # huge, so that a norm which is not given it stands out
    )
    return config, draw.normal(B, C, rows * P, columns * P)


@pytest.mark.task("PatchEmbeddings")
def test_class_token_comes_first_and_all_get_positions(ex, draw, observe):
    config, images = config_and_images(ex, draw)
    embeddings = draw.weights(ex.PatchEmbeddings(config), *EMBEDDINGS)
    observe.call(embeddings, images, gives="the tokens")
    observe.call(embeddings.double(), images[:1].double(), gives="the tokens")
    observe.call(embeddings.half(), images[:1].half(), gives="the tokens")


@pytest.mark.task("PatchEmbeddings")
def test_embeddings_learn_on_the_device(ex, draw, observe, device):
    config, images = config_and_images(ex, draw, n_layers=1, P=6)
    embeddings = draw.weights(ex.PatchEmbeddings(config), *EMBEDDINGS)
    observe.gradients(embeddings.to(device), images.to(device), tolerance=2e-2)


def block_and_tokens(ex, draw):
    config, _ = config_and_images(ex, draw)
    return draw.weights(ex.ViTBlock(config), *BLOCK), draw.normal(*draw.sizes(2), config.d_model)


@pytest.mark.task("ViTBlock")
def test_block_is_pre_norm(ex, draw, observe):
    block, x = block_and_tokens(ex, draw)
    observe.call(block.double(), x.double(), gives="the output", tolerance=FINE)
    observe.call(block.half(), x.half(), gives="the output")


@pytest.mark.task("ViTBlock")
def test_block_learns_on_the_device(ex, draw, observe, device):
    block, x = block_and_tokens(ex, draw)
    observe.gradients(block.to(device), x.to(device), tolerance=2e-2)


@pytest.mark.task("ViT")
def test_logits_come_from_the_class_token(ex, draw, observe):
    config, images = config_and_images(ex, draw)
    model = draw.weights(ex.ViT(config), *MODEL)
    observe.call(model.double(), images.double(), gives="the logits", tolerance=FINE)
    observe.call(model.float().eval(), images[:1], gives="the logits")
    observe.call(model.half(), images[:1].half(), gives="the logits")


@pytest.mark.task("ViT")
def test_model_learns_on_the_device(ex, draw, observe, device):
    config, images = config_and_images(ex, draw, n_layers=1, P=6)
    model = draw.weights(ex.ViT(config), *MODEL)
    observe.gradients(model.to(device), images.to(device), tolerance=2e-2)


HINTS = {
    "patchify": [
        "As with heads in kata 04, one reshape is not enough: a patch's pixels are not neighbours "
        "in memory. Cut, reorder, and then join.",
        "Cut the height into [rows, P] and the width into [columns, P]. That makes six axes. "
        "Which two say which patch it is, and which three say where in the patch?",
        "Permute [B, C, rows, P, columns, P] to [B, rows, columns, C, P, P], keeping the two P "
        "in their order. Then join rows with columns, and the last three axes with each other.",
    ],
    "PatchEmbeddings": [
        "Cut, project, put the class token in front, and add the positions, in that order.",
        "N is the number of patches down times the number across. torch.cat does not broadcast, "
        "so the class token needs a batch axis and a token axis first.",
        "Keep the patch size on self. Expand the class token to [B, 1, D], and join it to the "
        "projected patches along the token axis. The positions broadcast over the batch.",
    ],
    "ViTBlock": [
        "Each of the block's two lines in the lesson is one pre-norm step from kata 09.",
        "The norm goes on the sublayer's input only. The residual is the tensor before the norm.",
        "Give both norms config.eps. Do one step on x with norm1 and the attention, and another "
        "on its result with norm2 and the ffn.",
    ],
    "ViT": [
        "Embed the pictures, run the blocks, and classify one token of each picture.",
        "Create each block in a loop, so that they are separate. The class token went in at the "
        "front of the token axis, and is still there.",
        "Take token 0 of every picture, to get [B, D]. Pass it through final_norm, which takes "
        "config.eps, and then through the classifier.",
    ],
}
