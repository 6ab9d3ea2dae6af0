"""Aligned text for people."""

import time
import unicodedata
from collections.abc import Sequence

import click

_COLOURS = {
    "green": "free, done, ok, alive, owner, acquired, yes",
    "yellow": "held, running, stale, legacy, suspended, unknown, warning, blocked, needs-decision",
    "red": "damaged, unreadable, failed, lost, dead, timeout, problem, refused, needs a rerun",
}


def tinted(word: str) -> str:
    return next((click.style(word, fg=colour) for colour, words in _COLOURS.items() if word in words.split(", ")), word)


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(max(at, 0), 2**33)))


def _width(cell: str) -> int:
    """In a terminal's columns, of which an East Asian letter takes two and an accent none."""
    letters = [letter for letter in click.unstyle(cell) if not unicodedata.combining(letter)]
    return len(letters) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in letters)


def table(rows: Sequence[Sequence[str]], heading: Sequence[str] = ()) -> str:
    lines = [[click.style(cell, bold=True) for cell in heading], *rows] if heading and rows else rows
    widths = [max(_width(cell) for cell in column) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True))
        for line in lines
    )
    return "\n".join(line.rstrip() for line in padded)


def facts(pairs: Sequence[tuple[str, str]]) -> str:
    """A label and a value on each line, leaving out empty values."""
    return table([(click.style(label, bold=True), value) for label, value in pairs if value])
