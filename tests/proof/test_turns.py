"""The quick form of `python -m tests.proof.simulation --turns`, and proof that its checks can fail."""

from collections import Counter
from contextlib import nullcontext

import pytest

from fmlock.fastpath.state import State
from fmlock.hooks.call import HookCall
from fmlock.lock import arrival, idleness, queue
from fmlock.lock.changes import Changes
from fmlock.lock.lock import Lock
from fmlock.state import activity, turns
from fmlock.wakes import queue_watch
from tests.fastpath import agreement
from tests.proof import actors, turn_races
from tests.proof import turn_actors as act
from tests.proof.actors import remembering_parses
from tests.proof.oracle import Violation
from tests.proof.simulation import run_history
from tests.proof.turn_races import HELPER, Script
from tests.proof.turns import HABITS, Ending, History


@pytest.fixture(autouse=True)
def quickly():
    with remembering_parses(), act.on_the_fake_machine():
        yield


@pytest.mark.slow
def test_seeded_histories_hold_and_reach_every_kind_of_move():
    counts = Counter()
    unasked = [f"{how}, from {whom}" for how in ("queue", "write or acquire") for whom in ("nobody", "a dead owner")]
    hows = "queue", "write or acquire", "takeover", "takeover --if-idle"
    moves = [f"move: {each}" for each in unasked + [f"{how}, from a live owner" for how in hows]]
    for seed in range(300):
        run_history(seed, counts, History)
        if seed >= 39 and all(counts[each] for each in moves):
            break
    assert [each for each in moves if not counts[each]] == []
    assert len([what for what in counts if what.startswith("fault: ")]) == 4
    assert all(counts[f"ending: a model that {habit}"] for habit in HABITS)
    assert counts["two writes of one session at once"] and counts["stop: with jobs"]


def nothing(*_, **__):
    return None


def last_in_line(home, view):
    return next(reversed(queue.waiting(home, view)), None)


def plant(monkeypatch, patch, *, is_fast=False):
    """The oracle is to catch the fault, so the comparison of the two paths, which would be first, is off."""
    monkeypatch.setattr(*patch)
    monkeypatch.setattr(agreement, "check", nothing)
    if not is_fast:
        monkeypatch.setattr(agreement, "says_yes", nothing)


def out_of_turn(changes, held, decision, *, in_turn, visit):
    return decision, None


PLANTED = {
    "a prompt marks no turn": ("is in a turn", (Lock, "resume", nothing)),
    "sub-agents are not counted": ("has a sub-agent", (turns, "jobs", lambda *_: [])),
    "the setting is not read": ('the setting is "ask"', (idleness.OwnerFacts, "takes_turns", True)),
    "an acquire pins nothing": ("a pinned lock", (Lock, "_pin", lambda *_: True)),
    "the last is served first": ("jumped the queue", (queue, "first", last_in_line)),
    "a writer does not ask the queue": ("jumped the queue", (Changes, "_move_if_due", out_of_turn)),
    "no turn ever ends": ("is still queued", (turns, "mark_idle", nothing)),
    "nothing waits for a queued session": ("starved", (HookCall, "ticket", None)),
    "a session may queue for ever": ("no rest", (queue, "MAX_JOINS", 10**6)),
    "nothing is saved": ("was saved", (arrival, "announce", nothing)),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", PLANTED)
def test_the_histories_catch_a_planted_fault(monkeypatch, fault):
    complaint, patch = PLANTED[fault]
    plant(monkeypatch, patch)
    with pytest.raises(Violation, match=rf"(?s)({complaint}).*--turns --seed \d+"):
        for seed in range(400):
            run_history(seed, kind=History)


def unchecked_claim(home, view, *, unasked):
    return nullcontext(True)


# Each race, the ends that it must reach, and a fault that it must catch.
RACES = {
    "a prompt and a taker": ("done/denied done/passed", "is in a turn", (idleness, "claimed", unchecked_claim)),
    "a write and a taker": ("passed/denied denied/passed", "two writers", (Lock, "resume", nothing)),
    "a sub-agent and a taker": ("passed/denied denied/passed", "two writers", (Lock, "await_move", nothing)),
    "a plain acquire and a taker": ("done/denied Held/passed", "pinned", (Lock, "_is_unmoved", lambda *_: True)),
    "a prompt and a taker, on the fast path": ("done/denied done/passed", "is in a turn", (State, "resume", nothing)),
    "a write and a taker, on the fast path": (
        "passed/denied denied/passed",
        "is in a turn",
        (State, "resume", nothing),
    ),
    "a release and a join": (
        "released/owner released/queued",
        "never told",
        (queue_watch, "enqueue_owner_wake", nothing),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("race", RACES)
def test_a_race_holds_wherever_one_side_is_paused_and_catches_a_planted_fault(monkeypatch, race):
    ends, complaint, patch = RACES[race]
    assert set(turn_races.explore(race, pauses=1)) == set(ends.split())
    plant(monkeypatch, patch, is_fast=turn_races.RACES[race].is_fast)
    with pytest.raises(Violation, match=complaint):
        turn_races.explore(race, pauses=1)


@pytest.mark.slow
def test_the_histories_catch_a_fast_path_that_says_yes_too_often(monkeypatch):
    monkeypatch.setattr(State, "has_work", nothing)
    with pytest.raises(Violation, match="the fast path says yes"):
        for seed in range(400):
            run_history(seed, kind=History)


def write_beside_a_task():
    script = Script([("A", act.prompt), ("A", act.run), ("A", act.stop), ("B", act.prompt)])
    assert script.play(("B", act.write)) == "denied"


def write_beside_a_note():
    script = Script([("X", act.prompt), ("X", act.stop), ("B", act.prompt), ("B", act.note)])
    assert script.play(("B", act.write)) == "denied"


def write_beside_the_owner():
    script = Script([("A", act.prompt), ("A", act.write), ("B", act.prompt)])
    assert script.play(("B", act.write)) == "denied"


def write_after_a_taker_was_killed():
    """Between its commit and its save."""
    script = Script([("A", act.prompt), ("A", act.write), ("A", act.stop), ("B", act.prompt)])
    taker = script.start("B", act.write)
    while taker.next != ("spawn", "git"):
        script.world.advance(taker, 1)
    script.world.kill_job(taker)
    assert script.play(("B", act.write)) == "passed"


def queue_to_and_fro():
    script = Script([("A", act.prompt), ("X", act.start), ("X", act.prompt), ("X", act.join), ("X", act.stop)])
    script.play(("A", act.release), ("A", act.join))
    Ending(script.world, HABITS["leaves notes"]).run()
    assert script.world.counts["wakes"] >= 2 * queue.MAX_JOINS


SCRIPTED = {
    "tasks are not counted": (write_beside_a_task, "has a task", (idleness, "_work", lambda *_: "")),
    "wakes are not counted": (write_beside_a_note, "undelivered wake", (activity, "any_work", activity.any_in_flight)),
    "the gate is open": (write_beside_the_owner, "two writers", ("fmlock.hooks.pre_tool._is_owner", lambda _: True)),
    "only the taker saves": (write_after_a_taker_was_killed, "was saved", (HookCall, "has_arrived", nothing)),
    "a wake counts as a prompt": (queue_to_and_fro, "no rest", (HookCall, "is_typed", True)),
}


@pytest.mark.parametrize("fault", SCRIPTED)
def test_a_scripted_history_holds_and_catches_a_planted_fault(monkeypatch, fault):
    history, complaint, patch = SCRIPTED[fault]
    history()
    monkeypatch.setattr(*patch)
    with pytest.raises(Violation, match=complaint):
        history()


def test_a_slow_write_does_not_take_the_mark_of_a_later_tenure_for_its_own():
    """A's hook has read the lock. B takes the project and idles, and A's sub-agent is killed as it takes it back."""
    script = Script([("A", act.prompt), ("A", act.stop), ("B", act.prompt)])
    world, slow = script.world, script.start("A", act.write)
    while not slow.next[1].endswith(turns.WORKING):
        world.advance(slow, 1)
    assert script.play(("B", act.write)) == "passed"
    script.play(("B", act.stop))
    taker = script.start("A", act.write, HELPER)
    while not (taker.next[0] == "open" and taker.next[1].startswith(actors.STATE.receipts)):
        world.advance(taker, 1)
    world.kill_job(taker)
    script.play(("B", act.prompt))
    assert world.finish(slow) == "denied"


def test_a_session_that_lets_go_before_the_save_still_saves_when_it_returns():
    script = Script([("A", act.prompt), ("A", act.write), ("B", act.prompt), ("B", act.join)])
    world, leaving = script.world, script.start("B", act.release)
    while leaving.next[0] != "lock":
        world.advance(leaving, 1)
    giver = script.start("A", act.release)
    while giver.next != ("spawn", "git"):
        world.advance(giver, 1)
    assert world.finish(leaving) == "released"
    world.finish(giver)
    assert script.play(("B", act.write)) == "passed"
