"""The one place that builds a grader, and decides whether its workers are confined."""

import dataclasses
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from grader import settings
from grader.course.course import Course
from grader.course.kata import Kata
from grader.errors import KataError
from grader.grading.grader import Grader
from grader.judge.cache import Cache
from grader.judge.judge import Judge
from grader.judge.keys import PRACTICE_SEED
from grader.processes.runner import Runner
from grader.sandbox.rules import Confinement, why_not_confinable

NOBODY = 65534


@dataclass(frozen=True)
class Purpose:
    # "or_as_nobody" falls back on a user with no rights, on a machine that is thrown away.
    confine: Literal["never", "if_possible", "always", "or_as_nobody"]
    keeps_secrets: bool = False
    gpu: bool = False  # whether a real one may serve as the second device
    memory_mb: int = 1024
    is_hasty: bool = False  # in its search for guilty lines, since it has a whole class to grade


PRACTICE = Purpose("never", gpu=True)  # a learner's own code, or an author's
OWN_GRADE = Purpose("if_possible", keeps_secrets=True, gpu=True)
NBGRADER = Purpose("if_possible", keeps_secrets=True)
CLASS = Purpose("always", keeps_secrets=True, is_hasty=True)
UNCONFINED_CLASS = Purpose("never", keeps_secrets=True, is_hasty=True)
GRADESCOPE = Purpose("or_as_nobody", keeps_secrets=True, memory_mb=256)  # of its default 768 MB
RECORDING = Purpose("never")  # of a handout's keys
MUTATION = Purpose("if_possible")  # since an edit can ask for any amount of memory


def open_grader(
    course: Course,
    purpose: Purpose,
    seed: int = PRACTICE_SEED,
    *,
    cache: Path | None = None,
    time_limit: float | None = None,
    katas: Iterable[Kata] = (),
    closed: Iterable[Path] = (),
) -> Grader:
    """No process starts until it is needed.

    `katas` may need the GPU. `closed` are folders to keep from the user nobody.
    """
    needs_gpu = purpose.gpu and settings.may_use_gpu() and any(k.uses_device for k in katas)
    confinement, obstacle = choose_confinement(purpose, needs_gpu)
    for folder in closed if confinement and confinement.user else ():
        folder.chmod(0o700)
    runner = Runner(course.root, confinement, trusting=purpose == PRACTICE)
    limit = time_limit or settings.time_limit()
    judge = Judge(course, runner, Cache(cache), seed, purpose.gpu, limit)
    return Grader(judge, purpose.keeps_secrets, obstacle, purpose.is_hasty)


def with_changes(grader: Grader, course: Course | None = None, seed: int | None = None) -> Grader:
    """One that shares its processes, but sees the course afresh or draws other inputs."""
    judge, seed = grader.judge, grader.judge.seed if seed is None else seed
    judge = dataclasses.replace(judge, course=course or judge.course, seed=seed)
    return dataclasses.replace(grader, judge=judge)


def choose_confinement(purpose: Purpose, needs_gpu: bool = False) -> tuple[Confinement | None, str]:
    """The rules for its workers or, if there can be none, why not."""
    if purpose.confine == "never":
        return None, ""
    obstacle = why_not_confinable()
    if needs_gpu and not obstacle:
        obstacle = "it would shut out the GPU's driver; KATA_GPU=0 does without"
    if not obstacle:
        return Confinement(purpose.memory_mb), ""
    if purpose.confine == "if_possible":
        return None, obstacle
    if purpose.confine == "always":
        raise KataError(
            f"Submitted code cannot be confined here: {obstacle}. For a confined run, use Linux "
            "5.13 or later with Landlock and libseccomp; a virtual machine or a container will do. "
            "To let the students' code do anything that you can, add --unconfined."
        )
    if os.geteuid() != 0:
        raise KataError(
            f"Submitted code cannot be confined here: {obstacle}, and this is not root."
        )
    return Confinement(purpose.memory_mb, user=NOBODY), ""
