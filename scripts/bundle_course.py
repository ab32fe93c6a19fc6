"""A build hook that copies the course into the wheel."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COURSE = ["solutions/ex*.py", "solutions/catalogue/*.toml", "tests/*.py", "demos/*.py"]
FOR_HANDOUTS = ["Makefile", "kata", "kata.cmd", "pyproject.toml", "LICENSE", "scripts/*.py"]


class BundleCourse(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        for pattern in COURSE + FOR_HANDOUTS:
            for path in Path(self.root).glob(pattern):
                inside = path.relative_to(self.root).as_posix()
                build_data["force_include"][str(path)] = f"grader/bundled/{inside}"
