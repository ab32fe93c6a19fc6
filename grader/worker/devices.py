"""Choosing the second device."""

import torch

from grader.worker import simulated


def second_device(gpu: bool) -> tuple[torch.device, str]:
    """The device and its name in reports. A real GPU never shares a process with the other."""
    if gpu and torch.cuda.is_available():
        return torch.device("cuda", 0), f"cuda ({torch.cuda.get_device_name(0)})"
    if gpu and torch.backends.mps.is_available():
        return torch.device("mps", 0), "mps"
    return simulated.register(), simulated.NAME
