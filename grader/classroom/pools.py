"""Where jobs run: on this machine's cores, or on a Dask cluster."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor

from grader.classroom.marking import Settings, close_graders
from grader.classroom.tuning import tune_process
from grader.errors import KataError, needs_extra


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def local_pool(jobs: int) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many jobs it runs at once."""
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, context, _follow, (lifeline,))
    try:
        yield pool, jobs
    finally:
        held.close()
        pool.shutdown(cancel_futures=True)


def _follow(lifeline: multiprocessing.connection.Connection) -> None:
    """Leave at once when the parent is done, interrupted or killed. Its workers go with it."""

    def wait() -> None:
        lifeline.poll(None)
        close_graders()
        os._exit(0)

    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@contextlib.contextmanager
def dask_pool(address: str, settings: Settings) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise needs_extra("--scheduler", "cluster") from None
    try:
        client = Client(address, timeout=10)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise KataError(f"No Dask scheduler with workers answers at {address}: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        finally:
            with contextlib.suppress(OSError):
                client.run(close_graders, settings, on_error="ignore")
