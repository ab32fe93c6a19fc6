"""A second device for machines with no GPU: real values, and CUDA's rules about mixing devices.

A tensor on it wraps a CPU tensor. The `meta` device would not do: it has no values, and lets CPU
tensors into matmul and embedding.
"""

import copy
import functools
import sys
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "simulated"
DATA = vars(torch._C.TensorBase)["data"]
aten = torch.ops.aten
# CUDA lets these take their indices from the CPU.
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# These only set a flag, which a wrapper would lose. So they do the work instead.
LAZY = {aten._conj.default: aten._conj_physical.default, aten._neg_view.default: aten.neg.default}
_registrations: list[torch.library.Library] = []  # a library unregisters when it is collected


class SimulatedTensor(Tensor):
    values_on_cpu: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, values: Tensor) -> "SimulatedTensor":
        tensor = Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=torch.device(NAME, 0),
        )
        tensor.values_on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        return _run_on_cpu(op, *args, **kwargs or {})

    def tolist(self) -> Any:
        return self.values_on_cpu.tolist()

    def numpy(self, *, force: bool = False) -> Any:
        if not force:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy.")
        return self.values_on_cpu.numpy(force=True)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        twin = SimulatedTensor(self.values_on_cpu.clone())
        twin.requires_grad_(self.requires_grad)
        twin.__dict__ = copy.deepcopy(self.__dict__, memo) | {"values_on_cpu": twin.values_on_cpu}
        return twin

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.dim() == 0 else repr(self)

    def __repr__(self) -> str:  # type: ignore[override]
        return f"{repr(self.values_on_cpu)[:-1]}, device='{self.device}')"


def _unwrap(value: Any, on_cpu: list[Tensor]) -> Any:
    """The value with CPU tensors for simulated ones. Those already on the CPU are noted."""
    if isinstance(value, SimulatedTensor):
        return value.values_on_cpu
    if isinstance(value, Tensor):
        on_cpu.append(value)
    elif isinstance(value, list | tuple):
        return [_unwrap(item, on_cpu) for item in value]
    return value


def _wrap(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_wrap, value))
    if not isinstance(value, Tensor):
        return value
    if torch.is_inference_mode_enabled() and not value.is_inference():
        with torch.inference_mode(False):  # a view of an ordinary tensor stays ordinary
            return SimulatedTensor(value)
    return SimulatedTensor(value)


def _refuse_mixed_devices(op: Any, args: Any, on_cpu: list[Tensor]) -> None:
    if op.overloadpacket is aten.copy_:
        return
    takes_indices = op.overloadpacket in INDEXING and isinstance(args[0], SimulatedTensor)
    for operand in on_cpu:
        if takes_indices and any(operand is index for index in args[1]):
            continue
        # A CPU tensor with no axes counts as a plain number, unless it is written to.
        if operand.dim() > 0 or (op._schema.is_mutable and operand is args[0]):
            raise RuntimeError(
                "Expected all tensors to be on the same device, "
                f"but found at least two devices, {NAME}:0 and cpu!"
            )


def _run_on_cpu(op: Any, *args: Any, **kwargs: Any) -> Any:
    on_cpu: list[Tensor] = []
    plain_args = _unwrap(args, on_cpu)
    plain_kwargs = {name: _unwrap(value, on_cpu) for name, value in kwargs.items()}
    if on_cpu:
        _refuse_mixed_devices(op, args, on_cpu)
    if (target := kwargs.get("device")) is not None:
        plain_kwargs["device"] = "cpu"
    result = LAZY.get(op, op)(*plain_args, **plain_kwargs)
    if op._schema.is_mutable and isinstance(result, Tensor):
        written = kwargs["out"] if "out" in kwargs else args[0]
        if isinstance(written, SimulatedTensor) and _layout(written) != _layout(result):
            _copy_layout(written, result)
        return written
    return result if target is not None and target.type == "cpu" else _wrap(result)


def _set_data(tensor: Tensor, new: Tensor) -> None:
    """`tensor.data = new`, across devices too. This is how `module.to` keeps tied weights tied."""
    if not isinstance(tensor, SimulatedTensor) and not isinstance(new, SimulatedTensor):
        DATA.__set__(tensor, new)
        return
    twin = new.detach()
    if isinstance(tensor, nn.Parameter):
        twin = nn.Parameter(twin, requires_grad=False)
    twin.requires_grad_(tensor.requires_grad)
    if tensor.grad is not None:
        twin.grad = tensor.grad.to(new)
    # torch.utils.swap_tensors would refuse while an old graph holds the tensor; a GPU does not.
    tensor.__class__, twin.__class__ = twin.__class__, tensor.__class__
    tensor.__dict__, twin.__dict__ = twin.__dict__, tensor.__dict__
    torch._C._swap_tensor_impl(tensor, twin)


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tensor.shape, tensor.stride()


def _copy_layout(wrapper: Tensor, values: Tensor) -> None:
    """Follow an in-place change of shape, such as `unsqueeze_`."""
    with torch.utils._mode_utils.no_dispatch(), torch._C._PreserveDispatchKeyGuard():
        torch._C._set_meta_in_tls_dispatch_include(True)
        wrapper.set_(SimulatedTensor(values).untyped_storage(), *_layout(values))


def _copy_from(source: Tensor, target: SimulatedTensor, non_blocking: bool = False) -> Tensor:
    target.values_on_cpu.copy_(getattr(source, "values_on_cpu", source))
    return target


def _spare_dtensor_import() -> None:
    """On first meeting a subclass, torch imports 500 modules to ask whether it is a DTensor.

    It asks once and remembers the class, so a stand-in need only be there for that moment.
    """
    name = "torch.distributed.tensor"
    if name not in sys.modules:
        sys.modules[name] = SimpleNamespace(DTensor=type("DTensor", (), {}))  # type: ignore[assignment]
        torch.zeros(1).to(NAME).neg()
        del sys.modules[name]


@functools.cache
def register() -> torch.device:
    """Add the device to this process, for good. Never do so beside a real GPU that is in use."""
    _setup_privateuseone_for_python_backend(NAME)
    fallback = torch.library.Library("_", "IMPL")
    fallback.fallback(_run_on_cpu, "PrivateUse1")
    # `torch.tensor` bypasses the subclass and the fallback, to make a tensor and to read others.
    kernels = torch.library.Library("aten", "IMPL")
    for op in (
        aten.empty_strided.default,
        aten.empty.memory_format,
        aten._local_scalar_dense.default,
    ):
        kernels.impl(op, functools.partial(_run_on_cpu, op), "PrivateUse1")
    kernels.impl("_copy_from", _copy_from, "PrivateUse1")
    _registrations.extend([fallback, kernels])
    Tensor.data = property(DATA.__get__, _set_data)  # type: ignore[assignment]
    torch._has_compatible_shallow_copy_type = lambda *tensors: True
    # Backward stays on the calling thread, where the time limit and the tracer can see it.
    torch.autograd.set_multithreading_enabled(False)
    _spare_dtensor_import()
    return torch.device(NAME, 0)
