"""Opening the state of releases that kept a file for each fact. Their files go into the record, and are then removed.

A reader adds them to what it reads, and the first transaction commits that. Adding them again changes nothing, so a
crash before they are gone does no harm. A file that cannot be read is passed over, as its release passed over it.
"""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fmlock.core import codec
from fmlock.home import Home, LockedHome
from fmlock.home.record import Record, Streak, TenureFacts
from fmlock.home.state_dir import OLD_NAMES
from fmlock.system.files import IfReachable

_BYTES = 16 << 20


class _OldFiles:
    """Each method adds one family of files to the record. A path is below the state directory."""

    def __init__(self, home: Home, record: Record) -> None:
        self._home, self._files, self._record = home, home.files, record

    def _text(self, name: str) -> bytes:
        with IfReachable():
            return self._files.read(os.path.join(self._home.state.root, name), _BYTES) or b""
        return b""

    def _object(self, name: str) -> dict[str, Any]:
        return codec.parse_object(self._text(name))

    def _change_tenure(self, nonce: object, **facts: Any) -> None:
        """Raises ValueError if a fact has the wrong type."""
        old = codec.plain(self._record.tenures.get(str(nonce)) or TenureFacts())
        self._record.tenures[str(nonce)] = codec.structure(old | facts, TenureFacts)

    def said(self) -> None:
        record = self._record
        for key, value in self._object(".said").items():
            match key.rsplit(" ", 1), value:
                case ["prompt sees wakes", process], True:
                    record.sees_wakes = list(dict.fromkeys([*record.sees_wakes, process]))
                case ["outside watcher", nonce], bool():
                    self._change_tenure(nonce, outside_failed=value)
                case ["outside", "streak"], str() if value:
                    record.streak = codec.loads(value, Streak)
                case ["troubled", "tasks"], str():
                    record.troubled = value.split()
                case ["ceiling"], float():
                    record.ceiling_told_at = value
                case _, True:
                    record.told = list(dict.fromkeys([*record.told, key]))

    def guard(self) -> None:
        found = self._object(".guard")
        self._change_tenure(found.get("nonce"), blocks=found.get("count"))

    def wake_times(self) -> None:
        times = filter(math.isfinite, map(float, self._text(".wake-times").split()))
        self._record.sent_at = sorted({*self._record.sent_at, *times})


_FAMILIES: dict[str, Callable[[_OldFiles], None]] = {
    ".said": _OldFiles.said,
    ".guard": _OldFiles.guard,
    ".wake-times": _OldFiles.wake_times,
}


def has_late_files(home: Home) -> bool:
    return False


def add_old_files(home: Home, record: Record) -> None:
    present, old = home.files.names(home.state.root), _OldFiles(home, record)
    for name, add in _FAMILIES.items():
        if name in present:
            with suppress(ValueError):
                add(old)


def remove_old_files(home: LockedHome) -> None:
    """Once the record holds them."""
    present = home.files.names(home.state.root)
    for name in OLD_NAMES:
        if name in present:
            home.files.remove_tree(os.path.join(home.state.root, name))
