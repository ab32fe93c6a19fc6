"""Filling in the templates. In HTML, every value is escaped."""

from typing import Any

import jinja2

from grader.report.terminal import borrowing, inert, points, standing_in


def number(value: float | None) -> str:
    return "?" if value is None else f"{value:.2f}".rstrip("0").rstrip(".")


def _visible(value: object) -> object:
    return inert(value) if type(value) is str else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("grader.classroom"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
TEMPLATES.filters |= {"points": points, "number": number, "borrowing": borrowing}
TEMPLATES.filters["standing_in"] = standing_in
TEMPLATES.filters["words"] = lambda status: status.replace("_", " ")


def render(template: str, **values: Any) -> str:
    return TEMPLATES.get_template(template).render(**values)
