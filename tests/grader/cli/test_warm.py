"""The warm process: never stale, private, and gone when it should be."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from support import ROOT, answer, cli, environment, eventually, write

from grader.cli.warm_link import SECRET_BYTES, call, read_card
from grader.files import write_atomically

LOOP = ("    d = q", "    open('looping', 'w').close()\n    while True: pass\n    d = q")


class Warm:
    def __init__(self, workspace, runtime):
        self.workspace, self.runtime = workspace, Path(runtime)
        self.env = {"KATA_WARM": "1", "XDG_RUNTIME_DIR": runtime}

    def test(self, choice="02", **env):
        return cli("test", choice, cwd=self.workspace, **self.env | env)

    def start(self, *args, **options):
        command = [sys.executable, "-P", "-m", "grader", *args]
        return subprocess.Popen(command, cwd=self.workspace, env=environment(**self.env), **options)

    def processes(self, module=""):
        found = psutil.process_iter(["cmdline"])
        lines = {process: " ".join(process.info["cmdline"] or []) for process in found}
        return [p for p, line in lines.items() if str(self.workspace) in line and module in line]

    def servers(self):
        return [process.pid for process in self.processes("warm_server")]


@pytest.fixture
def warm(workspace):
    with tempfile.TemporaryDirectory() as runtime:
        write(workspace, "02", answer("02"))
        yield (warm := Warm(workspace, runtime))
        if workspace.exists():
            cli("stop", cwd=workspace, **warm.env)
        eventually(lambda: not warm.processes())


def test_same_size_and_same_time_stamp_is_not_stale(warm):
    assert warm.test().returncode == 0
    servers = warm.servers()
    for operator, status in ("*", 1), ("/", 0), ("+", 1):
        path = write(warm.workspace, "02", answer("02", ("scores / m", f"scores {operator} m")))
        os.utime(path, (1, 1))
        assert warm.test().returncode == status
    assert warm.servers() == servers != []
    assert warm.test().stdout == warm.test(KATA_WARM="0").stdout


def test_prerequisite_solution_and_test_changes_are_seen(warm):
    write(warm.workspace, "03", answer("03"))
    assert "reference's" not in warm.test("03").stdout
    write(warm.workspace, "02", answer("02", ("sqrt", "exp")))
    assert "reference's 02" in warm.test("03").stdout

    (warm.workspace / "solutions/ex02_scaling.py").write_text(answer("02", ("sqrt", "exp")))
    assert warm.test().returncode == 0
    with (warm.workspace / "tests/test_ex02_scaling.py").open("a") as tests:
        tests.write("@pytest.mark.task('dot_scores')\ndef test_new(ex): assert 0, 'brand new'\n")
    assert "brand new" in warm.test().stdout


def test_grader_and_environment_changes_are_seen(warm, tmp_path):
    site = tmp_path / "site-packages"
    shutil.copytree(ROOT / "grader", site / "grader")
    warm.env["PYTHONPATH"] = str(site)
    assert "Green." in warm.test().stdout
    report = site / "grader/present/verdicts.py"
    report.write_text(report.read_text().replace("Green.", "Groen."))
    assert "Groen." in warm.test().stdout

    write(
        warm.workspace,
        "02",
        answer("02", ("import math", "from newly_installed import math")),
    )
    assert warm.test().returncode == 1
    (site / "newly_installed.py").write_text("import math")
    assert warm.test().returncode == 0
    eventually(lambda: len(warm.servers()) == 1)


def test_only_its_owner_can_reach_it(warm):
    warm.test()
    [folder] = warm.runtime.iterdir()
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [
        0o700,
        0o600,
        0o600,
    ]
    cli("stop", cwd=warm.workspace, **warm.env)
    eventually(lambda: not warm.processes())
    folder.chmod(0o777)
    assert (warm.test().returncode, warm.servers()) == (0, [])


def test_ctrl_c_stops_the_run_and_keeps_the_server(warm):
    warm.env["KATA_TIMEOUT"] = "1000"
    write(warm.workspace, "02", answer("02", LOOP))
    client = warm.start("test", "02")
    eventually((warm.workspace / "looping").exists)
    servers = warm.servers()
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130
    write(warm.workspace, "02", answer("02"))
    assert (warm.test().returncode, warm.servers()) == (0, servers)


def test_killed_server_leaves_no_orphans_and_is_replaced(warm):
    warm.env["KATA_TIMEOUT"] = "1000"
    write(warm.workspace, "02", answer("02", LOOP))
    client = warm.start("test", "02")
    eventually((warm.workspace / "looping").exists)
    old = warm.processes()
    write(warm.workspace, "02", answer("02"))
    os.kill(*warm.servers(), signal.SIGKILL)
    assert client.wait() == 0
    eventually(lambda: not set(old) & set(warm.processes()))
    for fork_server in warm.processes("fork_server"):
        fork_server.kill()
    assert warm.test().returncode == 0


def test_leaves_when_idle_or_when_the_workspace_is_gone(warm):
    assert warm.test(KATA_IDLE="0.5").returncode == 0
    eventually(lambda: not warm.processes())
    warm.test("01")
    assert warm.servers()
    shutil.rmtree(warm.workspace.rename(warm.workspace.with_name("gone")), ignore_errors=True)
    eventually(lambda: not warm.processes())


def test_watch(warm, tmp_path):
    log = tmp_path / "watch.log"
    watch = warm.start("watch", "02", stdin=subprocess.PIPE, stdout=log.open("w"), bufsize=0)

    def sees(words):
        eventually(lambda: words in log.read_text())

    sees("1 of ")
    draft = warm.workspace / "exercises/.draft"
    draft.write_text(answer("02", ("math.sqrt(d)", "d")))
    draft.replace(warm.workspace / "exercises/ex02_scaling.py")
    sees("divided by d itself")
    sees("For a hint: press h")
    for key, words in ("h", "scaled_scores, hint 1"), ("l", "gpu_parity"), ("n", "Write softmax"):
        watch.stdin.write(key.encode())
        sees(words)
    watch.stdin.write(b"q")
    assert watch.wait(30) == 0


@pytest.mark.parametrize("stays_warm", ["1", "0"])
def test_a_save_cancels_the_search(warm, tmp_path, stays_warm):
    log, file = tmp_path / "watch.log", warm.workspace / "exercises/ex02_scaling.py"
    # Only a search gives a function this name to call, and then this one waits to be cancelled.
    waits = (
        "import builtins, time\n    time.sleep(60 * hasattr(builtins, '__kata_note__'))\n    d ="
    )
    file.write_text(answer("02", ("math.sqrt(d)", "d"), ("d =", waits)))
    options = {"stdin": subprocess.PIPE, "stdout": log.open("w"), "bufsize": 0}
    warm.env["KATA_WARM"] = stays_warm
    watch = warm.start("watch", "02", **options)
    eventually(lambda: "divided by d itself" in log.read_text())
    write_atomically(file, answer("02"))
    eventually(lambda: "Green." in log.read_text())
    assert "For a hint" not in log.read_text(), "the first run went on to its end"
    watch.stdin.write(b"q")
    assert watch.wait(30) == 0


def test_caller_without_the_secret_gets_nothing(warm):
    warm.test()
    [card] = filter(None, map(read_card, warm.runtime.glob("*/*")))
    stranger = call((card[0], bytes(SECRET_BYTES), b""), "")  # this request would end the process
    with contextlib.suppress(ConnectionResetError):
        assert stranger.recv(1) == b""
    stranger.close()
    servers = warm.servers()
    assert (warm.test().returncode, warm.servers()) == (0, servers)


def test_with_no_fork_it_is_warm_and_leaves_no_orphans(warm):
    warm.env |= {"KATA_FORK": "0", "KATA_TIMEOUT": "1000"}
    write(warm.workspace, "02", answer("02", add="import os; print('process', os.getpid())"))
    assert warm.test().stdout == warm.test().stdout != warm.test(KATA_WARM="0").stdout
    write(warm.workspace, "02", answer("02", LOOP))
    client = warm.start("test", "02")
    eventually((warm.workspace / "looping").exists)
    assert len(warm.processes("spawned")) == 2  # the one that loops, and its spare
    client.kill()
    os.kill(*warm.servers(), signal.SIGKILL)
    client.wait()
    eventually(lambda: not warm.processes())
