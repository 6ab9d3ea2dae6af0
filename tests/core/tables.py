"""The manual's two tables of ownership, from the code that runs them: python -m tests.core.tables rewrites them."""

import re

from fmlock.core import policy
from fmlock.core.ownership import RULES
from tests.support.world import CHECKOUT

PAGE = CHECKOUT / "docs/architecture.md"
EVENTS = {
    policy.START: "A session starts, or enters a worktree",
    policy.PROMPT: "A prompt",
    policy.READ: "A tool call that only reads",
    policy.WRITE: "Any other tool call",
    policy.RUN: "`fmlock run` or `watch`",
    policy.MCP_WATCH: "The MCP tool `watch`",
    policy.QUEUED: "A session is first in the queue",
    policy.LEAVE: "An owner leaves for another checkout, and each turn end after that",
    policy.WORK_TO_WATCH: "A turn ends with work in flight",
    policy.WORK_ENDED: "That work ends with no result to tell",
    policy.TURN_END: "A turn ends",
    policy.AT_REST: "The keeper finds a visitor between turns",
    policy.END: "A session ends",
}


def policy_rows():
    for before, row in zip((None, *policy.TABLE), policy.TABLE, strict=False):
        first = before is None or before.event != row.event
        facts = "; ".join(policy.FACTS[fact] for fact in row.facts.split()) or ("always" if first else "otherwise")
        yield EVENTS[row.event] if first else "", facts, row.action


def with_tables(text):
    tables = {
        ("Rule", "Outcome"): [(rule.applies.__doc__, rule.outcome) for rule in RULES],
        ("Event", "If", "Action"): list(policy_rows()),
    }
    for heading, rows in tables.items():
        lines = [f"| {' | '.join(row)} |\n" for row in (heading, ["---"] * len(heading), *rows)]
        before, after = re.split(rf"{re.escape(lines[0])}(?:\|.*\n)*", text)
        text = "".join([before, *lines, after])
    return text


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
