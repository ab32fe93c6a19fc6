"""What the demos that train a model share."""

from pathlib import Path

import torch

from grader.errors import KataError


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.mps.is_available() else "cpu")


def read_text(file: Path, most: int) -> str:
    """The user's text, which may be at most `most` characters long."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(most + 1)
    except OSError as error:
        raise KataError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise KataError(f"{file} is not UTF-8 text.") from None
    if len(text) > most:
        raise KataError(f"{file} is too long. Give at most {most:,} characters.")
    return text
