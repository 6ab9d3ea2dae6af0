"""The machine, as one object that is passed in, so that the real code also runs on a fake one."""

import os
import sys
import time

from fmlock.errors import StateError
from fmlock.system.files import Files
from fmlock.system.timeouts import Timeouts, timeouts_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping

    from fmlock.system.kernel_locks import KernelLocks
    from fmlock.system.processes import ProcessTable
    from fmlock.system.spawn import Spawner

TABLE_VARIABLE, PSUTIL = "FMLOCK_PROCESS_TABLE", "psutil"


class System:
    """The real machine, seen from this process. Parts that are costly to import load on first use."""

    # A hook sets this to a list, and makes these renames once its answer is out. Anyone else makes them at once.
    after_output: list[tuple[str, str]] | None = None

    def __init__(self, environ: "Mapping[str, str] | None" = None, processes: "ProcessTable | None" = None) -> None:
        self.environ = os.environ if environ is None else environ
        self.processes = processes or _process_table(self.environ.get(TABLE_VARIABLE))
        self.files = Files()
        self._has_entered = False

    @property
    def locks(self) -> "KernelLocks":
        from fmlock.system.kernel_locks import KernelLocks

        return KernelLocks()

    @property
    def spawner(self) -> "Spawner":
        from fmlock.system.spawn import Spawner

        return Spawner()

    @property
    def timeouts(self) -> Timeouts:
        return timeouts_in(self.environ)

    def own_pid(self) -> int:
        return os.getpid()

    def parent_pid(self) -> int:
        return os.getppid()

    def working_directory(self) -> str:
        try:
            return os.getcwd()
        except OSError:  # it was deleted
            return self.environ.get("PWD", os.sep)

    def enter(self, folder: str) -> None:
        """So that the process table says where the folder is after a rename, which on Windows this would prevent."""
        if sys.platform != "win32" and os.path.isdir(folder):
            os.chdir(folder)
            self._has_entered = True

    def entered(self) -> str:
        """Where that folder is now. Empty if there is none, or it was deleted."""
        return self.processes.cwd(os.getpid()) if self._has_entered else ""

    def now(self) -> float:
        """The wall clock, for people. It can step, so nothing about ownership reads it."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds on a clock that all processes of this boot share."""
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def tries(self, seconds: float, pause: float, *, first_pause: float = 0.0) -> "Iterator[float]":
        """Yields the seconds left: at once, and after each pause. `first_pause` doubles.

        The last try always has none left, even after one that overran, so that its caller knows to give up aloud.
        """
        deadline, step, left = self.monotonic() + seconds, first_pause or pause, seconds
        yield left
        while left > 0:
            self.sleep(max(0.0, min(step, deadline - self.monotonic())))
            step = min(2 * step, pause)
            yield (left := deadline - self.monotonic())

    def wait_until(self, condition: "Callable[[], object]", seconds: float, pause: float) -> bool:
        return any(condition() for _ in self.tries(seconds, pause))

    def rename_after_output(self, source: str, target: str) -> None:
        """For the mark that something was told. Never raises: without the mark it is told again."""
        if self.after_output is not None:
            self.after_output.append((source, target))
            return
        try:
            self.files.rename(source, target)
        except StateError:
            pass

    def is_to_be_renamed(self, path: str) -> bool:
        return any(path in rename for rename in self.after_output or ())

    def nonce(self) -> str:
        return os.urandom(8).hex()


def _process_table(choice: str | None) -> "ProcessTable":
    if sys.platform == "linux" and choice != PSUTIL:
        from fmlock.system.processes import ProcTable

        return ProcTable()
    if sys.platform == "darwin" and choice != PSUTIL:
        from fmlock.system import darwin, darwin_table

        if darwin.is_understood():
            return darwin_table.DarwinTable()
    from fmlock.system.psutil_table import PsutilTable

    return PsutilTable()
