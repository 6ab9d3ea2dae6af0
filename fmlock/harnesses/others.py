"""Agents that are recognised, and so can own a home, but that `init` has no hooks for."""

from fmlock.core.identity import Program
from fmlock.harnesses.base import Harness


class Grok(Harness):
    def runs(self, program: Program) -> bool:
        versioned = any(name.startswith("grok-") and name[5:6].isdigit() for name in program.names)
        return versioned or super().runs(program)


OTHERS = (
    Harness("omp", ("omp",)),
    Grok("grok", ("grok",)),
    Harness("kimi", ("kimi", "kimi-code")),
    Harness("cursor", ("cursor-agent",), ("/cursor-agent/versions/",)),
    Harness("cline", ("cline", ".cline")),
    Harness("copilot", ("copilot",)),
)
