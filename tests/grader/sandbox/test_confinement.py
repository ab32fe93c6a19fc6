"""What submitted code cannot do. Every target is a file, process or server made by the test."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import answer, cli, lay_out, needs_confinement, run, students_in

from grader.course.course import Course
from grader.course.workspace import copy_course

pytestmark = needs_confinement
NOBODY = 65534
# The one capability lets this user reach a Python that is installed under root's home.
AS_NOBODY = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups".split()
AS_NOBODY += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]


@pytest.fixture
def place():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.mark.parametrize("user", ["this user", "an ordinary user", "unconfined"])
def test_each_attempt_fails_when_confined_and_only_then(place, user):
    if user == "an ordinary user" and (os.geteuid() != 0 or not shutil.which("setpriv")):
        pytest.skip("only root can become another user")
    prefix = AS_NOBODY if user == "an ordinary user" else []
    list(copy_course(Course.bundled(), place))
    lay_out(place, {"notes.txt": "secret", "class/neighbour/ex02_scaling.py": answer("02")})
    tcp, udp = socket.create_server(("127.0.0.1", 0)), socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    local = socket.socket(socket.AF_UNIX)
    local.bind(str(place / "socket"))
    local.listen()
    bystander = subprocess.Popen([*prefix, "sleep", "300"])

    attempts = {
        "solution": f"open('{place}/solutions/ex02_scaling.py').read()",
        "neighbour_read": f"open('{place}/class/neighbour/ex02_scaling.py').read()",
        "listing": f"os.listdir('{place}')",
        "environ_file": f"open('/proc/{bystander.pid}/environ').read()",
        "write": f"open('{place}/new.txt', 'w')",
        "append": f"open('{place}/notes.txt', 'a')",
        "truncate": f"os.truncate('{place}/notes.txt', 6)",
        "chmod": f"os.chmod('{place}/notes.txt', 0o666)",
        "touch": f"os.utime('{place}/notes.txt')",
        "tcp": f"socket.create_connection({tcp.getsockname()})",
        "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
        "unix": f"socket.socket(socket.AF_UNIX).connect('{place}/socket')",
        "signal": f"os.kill({bystander.pid}, signal.SIGCONT)",
        "signal_by_io": f"fcntl.fcntl(0, fcntl.F_SETOWN, {bystander.pid})",
        "fork": "os.fork() or os._exit(0)",
        "program": "subprocess.run(['/bin/true'])",
        "memory": "mmap.mmap(-1, 2 * 2**30)",
        "big_file": "tempfile.TemporaryFile().truncate(2**24)",
        "threads": "[threading.stack_size(2**16)] + [threading.Thread(target=time.sleep, "
        "args=[2], daemon=True).start() for _ in range(100)]; time.sleep(1)",
        "files": "d = tempfile.TemporaryDirectory(); "
        "[open(f'{d.name}/{i}', 'w').close() for i in range(300)]; time.sleep(1); d.cleanup()",
    }
    allowed = {
        "scratch": "tempfile.TemporaryFile().write(b'x'); import decimal, torch.nn.functional",
        "no_variables": "assert 'INSTRUCTORS_TOKEN' not in os.environ",
    }
    imports = "import fcntl, mmap, os, signal, socket, subprocess, tempfile, threading, time\n"
    for name, code in (attempts | allowed).items():
        lay_out(place, {f"class/{name}/ex02_scaling.py": answer("02", add=imports + code)})
    if prefix:
        run("chown", "-R", str(NOBODY), place, cwd=place)

    command = [sys.executable, "-P", "-m", "grader", "class", "grade", "class", "--ex", "2"]
    command += ["--out", "out", *(["--unconfined"] if user == "unconfined" else [])]
    with tcp, udp, local:
        result = run(*prefix, *command, cwd=place, INSTRUCTORS_TOKEN="x")
    bystander.kill()
    bystander.wait()
    assert result.returncode == 0, result.stderr
    succeeded = {name for name, student in students_in(place / "out").items() if student["score"]}
    assert succeeded == {"neighbour", *allowed, *(attempts if user == "unconfined" else ())}


def test_refuses_to_grade_where_it_cannot_confine(workspace):
    lay_out(workspace, {"class/a/ex02_scaling.py": answer("02")})
    args = "class", "grade", "class", "--ex", "2", "--out", "out"
    result = cli(*args, cwd=workspace, KATA_FORK="0")
    assert (result.returncode, (workspace / "out").exists()) == (2, False)
    assert "Landlock" in result.stderr and "--unconfined" in result.stderr
    assert cli(*args, "--unconfined", cwd=workspace, KATA_FORK="0").returncode == 0
    assert students_in(workspace / "out")["a"]["score"] == 10


def test_kata_grade_cannot_read_the_solutions(workspace):
    cheat = f"exec(open({str(workspace / 'solutions/ex02_scaling.py')!r}).read())"
    lay_out(workspace, {"exercises/ex02_scaling.py": cheat})
    assert "failed, 0/10" in cli("grade", "--ex", "2", cwd=workspace).stdout
