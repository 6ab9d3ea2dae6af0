"""What `init` and `doctor` have to say about a set-up."""

from typing import Final, Literal

from attrs import frozen

# Only a problem makes `doctor` exit 1.
OK: Final = "ok"
WARNING: Final = "warning"
PROBLEM: Final = "problem"


@frozen
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    message: str
    fix: str = ""
