"""Kata 16's reference against torch's unfold and a tiny ViT, and its demo's reading of pictures."""

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import ViTConfig, ViTForImageClassification

from demos.demo_ex16_vit import SAMPLE, read_picture
from demos.hub import Checkpoint
from demos.vit_weights import load
from grader.errors import KataError
from solutions import ex16_vit


def test_patches_match_unfold():
    images = torch.randn(2, 5, 12, 21)
    wanted = torch.nn.functional.unfold(images, 3, stride=3).mT
    assert torch.equal(ex16_vit.patchify(images, 3), wanted)


def test_logits_match_transformers(tmp_path):
    torch.manual_seed(0)
    config = ViTConfig(
        image_size=20,
        patch_size=4,
        hidden_size=14,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=17,
        num_labels=11,
        layer_norm_eps=0.01,
    )
    theirs = ViTForImageClassification(config).eval()
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    theirs.save_pretrained(tmp_path)
    ours = load(ex16_vit, Checkpoint("tiny", tmp_path)).double()
    images = torch.randn(6, 3, 20, 20).double()
    torch.testing.assert_close(ours(images), theirs.double()(images).logits)


@pytest.mark.parametrize(
    ("mode", "stored", "name", "options", "seen"),
    [
        ("RGBA", (9, 9, 9, 0), "clear.png", {}, (255, 255, 255)),
        ("RGBA", (1, 2, 3, 255), "solid.png", {}, (1, 2, 3)),
        ("LA", (0, 51), "faint.png", {}, (204, 204, 204)),
        ("P", 0, "palette.png", {"transparency": 0}, (255, 255, 255)),
        ("L", 70, "grey.png", {}, (70, 70, 70)),
        ("I;16", 70 * 257, "deep.png", {}, (70, 70, 70)),
        ("CMYK", (255, 0, 0, 0), "print.tiff", {}, (0, 255, 255)),
    ],
)
def test_every_kind_of_picture_becomes_rgb(tmp_path, mode, stored, name, options, seen):
    Image.new(mode, (3, 2), stored).save(tmp_path / name, **options)
    assert read_picture(tmp_path / name).getpixel((0, 0)) == seen


def test_a_photo_is_turned_upright(tmp_path):
    upright, exif = read_picture(SAMPLE), Image.Exif()
    exif[0x0112] = 6  # the orientation: turn clockwise to view
    upright.rotate(90, expand=True).save(tmp_path / "photo.jpg", exif=exif, quality=95)
    seen = np.asarray(read_picture(tmp_path / "photo.jpg"), float)
    assert np.abs(seen - np.asarray(upright)).mean() < 3


def test_unreadable_files_are_explained(tmp_path):
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.jpg").write_bytes(SAMPLE.read_bytes()[:5000])
    for name in "empty.png", "cut.jpg", "missing.png", ".":
        with pytest.raises(KataError, match="be read"):
            read_picture(tmp_path / name)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_through_twelve_blocks(dtype):
    torch.manual_seed(0)
    model = ex16_vit.ViT(ex16_vit.ViTConfig(d_model=16, n_heads=2, hidden_dim=32))
    torch.nn.init.normal_(model.embeddings.positions, std=0.2)
    images = torch.randn(1, 3, 224, 224).to(dtype)
    ours = model.to(dtype)(images)
    exact = model.double()(images.double())
    assert (ours - exact).norm() < 3 * torch.finfo(dtype).eps * exact.norm()
