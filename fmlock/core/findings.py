"""What `init` and `doctor` have to say about a set-up."""

from typing import Literal

from attrs import frozen

from fmlock.core.literals import values_of

# Only a problem makes `doctor` exit 1.
Level = Literal["ok", "warning", "problem"]
OK, WARNING, PROBLEM = values_of(Level)


@frozen(slots=False)
class Finding:
    """The result of one check of a set-up, with the way to fix it if there is one."""

    level: Level
    subject: str
    message: str
    fix: str = ""
