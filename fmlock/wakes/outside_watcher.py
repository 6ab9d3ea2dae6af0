"""The `watcher` setting: a command that watches other programs' tasks in place of the built-in watcher."""

import threading
from collections.abc import Callable

from attrs import evolve

from fmlock.core.text import one_line
from fmlock.core.values import Snapshot
from fmlock.home import Home, LockedHome
from fmlock.state import store, wakes
from fmlock.state.record import QUEUED, REPORT, WATCHER
from fmlock.system.commands import Command, Outcome, Tail
from fmlock.tasks import collector
from fmlock.wakes import backoff

WAKE_PREFIXES = ("signal:", "stale:", "check:", "heartbeat")
MAX_ATTEMPTS = 3
# A command that ran this long and then succeeded without news was working, not failing.
_HEALTHY_SECONDS = 30.0
# The pause before a restart after a report that has to wait. The command may refire at once, but may also have other
# news.
_RESTART_SECONDS = 5.0
_ACKNOWLEDGE = "WAKE_ACK_REQUIRED:"
_KEPT_LINES = 60


class OutsideWatcher:
    """Runs the `watcher` command, restarts it, and turns its output into wakes."""

    def __init__(self, home: Home, snapshot: Snapshot, on_exit: Callable[[], None]) -> None:
        self._home, self._snapshot, self._on_exit = home, snapshot, on_exit
        self._command: Command | None = None
        self._outcome: Outcome | None = None
        self._tail = Tail(0)
        self._failures = 0
        self._start_at = 0.0

    @property
    def gave_up(self) -> bool:
        return self._failures >= MAX_ATTEMPTS

    @property
    def has_news(self) -> bool:
        return bool(self._command and self._news())

    def keep_running(self) -> float | None:
        """Start the command if it is due. Returns the seconds until the next try, if it is pausing before one."""
        if self._command or self.gave_up or not collector.has_outside_watcher(self._home):
            return None
        if (pause := self._start_at - self._home.system.monotonic()) > 0:
            return pause
        home, self._tail, self._outcome = self._home, Tail(8000), None
        self._command = Command(home.settings.watcher, cwd=home.path, environ=home.system.environ, output=self._read)
        self._thread = threading.Thread(target=self._wait, args=(self._command,), daemon=True)
        self._thread.start()
        return None

    def _read(self, chunk: bytes) -> None:
        """Keep a chunk of the command's output, and stop the command soon after it has printed news."""
        self._tail(chunk)
        # Firstmate's watcher exits after its news. A command that goes on gets a moment to finish the batch.
        if self._command and chunk.endswith(b"\n") and self._news():
            timer = threading.Timer(0.3, self._command.stop)
            timer.daemon = True
            timer.start()

    def _wait(self, command: Command) -> None:
        self._outcome = command.wait()
        self._on_exit()

    def _news(self) -> list[str]:
        """The output from the first line that wakes, since an instruction may follow it.

        Any earlier lines that ask for an acknowledgement are added.
        """
        lines = self._tail.text.splitlines()
        first = next((number for number, line in enumerate(lines) if line.startswith(WAKE_PREFIXES)), None)
        return [] if first is None else [*lines[first:], *(x for x in lines[:first] if x.startswith(_ACKNOWLEDGE))]

    def _queue(self, home: LockedHome, news: list[str]) -> None:
        """Queue the news as a wake, or merge it into the report that is still queued."""
        queued = (each.wake for each in wakes.pending(home) if each.wake.state == QUEUED)
        earlier = next((wake for wake in queued if wake.is_report), None)
        streak = backoff.count(home, "\n".join(news), joins=bool(earlier))
        step = "Do what it asks, or it may report this again."
        if home.files.read_part(home.state.firstmate_queue, 0, 1):
            step = f"Run `bin/fm-wake-drain.sh`, act on what it shows, then run the command after {_ACKNOWLEDGE}"
        warning = ""
        if backoff.wakes_left(streak) <= 0:
            warning = " It keeps reporting, so it may not wake you again until the user prompts. Tell them."
        headline = f"The project's watcher has news.{warning} {step}"
        lines = list(dict.fromkeys([*(earlier.detail.splitlines() if earlier else ()), *news]))[-_KEPT_LINES:]
        wake = wakes.new(home, WATCHER, REPORT, headline, "\n".join(lines))
        wakes.enqueue(home, evolve(earlier, headline=headline, detail=wake.detail) if earlier else wake)

    def harvest(self, home: LockedHome) -> None:
        """If the command has ended, queue its news or count its failure."""
        outcome = self._outcome
        if not (self._command and outcome):
            return
        owner = self._snapshot
        if news := self._news():
            with store.transaction(home) as record:
                self._queue(home, news)
                record.put(owner, evolve(record.of(owner), outside_failed=False))
        self._command = None
        healthy = news or (outcome.succeeded and outcome.seconds >= _HEALTHY_SECONDS)
        self._failures = 0 if healthy else self._failures + 1
        pause = _RESTART_SECONDS if news else self._failures * home.system.timeouts.outside_retry
        self._start_at = home.system.monotonic() + pause
        if self.gave_up and not store.read(home).of(owner).outside_failed:
            headline = (
                f"The `watcher` command ended {MAX_ATTEMPTS} times without news ({one_line(outcome.describe())}), so "
                "nothing watches other programs' tasks. Tell the user; this is said once."
            )
            with store.transaction(home) as record:
                record.put(owner, evolve(record.of(owner), outside_failed=True))
                wakes.enqueue(home, wakes.new(home, WATCHER, "outside", headline, self._tail.text))

    def stop(self) -> None:
        if self._command:
            self._command.stop()
            self._thread.join(5)
