"""A parity table, by device and dtype."""

import copy
from typing import Any

import torch
from matplotlib.figure import Figure

from grader.settings import may_use_gpu
from grader.worker.devices import second_device

DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


@torch.no_grad()
def demo(ex: Any, figure: Figure) -> None:
    device, name = second_device(may_use_gpu())
    encoder, tokens = ex.Encoder(100, 64, 4, 128, 4).eval(), torch.randint(100, (4, 32))
    exact = copy.deepcopy(encoder).double()(tokens)

    errors: dict[str, list[float]] = {"cpu": [], name: []}
    print(f"The second device is {name}.")
    if device.type == "simulated":
        print("It computes on the CPU, so expect a gap of 0. A real GPU's is small, but not 0.")
    print("\n                error against float64")
    print("  dtype          on cpu  on the other  parity_gap")
    for label, dtype in DTYPES.items():
        model = copy.deepcopy(encoder).to(dtype)
        gap = ex.parity_gap(model, tokens, device)
        for place, found in zip([torch.device("cpu"), device], errors.values(), strict=True):
            output = model.to(place)(tokens.to(place)).cpu()
            found.append((output.double() - exact).abs().max().item())
        print(f"  {label:8}  {errors['cpu'][-1]:11.1e}  {errors[name][-1]:12.1e}  {gap:10.1e}")

    axes = figure.subplots()
    for shift, (where, found) in zip([-0.2, 0.2], errors.items(), strict=True):
        bars = axes.bar([i + shift for i in range(len(DTYPES))], found, width=0.4, label=where)
        axes.bar_label(bars, fmt="%.1e")
    axes.set_xticks(range(len(DTYPES)), DTYPES)
    axes.set(yscale="log", xlabel="dtype", ylabel="largest error against float64")
    axes.set_title("The encoder's rounding error, by device and dtype")
    axes.margins(y=0.12)
    axes.legend()
