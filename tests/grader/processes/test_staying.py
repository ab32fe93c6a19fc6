"""A learner's worker stays, and whatever the last code did, the next verdict equals a cold one."""

import psutil
import pytest
from support import COURSE, answer, cause, eventually, kata, solutions

from grader.errors import Cancelled
from grader.grading.setup import PRACTICE, open_grader

WRONG = answer("02", ("math.sqrt(d)", "math.sqrt(d + 1)"))
# A top-level line of the next code, which fails if anything is left over.
FRESH = """
import os, sys, threading, warnings, numpy, torch
assert not hasattr(torch, "been_here") and not hasattr(torch.Tensor, "been_here")
assert not torch.nn.modules.module._global_forward_hooks and torch.is_grad_enabled()
assert "BEEN_HERE" not in os.environ and "colorsys" not in sys.modules
assert not [t for t in threading.enumerate() if t.name == "leak"] and sys.getrecursionlimit() != 77
assert torch.nn.functional.softmax.__defaults__[0] is None and not torch.is_autocast_enabled("cpu")
assert torch.get_float32_matmul_precision() == "highest" and torch.backends.mkldnn.enabled
assert torch.tensor(1 / 3).__repr__() == "tensor(0.3333)" and os.path.isdir("exercises")
assert numpy.geterr()["divide"] == "warn"
warnings.warn("no error")
open(os.devnull, "w").close()
"""
MESSES = {
    "an attribute": "torch.been_here = True",
    "a method": "torch.Tensor.been_here = True",
    "a function": "math.sqrt = abs",
    "a built-in": "import builtins; builtins.isinstance = lambda *a, f=isinstance: f(*a)",
    "a default": "torch.nn.functional.softmax.__defaults__ = (0, 3, None)",
    "a hook": "torch.nn.modules.module.register_module_forward_hook(lambda *a: None)",
    "precision": "torch.set_float32_matmul_precision('medium')",
    "a backend": "torch.backends.mkldnn.enabled = False",
    "printing": "torch.set_printoptions(precision=1)",
    "autocast": "torch.autocast('cpu').__enter__()",
    "numpy's errors": "import numpy; numpy.seterr(all='raise')",
    "warnings": "import warnings; warnings.simplefilter('error')",
    "the environment": "import os; os.environ['BEEN_HERE'] = '1'",
    "the folder": "import os; os.chdir('..')",
    "an import": "import colorsys",
    "a thread": "import threading, time\n"
    "threading.Thread(target=time.sleep, args=[999], name='leak', daemon=True).start()",
    "a finaliser": "class Late:\n    def __del__(self, t=torch): t.been_here = True\nlate = Late()",
    "a crash": "import os; os._exit(3)",
    "an error": "1 / 0",
    "a hang": "while True: pass",
}


@pytest.fixture(scope="module", params=["forked", "spawned"])
def staying(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KATA_FORK", str(int(request.param == "forked")))
        with open_grader(COURSE, PRACTICE, time_limit=0.5) as grader:
            yield lambda source, choice="02", blame=True: grader.grade(
                kata(choice), solutions() | {kata(choice).name: source.encode()}, blame
            )


def process_of(staying, source=None, choice="02"):
    source = source or answer(choice)
    verdict = staying(f"{source}\nimport os; print(os.getpid())", choice)
    return int(next(task.printed.text for task in verdict.tasks if task.printed.text).split()[0])


def test_one_worker_serves_right_code_wrong_code_and_other_katas(staying):
    first = process_of(staying)
    wrong_layer = answer("06", ("x - mean", "x + mean"))  # with stand-ins, a trace and a search
    assert process_of(staying, wrong_layer, "06") == process_of(staying, choice="07") == first
    ordinary = "def set_seed(): torch.manual_seed(1)\nset_seed()\nrepr(torch.ones(2))"
    assert process_of(staying, answer("02", add=ordinary)) == first
    assert process_of(staying, WRONG) == process_of(staying) == first


# The check is the same on both, and a spawned worker takes seconds to replace.
CASES = [*(("forked", m) for m in MESSES), *(("spawned", m) for m in ["a thread", "a crash"])]


@pytest.mark.parametrize("staying, mess", CASES, indirect=["staying"], scope="module")
def test_nothing_reaches_the_next_verdict(staying, mess):
    cold = staying(WRONG + FRESH, blame=False)
    assert [task.status for task in cold.tasks] == ["passed", "failed"]
    staying(answer("02", add=MESSES[mess]))
    assert staying(WRONG + FRESH, blame=False) == cold


def test_random_numbers_start_afresh(staying):
    source = answer("02", add="print(torch.rand(3)); torch.manual_seed(5)")
    assert staying(source) == staying(source)


def test_files_can_be_written_again_after_a_search(staying, tmp_path):
    assert staying(WRONG).explained.blame.basis == "repair"
    assert staying(answer("02", add=f"open({str(tmp_path / 'log')!r}, 'w')")).status == "passed"


def test_endless_loop_has_its_line_and_leaves_no_process(staying):
    before = process_of(staying)
    verdict = staying(answer("02", ("    d = q", "    while True: pass  # here\n    d = q")))
    assert "# here" in cause(verdict).place.text
    assert process_of(staying) != before
    eventually(lambda: not psutil.pid_exists(before))


def test_job_that_nobody_wants_is_dropped_and_the_worker_stays(tmp_path):
    started = tmp_path / "started"
    slow = f"    open({str(started)!r}, 'w').close(); __import__('time').sleep(0.02)\n    B, T, D ="
    with open_grader(COURSE, PRACTICE) as grader:

        def staying(source, choice):
            return grader.grade(kata(choice), solutions() | {kata(choice).name: source.encode()})

        before = process_of(staying, choice="04")
        grader.judge.runner.cancelled = started.exists
        with pytest.raises(Cancelled):
            staying(answer("04", ("    B, T, D =", slow)), "04")
        grader.judge.runner.cancelled = bool
        assert process_of(staying, choice="04") == before
