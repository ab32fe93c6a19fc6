"""Refusing built-ins at run time, under whatever name they are called."""

import contextlib
import functools
import pkgutil
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import pytest
import torch

from grader.worker.signals import UsedBuiltIn

# Every spelling in Python ends at one of these operators, or at a dotted name written in Python.
FAMILIES = {
    "linear": "linear mkldnn_linear",
    "softmax": "_softmax _softmax.out _log_softmax _log_softmax.out _safe_softmax _masked_softmax"
    " _sparse_softmax _sparse_log_softmax",
    "attention": "scaled_dot_product_attention _scaled_dot_product_attention_math"
    " _scaled_dot_product_flash_attention_for_cpu _native_multi_head_attention"
    " _transformer_encoder_layer_fwd torch.nn.functional.multi_head_attention_forward",
    "normalisation": "native_layer_norm native_group_norm native_batch_norm"
    " _native_batch_norm_legit.no_stats instance_norm rms_norm _fused_rms_norm",
}
GPUS = {"CUDA": torch.backends.cuda.is_built(), "MPS": torch.backends.mps.is_built()}
BACKENDS = ["CPU", "PrivateUse1", *filter(GPUS.get, GPUS)]
LAYOUTS = ["SparseCPU", "MkldnnCPU"]


def _refuse(family: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise UsedBuiltIn(family)


def _stand_in(*args: Any, _refuse: Any, **kwargs: Any) -> None:
    _refuse()


@contextlib.contextmanager
def refusing(families: Iterable[str]) -> Iterator[None]:
    """Swap the implementations themselves, which aliases, threads and TorchScript all share.

    A name that is not in `FAMILIES` stands for itself, such as `gelu`.
    """
    with (
        torch.library._scoped_library("aten", "IMPL") as kernels,
        pytest.MonkeyPatch.context() as m,
    ):
        for family in families:
            refuse = functools.partial(_refuse, family)
            for name in FAMILIES.get(family, family).split():
                if name.startswith("torch."):
                    function = pkgutil.resolve_name(name)
                    m.setattr(function, "__code__", _stand_in.__code__)
                    m.setattr(function, "__kwdefaults__", {"_refuse": refuse})
                    continue
                if not hasattr(torch.ops.aten, name.partition(".")[0]):
                    known = ", ".join(FAMILIES)
                    raise ValueError(f"refuse({name!r}) names no operator, nor one of {known}")
                with warnings.catch_warnings(action="ignore"):  # torch warns of each override
                    for backend in BACKENDS:
                        kernels.impl(name, refuse, backend)
                        kernels.impl(name, refuse, f"Autograd{backend}")
                    for layout in LAYOUTS:
                        kernels.impl(name, refuse, layout)
        yield
