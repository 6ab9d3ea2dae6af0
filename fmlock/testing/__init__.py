"""A machine in memory, on which fmlock's real code runs. docs/testing.md is the guide."""

from fmlock.testing._machine import FakeMachine, FakeProcess, Killed

__all__ = ["FakeMachine", "FakeProcess", "Killed"]
