"""Is there anything to start or supervise? Every Stop and prompt asks, so this lists directories and parses little."""

from typing import Literal

from attrs import frozen

from fmlock.core.codec import Stored
from fmlock.core.literals import values_of
from fmlock.core.values import ProcessRef, Snapshot
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import META, OWNER_WORKER

MAX_NAME_LENGTH = 200

# A wake's state is part of its file name: ID.queued, or ID.STATE.NONCE.MILLISECONDS once a tenure has touched it.
# SENT and RESENT are handed to the harness, which has yet to show them. BRIEFED is in a start digest, which the next
# turn will read. SHOWN is in the input of a turn that has begun.
WakeState = Literal["queued", "sent", "resent", "briefed", "shown"]
QUEUED, SENT, RESENT, BRIEFED, SHOWN = values_of(WakeState)
_HANDED_OVER: dict[str, WakeState] = {state: state for state in (SENT, RESENT, BRIEFED, SHOWN)}


@frozen(slots=False)
class Cursor(Stored):
    """How far a task's status file has been turned into wakes."""

    offset: int = 0
    checksum: int = 0  # of the bytes just before the offset, to notice a file that was rewritten
    serial: int = 0
    finished: bool = False
    status_size: int = 0  # -1 while its last line may be half written
    status_modified: float = 0.0
    meta_modified: float = 0.0


def starter_tag(process: ProcessRef | None) -> str:
    """How a task and its wake name the session that started it."""
    return f"{process.pid}:{process.start}" if process else ""


def is_away(home: Home) -> bool:
    return home.files.info(home.state.away) is not None


def has_started_up(home: Home, snapshot: Snapshot) -> bool:
    record = home.files.read_record(home.state.startup_complete, Snapshot)
    return record is not None and record.matches(snapshot)


def _unless_copied(home: Home, names: list[str]) -> list[str]:
    """A copy's work is the original's. The first to take the mutex clears it away, and until then nobody sees it."""
    if not names or isinstance(home, LockedHome):
        return names

    return [] if home.is_copy else names


def task_names(home: Home) -> list[str]:
    """Every task with a .meta file."""
    names = [name[: -len(META)] for name in home.files.names(home.state.tasks) if name.endswith(META)]
    return sorted(
        name
        for name in _unless_copied(home, names)
        if name[:1] not in ("", ".") and len(name.encode("utf-8", "replace")) <= MAX_NAME_LENGTH
    )


def cursor_names(home: Home) -> list[str]:
    return _unless_copied(home, [name[:-5] for name in home.files.names(home.state.cursors) if name.endswith(".json")])


def is_settled(home: Home, task: str) -> bool:
    """Has it finished, with nothing written since?"""
    try:
        cursor = home.files.read_record(home.state.cursor(task), Cursor)
        if not (cursor and cursor.finished):
            return False
        status = home.files.info(home.state.task_status(task))
    except StateError:
        return False  # the collector says what is wrong with it
    return status is not None and (status.size, status.modified) == (cursor.status_size, cursor.status_modified)


def unsettled_tasks(home: Home) -> list[str]:
    """In flight, or with news. A cursor without a .meta is a task that vanished, perhaps after a last word."""
    present = task_names(home)
    vanished = sorted(set(cursor_names(home)).difference(present))
    return [task for task in present if not is_settled(home, task)] + vanished


def wake_states(home: Home, nonce: str) -> dict[str, WakeState]:
    """Each wake file's state for one tenure. What an earlier tenure did not see through is queued again."""
    states: dict[str, WakeState] = {}
    for name in _unless_copied(home, home.files.names(home.state.wakes)):
        parts = name.split(".")
        if parts[1:] == [QUEUED]:
            states[name] = QUEUED
        elif len(parts) == 4 and parts[1] in _HANDED_OVER and parts[3].isdecimal():
            states[name] = _HANDED_OVER[parts[1]] if parts[2] == nonce else QUEUED
    return states


def has_network_worker(home: Home) -> bool:
    return home.files.info(home.state.network_worker(OWNER_WORKER)) is not None


def any_in_flight(home: Home) -> bool:
    return bool(unsettled_tasks(home)) or has_network_worker(home)


def any_work(home: Home) -> bool:
    return bool(wake_states(home, "")) or any_in_flight(home) or bool(home.owed_runs())
