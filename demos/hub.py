"""Getting a pretrained model's files: from the Hugging Face Hub, or from a folder of the user's."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from grader.errors import KataError

T = TypeVar("T")


class Checkpoint:
    """Each file is fetched when it is first read, and stays in the Hub's usual cache."""

    def __init__(self, repository: str, folder: Path | None = None) -> None:
        if folder and not folder.is_dir():
            raise KataError(f"{folder} is not a folder. It should hold the files of {repository}.")
        self.repository, self.folder = repository, folder

    def json(self, name: str) -> dict[str, Any]:
        return self._read(name, lambda path: json.loads(Path(path).read_bytes()))

    def config(self, model_type: str) -> dict[str, Any]:
        config = self.json("config.json")
        if (found := config.get("model_type")) != model_type:
            raise KataError(f"This demo needs a {model_type} model, and that one is {found!r}.")
        return config

    def tensors(self) -> dict[str, Tensor]:
        return self._read("model.safetensors", load_file)

    def tokenizer(self) -> Tokenizer:
        tokenizer = self._read("tokenizer.json", Tokenizer.from_file)
        tokenizer.no_truncation()  # a demo says when a text is too long, and never cuts it
        tokenizer.no_padding()
        return tokenizer

    def _read(self, name: str, read: Callable[[str], T]) -> T:
        path = str(self.folder / name) if self.folder else self._fetch(name)
        if not Path(path).is_file():
            raise KataError(f"{self.folder} has no {name}. Copy it from {self.repository}.")
        try:
            return read(path)
        except Exception as error:  # each library has errors of its own, or plain Exception
            raise KataError(f"{path} cannot be read: {error}") from None

    def _fetch(self, name: str) -> str:
        if isinstance(cached := try_to_load_from_cache(self.repository, name), str):
            return cached
        try:
            print(f"Downloading {name} of {self.repository}{self._size(name)}", flush=True)
            return hf_hub_download(self.repository, name)
        except Exception as error:  # the Hub's client lets its HTTP library's errors through
            reason = str(error).partition("\n")[0][:200]
            raise KataError(
                f"{name} of {self.repository} could not be downloaded. Are you offline? To use a "
                f"copy that you have, add --model FOLDER.\n({reason})"
            ) from None

    def _size(self, name: str) -> str:
        """Only a courtesy. Its failure is left to the download, which has the client's retries."""
        try:
            size = get_hf_file_metadata(hf_hub_url(self.repository, name)).size
        except Exception:
            return ""
        return f", {size / 1e6:,.1f} MB" if size else ""


def require(settings: dict[str, Any], fixed: dict[str, Any]) -> None:
    """Refuse a setting that a kata has no switch for, since it would quietly give wrong output."""
    for name, needed in fixed.items():
        if (found := settings.get(name, needed)) != needed:
            raise KataError(f"That model's {name} is {found!r}, and yours needs {needed!r}.")


def block_names(block: dict[str, str], prefix: str, n_layers: int) -> dict[str, str]:
    """Our names and theirs for every block's layers, from those within one block."""
    return {
        f"blocks.{i}.{ours}": f"{prefix}.{i}.{theirs}"
        for i in range(n_layers)
        for ours, theirs in block.items()
    }


def layer_weights(tensors: dict[str, Tensor], layers: dict[str, str]) -> dict[str, Tensor]:
    """Each layer's weight and bias, under our name. `layers` maps our names to theirs."""
    return {
        f"{ours}.{kind}": tensors[f"{theirs}.{kind}"]
        for ours, theirs in layers.items()
        for kind in ("weight", "bias")
    }


def fill(module: nn.Module, weights: dict[str, Tensor]) -> None:
    """Set the parameters that a stub names. Any others are the learner's own, and stay."""
    for name, values in weights.items():
        try:
            parameter = module.get_parameter(name)
        except AttributeError:
            raise KataError(f"Your model has no parameter {name} for the checkpoint.") from None
        if parameter.shape != values.shape:
            shapes = f"{list(parameter.shape)} in your model and {list(values.shape)}"
            raise KataError(f"{name} is {shapes} in the checkpoint.")
        parameter.detach().copy_(values)
