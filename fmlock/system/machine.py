"""The machine, as one object that is passed in, so that the real code also runs on a fake one."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextlib import suppress

from fmlock.errors import StateError
from fmlock.system import spawn
from fmlock.system.clock import Clock
from fmlock.system.files import Files
from fmlock.system.kernel_locks import KernelLocks
from fmlock.system.processes import ProcessTable
from fmlock.system.tables import process_table
from fmlock.system.timeouts import Timeouts, timeouts_in


class System(Clock):
    """The real machine, seen from this process."""

    # The pending renames of `rename_after_output`. A hook sets this to a list, and makes them once its answer is out.
    after_output: list[tuple[str, str]] | None = None

    def __init__(self, environ: Mapping[str, str] | None = None, processes: ProcessTable | None = None) -> None:
        self.environ = os.environ if environ is None else environ
        self.processes = processes or process_table(self.environ)
        self.files = Files()
        self._has_entered = False

    @property
    def locks(self) -> KernelLocks:
        return KernelLocks()

    @property
    def spawner(self) -> spawn.Spawner:
        return spawn.Spawner()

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
        """Make `folder` the working directory, so that `entered` can find it after a rename.

        Not on Windows, where being in a folder prevents its rename.
        """
        if sys.platform != "win32" and os.path.isdir(folder):
            os.chdir(folder)
            self._has_entered = True

    def entered(self) -> str:
        """The present path of the folder given to `enter`. Empty if there is none, or it was deleted."""
        return self.processes.cwd(os.getpid()) if self._has_entered else ""

    def rename_after_output(self, source: str, target: str) -> None:
        """Rename a file to record that a message was delivered: in a hook after its output, and elsewhere at once.

        Never raises: without the rename the message is only delivered again.
        """
        if self.after_output is not None:
            self.after_output.append((source, target))
            return
        with suppress(StateError):
            self.files.rename(source, target)

    def is_to_be_renamed(self, path: str) -> bool:
        """Is `path` the source or the target of a rename that waits for the hook's output?"""
        return any(path in rename for rename in self.after_output or ())

    def nonce(self) -> str:
        return os.urandom(8).hex()
