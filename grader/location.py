"""Where things are. The warm client imports this, so it stays clear of slow imports."""

import os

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
