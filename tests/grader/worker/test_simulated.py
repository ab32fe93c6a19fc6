"""The simulated device accepts what CUDA accepts, and refuses what CUDA refuses."""

import sys

from support import ROOT, answer, run

# Registration is for the life of a process, so these run in one of their own.
SCRIPT = """
import copy, pytest, torch
from torch import nn
from grader.worker import simulated

device = simulated.register()
plain = torch.arange(24.0).reshape(2, 3, 4)
x = plain.to(device)

def assign(t):
    t = t.clone()
    t[0, :2], t[1] = 1, torch.ones(3, 4)
    t[t > 5], t[[0], [1]] = 2, 7
    return t

for f in [
    assign,
    lambda t: torch.complex(t, t + 1) * torch.complex(t, t).conj(),
    lambda t: torch.complex(t, t).conj().imag + 1,
    torch.inference_mode()(lambda t: (t[:, -1:] + 1)[0].t()),
    lambda t: t + torch.tensor([1, 2, 3, 4], device=t.device),
    lambda t: t + t.new_tensor([1.0]) + t.new_zeros(4) + torch.ones(4).to(t) + torch.tensor(2.0),
    lambda t: torch.tensor([t.max(), t[0, 0, 1]], device=t.device),
    lambda t: t[..., :3] @ torch.eye(3, device=t.device).tril(),
    lambda t: t[[1, 0]][:, torch.tensor([2])],
    lambda t: t.clone().unsqueeze_(0).transpose_(1, 2),
    lambda t: copy.deepcopy(t).half(),
    lambda t: torch.einsum("btd,bsd->bts", t, t)[:, : t[0, 0, 2].long()],
]:
    assert f(x).device == device and f(x).tolist() == f(plain).tolist()

for f in [
    lambda: x + torch.ones(4),
    lambda: x @ torch.ones(4, 2),
    lambda: torch.cat([x, plain]),
    lambda: x.masked_fill(torch.ones(4, dtype=torch.bool), 0),
    lambda: nn.functional.embedding(torch.tensor([0]), x[0]),
    lambda: plain[torch.tensor([0], device=device)],
    lambda: nn.Linear(4, 4)(x),
]:
    with pytest.raises(RuntimeError, match="same device"):
        f()
with pytest.raises(TypeError):
    x.numpy()

model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
weight = model[1].weight = model[0].weight
old_graph = model(plain)
model(plain).sum().backward()
expected = weight.grad.clone()
model.to(device).zero_grad()
model(x).sum().backward()
twin = copy.deepcopy(model).half()
assert twin(x.half()).dtype == torch.float16 and weight.dtype == torch.float32
assert model.cpu()[1].weight is weight is model[0].weight and weight.is_cpu
assert torch.allclose(weight.grad, expected)
"""


def test_simulated_device():
    result = run(sys.executable, "-c", SCRIPT, cwd=ROOT)
    assert result.returncode == 0, result.stderr


def test_report_names_the_device(grade, monkeypatch):
    monkeypatch.setenv("KATA_GPU", "0")
    assert grade("07", answer("07")).device == "simulated"


def test_tolerance_allows_for_tf32(grade):
    # TF32 keeps 10 bits of each operand's mantissa in a matrix product.
    tf32 = """
    def coarse(t):
        return t + (t.half().float() - t).detach() if t.dtype == torch.float32 else t
    exact = nn.Linear.forward
    def forward(self, x):
        if x.is_cpu:
            return exact(self, x)
        return coarse(nn.functional.linear(coarse(x), coarse(self.weight), self.bias))
    nn.Linear.forward = forward
    """
    assert grade("07", answer("07", add=tf32)).status == "passed"
