"""The journal: a log of what happened to the lock, mainly for people. The ownership rules never read it."""

from contextlib import suppress

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import FORCED, Change, LockRecord
from fmlock.core.values import ProcessRef
from fmlock.errors import StateError
from fmlock.home import Home
from fmlock.system import logs


@frozen(slots=False)
class JournalEntry(Stored):
    """One line of the journal: a change of the lock, or a refusal."""

    at: float
    event: Change
    generation: int = 0
    harness: str = ""
    pid: int = 0
    session: str = ""
    detail: str = ""
    displaced: ProcessRef | None = None  # a live owner that lost the home
    displaced_session: str = ""

    def displaces(self, caller: Caller) -> bool:
        """Did this change take the home from `caller`?"""
        return _is_callers(self.displaced, self.displaced_session, caller)


def was_forced_out(home: Home, record: LockRecord | None, caller: Caller) -> bool:
    """Was the lock's last change a person forcing this session out?"""
    if not (record and record.cause == FORCED):
        return False
    if record.replaced:
        return _is_callers(record.replaced.anchor, record.replaced.session, caller)
    return any(entry.displaces(caller) for entry in [each for each in read_or_empty(home) if each.event == FORCED][-1:])


def _is_callers(process: ProcessRef | None, session: str, caller: Caller) -> bool:
    """Are this process and session the caller's? A server's sessions share its process, so there the id must match."""
    return process is not None and process.is_same(caller.anchor) and (not caller.shared or session == caller.session)


def write(home: Home, entry: JournalEntry) -> None:
    """Append an entry to the journal. A failed write is ignored."""
    with suppress(StateError):  # the change that it describes has happened, and must not be reported as failed
        logs.append_line(home.files, home.state.journal, evolve(entry, detail=entry.detail[:500]).to_json())


def read(home: Home, pid: int | None = None) -> list[JournalEntry]:
    """The journal's entries, oldest first. With `pid`, only those that name it.

    Lines that a crash or a full disk left incomplete are skipped.
    """
    entries, naming = [], b"" if pid is None else b'"pid": %d,' % pid
    for line in logs.read_end(home.files, home.state.journal, 4 * logs.PART_BYTES, b"\n").splitlines():
        if naming in line:
            with suppress(ValueError):
                entries.append(JournalEntry.from_json(line))
    return entries


def read_or_empty(home: Home, pid: int | None = None) -> list[JournalEntry]:
    """Like `read`, but empty if the journal cannot be read."""
    try:
        return read(home, pid)
    except StateError:
        return []
