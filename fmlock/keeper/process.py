"""The keeper: a small process that lives as long as the owner's tenure and holds a kernel lock meanwhile.

That lock tells other PID namespaces whether the owner lives. The keeper is also the one part of fmlock that
runs when no hook fires, so it recovers from a cleaning and sounds the alarm.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress

from fmlock import loading
from fmlock.core.lockfiles import DAMAGED
from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import Fenced, FmlockError, StateError
from fmlock.home import Home, index
from fmlock.keeper import alarm, recovery  # the alarm is loaded only if the settings have one
from fmlock.keeper.visits import VisitExpiry
from fmlock.lock.reading import read_lock
from fmlock.state import activity, hook_log, pid_files
from fmlock.system.machine import System
from fmlock.system.waiting import open_waiter

NEVER = float("inf")
# How often to poll for what no watched file shows: an interrupted visit, or a file that is to come back.
_POLL_SECONDS = 0.5
_ALARM_RETRY_SECONDS = 60.0


class Keeper:
    """The keeper of one tenure. `descriptor` is the inherited file on which it holds the kernel lock, if any."""

    def __init__(self, home: Home, snapshot: Snapshot, descriptor: int | None) -> None:
        self._home, self._snapshot, self._descriptor = home, snapshot, descriptor
        self._system = home.system
        self._is_visit = snapshot.visitor
        self._registrations = recovery.Registrations()

    def owner_is_dead(self) -> bool:
        return self._system.processes.liveness(self._snapshot.life) == DEAD

    def _is_wanted(self) -> bool:
        """Should this keeper go on? On the way, it follows a renamed home and recovers from a wipe."""
        home = self._home.followed()
        try:
            if home is not self._home:
                self._home = home
                index.record_holder(home, self._snapshot, self._system.processes.ref(self._system.own_pid()))
            if not home.files.info(home.state.binding):
                index.held(self._system)  # rebuilds the index, if that was deleted too
            view = read_lock(home)
            if view.wiped or (self._descriptor is not None and os.fstat(self._descriptor).st_nlink == 0):
                if view.wiped or not home.files.info(home.state.keeper):
                    self._recover()
                # A new keeper has replaced this one, unless the disk is full.
                return (view := read_lock(home)).wiped and self._snapshot.matches(view.tenured)
        except StateError:
            return True
        self._is_visit &= view.tenured is None or view.tenured.visitor
        # While the lock's files are damaged, our kernel lock is the only evidence that other namespaces have.
        return view.kind == DAMAGED or self._snapshot.matches(view.tenured)

    def _recover(self) -> None:
        """Once the deleting has stopped, restore the hooks' files and the state directory."""
        recovery.await_quiet(self._home)
        self._registrations.look(self._home)  # first, since the next keeper has no copies of these files
        recovery.recover_state(self._home, self._snapshot)

    def get_ready(self) -> None:
        """Copy the hooks' files, then close standard output to say so. The command waiting for that may delete them."""
        self._registrations.look(self._home)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)

    def run(self) -> None:
        """Do the keeper's jobs after each change, until the tenure ends, the owner dies or this keeper is replaced."""
        state = self._home.state
        # Both watches are set before the first look, so no change falls between.
        waiter = open_waiter(state.watched, is_urgent=False)
        waiter.watch_process(self._snapshot.life.pid)
        seen: object = None
        check_at, known_stamp, has_alarm = NEVER, None, False
        look_at_visit = self._visit_check()
        while self._is_wanted():
            if self.owner_is_dead():
                if self._descriptor is not None:
                    os.close(self._descriptor)  # the home is free at once, however long the alarm takes
                if self._settings_stamp() and self._news():
                    self.check_alarm(owner_died=True)
                return
            if look_at_visit and self._is_visit:
                look_at_visit(self._home)
            registered = self._registrations.look(self._home)
            # The folders too, since moving one to the trash touches no file in it.
            folders = [self._home.path, *map(os.path.dirname, [self._home.state.root, *registered])]
            for path in (*folders, *registered, *recovery.ignore_files(self._home)):
                waiter.watch_file(path)
            recovery.remove_clean_guard_if_in_the_way(self._home)
            must_poll = self._is_visit or not all(map(os.path.exists, [*registered, self._home.state.binding]))
            if (stamp := self._settings_stamp()) != known_stamp:
                known_stamp, has_alarm = stamp, self._prepare_alarm()
            news = self._news() if has_alarm else None
            if news and news != seen:
                check_at = min(check_at, self._system.monotonic() + self._system.timeouts.alarm_settle)
            seen = news
            if self._system.monotonic() >= check_at:
                delay = self.check_alarm(owner_died=False) if news else NEVER
                check_at = self._system.monotonic() + delay
            else:
                waiter.wait(min(check_at - self._system.monotonic(), _POLL_SECONDS if must_poll else NEVER))

    def _visit_check(self) -> Callable[[Home], None] | None:
        """The function that ends an idle visit. None if the tenure is not a visit."""
        if not self._is_visit:
            return None
        return VisitExpiry(self._home, self._snapshot).look

    def _settings_stamp(self) -> object:
        """A value that changes when the settings file does. None if there is no such file or it cannot be seen."""
        try:
            return self._home.files.info(self._home.settings_file, follow=True)
        except StateError:
            return None

    def _news(self) -> object:
        """A value that changes whenever the alarm's answer might, and is empty while there is no work."""
        home = self._home
        try:
            statuses = [home.files.info(home.state.task_status(task)) for task in activity.unsettled_tasks(home)]
            return [*statuses, *sorted(activity.wake_states(home, ""))]
        except StateError:
            return None

    def _prepare_alarm(self) -> bool:
        """Load the alarm's code if the settings have one, before an upgrade can replace it. Returns whether they do."""
        with suppress(Exception):  # `check_alarm` meets the same fault, and reports it
            if not self._home.with_fresh_settings().settings.notify:
                return False
            loading.load_deferred()
        return True

    def check_alarm(self, *, owner_died: bool) -> float:
        """Sound the alarm if it is due, and return the seconds until the next check."""
        try:
            home = self._home.with_fresh_settings()  # the settings may have been edited since the last check
            return alarm.check(home, self._snapshot, owner_died=owner_died) if home.settings.notify else NEVER
        except Fenced:
            return NEVER
        except FmlockError:  # a held mutex or a full disk can pass
            return _ALARM_RETRY_SECONDS
        except Exception as error:  # whatever is wrong with the alarm, the owner must not lose its keeper over it
            hook_log.write(self._home, hook_log.NOTIFY, f"could not check for trouble: {error!r}", hook_log.FAILED)
            return _ALARM_RETRY_SECONDS

    def leave(self) -> None:
        """Clean up after a normal end: remove the `git clean` guard, if nothing needs it."""
        recovery.remove_clean_guard_if_unused(self._home)

    def withdraw(self) -> None:
        """Remove the keeper's pid file when exiting under a live owner.

        Left there unlocked, the file would tell other namespaces that the owner had died.
        """
        if self._system.wait_until(self.owner_is_dead, 2.0, 0.05):  # a signal may be ending the owner too
            return
        # No successor starts while we live, so this needs no mutex.
        if pid_files.is_mine(self._home, self._home.state.keeper):
            self._home.files.remove(self._home.state.keeper)


def main(arguments: list[str]) -> int:
    """The entry point of `fmlock _keeper`."""
    descriptor = int(arguments[4]) if arguments[4:] else None
    if descriptor is not None:
        os.set_inheritable(descriptor, False)
    home = Home.from_arguments(arguments, System())
    home.enter()
    keeper = Keeper(home, Snapshot.from_json(arguments[3]), descriptor)
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        keeper.get_ready()
        keeper.run()
        keeper.leave()
    except BaseException:
        keeper.withdraw()
        return 1
    return 0
