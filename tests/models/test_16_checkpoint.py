"""Kata 16's reference against `transformers`, on ViT's published weights."""

import torch
from transformers import ViTForImageClassification, ViTImageProcessorPil

from demos.demo_ex16_vit import SAMPLE, read_picture, to_pixels
from demos.hub import Checkpoint
from demos.vit_weights import REPOSITORY, load
from solutions import ex16_vit


@torch.no_grad()
def test_logits_match_from_the_picture_on():
    picture = read_picture(SAMPLE)
    batch = ViTImageProcessorPil.from_pretrained(REPOSITORY)(picture, return_tensors="pt")
    wanted = ViTForImageClassification.from_pretrained(REPOSITORY).eval()(**batch).logits
    logits = load(ex16_vit, Checkpoint(REPOSITORY))(to_pixels(picture, 224))
    difference = (logits - wanted).abs().max().item()
    print(f"{REPOSITORY}: the logits differ by at most {difference:.1e}")
    assert difference < 1e-3
    assert logits.argmax() == wanted.argmax()
