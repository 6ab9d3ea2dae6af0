"""Sessions for tests.

    def test_example(world):
        first, second = world.claude(), world.claude()       # processes that look like Claude Code
        first.hook("session-start", source="startup").context
        second.fmlock("check").status                        # the command, as a child of `second`
        world.terminal.fmlock("status", "--json").json       # a person's shell: no agent above it

    @pytest.mark.real
    def test_with_real_processes(world):
        world.set_timeouts(guard=0)                          # a field of `Timeouts`, in place of waiting it out
        watcher = world.owner().start_hook("auto-arm")       # still running; .result() waits for it

The processes are fake (fake_world.py) unless the test is marked `real` (warm_puppet.py) or `cold`. Under `--cold` all
are real, so write each test to pass both ways. One that shows that a keeper does *not* do something needs `real`.

`world.home` has a `.fmlock/`, and `world.state` is its StateDir. No agent is above its processes, and their environment
is built from nothing, so an agent that runs the suite is neither seen nor touched. What a test starts ends with it.
"""

from tests.support.cases import real_if, slow_cases
from tests.support.world import FMLOCK, QUOTED_FMLOCK, Puppet, Result, Running, World, eventually, is_gone

__all__ = [
    "FMLOCK",
    "QUOTED_FMLOCK",
    "Puppet",
    "Result",
    "Running",
    "World",
    "eventually",
    "is_gone",
    "real_if",
    "slow_cases",
]
