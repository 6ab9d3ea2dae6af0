"""Real process trees for tests.

    def test_example(world):
        first, second = world.claude(), world.claude()       # live processes that look like Claude Code
        first.hook("session-start", source="startup").context
        second.fmlock("check").status                        # the installed script, as a child of `second`
        world.terminal.fmlock("status", "--json").json       # a person's shell: no agent above it
        watcher = first.start_hook("auto-arm")               # still running; .result() waits for it

`world.home` has a `.fmlock/`, and `world.state` is its StateDir. Everything runs below one orphaned process with
an environment built from nothing, so an agent that runs the suite is neither seen nor touched. Whatever a test
started ends with it.
"""

from tests.support.cases import real_if, slow_cases
from tests.support.world import FMLOCK, Puppet, Result, Running, World, eventually, is_gone

__all__ = ["FMLOCK", "Puppet", "Result", "Running", "World", "eventually", "is_gone", "real_if", "slow_cases"]
