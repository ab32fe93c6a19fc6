"""Choosing the second device."""

import functools

import torch

from grader.worker import simulated


def second_device(gpu: bool) -> tuple[torch.device, str]:
    """The device and its name in reports. A real GPU never shares a process with the other."""
    if not gpu or obstacle():
        return simulated.register(), simulated.NAME
    torch.manual_seed(0)  # the GPU has a generator of its own
    return _gpu()


@functools.cache
def obstacle() -> str:
    """Why no GPU can be used. A card that is too old for this torch still says that it is there."""
    if not (torch.cuda.is_available() or torch.backends.mps.is_available()):
        is_built = torch.backends.cuda.is_built() or torch.backends.mps.is_built()
        return "torch finds none" if is_built else "this build of torch is for the CPU only"
    try:
        # This also loads the libraries whose first use is slow, before any test's time runs.
        images = torch.rand(1, 2, 4, 4, device=_gpu()[0], requires_grad=True)
        features = torch.nn.functional.conv2d(images, images)
        (images @ images + features).softmax(-1).square().sum().backward()
        images.cpu()
    except Exception as error:
        return str(error).strip().partition("\n")[0][:200] or type(error).__name__
    return ""


def tidy() -> None:
    """A worker that waits should not hold memory that the learner's own programs could use."""
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def _gpu() -> tuple[torch.device, str]:
    if torch.cuda.is_available():
        return torch.device("cuda", 0), f"cuda ({torch.cuda.get_device_name(0)})"
    return torch.device("mps", 0), "mps"
