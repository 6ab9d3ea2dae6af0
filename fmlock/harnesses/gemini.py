"""Gemini CLI."""

from fmlock.harnesses.base import Harness

GEMINI = Harness("gemini", ("gemini",), ("/@google/gemini-cli/",))
