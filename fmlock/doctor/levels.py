"""How much a finding matters. Only a problem makes `doctor` exit 1."""

from typing import Final

OK: Final = "ok"
WARNING: Final = "warning"
PROBLEM: Final = "problem"
