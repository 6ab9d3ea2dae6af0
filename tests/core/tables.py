"""The manual's table of whose the lock is, from the code that runs it: python -m tests.core.tables rewrites it."""

import re

from fmlock.core.ownership import RULES
from tests.support.world import CHECKOUT

PAGE = CHECKOUT / "docs/architecture.md"


def with_tables(text):
    rows = [("Rule", "Outcome"), ("---", "---"), *((rule.applies.__doc__, rule.outcome) for rule in RULES)]
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    before, after = re.split(rf"{re.escape(lines[0])}(?:\|.*\n)*", text)
    return "".join([before, *lines, after])


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
