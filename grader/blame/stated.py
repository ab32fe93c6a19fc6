"""Findings that need no search, since they are themselves about a line."""

import ast

from grader.blame.syntax import key_of
from grader.diagnosis.failures import KataFile
from grader.verdicts import findings
from grader.verdicts.blame import Blame
from grader.verdicts.findings import Finding
from grader.verdicts.places import Place


def stated(cause: Finding, file: KataFile | None) -> Blame | None:
    match cause:
        case findings.ChangesInput(places=[first, *_] as places):
            alias = _alias(file, first) if file else None
            return Blame("flow", [alias, *places]) if alias else Blame("stated", places)
        case findings.OutOfTime(place=place) if file and place:
            return _loop(file, place[:2]) or Blame("stated", [place])
        case findings.MissingName(found=[near], is_near=True) if file:
            return _naming(file, near.text)
        case (
            findings.DoesNotParse(place=place)
            | findings.Slip(place=place)
            | findings.Ended(place=place)
            | findings.WaitsForKeys(place=place)
            | findings.NotOwnWork(place=place)
            | findings.Unwritten(place=place)
            | findings.Raised(place=place, loading=True)
        ) if place and place.line:
            return Blame("stated", [place])
    return None


def _alias(file: KataFile, change: Place) -> Place | None:
    """If the tensor was changed under another name, where it got that name: a copy was meant."""
    for function in file.source.nodes:
        body = [*ast.walk(function)] if isinstance(function, ast.FunctionDef) else []
        steps = [node for node in body if isinstance(node, ast.stmt)]
        changed = {
            key_of(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            for node in steps
            if isinstance(node, ast.Assign | ast.AugAssign)
            if file.always_place(node.lineno)[:2] == change[:2]
        }
        for node in sorted(steps, key=lambda step: -step.lineno):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)]) if name in changed:
                    if (place := file.always_place(node.lineno)).line < change.line:
                        return place
    return None


def _loop(file: KataFile, at: tuple[str, int]) -> Blame | None:
    """Time runs out at any line of an endless loop, so it is the whole loop that is in doubt."""
    for node in reversed(file.source.nodes):
        if isinstance(node, ast.While):
            lines = range(node.lineno, (node.end_lineno or 0) + 1)
            places = [file.always_place(line) for line in lines if file.source.line(line)]
            if at in (place[:2] for place in places):
                return Blame("flow", places)
    return None


def _naming(file: KataFile, name: str) -> Blame | None:
    for node in file.source.nodes:
        match node:
            case (
                ast.FunctionDef(name=given)
                | ast.ClassDef(name=given)
                | ast.Attribute(attr=given, ctx=ast.Store())
            ) if given == name:
                return Blame("flow", [file.always_place(node.lineno)])
    return None
