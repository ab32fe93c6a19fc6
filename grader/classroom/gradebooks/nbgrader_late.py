"""Late penalties, worked out by nbgrader's own code under the course's own configuration."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from grader.errors import KataError


class LatePenalties:
    def __init__(self, database: Path) -> None:
        from nbgrader.apps.baseapp import NbGrader
        from nbgrader.converters import Autograde
        from nbgrader.preprocessors import AssignLatePenalties
        from traitlets import import_item

        self._database = database
        with self._in_course():
            # By default a broken configuration is passed over, and its penalties with it.
            app = NbGrader(raise_config_file_errors=True, log_level=logging.CRITICAL)
            app.load_config_file()
            autograde = Autograde(parent=app)
            listed = autograde.autograde_preprocessors
            kinds = [import_item(kind) if isinstance(kind, str) else kind for kind in listed]
            steps = [
                kind(parent=autograde)
                for kind in kinds
                if isinstance(kind, type) and issubclass(kind, AssignLatePenalties)
            ]
            self._steps = [step for step in steps if step.enabled]
            for step in self._steps:
                step.log = logging.Logger("late penalties", logging.CRITICAL)
                step.init_plugin()

    def assign(self, submission: Any, notebooks: list[Any]) -> None:
        """If the submission is late, its scores must be committed. The caller commits again."""
        from nbformat.v4 import new_notebook

        place = {"assignment": submission.assignment.name, "student": submission.student.id}
        place["db_url"] = f"sqlite:///{self._database}"
        for notebook in notebooks:
            for step in self._steps:
                if not submission.total_seconds_late:  # as the step would, but far sooner
                    notebook.late_submission_penalty = None
                    continue
                resources = {"nbgrader": place | {"notebook": notebook.name}}
                with self._in_course():
                    step.preprocess(new_notebook(), resources)

    @contextlib.contextmanager
    def _in_course(self) -> Iterator[None]:
        """nbgrader runs in the course's folder, and finds plugins there."""
        course = str(self._database.parent)
        sys.path.insert(0, course)
        try:
            with contextlib.chdir(course):
                yield
        except Exception as error:  # the instructor's own code may raise anything
            raise KataError(
                f"The nbgrader_config.py of {course}, or its plugin for late penalties, "
                f"failed: {error!r}"
            ) from None
        finally:
            sys.path.remove(course)
