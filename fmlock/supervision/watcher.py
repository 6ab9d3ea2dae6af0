"""The one process that waits for the owner's background work and produces a wake.

The newest watcher always wins: it replaces the `.watcher` file, and an earlier one that finds the file no
longer its own stays quiet. So a dead, stopped or orphaned watcher never has to be recognised as such.
"""

from contextlib import suppress

from fmlock.core.codec import Stored
from fmlock.core.text import duration
from fmlock.core.value import Value
from fmlock.core.values import DEAD, ProcessRef, Snapshot
from fmlock.errors import Busy, Fenced, FmlockError, StateError
from fmlock.harnesses import by_name
from fmlock.harnesses.base import AUTO_ARM, BY_COMMAND, BY_EXIT, BY_HOLDING
from fmlock.lock import presence, traces
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.lock.state_dir import OWNER_WORKER
from fmlock.supervision import activity, collector, delivery, need, tasks, wakes
from fmlock.supervision.activity import BRIEFED, QUEUED, SENT
from fmlock.supervision.outside_watcher import OutsideWatcher
from fmlock.system import System
from fmlock.system.commands import Command, Tail
from fmlock.system.waiting import Waiter

# Only a backstop: files and processes announce their own changes.
RESCAN_SECONDS = 5.0
# A wake that the harness took and has not shown by now is sent once more.
RESEND_SECONDS = 20.0
_WAKE_COMMAND_SECONDS = 30.0
_RETRY_SECONDS = 1.0
# A watcher that holds a turn open gives up after so many failed looks in a row. Any other goes on trying.
_FAILURES_WHILE_HOLDING = 10
# A harness may take a run of hooks that exit at once for a loop, and stop listening. So after this many wakes
# in an hour, the watcher that follows a woken turn lives for a moment before it wakes again.
_UNPACED_WAKES, _PACE_SECONDS = 6, 2.0


class Target(Stored):
    """The session to wake, and how."""

    snapshot: Snapshot
    harness: str
    process: ProcessRef
    waking: str
    executable: str = ""
    renew_after: float | None = None  # seconds until the harness would end this hook without a word
    continued: bool = False  # a hook started or prolonged the turn that has just ended
    at_start: bool = False  # no turn has ended, and none may come to read the start digest


class Ending(Value):
    reason: str
    wake: str = ""
    idle: bool = False  # nothing is left to wait for


def watch(home: Home, target: Target) -> Ending:
    """Become the watcher, and return when there is a wake to give or nothing to wait for."""
    try:
        with Lock(home).fenced(target.snapshot):
            held = presence.announce(home.system, home.state.watcher, target.snapshot.tenure.nonce)
    except Fenced:
        return Ending("the tenure ended")
    try:
        return Watch(home, target).run()
    finally:
        if held:
            held.release()


def detach(home: Home, target: Target) -> None:
    """For a harness whose hooks must return at once, and that is woken by a command."""
    system, arguments = home.system, ["_watcher", *home.as_arguments(), target.to_json()]
    with Lock(home).fenced(target.snapshot):
        nonce = target.snapshot.tenure.nonce
        presence.announce_child(
            system, home.state.watcher, nonce, lambda keep: system.spawner.detach(arguments, keep=keep)
        )


class Watch:
    def __init__(self, home: Home, target: Target) -> None:
        self._home, self._target, self._system = home, target, home.system
        self._nonce = target.snapshot.tenure.nonce
        self._began = home.system.monotonic()
        self._next_look = RESCAN_SECONDS
        self._holding = target.process if target.waking == BY_HOLDING else None
        self._failures = 0

    def run(self) -> Ending:
        state = self._home.state
        self._show_fault(None)  # a killed watcher with this pid may have left one
        self._home.files.make_directory(state.wakes)
        self._waiter = Waiter([state.root, state.wakes], state.concerns_watcher)
        self._waiter.watch_process(self._target.process.pid)
        self._outside = OutsideWatcher(self._home, self._target.snapshot, self._waiter.interrupt)
        try:
            while (ending := self._try_look()) is None:
                self._waiter.wait(self._next_look)
            return ending
        finally:
            self._show_fault(None)
            self._stop_outside()
            self._waiter.close()

    def _stop_outside(self) -> None:
        self._outside.stop()
        try:
            # It will not say this again, so it is queued for whoever watches next, even in another tenure.
            if self._outside.has_news:
                with self._home.mutex():
                    self._outside.harvest()
        except FmlockError:
            pass  # must not cost the wake that is being given

    def _try_look(self) -> Ending | None:
        self._next_look = RESCAN_SECONDS
        if self._system.processes.liveness(self._target.process) == DEAD:
            return Ending("its session ended")
        ending = None
        try:
            if not Lock(self._home).lasts(self._target.snapshot):  # before the mutex, which makes the directory
                return Ending("the tenure ended")
            with Lock(self._home).fenced(self._target.snapshot):
                ending = self._look()
                # News that comes before this process has exited must not take it for a watcher, and ring no bell.
                if ending and not ending.wake and presence.is_mine(self._system, self._home.state.watcher):
                    self._home.files.remove(self._home.state.watcher)
        except Fenced:
            return Ending("the tenure ended")
        except Exception as error:  # a full disk or a held mutex can pass, and supervision must not end over it
            return ending or self._after_failure(error)
        if self._failures and not ending:
            self._show_fault(None)
            traces.leave(self._home, AUTO_ARM, "armed")
        self._failures = 0
        return ending

    def _after_failure(self, error: Exception) -> Ending | None:
        self._failures += 1
        cause = error.fact if isinstance(error, FmlockError) else repr(error)
        if self._holding and self._failures >= _FAILURES_WHILE_HOLDING:
            raise error
        if not isinstance(error, Busy):
            self._show_fault(cause)
            traces.leave(self._home, AUTO_ARM, f"failing, and trying again: {cause}")
        self._look_within(_RETRY_SECONDS * self._failures)
        return None

    def _show_fault(self, cause: str | None) -> None:
        """In a file of this watcher's own, which no other session's hook writes. Left empty, it still counts."""
        files, path = self._home.files, self._home.state.watcher_fault(self._system.own_pid())
        with suppress(StateError):
            files.remove(path) if cause is None else files.overwrite(path, cause.encode("utf-8", "replace"))

    def _look(self) -> Ending | None:
        """Under the fence, so that of all watchers past and present only one can send."""
        home, holding = self._home, self._holding
        if not presence.is_mine(self._system, home.state.watcher):
            return Ending("")  # its successor has the say
        if activity.is_away(home):
            return Ending("away mode is on")
        self._outside.harvest()
        work = need.Need(home, self._nonce, holding)
        unshown = [each for each in work.wakes if each.state == SENT]
        if holding and unshown:
            return Ending("")  # a twin has sent it, and the harness passes that on only once both have ended

        age = self._system.monotonic() - self._began
        unread = (QUEUED, BRIEFED) if self._target.at_start else (QUEUED,)
        queued = [each for each in work.wakes if each.state in unread]
        awaited = delivery.awaited(home, queued)
        due = [each for each in queued if each not in awaited] + (unshown if age >= RESEND_SECONDS else [])
        pause = max(delivery.seconds_until_allowed(home), self._pace(age)) if due else 0.0
        if due and not pause:
            return self._send(due, "it woke the session")
        if pause and holding:
            return Ending("the hourly ceiling on wakes is reached")
        self._look_within(pause or RESCAN_SECONDS)
        if work.unread or awaited:
            self._look_within(collector.SETTLE_SECONDS / 2)

        watchable = [task for task in work.tasks if task.is_own or not self._outside.gave_up]
        if not (watchable or work.network or work.unread or queued or unshown):
            return (
                Ending("the outside watcher keeps failing") if work.tasks else Ending("nothing is in flight", idle=True)
            )
        if work.tasks and not holding:
            self._look_within(self._outside.keep_running() or RESCAN_SECONDS)
        self._watch_processes(work.tasks)

        renew_after = self._target.renew_after
        if renew_after is not None and age >= renew_after:
            return self._renew(age)
        self._look_within(RESCAN_SECONDS if renew_after is None else renew_after - age)
        return None

    def _pace(self, age: float) -> float:
        hurried = self._target.continued and self._target.waking == BY_EXIT and age < _PACE_SECONDS
        return _PACE_SECONDS - age if hurried and delivery.sent_this_hour(self._home) >= _UNPACED_WAKES else 0.0

    def _look_within(self, seconds: float) -> None:
        self._next_look = min(self._next_look, seconds)

    def _watch_processes(self, running: list[tasks.Task]) -> None:
        worker = presence.read(self._system, self._home.state.network_worker(OWNER_WORKER))
        for process in [task.runner for task in running] + [worker and worker.process]:
            if process and process.place.same_pids(self._system.processes.place):
                self._waiter.watch_process(process.pid)

    def _send(self, due: list[wakes.Pending], reason: str) -> Ending:
        limit = by_name(self._target.harness).context_limit - 1000
        return Ending(reason, delivery.send(self._home, self._target.snapshot, due, limit))

    def _renew(self, age: float) -> Ending:
        """A hook cannot extend its own life; only the end of a new turn starts another."""
        if delivery.seconds_until_allowed(self._home):  # of which the guard has told the user
            return Ending("its time ran out while the hourly ceiling on wakes was reached")
        headline = f"Still waiting after {duration(age)}, and nothing has happened. End your turn to go on waiting."
        renewal = wakes.new(self._home, wakes.WATCHER, wakes.RENEWAL, headline)
        wakes.enqueue(self._home, renewal)
        due = [each for each in wakes.pending(self._home, self._nonce) if each.wake.id == renewal.id]
        return self._send(due, "it woke the session to renew itself")


def _wake_by_command(home: Home, target: Target, text: str) -> str:
    owner = read_lock(home).tenured
    # The id may have changed since the launch, though never the tenure.
    session = owner.session if owner and target.snapshot.matches(owner) else target.snapshot.session
    argv, tail = by_name(target.harness).wake_command(target.executable, session, text), Tail(300)
    until = home.system.monotonic() + _WAKE_COMMAND_SECONDS
    outcome = Command(argv, cwd=home.path, environ=home.system.environ, output=tail, until=until).wait()
    return "" if outcome.succeeded else f"its wake command failed ({outcome.describe()}): {tail.text}"


def main(arguments: list[str]) -> int:
    home, target = Home.from_arguments(arguments[:3], System()), Target.from_json(arguments[3])
    assert target.waking == BY_COMMAND
    reason = ""
    try:
        # A wake that could not be given stays marked as sent, so the next watch tries it once more and no further.
        while (ending := Watch(home, target).run()).wake and (fault := _wake_by_command(home, target, ending.wake)):
            traces.leave(home, AUTO_ARM, fault)
            reason = fault
        reason = ending.reason if ending.wake else reason or ending.reason
    except Exception as error:  # nobody sees this process's output
        traces.leave(home, AUTO_ARM, str(error), failed=True)
    else:
        traces.leave(home, AUTO_ARM, reason)
    return 0
