"""Numbers as gradebooks write them, in any country's way."""

import re

SPACERS = " \u00a0\u202f\u2009'\u2019"  # between thousands, whichever the decimal sign is


def possible_values(text: str) -> dict[str, float]:
    """The value for each decimal sign that `text` allows: 1,000 is a thousand, or it is one."""
    found = {}
    for sign, other in ".,", ",.":
        grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other}{SPACERS}])\d{{3}}(?:(?P=gap)\d{{3}})*"
        if match := re.fullmatch(rf"(-?(?:\d+|{grouped}))(?:[{sign}](\d+))?", text.strip()):
            whole = match[1].replace(match["gap"] or " ", "")
            found[sign] = float(f"{whole}.{match[3] or 0}")
    return found


def decimal_sign(texts: list[str]) -> str:
    """The sign that these numbers show to be in use. Nothing, if they show neither or both."""
    signs = {sign for found in map(possible_values, texts) if len(found) == 1 for sign in found}
    return signs.pop() if len(signs) == 1 else ""
