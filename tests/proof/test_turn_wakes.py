"""Wakes that must reach their session although the project changes hands around them."""

import errno

import pytest

from tests.proof import turn_actors as act
from tests.proof import turn_races
from tests.proof.actors import remembering_parses
from tests.proof.turn_races import HELPER, Script


@pytest.fixture(autouse=True)
def quickly():
    with remembering_parses(), act.on_the_fake_machine():
        yield


@pytest.mark.slow
@pytest.mark.parametrize("harness", ["Claude Code", "Codex"])
def test_a_waiter_that_is_displaced_before_its_wake_goes_on_waiting(harness):
    assert "waits/done" in turn_races.explore(f"{harness}'s waiter and a takeover", pauses=1)


def test_a_sub_agent_that_takes_the_project_leaves_its_wakes_to_the_session():
    script = Script([("A", act.prompt), ("B", act.prompt), ("B", act.note), ("A", act.end)])
    assert script.play(("B", act.write, HELPER)) == "passed"
    script.play(("B", act.stop))
    assert "Note from B" in "".join(script.named["B"].inbox)


def test_the_end_of_a_turn_that_the_queue_began_does_not_confirm_a_later_wake():
    script = Script([("A", act.prompt), ("B", act.prompt), ("B", act.join), ("B", act.stop), ("A", act.release)])
    script.play(("B", None), ("B", act.wake_up), ("A", act.note), ("B", act.stop))
    assert "Note from A" in "".join(script.named["B"].inbox)
    assert script.play(("A", act.write)) == "denied"


@pytest.mark.parametrize("fault", ["a full disk", "a kill"])
def test_a_fault_in_the_prompt_hook_of_the_first_wake_confirms_no_other(fault):
    script = Script([("A", act.prompt), ("A", act.stop), ("B", act.prompt), ("B", act.note), ("B", act.note)])
    world, owner = script.world, script.named["A"]
    assert len(owner.inbox) == 2
    world.advance(hook := script.start("A", act.wake_up), 0)
    if fault == "a kill":
        world.kill_job(hook)
    while not hook.outcome:
        hook.error = errno.ENOSPC * (hook.next[0] == "write")
        world.advance(hook, 1)
    script.play(("A", act.stop))
    assert script.play(("B", act.write)) == "denied"

    script.play(("A", act.wake_up), ("A", act.stop), ("A", act.prompt), ("A", act.stop))
    assert script.play(("B", act.write)) == "passed"
