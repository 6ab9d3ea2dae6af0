"""The process that does one task and appends its result to the task's status file.

It carries no snapshot: a task outlives its session, and the result is for whoever owns the home by then.
"""

import math
import os
import signal
import sys
from collections.abc import Callable
from typing import TypeVar

from fmlock.core.text import duration
from fmlock.core.value import Value
from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import Busy, StateError
from fmlock.lock import presence
from fmlock.lock.home import Home
from fmlock.lock.state_dir import OLDER
from fmlock.supervision.status_lines import CANCELLED, DONE, FAILED, TOLD, report
from fmlock.system import System
from fmlock.system.commands import Command

T = TypeVar("T")

COMMAND, PROCESS, FILE = "command", "pid", "file"
LOG_PART_BYTES = 8 * 1024 * 1024
# `fmlock tasks cancel` sends this. Any other signal is a failure that the owner must hear of.
CANCEL_SIGNAL = getattr(signal, "SIGUSR1", signal.SIGTERM)
_RESCAN_SECONDS = 2.0
# How long a runner outwaits a full disk or a held mutex. After that its task reads as lost.
_PERSISTENCE_SECONDS = 60.0


class Job(Value):
    kind: str
    words: tuple[str, ...]  # the command; or the pid and its start token; or the path and its stamp
    cwd: str = ""
    timeout: float | None = None

    def as_arguments(self) -> list[str]:
        return [self.kind, self.cwd, str(self.timeout or ""), *self.words]


def file_stamp(home: Home, path: str) -> str:
    found = home.files.info(path, follow=True)
    return f"{found.inode}:{found.size}:{found.modified}" if found else ""


class _Log:
    """Keeps the last one or two parts, so a chatty task cannot fill the disk."""

    def __init__(self, home: Home, name: str, echo: bool) -> None:
        self._files, self._path, self._echo = home.files, home.state.task_log(name), echo
        self._written = 0

    def __call__(self, chunk: bytes) -> None:
        try:
            if self._written >= LOG_PART_BYTES:
                self._written = 0
                self._files.rename(self._path, self._path + OLDER)
            self._files.append(self._path, chunk)
            self._written += len(chunk)
        except StateError:
            pass  # the command must not stall because its log cannot be kept
        try:
            if self._echo:
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
        except OSError:
            self._echo = False


def run(home: Home, name: str, job: Job, *, echo: bool = False, owner_hears: Callable[[], bool] = lambda: False) -> int:
    """`owner_hears` says, at the end, whether the result reaches the owner without a wake."""
    began = home.system.monotonic()
    until = began + (job.timeout or math.inf)
    if job.kind != COMMAND:
        happened, what = _await(home, job, until)
        took = duration(home.system.monotonic() - began)
        _persist(home, lambda: report(home, name, DONE if happened else FAILED, f"{what} after {took}"))
        return 0 if happened else 1

    command = Command(job.words, cwd=job.cwd, environ=home.system.environ, output=_Log(home, name, echo), until=until)
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        command.stop()

    for number in (CANCEL_SIGNAL, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    outcome = command.wait()
    verb = DONE if outcome.succeeded else CANCELLED if CANCEL_SIGNAL in received else FAILED
    _persist(home, lambda: report(home, name, verb, outcome.describe(), TOLD if not received and owner_hears() else ""))
    return outcome.shell_status


def _persist(home: Home, attempt: Callable[[], T]) -> T:
    deadline = home.system.monotonic() + _PERSISTENCE_SECONDS
    while True:
        try:
            return attempt()
        except (StateError, Busy):
            if home.system.monotonic() >= deadline or home.files.info(home.state.root, follow=True) is None:
                raise
        home.system.sleep(0.5)


def _await(home: Home, job: Job, until: float) -> tuple[bool, str]:
    from fmlock.system.waiting import Waiter

    system, (subject, token) = home.system, job.words
    happened: Callable[[], bool]
    if job.kind == PROCESS:
        process = ProcessRef(int(subject), int(token), system.processes.place)
        waiter, what = Waiter([]), f"process {subject} ended"
        waiter.watch_process(process.pid)
        happened = lambda: system.processes.liveness(process) == DEAD  # noqa: E731
    else:
        folder, wanted = os.path.split(subject)
        # A folder that does not exist yet is left to the rescan.
        waiter = Waiter([folder] if os.path.isdir(folder) else [], wanted.__eq__)
        what = f"{subject} " + ("changed" if token else "appeared")
        happened = lambda: file_stamp(home, subject) != token  # noqa: E731
    while not happened():
        if (left := until - system.monotonic()) <= 0:
            return False, "timed out"
        if system.files.info(home.state.root, follow=True) is None:
            return False, "lost its home"
        waiter.wait(min(left, _RESCAN_SECONDS))
    return True, what


def main(arguments: list[str]) -> int:
    home = Home.from_arguments(arguments[:3], System())
    name, kind, cwd, timeout, *words = arguments[3:]

    def is_published() -> bool:
        with home.mutex():
            mine = presence.is_mine(home.system, home.state.task_runner(name))
            return mine and home.files.info(home.state.task_meta(name)) is not None

    if not _persist(home, is_published):
        return 1  # its launcher died or failed, and has told nobody of this task
    status = run(home, name, Job(kind, tuple(words), cwd, float(timeout) if timeout else None))
    from fmlock.supervision import doorbell  # only now, to stay small while the task runs

    doorbell.ring(home)
    return status
