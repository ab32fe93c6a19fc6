"""Choosing a release of torch, from those that pip can find a wheel of."""

import platform
import re
import sys

from scripts.pythons import NEWEST_USUAL, is_accepted

USUAL = "2.13.0"


def offered(listing: str) -> list[str]:
    """The releases in the output of `pip index versions`, without their build, such as +cpu."""
    versions = re.search(r"(?m)^Available versions: (.*)", listing)
    builds = (
        name.strip().partition("+")[0] for name in (versions[1].split(",") if versions else ())
    )
    return [name for name in builds if re.fullmatch(r"\d+\.\d+\.\d+", name)]


def nearest(releases: list[str]) -> str | None:
    """The usual one, or else the last patch of the nearest minor release that is accepted."""

    def distance(release: str) -> tuple[int, ...]:
        ours, theirs = ([int(part) for part in name.split(".")] for name in (USUAL, release))
        gaps = abs(theirs[0] - ours[0]), abs(theirs[1] - ours[1])
        return release != USUAL, *gaps, -theirs[1], -theirs[2]

    return min(filter(is_accepted, releases), key=distance, default=None)


def why_none(listing: str) -> str:
    if not offered(listing) and re.search("Retrying|Could not fetch", listing):
        return "pip cannot reach its package index. Check your network, and run this again."
    mac = platform.mac_ver()[0]
    system = f"{f'macOS {mac}' if mac else platform.system()} ({platform.machine()})"
    python = f"Python {sys.version_info[0]}.{sys.version_info[1]}"
    advice = (
        "Install Python 3.13, and run this again."
        if sys.version_info[:2] > NEWEST_USUAL
        else "Work in a Linux container, or in notebooks on Colab. If you use a mirror, check it."
    )
    return f"pip finds no torch 2.11 or later for {python} on {system}.\n{advice}"
