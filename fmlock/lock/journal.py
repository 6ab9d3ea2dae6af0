"""What happened to the lock, mainly for people. The ownership rules never read it."""

from fmlock.core.codec import Stored
from fmlock.core.identity import Caller
from fmlock.core.values import ProcessRef
from fmlock.errors import StateError
from fmlock.lock import logs
from fmlock.lock.home import Home

ACQUIRED, REKEYED, REFUSED, RELEASED = "acquired", "re-keyed", "refused", "released"
TAKEN_OVER, FORCED = "taken over", "released by force"


class Entry(Stored):
    at: float
    event: str
    generation: int = 0
    harness: str = ""
    pid: int = 0
    session: str = ""
    detail: str = ""
    displaced: ProcessRef | None = None  # a live owner that lost the home
    displaced_session: str = ""

    def displaces(self, caller: Caller) -> bool:
        return is_callers(self.displaced, self.displaced_session, caller)


def is_callers(process: ProcessRef | None, session: str, caller: Caller) -> bool:
    """A server's process is all its sessions', so there the id must agree too."""
    return process is not None and process.is_same(caller.anchor) and (not caller.shared or session == caller.session)


def write(home: Home, entry: Entry) -> None:
    try:
        logs.append_line(home.files, home.state.journal, entry.replace(detail=entry.detail[:500]).to_json())
    except StateError:
        pass  # the change that it describes has already happened, and must not be reported as failed


def read(home: Home, pid: int | None = None) -> list[Entry]:
    """Oldest first, without the lines that a crash or a full disk tore. With `pid`, only those that name it."""
    entries, naming = [], b"" if pid is None else b'"pid": %d,' % pid
    for line in logs.read_lines(home.files, home.state.journal):
        try:
            if naming in line:
                entries.append(Entry.from_json(line))
        except ValueError:
            continue
    return entries


def recall(home: Home, pid: int | None = None) -> list[Entry]:
    """Like `read`, for a caller that can do without."""
    try:
        return read(home, pid)
    except StateError:
        return []
