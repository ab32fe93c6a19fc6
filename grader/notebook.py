"""What a kata's notebook calls: `start` once, and `check` after each task."""

import atexit
import os
import sys
from pathlib import Path
from typing import Any

from rich.console import Console

from grader.course.cells import script
from grader.errors import GraderFault
from grader.practice.notebooks import NotebookChecker
from grader.present.messages import message
from grader.present.terminal import Terminal
from grader.present.verdicts import blamed, under_a_cell

_checker: NotebookChecker | None = None
_cell_ids: dict[int, str] = {}  # by execution count, where the front end sends them


def start(kata_id: str) -> None:
    """Get the grader ready, and make earlier katas importable for the learner's own experiments."""
    global _checker
    if _checker:
        _checker.grader.close()
    elif shell := _shell():
        shell.events.register("post_run_cell", _note_cell)
    _checker = NotebookChecker(kata_id)
    atexit.register(_checker.grader.close)
    _checker.offer_earlier_katas()


def check(task_name: str) -> float:
    """Test a task as it was last run in this notebook. Returns its score, which nbgrader reads."""
    if _checker is None:
        raise RuntimeError("Run the first code cell of this notebook, and then this one again.")
    found = _checker.check(task_name, _history(), _notebook_name())
    if found.task.score is None:
        raise GraderFault(message(found.task)[0])
    terminal = Terminal(Console(width=100, color_system="standard", force_jupyter=False))
    terminal.show(under_a_cell(terminal, found))
    terminal.show(blamed(terminal, _checker.blame(found.task)))
    return float(min(found.task.score, found.task.max_score))


def _shell() -> Any:
    return "IPython" in sys.modules and sys.modules["IPython"].get_ipython()


def _note_cell(result: Any) -> None:
    if cell_id := getattr(result and result.info, "cell_id", None):
        _cell_ids[result.execution_count] = cell_id


def _history() -> bytes:
    """What has run, less what a cell held before it was edited and run again."""
    runs = {}
    for _, count, code in _shell().history_manager.get_range():
        runs[_cell_ids.get(count, code)] = count, code
    return script((f"[{count}]", code) for count, code in sorted(runs.values()))


def _notebook_name() -> str:
    """As VS Code or Jupyter gives it."""
    names = _shell().user_ns
    return Path(names.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")).name
