"""ViT's published weights, in the learner's model, label a picture."""

import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from demos.hub import Checkpoint
from demos.vit_weights import REPOSITORY, load
from grader.errors import KataError

SAMPLE = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
GUESSES = 5


def read_picture(path: Path) -> Image.Image:
    """The picture as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    try:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
        if picture.mode.startswith("I"):  # 16-bit grey, which convert would clip and not scale
            picture = Image.fromarray((np.asarray(picture) // 257).clip(0, 255).astype(np.uint8))
        white = Image.new("RGBA", picture.size, "white")
        return Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")
    except UnidentifiedImageError:
        raise KataError(f"{path} is not a picture that can be read. Try a JPEG or a PNG.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise KataError(f"{path} cannot be read: {reason}") from None


def to_pixels(picture: Image.Image, size: int) -> Tensor:
    """-> [1, 3, size, size], from -1 to 1, as ViT saw its pictures in training."""
    resized = np.array(picture.resize((size, size), Image.Resampling.BILINEAR))
    return torch.from_numpy(resized).permute(2, 0, 1)[None].contiguous() / 127.5 - 1


def demo(ex: Any, figure: Figure, file: Path = SAMPLE, model: Path | None = None) -> None:
    picture = read_picture(file)
    checkpoint = Checkpoint(REPOSITORY, model)
    vit, settings = load(ex, checkpoint), checkpoint.config("vit")
    if settings["num_channels"] != 3:
        raise KataError("This demo needs a model of colour pictures, with 3 channels.")
    size, side = settings["image_size"], settings["patch_size"]
    pixels, across = to_pixels(picture, size), size // side
    everything = vit(pixels)[0].softmax(-1)
    best = everything.topk(min(GUESSES, len(everything)))
    classes, shares = settings.get("id2label", {}), best.values.tolist()
    names = [classes.get(str(i), f"class {i}").split(",")[0] for i in best.indices.tolist()]

    account = (
        f"{file.name}, {picture.width} x {picture.height}, is resized to {size} x {size} and cut "
        f"into {across**2} patches. The likeliest of the model's {len(everything)} classes:"
    )
    print(textwrap.fill(account, 80))
    for name, share in zip(names, shares, strict=True):
        print(f"  {share:6.1%}  {name}")

    left, right = figure.subplots(1, 2)
    tiles = (ex.patchify(pixels, side)[0].reshape(-1, 3, side, side) + 1) / 2
    framed = torch.nn.functional.pad(tiles, (1, 1, 1, 1), value=1)
    mosaic = torch.cat([torch.cat(list(row), dim=2) for row in framed.split(across)], dim=1)
    left.imshow(mosaic.permute(1, 2, 0).clamp(0, 1).numpy(), extent=(0, across, across, 0))
    left.set(title=f"The {across**2} patches, from patchify", xlabel="column", ylabel="row")
    right.bar_label(right.barh(range(len(names)), shares), fmt="{:.1%}", padding=2)
    right.set_yticks(range(len(names)), names, parse_math=False)
    right.set(title="What the class token says", xlabel="probability", xlim=(0, 1.15))
    right.invert_yaxis()
