"""`kata explain`, in a terminal and in a real browser."""

import os
import re
import shutil

import pytest
from playwright.sync_api import sync_playwright
from support import answer, cli, kata, write

from grader.present.blame import blame_lines
from grader.verdicts.blame import Blame
from grader.verdicts.places import Place

HOSTILE = "<img src=x onerror=alert(1)>\x1b[2J"
WRONG = answer("04", ("attention(q, k, v)  # [B, H, T, d]", f"attention(q, k, k)  # {HOSTILE}"))


def test_failing_call_is_marked_line_by_line(workspace):
    write(workspace, "04", WRONG)
    shown = cli("explain", "04", cwd=workspace).stdout
    marks = re.findall(r"(?m)^(ok|>>| x) +\d+ +(\w+)", shown)
    assert marks == [
        *(("ok", name) for name in ("queries", "q", "k", "v")),
        (">>", "context"),
        (" x", "merged"),
        (" x", "return"),
    ]
    B, T, D = map(int, re.search(r"x \[(\d+), (\d+), (\d+)\]", shown).groups())
    H, d = map(int, re.search(rf"k \[{B}, (\d+), {T}, (\d+)\]", shown).groups())
    assert H * d == D
    assert "attention(q, k, v)" not in shown and "\x1b" not in shown


def test_green_kata_shows_an_example_and_a_broken_one_says_why_not(workspace):
    write(workspace, "02", answer("02", add="def unused(): 'on one line'; return 1"))
    shown = cli("explain", "02", cwd=workspace).stdout
    assert shown.count("An example:") == 2 and ">>" not in shown
    assert re.search(r"d = \d+", shown)

    write(workspace, "02", "def dot_scores(:")
    assert "no shapes to show" in cli("explain", "02", cwd=workspace).stdout
    assert "does not load" in (workspace / f"pictures/{kata('02').name}.html").read_text()


def test_page_in_light_and_dark_and_on_a_phone(workspace):
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        assert "CI" not in os.environ, "CI needs a browser"
        pytest.skip("there is no browser")
    write(workspace, "04", WRONG)
    cli("explain", "04", cwd=workspace)
    address, papers = (workspace / f"pictures/{kata('04').name}.html").as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        for scheme, width in ("light", 1200), ("dark", 340):
            page = browser.new_page(color_scheme=scheme, viewport={"width": width, "height": 700})
            fetched = []
            page.on("request", fetched.append)
            page.goto(address)
            assert [request.url for request in fetched] == [address]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert "<img src=x" in page.locator(".line.blamed").inner_text()
            assert page.locator("img").count() == 0
            line = page.locator(".line.blamed i").inner_text()
            assert page.locator("h3").inner_text().endswith(f"line {line}")
            pictures = page.locator("svg").all()
            assert all(picture.bounding_box()["height"] > 30 for picture in pictures)
            wanted, got, gap = (
                map(float, p.locator("title").all_text_contents()) for p in pictures
            )
            assert [b - a for a, b in zip(wanted, got, strict=True)] == pytest.approx(
                [*gap], abs=2e-3
            )
            papers.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert [int(re.search(r"\d+", colour)[0]) > 128 for colour in papers] == [True, False]


def test_words_for_a_blame():
    def words(basis, *lines, cell=""):
        return blame_lines(Blame(basis, [Place(cell, line, "x", "f.py") for line in lines]))

    assert words("stated", 3) == []
    assert words("flow", 3, cell="2") == [
        "The fault is probably in cell 2, line 3.",
        "cell 2, line 3: x",
    ]
    assert words("repair", 3, 5)[1:] == ["f.py:3: x", "f.py:5: x"]
    assert words("flow", 3, 4, 6, 7, 40) == [
        "The fault is probably somewhere in lines 3 to 7 and line 40."
    ]
