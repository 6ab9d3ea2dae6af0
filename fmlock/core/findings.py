"""What `init` and `doctor` have to say about a set-up."""

from typing import Literal

from attrs import frozen


@frozen
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    message: str
    fix: str = ""
