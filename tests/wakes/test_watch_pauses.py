"""When the watcher pauses between a change and its look, and when it tries again."""

from unittest import mock

import pytest

import fmlock
from fmlock.agents import current_caller
from fmlock.agents.hooks import BY_EXIT
from fmlock.errors import Busy
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.state import store
from fmlock.state.record import Ticket
from fmlock.testing import FakeMachine
from fmlock.wakes import queue_watch, watcher
from fmlock.wakes.watch_values import WakeTarget


def pauses_after(waits, *, is_queued=False):
    """For each wait, given as whether it saw a deletion, the seconds of the pause that followed it."""
    machine = FakeMachine()
    owner, reader = machine.session(), machine.session()
    snapshot = fmlock.find_project(system=owner.shell()).acquire()
    session = reader if is_queued else owner
    home = locate(session.shell())
    process = home.system.processes.ref(session.pid)
    standing = Ticket("claude", process, "") if is_queued else snapshot
    watch = watcher.begin(home, WakeTarget(standing, "claude", process, BY_EXIT))
    script, paused = iter(waits), []

    def wait(_):
        was_deleted = next(script)
        paused.append(0)
        return was_deleted

    with (
        mock.patch.object(watcher, "open_waiter", return_value=mock.Mock(wait=wait)),
        mock.patch.object(watch, "look", return_value=None),
        mock.patch.object(home.system, "sleep", lambda seconds: paused.__setitem__(-1, seconds)),
        pytest.raises(StopIteration),
    ):
        watcher.run([watch])
    return paused


def test_it_lets_changes_gather_before_each_look_and_gives_a_removal_longer():
    first, after_a_deletion, last = pauses_after([False, True, False])
    assert 0 < first == last < after_a_deletion


def test_a_queued_session_does_not_wait_after_the_changes_of_a_release():
    assert pauses_after([False, True], is_queued=True) == [0, 0]


def test_a_served_session_that_is_displaced_goes_back_to_the_queue_once_the_mutex_is_free():
    machine = FakeMachine()
    session = machine.session()
    snapshot = fmlock.find_project(system=session.shell()).acquire()
    home = locate(session.shell())
    ticket = Ticket("claude", home.system.processes.ref(session.pid), "")
    watch = watcher.begin(home, WakeTarget(ticket, "claude", ticket.process, BY_EXIT))
    watch.start_over(snapshot)
    with home.mutex() as held, store.transaction(held) as record:
        record.queue = [ticket]
    Lock(home).take_over(current_caller(machine.session().shell()), read_lock(home), "a test")
    with mock.patch.object(queue_watch, "announce", side_effect=Busy("the mutex is held")):
        assert watch.look(mock.Mock()) is None and watch.snapshot and watch.next_look == 1
    assert watch.look(mock.Mock()) is None and watch.snapshot is None
