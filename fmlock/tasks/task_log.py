"""A run's output. The file is kept open, so that none of it can land in the log of another run of the same name."""

import os
from contextlib import suppress

from fmlock.core.text import last_lines
from fmlock.errors import StateError
from fmlock.state.wakes import OUTPUT_CHARACTERS
from fmlock.system import logs
from fmlock.system.files import open_regular
from fmlock.tasks.listing import LOG_PART_BYTES
from fmlock.tasks.runs import Run


class TaskLog:
    """A run's log file. Nothing here raises: a command must not stall because its log cannot be kept."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._descriptor: int | None = None

    def write(self, chunk: bytes) -> None:
        self.place()
        with suppress(OSError):
            if self._descriptor is not None:
                if os.fstat(self._descriptor).st_size >= LOG_PART_BYTES + len(chunk):  # `place` could not rotate it
                    os.ftruncate(self._descriptor, 0)
                os.write(self._descriptor, chunk)

    def end_if_deleted(self) -> str:
        """The log's last lines, as a wake would quote them, if the file was deleted. Otherwise empty."""
        with suppress(OSError):
            if self._descriptor is not None and not (found := os.fstat(self._descriptor)).st_nlink:
                with open(self._descriptor, "rb", closefd=False) as file:
                    file.seek(max(0, found.st_size - 64 * OUTPUT_CHARACTERS))
                    return last_lines(file.read().decode("utf-8", "replace"), OUTPUT_CHARACTERS)
        return ""

    def place(self) -> None:
        """Make the file, rotate it, or bring it back with its content after it was deleted."""
        old = self._descriptor
        with suppress(OSError, StateError):
            found = None if old is None else os.fstat(old)
            if (found and found.st_nlink and found.st_size < LOG_PART_BYTES) or not self._run.has_its_name():
                return
            home = self._run.home
            logs.rotate_if_full(home.files, path := home.state.task_log(self._run.name), LOG_PART_BYTES)
            home.files.make_directory(home.state.runs, parents=False)
            self._descriptor = open_regular(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)[0]
            if old is not None and found:
                with open(old, "rb") as earlier:
                    earlier.seek(-min(found.st_size, LOG_PART_BYTES // 2) if not found.st_nlink else 0, os.SEEK_END)
                    os.write(self._descriptor, earlier.read())
