"""Confining a worker on Linux: Landlock for files, seccomp for all else, and resource limits.

The fork server prepares a sandbox and watches it. The worker enters it before it reads its job,
while it is still a single thread, so every thread that it starts is confined too.
"""

import errno
import fcntl
import os
import resource
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from landlockpy import AccessFS, Ruleset

from grader.location import PACKAGE
from grader.sandbox.rules import Confinement
from grader.settings import FOR_SUBMITTED_CODE

MAX_THREADS = 64
MAX_FILES = 200
MAX_FILE_BYTES = 8 * 2**20
MAX_SCRATCH_BYTES = 32 * 2**20
MAX_OPEN_FILES = 64
CLONE_THREAD = 0x10000

READ = AccessFS.READ_FILE | AccessFS.READ_DIR
WRITE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
SCRATCH = READ | WRITE | AccessFS.MAKE_REG | AccessFS.MAKE_DIR
SCRATCH |= AccessFS.REMOVE_FILE | AccessFS.REMOVE_DIR | AccessFS.REFER
SYSTEM = "/lib /lib64 /usr/lib /usr/lib64 /usr/share/fonts /usr/share/zoneinfo /etc/ld.so.cache"
SYSTEM += " /dev/urandom /proc/cpuinfo /sys/devices/system/cpu"

# Every other system call fails. That rules out sockets, new processes, signals, tracing, changes
# of limits, and changes to a file's mode, owner or times, which Landlock does not cover.
SYSTEM_CALLS = """
    read readv pread64 write writev pwrite64 recvfrom sendto lseek close dup dup2 dup3 fsync
    fstat stat lstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate
    mmap munmap mremap mprotect madvise brk futex set_robust_list rseq membarrier sched_yield
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack setitimer getitimer alarm pause
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    poll ppoll select pselect6 restart_syscall exit exit_group getrandom uname sysinfo getrlimit
    getpid getppid gettid getuid geteuid getgid getegid getcpu sched_getaffinity
"""


class Sandbox:
    def __init__(self, rules: Confinement) -> None:
        self._rules, self._scratch = rules, ""
        if rules.user is None:
            self._readable, self._filter = list(_readable()), _system_call_filter()
            self._file_rules().close()  # the first takes longest, and so would in every worker

    def open(self) -> None:
        self._scratch = tempfile.mkdtemp(prefix="kata-scratch-")

    def close(self) -> None:
        try:
            os.rmdir(self._scratch)
        except OSError:
            # Unlike shutil.rmtree, these cope with folders of any depth and any mode.
            for command in ["chmod", "-R", "u+rwx"], ["rm", "-rf"]:
                subprocess.run([*command, self._scratch], stderr=subprocess.DEVNULL)

    def enter(self, keep: list[int]) -> None:
        """There is no way back. `keep` are the file descriptors to leave open."""
        for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, *keep}:
            os.closerange(descriptor, descriptor + 1)
        os.chdir(self._scratch)
        os.environ.clear()
        os.environ.update(
            FOR_SUBMITTED_CODE, HOME=self._scratch, TMPDIR=self._scratch, USER="student"
        )
        tempfile.tempdir, sys.dont_write_bytecode = self._scratch, True

        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        for kind, limit in {
            resource.RLIMIT_AS: in_use + self._rules.memory_mb * 2**20,
            resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
            resource.RLIMIT_NOFILE: MAX_OPEN_FILES,
            resource.RLIMIT_CORE: 0,
        }.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard),) * 2)

        if (user := self._rules.user) is not None:
            resource.setrlimit(resource.RLIMIT_NPROC, (MAX_THREADS, MAX_THREADS))
            os.chown(self._scratch, user, user)
            os.setgroups([])
            os.setgid(user)
            os.setuid(user)
            return
        with self._file_rules() as files:
            files.allow_path(self._scratch, SCRATCH)
            files.restrict()
        self._filter.load()

    def _file_rules(self) -> Ruleset:
        files = Ruleset()
        for path, access in self._readable:
            files.allow_path(path, access)
        files.allow_path(os.devnull, AccessFS.READ_FILE | WRITE)
        return files

    def is_over_limit(self, pid: int) -> bool:
        """For what resource limits cannot cap: threads under root, and the sum of many files."""
        if len(os.listdir(f"/proc/{pid}/task")) > MAX_THREADS:
            return True
        count, size, folders = 0, 0, [self._scratch]
        while folders:
            try:
                for entry in os.scandir(folders.pop()):
                    count, size = count + 1, size + entry.stat(follow_symlinks=False).st_size
                    if count > MAX_FILES or size > MAX_SCRATCH_BYTES:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
            except (FileNotFoundError, NotADirectoryError):
                continue  # the worker has just removed it
            except OSError:
                return True  # a folder that cannot be read could hide anything
        return False


def _readable() -> Iterator[tuple[Path, AccessFS]]:
    """Python, its installed packages and shared libraries, but no copy of the course in them."""
    packages = [path for path in sys.path if path.endswith("-packages")]
    python = [sysconfig.get_path("stdlib"), f"{sys.base_prefix}/lib", *packages, PACKAGE]
    courses = [Path(PACKAGE, "bundled"), *(Path(path, "grader", "bundled") for path in packages)]
    hidden = [path.resolve() for path in courses if path.exists()]
    waiting = list({Path(path).resolve() for path in python + SYSTEM.split()})
    while waiting:
        if (path := waiting.pop()) in hidden or not path.exists() or path.is_symlink():
            continue
        if any(path in course.parents for course in hidden):
            # Landlock cannot take a right away again, so allow what is beside the hidden folder.
            waiting += path.iterdir()
            yield path, AccessFS.READ_DIR
        else:
            yield path, READ if path.is_dir() else AccessFS.READ_FILE


def _system_call_filter() -> Any:
    import pyseccomp as seccomp

    def masked(position: int, mask: int, value: int) -> Any:
        return seccomp.Arg(position, seccomp.MASKED_EQ, mask, value)

    rules: list[tuple[Any, ...]] = [(name,) for name in SYSTEM_CALLS.split()]
    rules += [("clone", masked(0, CLONE_THREAD, CLONE_THREAD))]
    rules += [("prlimit64", seccomp.Arg(2, seccomp.EQ, 0))]  # reading a limit
    # Other commands can have the kernel signal another process, or lock a file.
    for command in fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD_CLOEXEC:
        rules += [("fcntl", seccomp.Arg(1, seccomp.EQ, command))]
    # Before Linux 6.2, Landlock would let a file opened for reading be truncated.
    for flags in (os.O_TRUNC, 0), (os.O_ACCMODE, os.O_WRONLY), (os.O_ACCMODE, os.O_RDWR):
        rules += [("openat", masked(2, *flags))]

    # ENOSYS makes libraries fall back, as from clone3 to clone.
    allowed = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))
    allowed.add_rule(seccomp.ERRNO(errno.ENOTTY), "ioctl")  # the refusal that Python expects
    for name, *conditions in rules:
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:  # some exist only on x86
            allowed.add_rule(seccomp.ALLOW, name, *conditions)
    return allowed
