"""A module's parameters, by the names that the stub gave them."""

from collections.abc import Iterator

from torch import nn

from grader.worker.signals import Missing

PARTS = "_kata_parts"  # kept on the module, so that it survives `deepcopy`


def named_parameters(module: nn.Module) -> dict[str, nn.Parameter]:
    """Those under the parts that `draw.weights` was given, or all of them. Sorted by name."""
    parts = getattr(module, PARTS, ())
    found = {} if parts else dict(_walk(module, ""))
    for name in parts:
        if not hasattr(module, name):
            own = [*module._modules, *module._parameters, *module._buffers, *vars(module)]
            raise Missing(f"{type(module).__name__}.{name}", (n for n in own if n != "training"))
        found |= _walk(getattr(module, name), name)
    return dict(sorted(found.items()))


def _walk(part: object, path: str) -> Iterator[tuple[str, nn.Parameter]]:
    if isinstance(part, nn.Parameter):
        yield path, part
    elif isinstance(part, nn.Module):
        children = [*part._parameters.items(), *part._modules.items()]
        for index, (name, child) in enumerate(children):
            # A Sequential's layers go by position, whether or not they were given names.
            step = index if type(part) is nn.Sequential else name
            yield from _walk(child, f"{path}.{step}".lstrip("."))
