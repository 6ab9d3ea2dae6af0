"""When the watcher pauses between a change and its look."""

from unittest import mock

import pytest

import fmlock
from fmlock.harnesses.hooks import BY_EXIT
from fmlock.home.locate import locate
from fmlock.home.record import Ticket
from fmlock.supervision import watcher
from fmlock.supervision.watch_values import Target
from fmlock.testing import FakeMachine


def pauses_after(waits, *, is_queued=False):
    """For each wait, given as its seconds and whether it saw a deletion: did a pause follow it?"""
    machine = FakeMachine()
    owner, reader = machine.session(), machine.session()
    snapshot = fmlock.find_project(system=owner.shell()).acquire()
    session = reader if is_queued else owner
    home = locate(session.shell())
    process = home.system.processes.ref(session.pid)
    standing = Ticket("claude", process, "") if is_queued else snapshot
    watch = watcher.begin(home, Target(standing, "claude", process, BY_EXIT))
    script, paused = iter(waits), []

    def wait(_):
        seconds, was_deleted = next(script)
        machine.advance(seconds)
        paused.append(False)
        return was_deleted

    with (
        mock.patch.object(watcher, "open_waiter", return_value=mock.Mock(wait=wait)),
        mock.patch.object(watch, "look", return_value=None),
        mock.patch.object(home.system, "sleep", lambda _: paused.__setitem__(-1, True)),
        pytest.raises(StopIteration),
    ):
        watcher.run([watch])
    return paused


def test_it_gives_a_removal_time_to_end_and_answers_any_other_change_at_once():
    assert pauses_after([(1, False), (1, True), (1, False)]) == [False, True, False]


def test_a_queued_session_does_not_wait_after_the_deletions_of_a_release():
    assert pauses_after([(1, True)], is_queued=True) == [False]


def test_changes_without_a_break_are_looked_at_with_pauses_until_there_is_one():
    assert pauses_after([(0, False)] * 12 + [(1, False), (0, False)]) == [False] * 10 + [True] * 2 + [False] * 2
