"""Tables, colours and timestamps for output that people read."""

import time
from collections.abc import Sequence

import click

GAP = 2  # between columns
_COLOURS = {
    "green": "free, done, ok, alive, owner, acquired, yes",
    "yellow": "held, running, stale, legacy, suspended, unknown, warning, blocked, needs-decision",
    "red": "damaged, unreadable, failed, lost, dead, gone, timeout, problem, refused, needs a rerun",
}


def tinted(word: str) -> str:
    """Colour a state word green, yellow or red. Any other word is returned unchanged."""
    return next((click.style(word, fg=colour) for colour, words in _COLOURS.items() if word in words.split(", ")), word)


def moment(at: float) -> str:
    """Format a Unix time as a local date and time, clamping values that are out of range."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(min(max(at, 0), 2**33)))


def table(rows: Sequence[Sequence[str]], heading: Sequence[str] = (), *, widths: Sequence[int] = ()) -> str:
    """Align rows in borderless columns.

    With `widths`, each column has that width on a terminal, and a longer cell is wrapped.
    """
    if not rows:
        return ""
    from prettytable import PrettyTable  # noqa: PLC0415 - slow to load, and few commands print a table

    made = PrettyTable(header=False, border=False, padding_width=0, right_padding_width=GAP)
    lines = [[click.style(cell, bold=True) for cell in heading], *rows] if heading else rows
    made.add_rows([list(line) for line in lines])
    made.align = "l"
    for name, width in zip(made.field_names, widths, strict=False):
        made.min_width[name] = made.max_width[name] = width
    return "\n".join(line.rstrip() for line in made.get_string().split("\n"))


def facts(pairs: Sequence[tuple[str, str]]) -> str:
    """A label and a value on each line, leaving out empty values."""
    return table([(click.style(label, bold=True), value) for label, value in pairs if value])
