"""Running a user's command: bounded in time, and never outliving the process that runs it."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from attrs import frozen

from fmlock.core.literals import values_of
from fmlock.core.text import duration
from fmlock.system.own_command import MARK, own_process
from fmlock.system.supervisor import EXITED, LINGERS, NOT_STARTED, STOPPED, TIMED_OUT, How
from fmlock.system.trees import end_tree

# A daemon that the command left behind may hold its output open for ever.
_DRAIN_SECONDS = 0.5


@frozen(slots=False)
class Outcome:
    """How a command ended, and how long it ran."""

    how: How
    seconds: float
    status: int = 0  # negative for a signal
    error: str = ""

    @property
    def succeeded(self) -> bool:
        return self.how == EXITED and self.status == 0

    @property
    def shell_status(self) -> int:
        """The exit status that a shell, or `timeout`, would give for this ending."""
        if self.how != EXITED:
            return {TIMED_OUT: 124, NOT_STARTED: 127}.get(self.how, 128 + signal.SIGTERM)
        return self.status if self.status >= 0 else 128 - self.status

    def describe(self) -> str:
        if self.how == NOT_STARTED:
            return f"could not start: {self.error}"
        ending = {TIMED_OUT: "timed out", STOPPED: "stopped"}.get(self.how, f"exit {self.status}")
        if self.how == EXITED and self.status < 0:
            ending = f"killed by signal {-self.status}"
        return f"{ending} after {duration(self.seconds)}"


class Tail:
    """Keeps the end of a command's output."""

    def __init__(self, limit: int) -> None:
        self._limit, self._data = limit, b""

    def __call__(self, chunk: bytes) -> None:
        self._data = (self._data + chunk)[-self._limit :]

    @property
    def text(self) -> str:
        return self._data.decode("utf-8", "replace")


class Command:
    """A user's command, started at once under a supervisor process, whose output is passed to `output`.

    The deadline `until` is on the monotonic clock. The command inherits the descriptors in `keep`. With `sweep`, what
    it leaves running is ended with it. Its processes carry `mark`, by which `end_tree` finds them later.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        environ: Mapping[str, str],
        output: Callable[[bytes], None],
        until: float = math.inf,
        keep: Sequence[int] = (),
        sweep: bool = False,
        mark: str = "",
    ) -> None:
        self._began = time.monotonic()
        self._supervisor: subprocess.Popen[bytes] | None = None
        self._error = ""
        self._mark = mark or os.urandom(8).hex()
        self._output_lock = threading.Lock()
        options = (repr(until), "sweep" if sweep else "linger" if mark else "leave", ",".join(map(str, keep)))
        pipe = subprocess.PIPE
        supervise, env = own_process(["_supervise", *options, *argv], {**environ, MARK: self._mark})
        try:
            self._supervisor = subprocess.Popen(
                supervise,
                bufsize=0,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=cwd,
                env=env,
                pass_fds=keep,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._error = str(error)
            return
        self._reader = threading.Thread(target=self._read, args=(output,), daemon=True)
        self._reader.start()

    def _read(self, output: Callable[[bytes], None]) -> None:
        assert self._supervisor and self._supervisor.stdout
        if sys.platform != "win32":
            # A signal that this thread took would never interrupt the main one, where its handler runs.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT, signal.SIGUSR1})
        with self._supervisor.stdout as stream:
            while chunk := os.read(stream.fileno(), 65536):
                with self._output_lock:
                    output(chunk)

    def stop(self) -> None:
        """Ask the supervisor to end the command's processes. Safe from a signal handler or another thread."""
        if self._supervisor and self._supervisor.stdin:
            self._supervisor.stdin.close()

    def wait_drained(self, seconds: float | None) -> bool:
        """Wait up to `seconds` for all the command's processes to close the output pipe, and say whether they have.

        A process that the command left running would die if it wrote to a pipe without a reader.
        """
        if self._supervisor:
            self._reader.join(seconds)
        return not (self._supervisor and self._reader.is_alive())

    def discard_the_rest(self) -> None:
        """Hand the output pipe to a detached `cat`, for a caller that cannot stay until `wait_drained`."""
        if self._supervisor and not self.wait_drained(0):
            null = subprocess.DEVNULL
            with suppress(OSError, ValueError):  # it has closed meanwhile
                subprocess.Popen(
                    ["cat"], stdin=self._supervisor.stdout, stdout=null, stderr=null, cwd="/", start_new_session=True
                )

    def wait(self) -> Outcome:
        """Wait for the command to end, and briefly for the rest of its output."""
        if self._supervisor is None:
            return Outcome(NOT_STARTED, 0.0, error=self._error)
        assert self._supervisor.stderr
        try:
            with self._supervisor.stderr as reports:
                lines = reports.read().decode("utf-8", "replace").splitlines() or [""]
        finally:
            self.stop()
        seconds = time.monotonic() - self._began
        word, _, detail = lines[-1].partition(" ")
        if (how := next((each for each in values_of(How) if each == word), None)) is None:  # a killed supervisor
            started = lines[0].isdigit()
            pid = int(lines[0]) if started else 0
            end_tree(root=pid, group=pid, mark=self._mark)
            how, detail = (STOPPED, "") if started else (NOT_STARTED, lines[-1])
        if LINGERS not in lines:
            self._supervisor.wait()
        # The pipe holds one chunk more than the reader has, and time spent on passing those on does not count.
        for _ in range(3):
            self._reader.join(_DRAIN_SECONDS / 3)
            with self._output_lock:
                pass
        return Outcome(how, seconds, int(detail)) if how == EXITED else Outcome(how, seconds, error=detail)
