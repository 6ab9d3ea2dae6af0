"""Agents that are recognised, and so can own a home, but that `init` has no hooks for."""

from fmlock.agents.base import Harness

OTHERS = (
    Harness("omp", ("omp",)),
    Harness("grok", ("grok",)),
    Harness("kimi", ("kimi", "kimi-code")),
    Harness("cursor", ("cursor-agent",), ("/cursor-agent/versions/",)),
    Harness("cline", ("cline",)),
)
