"""The process that does one job: a task, whose result it appends to the task's status file, or the network steps.

A task carries no snapshot: it outlives its session, and the result is for whoever owns the home by then.
"""

import math
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, cast

from attrs import evolve, frozen

from fmlock.core.literals import values_of
from fmlock.core.text import duration, printable
from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import Busy, FmlockError, StateError
from fmlock.home import Home, LockedHome, ports
from fmlock.home.locate import is_within
from fmlock.home.state_dir import META_BYTES
from fmlock.state import ledger, pid_files
from fmlock.system.commands import Command, Outcome
from fmlock.system.machine import System
from fmlock.system.supervisor import EXITED
from fmlock.system.waiting import open_waiter
from fmlock.tasks import network_run
from fmlock.tasks.listing import mark_of, marked
from fmlock.tasks.runs import Run
from fmlock.tasks.status_lines import CANCELLED, DONE, FAILED, TOLD, line_of
from fmlock.tasks.task_log import TaskLog
from fmlock.tasks.watch_state import call_watcher

JobKind = Literal["command", "pid", "file", "server", "network"]
COMMAND, PROCESS, FILE, SERVER, NETWORK = values_of(JobKind)
# `fmlock tasks cancel` sends this. Any other signal is a failure that the owner must hear of.
CANCEL_SIGNAL = getattr(signal, "SIGUSR1", signal.SIGTERM)
_RESCAN_SECONDS, _CANCEL_SECONDS = 2.0, 1.0
_START_SECONDS = 60.0
_MATCHED_BYTES = 4096  # of one line


@frozen(slots=False)
class Job:
    """What a runner is to do: run a command, a server or the network steps, or wait for a process or a file."""

    kind: JobKind
    # By kind: the command; a server's pattern and then its command; a pid and its start token; a path and its
    # `file_stamp`; or `network_run.words_for`.
    words: tuple[str, ...]
    cwd: str = ""
    timeout: float | None = None

    @property
    def command(self) -> tuple[str, ...]:
        return {COMMAND: self.words, SERVER: self.words[1:]}.get(self.kind, ())

    def as_arguments(self) -> list[str]:
        return [self.kind, self.cwd, str(self.timeout or ""), *self.words]


def detach(home: LockedHome, name: str, job: Job, *, pid_file: str, tag: str, until: float = 0.0) -> None:
    """Start a runner, which holds the kernel lock on its `pid_file` for as long as it lives.

    It begins by taking the mutex, so it starts its job only once the caller has recorded all of it.
    """
    arguments = ["_task", *home.as_arguments(), name, *job.as_arguments()]

    def start(keep: Sequence[int]) -> int:
        return home.system.spawner.detach(arguments, keep=keep, orphan=job.kind in (PROCESS, FILE), folder=home.path)

    pid_files.announce(home, pid_file, tag, start=start, until=until)


def file_stamp(home: Home, path: str) -> str:
    """A string that changes when the file does. Empty if there is no such file."""
    found = home.files.info(path, follow=True)
    return f"{found.inode}:{found.size}:{found.modified}" if found else ""


class Execution:
    """A task's running command: this logs its output, notices when a server is ready, and reports the result.

    `owner_hears` says, at the command's end, whether the result reaches the owner without a wake.
    """

    def __init__(self, run: Run, job: Job, *, echo: bool = False, owner_hears: Callable[[], bool] = bool) -> None:
        self._run, self._job, self._echo, self._owner_hears = run, job, echo, owner_hears
        self._system, self._log, self._line = run.home.system, TaskLog(run), b""
        self._began = self._system.monotonic()
        self._pattern = re.compile(job.words[0]) if job.kind == SERVER else None
        self._ready, self._timed_out = threading.Event(), False
        self._ready_reported = threading.Event()
        # The status line last reported for a server that is left running. The lock keeps its reports in order.
        self._last_status, self._has_ended, self._report_lock = "", False, threading.Lock()
        self._signals: list[int] = []
        self._log.place()
        # A server's timeout applies only to becoming ready.
        until = self._began + (math.inf if self._pattern else job.timeout or math.inf)
        environ, mark = ports.task_variables(run.home), mark_of(run.home, run.id) if run.id else ""
        self.command = Command(job.command, cwd=job.cwd, environ=environ, output=self._output, until=until, mark=mark)

    def finish(self) -> int:
        """Wait for the command, report its result, and return its exit status."""
        for number in (CANCEL_SIGNAL, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        if self._pattern:
            seconds = self._job.timeout or self._system.timeouts.server_ready
            timer = threading.Timer(seconds, self._stop_if_not_ready if self._job.timeout else self._report_not_ready)
            timer.daemon = True
            timer.start()
        if sys.platform == "darwin":
            threading.Thread(target=self._poll_for_cancel, daemon=True).start()
        outcome = self.command.wait()
        # The command may have put the server in the background, so go on reading the output.
        while self._pattern and outcome.succeeded and not (self._ready.is_set() or self._timed_out or self._signals):
            if self.command.wait_drained(0.1):
                break
        with self._report_lock:
            self._has_ended = True
        if self._ready.is_set():
            self._ready_reported.wait()
            is_over = outcome.status or self._run.id not in marked(self._run.home)
            if outcome.how == EXITED and is_over and not self._run.was_cancelled():
                self._report(FAILED if outcome.status else DONE, f"no longer running: {outcome.describe()}")
            return outcome.shell_status
        if self._last_status:
            if outcome.how == EXITED and not self._run.was_cancelled():
                self._report(FAILED, f"no longer running: {outcome.describe()}, and its output never matched")
            return outcome.shell_status or 1
        told = not self._signals and self._owner_hears()
        self._report(*self._result(outcome), TOLD if told else "")
        return outcome.shell_status or int(bool(self._pattern))

    def _result(self, outcome: Outcome) -> tuple[str, str]:
        """The verb and the note of the status line for this outcome."""
        if CANCEL_SIGNAL in self._signals and (self._pattern or not outcome.succeeded):
            return CANCELLED, outcome.describe()
        if self._pattern:
            ending = f"timed out after {duration(self._job.timeout or 0)}" if self._timed_out else outcome.describe()
            return FAILED, f"{ending}, and its output never matched"
        return DONE if outcome.succeeded else FAILED, outcome.describe()

    def _report(self, verb: str, note: str, tag: str = "") -> None:
        self._log.place()
        self._run.report(verb, note, tag, output=self._log.end_if_deleted())
        self._log.place()

    def _stop(self, number: int, _: object) -> None:
        self._signals.append(number)
        self.command.stop()

    def _poll_for_cancel(self) -> None:
        """Poll the status file for a cancellation, since a sandbox on macOS may keep `cancel` from signalling us."""
        # A signal that this thread took would never interrupt the main one.
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_BLOCK, {CANCEL_SIGNAL, signal.SIGTERM, signal.SIGINT})
        while not self._run.is_told_to_stop():
            self._system.sleep(_CANCEL_SECONDS)
        self._stop(CANCEL_SIGNAL, None)

    def _stop_if_not_ready(self) -> None:
        """Stop a server that has not become ready by its timeout."""
        if not self._ready.is_set():
            self._timed_out = True
            self.command.stop()

    def _output(self, chunk: bytes) -> None:
        """Log a chunk of output, echo it if asked to, and look in it for the server's `--until` pattern."""
        self._log.write(chunk)
        if self._echo:
            with suppress(OSError):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
        if self._pattern and not (self._ready.is_set() or self._timed_out):
            lines = [line[-_MATCHED_BYTES:] for line in re.split(rb"[\r\n]", self._line + chunk)]
            self._line = lines[-1]
            if any(self._pattern.search(printable(line.decode("utf-8", "replace"))) for line in lines):
                # Report in a thread, or a full disk would stall the server.
                threading.Thread(target=self._report_ready, daemon=True).start()
                self._ready.set()

    def _report_ready(self) -> None:
        """Report that the server is ready."""
        try:
            with self._report_lock:
                is_first = not self._last_status
                self._report_left_running(DONE, f"ready after {duration(self._system.monotonic() - self._began)}")
        finally:
            self._ready_reported.set()
        if is_first:
            self._keep_listed()

    def _report_not_ready(self) -> None:
        """Report that a server with no timeout is still not ready, and leave it running.

        A server whose port is taken may live on in its file watcher, and the owner was told not to poll. The report
        counts as a result, which ends the wait. The task is then a server that was left running, like one that is
        ready.
        """
        with self._report_lock:
            if self._last_status or self._has_ended or self._signals or self._ready.is_set():
                return
            took = duration(self._system.monotonic() - self._began)
            self._report_left_running(FAILED, f"not ready after {took} (no line has matched --until)")
        self._keep_listed()

    def _report_left_running(self, verb: str, fact: str) -> None:
        """Report a result for a server that goes on running, and call for a watcher."""
        note = f"{fact}, and left running; `fmlock tasks cancel {self._run.name}` ends it"
        was_told, self._last_status = bool(self._last_status), line_of(verb, note)
        with suppress(FmlockError):
            if not (was_told and self._run.was_cancelled()):
                self._run.report(verb, note)
                call_watcher(self._run.home)

    def _keep_listed(self) -> None:
        """Keep the running server listed among the finished tasks, even after a wipe. Never returns."""
        while True:
            self._system.sleep(_RESCAN_SECONDS)
            with suppress(FmlockError):
                self._run.keep_listed(self._last_status)


def _await_event(run: Run, job: Job, until: float) -> tuple[bool, str]:
    """Wait for the job's process to end or its file to change.

    Returns whether that happened, and a note saying what.
    """
    home = run.home
    system, (subject, token) = home.system, job.words
    happened: Callable[[], bool]
    if job.kind == PROCESS:
        process = ProcessRef(int(subject), int(token), system.processes.place)
        waiter, what = open_waiter([]), f"process {subject} ended"
        waiter.watch_process(process.pid)
        happened = lambda: system.processes.liveness(process) == DEAD  # noqa: E731
    else:
        folder, wanted = os.path.split(subject)
        # A folder that does not exist yet is left to the rescan.
        waiter = open_waiter([folder] if os.path.isdir(folder) else [], wanted.__eq__)
        what = f"{subject} " + ("changed" if token else "appeared")
        happened = lambda: file_stamp(home, subject) != token  # noqa: E731
    gone = False
    while not happened():
        if (left := until - system.monotonic()) <= 0:
            return False, "timed out"
        if sys.platform == "darwin" and run.is_told_to_stop():
            signal.raise_signal(CANCEL_SIGNAL)
        # A state directory that stays away for a second look is not coming back.
        was_gone, gone = gone, system.files.kind(run.home.state.root) is None
        if was_gone and gone:
            return False, "lost its project"
        waiter.wait(min(left, _RESCAN_SECONDS))
    return True, what


def _recorded_run(home: Home, name: str) -> Run | None:
    """The run that the launcher recorded for this process.

    None if the launcher died or failed first, and so has told nobody of this task.
    """
    for _ in home.system.tries(_START_SECONDS, 0.5):
        with suppress(StateError, Busy):
            if (home := home.followed()).files.kind(home.state.root):
                with home.mutex():
                    meta = home.files.read_part(home.state.task_meta(name), 0, META_BYTES)
                    if meta and pid_files.is_mine(home, home.state.task_runner(name)):
                        return Run(home, name, meta)
                    owed = ledger.own_entry(home)  # its files were deleted as it started
                    return Run(home, name, owed.meta.encode()) if owed else None
    return None


def main(arguments: list[str]) -> int:
    """The entry point of `fmlock _task`."""
    home = Home.from_arguments(arguments, System())
    home.enter()
    name, kind, cwd, timeout, *words = arguments[3:]
    job = Job(cast(JobKind, kind), tuple(words), cwd, timeout=float(timeout) if timeout else None)
    if job.kind == NETWORK:
        return network_run.finish(home, name, job.words)
    if (run := _recorded_run(home, name)) is None:
        return 1
    if cwd and is_within(cwd, home.path):
        job = evolve(job, cwd=run.home.path + cwd.removeprefix(home.path))
    if not job.command:
        began = home.system.monotonic()
        happened, what = _await_event(run, job, began + (job.timeout or math.inf))
        run.report(DONE if happened else FAILED, f"{what} after {duration(home.system.monotonic() - began)}")
        call_watcher(run.home)
        return int(not happened)
    execution = Execution(run, job)
    try:
        status = execution.finish()
        call_watcher(run.home)
    finally:
        for number in (CANCEL_SIGNAL, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        execution.command.wait_drained(None)
    return status
