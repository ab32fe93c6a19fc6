"""Where things are. The warm client imports this, so it stays clear of slow imports."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PACKAGE = os.path.dirname(os.path.realpath(__file__))


def find_workspace() -> str | None:
    """The nearest folder, from the current one upwards, whose `tests/` holds katas."""
    folder = os.getcwd()
    while True:
        try:
            names = os.listdir(os.path.join(folder, "tests"))
        except OSError:
            names = []
        if any(name.startswith("test_ex") and name[7:9].isdigit() for name in names):
            return folder
        if folder == (folder := os.path.dirname(folder)):
            return None


def python_command(module: str, *args: str) -> list[str]:
    """A command that calls `module.main(*args)`, from this very copy of the package."""
    code = "import gc, sys; sys.path.insert(0, sys.argv[1]); import grader; del sys.path[0]; "
    # Imports leave little garbage, and looking for it adds a tenth to torch's.
    code += f"gc.disable(); from {module} import main; gc.freeze(); gc.enable(); "
    code += "main(*sys.argv[2:])"
    return [sys.executable, "-P", "-c", code, os.path.dirname(PACKAGE), *args]


def apart() -> "dict[str, Any]":
    """Options for starting a process that has no terminal, and so never gets its Ctrl-C."""
    if sys.platform == "win32":
        import subprocess

        return {"creationflags": subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}
