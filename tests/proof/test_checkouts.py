"""The quick form of `python -m tests.proof.simulation --several`, and proof that its checks can fail."""

import errno
from collections import Counter
from itertools import count

import pytest
from attrs import evolve

from fmlock.core import policy
from fmlock.home import index
from fmlock.hooks import pre_tool
from fmlock.hooks.facts import HookFacts
from fmlock.keeper import visits
from fmlock.lock import delegates
from fmlock.lock.lock import Lock
from fmlock.state.record import RESTING
from tests.proof import checkouts
from tests.proof.actors import Session, remembering_parses
from tests.proof.checkouts import History
from tests.proof.oracle import Violation
from tests.proof.simulation import run_history


@pytest.fixture(autouse=True)
def quickly():
    with remembering_parses():
        yield


@pytest.mark.slow
def test_seeded_histories_hold_and_reach_every_kind_of_writer():
    counts = Counter()
    for seed in range(60):
        run_history(seed, counts, History)
    assert len([what for what in counts if what.startswith("fault: ")]) == 4
    assert all(counts[f"write: {what}"] for what in ("at home", "from outside", "by a delegate", "denied"))


def mark_as_resting(home, snapshot, phase, *, mark=visits.mark, **facts):
    mark(home, snapshot, RESTING, **facts)


def everyone_is_a_delegate(home, owner, caller, claim):
    return evolve(claim, delegated=True)


def everyone_was_launched(home, owner, caller, claim):
    return evolve(claim, launched=True)


def unchecked(self, snapshot, cause, provided=None, end=Lock.end_tenure):
    end(self, snapshot, cause)


PLANTED = {
    "only the session's own home is judged": ("two writers", (pre_tool, "_may_reach_other_home", lambda *_: False)),
    "any agent is a delegate": ("two writers", (delegates, "kinship", everyone_is_a_delegate)),
    "any agent follows a visitor": ("two writers", (delegates, "kinship", everyone_was_launched)),
    "a visitor never lets go": ("a visitor is left", (policy, "_VISIT_ENDS", policy.Answer(policy.NOTHING))),
    "a visitor at work stays at rest": ("two writers", (visits, "mark", mark_as_resting)),
    "the index is never rebuilt": ("is left", (index, "_rebuild", lambda *_, **__: {})),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", PLANTED)
def test_the_histories_catch_a_planted_fault(monkeypatch, fault):
    complaint, patch = PLANTED[fault]
    monkeypatch.setattr(*patch)
    with pytest.raises(Violation, match=rf"(?s)({complaint}).*--several --seed \d+"):
        for seed in range(300):
            run_history(seed, kind=History)


def act(agent, action):
    (job := agent.world.start(agent, action)).homes = [checkouts.OTHER]
    return agent.world.finish(job)


def visit(*actions):
    """A visitor that has done `actions`, its keeper's look that has yet to begin, and a rival."""
    world = checkouts.Checkouts()
    visitor, other = world.agent("/"), world.agent("/")
    for action in (checkouts.prompt, *actions):
        act(visitor, action)
    looking = world.start(Session("keeper", world.machine.spawn(), None, None), checkouts.look)
    looking.keeper = world.keepers()[0]
    return visitor, looking, other


def test_a_keeper_is_found_though_the_hook_that_started_it_failed_to_write_the_index():
    world = checkouts.Checkouts()
    act(world.agent(checkouts.MAIN), checkouts.start)
    act(visitor := world.agent("/"), checkouts.prompt)
    (writing := world.start(visitor, checkouts.write)).homes = [checkouts.OTHER]
    for operation, subject in [("spawn", "_keeper"), ("open", checkouts.INDEX)]:
        while not (writing.next[0] == operation and writing.next[1].startswith(subject)):
            assert not writing.outcome
            world.advance(writing, 1)
    writing.error = errno.EIO
    assert world.finish(writing) == "passed" and writing.faulted
    assert [entry.path for entry in index.held(visitor.process.system) if not entry.keeper] == []


def visit_with_a_torn_entry():
    """As the keeper finds it while a hook writes it."""
    visitor, looking, _ = visit(checkouts.write)
    (entry,) = index.held(visitor.process.system)
    visitor.world.files.overwrite(f"{checkouts.INDEX}/{entry.name}", b"")
    return visitor, looking, entry


def test_a_visitor_lets_go_though_its_keeper_failed_to_write_the_index():
    visitor, looking, _ = visit_with_a_torn_entry()
    world = visitor.world
    looking.error = errno.ENOSPC
    world.finish(looking)
    assert looking.faulted and world.holder(checkouts.OTHER)
    act(visitor, checkouts.stop)
    assert world.holder(checkouts.OTHER) is None


def test_an_entry_that_a_keeper_puts_back_still_comes_to_vouch_for_its_visitor():
    visitor, looking, entry = visit_with_a_torn_entry()
    system = visitor.process.system
    visitor.world.finish(looking)
    assert index.find_live_owner(system, [entry.home(system)])


def test_a_visitor_lets_go_though_a_taker_was_killed_on_its_way():
    for operations in count(1):
        visitor, _, _ = visit(checkouts.write)
        world = visitor.world
        index.held(visitor.process.system)  # a list with gaps would be made up from the keepers
        taker = world.agent(checkouts.OTHER, under=visitor.process.spawn(), parent=visitor)
        (taking := world.start(taker, checkouts.write)).homes = [checkouts.OTHER]
        world.advance(taking, operations)
        if world.holder(checkouts.OTHER)["anchor"]["pid"] == taker.pid:
            return
        assert not taking.outcome
        world.kill_job(taking)
        act(visitor, checkouts.stop)
        assert world.holder(checkouts.OTHER) is None, f"killed after {operations} operations"


def test_a_visitor_lets_go_though_the_index_was_lost_again_while_another_hook_rebuilt_it():
    def lose_index():
        for name in world.files.names(checkouts.INDEX):
            world.files.remove(f"{checkouts.INDEX}/{name}")

    for operations in count(1):
        world = checkouts.Checkouts()
        act(world.agent(checkouts.MAIN), checkouts.start)
        act(visitor := world.agent("/"), checkouts.prompt)
        lose_index()
        world.advance(rebuilding := world.start(world.agent("/"), checkouts.prompt), operations)
        if rebuilding.outcome:
            return
        assert act(visitor, checkouts.write) == "passed"
        lose_index()
        world.finish(rebuilding)
        act(visitor, checkouts.stop)
        assert world.holder(checkouts.OTHER) is None, f"lost after {operations} operations"


def race_a_keeper_with_its_visitors_next_turn():
    for operations in count(1):
        visitor, looking, other = visit(checkouts.write, checkouts.escape)
        visitor.world.advance(looking, operations)
        if looking.outcome or looking.next[0] == "lock":
            return
        visitor.world.record_status(visitor, "busy")
        assert act(visitor, checkouts.write) == "passed"
        visitor.world.finish(looking)
        act(other, checkouts.write)


def write_while_a_visitors_task_runs():
    for ending in ([checkouts.stop] * 4, [checkouts.escape]):
        visitor, looking, other = visit(checkouts.run, *ending)
        visitor.world.finish(looking)
        assert act(other, checkouts.write) == "denied"


# Random histories seldom get this far.
RARE = {
    "the keeper does not look again": (race_a_keeper_with_its_visitors_next_turn, (Lock, "end_tenure", unchecked)),
    "a visitor's task is not waited for": (write_while_a_visitors_task_runs, (HookFacts, "has_own_work", False)),
    "its keeper does not wait for it": (write_while_a_visitors_task_runs, (visits, "has_task", lambda *_: False)),
}


@pytest.mark.parametrize("fault", RARE)
def test_a_scripted_history_holds_and_catches_a_planted_fault(monkeypatch, fault):
    history, patch = RARE[fault]
    history()
    monkeypatch.setattr(*patch)
    with pytest.raises(Violation, match="two writers"):
        history()
