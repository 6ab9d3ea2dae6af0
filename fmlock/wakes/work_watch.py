"""A watch's work phase: waiting for the owner's background work, and producing a wake.

The newest watcher always wins: it replaces the `.watcher` file, and an earlier one that finds the file no
longer its own stays quiet. So a dead, stopped or orphaned watcher never has to be recognised as such.
"""

from contextlib import suppress

from fmlock.agents import by_name
from fmlock.agents.hooks import AUTO_ARM, BY_EXIT, BY_HOLDING
from fmlock.core.text import duration
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, Fenced, FmlockError, StateError
from fmlock.home import Home, LockedHome, index
from fmlock.home.state_dir import OWNER_WORKER
from fmlock.lock import keeper
from fmlock.lock.lock import Lock
from fmlock.lock.reading import needs_keeper, read_lock
from fmlock.state import activity, hook_log, pid_files, wakes
from fmlock.state.record import BRIEFED, QUEUED, RENEWAL, SENT, WATCHER
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.waiting import Waiter
from fmlock.tasks import collector, listing
from fmlock.wakes import backoff, delivery
from fmlock.wakes.outside_watcher import OutsideWatcher
from fmlock.wakes.watch_values import WakeTarget, WatchEnding

_RETRY_SECONDS = 1.0
_WIPED_SECONDS = 0.25
# A watcher that holds a turn open gives up after so many failed looks in a row. Any other goes on trying.
_FAILURES_WHILE_HOLDING = 10
# A harness may take a run of hooks that exit at once for a loop, and stop listening. So after this many wakes
# in an hour, the watcher that follows a woken turn lives for a moment before it wakes again.
_UNPACED_WAKES = 6
_LOST = WatchEnding("the session no longer owns the project", lost=True)


def announce(home: LockedHome, snapshot: Snapshot, start: pid_files.Starter | None = None) -> HeldLock | None:
    """Write the pid file of the tenure's watcher: this process, or the one that `start` starts."""
    return pid_files.announce(home, home.state.watcher, snapshot.tenure.nonce, start=start)


class WorkPhase:
    """The phase of a `Watch` in which the session holds the home, and waits for its work."""

    def __init__(self, home: Home, target: WakeTarget, snapshot: Snapshot, watching: HeldLock | None) -> None:
        self.home, self.snapshot, self._target, self._system = home, snapshot, target, home.system
        self._watching = watching
        self._outside = OutsideWatcher(home, snapshot, lambda: self._waiter.interrupt())
        self._timeouts = home.system.timeouts
        self._nonce = snapshot.tenure.nonce
        self._began = home.system.monotonic()
        self.next_look = self._timeouts.rescan
        self._holding = target.process if target.waking == BY_HOLDING else None
        self._failures = 0
        self._folder, self._root = home.files.identity(home.path), self._state_identity()
        self._must_poll = False  # a wipe deleted the watched folders, so we must poll
        self._keeper_due = self._deletion_ends_at = 0.0
        self._last_seen: list[str] = []
        self._limit = by_name(target.harness).context_limit - 1000
        self._set_fault(None)  # a killed watcher with this pid may have left one

    def close(self) -> None:
        self._set_fault(None)
        self._stop_outside()
        if self._watching:
            self._watching.release()
            self._watching = None

    def _stop_outside(self) -> None:
        """Stop the outside watcher, and queue any news that it has printed."""
        self._outside.stop()
        # The command will not repeat its news, so queue it for whoever watches next, even in another tenure.
        if self._outside.has_news:
            with suppress(FmlockError), self.home.mutex() as held:  # must not cost the wake that is being given
                self._outside.harvest(held)

    def look(self, waiter: Waiter) -> WatchEnding | None:
        """Check once on the work, waiting out wipes and failures. Returns the ending, or None to wait on."""
        self._waiter, self.next_look = waiter, self._timeouts.rescan
        ending = None
        try:
            if not self._finds_home():  # before the mutex, which makes the directory
                return _LOST
            # The keeper restores the state directory, once it is sure not to stop a removal.
            if self._is_being_deleted() or read_lock(self.home).wiped:
                self.next_look = _WIPED_SECONDS
                return None
            with Lock(self.home).fenced(self.snapshot) as held:
                ending = self._look(held)
                if ending and not ending.wake and (self._is_being_deleted() or not held.still_holds()):
                    ending, self.next_look = None, _WIPED_SECONDS  # a rename or an `rm` hid the work from this look
                # Drop the pid file first: a task that ends now would otherwise see a live watcher and call no other.
                if ending and not ending.wake and pid_files.is_mine(self.home, self.home.state.watcher):
                    self.home.files.remove(self.home.state.watcher)
        except Fenced:
            self.next_look = _WIPED_SECONDS  # to learn whether the tenure is over or the home was renamed
            return None
        except Exception as error:  # a full disk or a held mutex can pass, and supervision must not end over it
            return ending or self._after_failure(error)
        if self._failures and not ending:
            self._set_fault(None)
            hook_log.write(self.home, AUTO_ARM, "armed")
        self._failures = 0
        return ending

    def _is_being_deleted(self) -> bool:
        """Has one of the state files vanished just now?

        A look must then wait, since it makes files and `rm -r` would find the folder not empty.
        """
        if not all(map(self.home.files.info, self._last_seen)):
            self._last_seen, self._deletion_ends_at = [], self._system.monotonic() + _WIPED_SECONDS
        return self._system.monotonic() < self._deletion_ends_at

    def _finds_home(self) -> bool:
        """Does the tenure still last, here or in a renamed home?

        If the home was renamed, follow it. The keeper, and so the index, knows where the home is after a rename.
        """
        snapshot = self.snapshot
        if Lock(self.home).lasts(snapshot):
            return True
        if self.home.files.identity(self.home.path) == self._folder:
            return False
        for home in (each.home(self._system) for each in index.held_by(self._system, snapshot.life, None)):
            if Lock(home).lasts(snapshot):
                self.home, self._last_seen = home, []
                return True
        return False

    def _restore_pid_file_and_keeper(self, home: LockedHome) -> None:
        """Write our pid file again after a wipe, and restart the keeper if it was killed."""
        if home.files.info(home.state.watcher) is None and self._root != (root := self._state_identity()):
            self._watching, self._root, self._must_poll = announce(home, self.snapshot), root, True
        if needs_keeper(home, self.snapshot) and self._system.monotonic() >= self._keeper_due:
            self._keeper_due = self._system.monotonic() + _RETRY_SECONDS  # do not spin if the keeper dies at once
            keeper.start(home, self.snapshot)
        if self._must_poll or self._system.monotonic() < self._keeper_due:
            self._look_within(_WIPED_SECONDS if self._must_poll else _RETRY_SECONDS)

    def _state_identity(self) -> object:
        """A value that changes with a wipe, taken from the mutex's file.

        The folder's own identity may not change, since a file system reuses inodes.
        """
        found = self.home.files.info(self.home.state.mutex)
        return found and (found.inode, found.modified)

    def _after_failure(self, error: Exception) -> WatchEnding | None:
        """Record a failed look and schedule a retry. Raises `error` if a turn is held open and too many have failed."""
        self._failures += 1
        cause = error.fact if isinstance(error, FmlockError) else repr(error)
        if self._holding and self._failures >= _FAILURES_WHILE_HOLDING:
            raise error
        if not isinstance(error, Busy):
            self._set_fault(cause)
            hook_log.write(self.home, AUTO_ARM, f"failing, and trying again: {cause}")
        self._look_within(_RETRY_SECONDS * self._failures)
        return None

    def _set_fault(self, cause: str | None) -> None:
        """Write why this watcher is failing to its fault file, or with None remove the file.

        No other session's hook writes that file, and it counts even if left empty.
        """
        files, path = self.home.files, self.home.state.watcher_fault(self._system.own_pid())
        with suppress(StateError):
            if cause is None:
                files.remove(path)
            else:
                files.overwrite(path, cause.encode("utf-8", "replace"))

    def _look(self, home: LockedHome) -> WatchEnding | None:
        """Collect the news, then send the wakes that are due, end the watch, or schedule the next look.

        This runs under the fence, so that of all watchers past and present only one can send.
        """
        holding = self._holding
        self._restore_pid_file_and_keeper(home)
        if not pid_files.is_mine(self.home, home.state.watcher):
            return WatchEnding("")  # a newer watcher replaced this one; exit silently
        if activity.is_away(home):
            return WatchEnding("away mode is on")
        self._outside.harvest(home)
        work = collector.Outstanding(home, self._nonce, holding, self.snapshot.visiting)
        unshown = [each for each in work.wakes if each.state == SENT]
        if holding and unshown:
            # A duplicate auto-arm hook sent the wake. The harness waits for both hooks, so exit now.
            return WatchEnding("")

        age = self._system.monotonic() - self._began
        unread = (QUEUED, BRIEFED) if self._target.at_start else (QUEUED,)
        queued = [each for each in work.wakes if each.state in unread]
        awaited = delivery.awaited(home, queued)
        due = [each for each in queued if each not in awaited] + (unshown if age >= self._timeouts.resend else [])
        # A report that is backing off goes along with any other wake. No turn is held open for it.
        if due and all(each.wake.is_report and each in queued for each in due) and not holding:
            held = backoff.seconds_held(home)
            due = [] if held else due
            self._look_within(held or self._timeouts.rescan)
        pause = max(delivery.seconds_until_allowed(home), self._pace(age)) if due else 0.0
        if due and not pause:
            return self._send(home, due, "it woke the session")
        if pause and holding:
            return WatchEnding("the hourly ceiling on wakes is reached")
        self._look_within(pause or self._timeouts.rescan)
        if work.unread or awaited:
            self._look_within(self._timeouts.line_end / 2)

        watchable = [task for task in work.tasks if task.is_own or not self._outside.gave_up]
        if not (watchable or work.network or work.unread or queued or unshown):
            return (
                WatchEnding("the outside watcher keeps failing")
                if work.tasks
                else WatchEnding("nothing is in flight", idle=True)
            )
        if work.tasks and not (holding or self.snapshot.visitor):
            self._look_within(self._outside.keep_running() or self._timeouts.rescan)
        self._watch_processes(work.tasks)
        self._last_seen = list(filter(home.files.info, self._signs_of_deletion(work.tasks)))

        if self._target.until is not None:
            if (left := self._target.until - self._system.monotonic()) <= 0:
                return self._renew(home, age)
            self._look_within(left)
        return None

    def _signs_of_deletion(self, running: list[listing.Task]) -> list[str]:
        """The files whose loss shows that an `rm -r` is running.

        They include each file that a look would make again, in the way of the `rm`.
        """
        state = self.home.state
        own = [path(task.name) for task in running if task.is_own for path in (state.task_meta, state.task_runner)]
        return [state.lock, state.watcher, state.mutex, state.keeper, state.record, *own]

    def _pace(self, age: float) -> float:
        """How many seconds to delay a wake, so that the harness does not take us for a loop: see `_UNPACED_WAKES`."""
        hurried = self._target.continued and self._target.waking == BY_EXIT and age < self._timeouts.pace
        return self._timeouts.pace - age if hurried and delivery.sent_this_hour(self.home) >= _UNPACED_WAKES else 0.0

    def _look_within(self, seconds: float) -> None:
        self.next_look = min(self.next_look, seconds)

    def _watch_processes(self, running: list[listing.Task]) -> None:
        """Have the waiter return when a task's runner, the network worker or the keeper exits."""
        worker = pid_files.read(self.home, self.home.state.network_worker(OWNER_WORKER))
        jobs = (worker, pid_files.read(self.home, self.home.state.keeper))
        for process in [task.runner for task in running] + [job and job.process for job in jobs]:
            if process and process.place.same_pids(self._system.processes.place):
                self._waiter.watch_process(process.pid)

    def _send(self, home: LockedHome, due: list[wakes.PendingWake], reason: str) -> WatchEnding:
        text = delivery.send(home, self.snapshot, due, self._limit)
        return WatchEnding(reason, wakes.from_elsewhere(home, text) if self._target.outside else text)

    def _renew(self, home: LockedHome, age: float) -> WatchEnding:
        """Wake the session only so that its next turn's end starts a new watcher. A hook cannot extend its own life."""
        if delivery.seconds_until_allowed(self.home):  # the guard has told the user of the ceiling
            return WatchEnding("its time ran out while the hourly ceiling on wakes was reached")
        headline = f"Still waiting after {duration(age)}, and nothing has happened. End your turn to go on waiting."
        renewal = wakes.new(self.home, WATCHER, RENEWAL, headline)
        wakes.enqueue(home, renewal)
        due = [each for each in wakes.pending(self.home, self._nonce) if each.wake.id == renewal.id]
        return self._send(home, due, "it woke the session to renew itself")
