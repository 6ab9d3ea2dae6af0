"""The process that does one task and appends its result to the task's status file.

It carries no snapshot: a task outlives its session, and the result is for whoever owns the home by then.
It imports nothing of fmlock's once the task has started, since an upgrade may come in between.
"""

import math
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from fmlock.core.text import duration
from fmlock.core.value import Literal, Value, values_of
from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import Busy, StateError
from fmlock.home import Home, checkouts, pid_files  # noqa: F401 - for `call_watcher`
from fmlock.supervision.status_lines import CANCELLED, DONE, FAILED, TOLD, report
from fmlock.supervision.watch_state import call_watcher
from fmlock.system import System, logs
from fmlock.system.commands import Command

T = TypeVar("T")

JobKind = Literal["command", "pid", "file"]
COMMAND, PROCESS, FILE = values_of(JobKind)
LOG_PART_BYTES = 8 * 1024 * 1024
# `fmlock tasks cancel` sends this. Any other signal is a failure that the owner must hear of.
CANCEL_SIGNAL = getattr(signal, "SIGUSR1", signal.SIGTERM)
_RESCAN_SECONDS = 2.0
# How long a runner outwaits a full disk or a held mutex. After that its task reads as lost.
_PERSISTENCE_SECONDS = 60.0


class Job(Value):
    kind: JobKind
    words: tuple[str, ...]  # the command; or the pid and its start token; or the path and its stamp
    cwd: str = ""
    timeout: float | None = None

    def as_arguments(self) -> list[str]:
        return [self.kind, self.cwd, str(self.timeout or ""), *self.words]


def file_stamp(home: Home, path: str) -> str:
    found = home.files.info(path, follow=True)
    return f"{found.inode}:{found.size}:{found.modified}" if found else ""


def run(home: Home, name: str, job: Job, *, echo: bool = False, owner_hears: Callable[[], bool] = lambda: False) -> int:
    """`owner_hears` says, at the end, whether the result reaches the owner without a wake."""
    began = home.system.monotonic()
    until = began + (job.timeout or math.inf)
    if job.kind != COMMAND:
        happened, what = _await(home, job, until)
        took = duration(home.system.monotonic() - began)
        _persist(home, lambda: report(home, name, DONE if happened else FAILED, f"{what} after {took}"))
        return 0 if happened else 1

    def log(chunk: bytes) -> None:
        with suppress(StateError):  # the command must not stall because its log cannot be kept
            logs.rotate_if_full(home.files, home.state.task_log(name), LOG_PART_BYTES)
            home.files.append(home.state.task_log(name), chunk)
        if echo:
            with suppress(OSError):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()

    command = Command(job.words, cwd=job.cwd, environ=home.system.environ, output=log, until=until)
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
    for _ in home.system.tries(_PERSISTENCE_SECONDS, 0.5):
        try:
            return attempt()
        except (StateError, Busy) as error:
            failure = error
        if home.files.info(home.state.root, follow=True) is None:
            break
    raise failure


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
            return False, "lost its project"
        waiter.wait(min(left, _RESCAN_SECONDS))
    return True, what


def main(arguments: list[str]) -> int:
    home = Home.from_arguments(arguments, System())
    name, kind, cwd, timeout, *words = arguments[3:]

    def is_published() -> bool:
        with home.mutex():
            mine = pid_files.is_mine(home, home.state.task_runner(name))
            return mine and home.files.info(home.state.task_meta(name)) is not None

    if not _persist(home, is_published):
        return 1  # its launcher died or failed, and has told nobody of this task
    status = run(home, name, Job(cast(JobKind, kind), tuple(words), cwd, timeout=float(timeout) if timeout else None))
    call_watcher(home)
    return status
