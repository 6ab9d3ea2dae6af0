"""Is there anything to start or supervise? Every Stop and prompt asks, so this reads no task's files."""

from fmlock.core.values import ProcessRef, Snapshot
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import META, OWNER_WORKER
from fmlock.state import store
from fmlock.state.record import Cursor, WakeState

MAX_NAME_LENGTH = 200


def starter_tag(process: ProcessRef | None) -> str:
    """How a task and its wake name the session that started it."""
    return f"{process.pid}:{process.start}" if process else ""


def is_away(home: Home) -> bool:
    return home.files.info(home.state.away) is not None


def has_started_up(home: Home, snapshot: Snapshot) -> bool:
    record = home.files.read_record(home.state.startup_complete, Snapshot)
    return record is not None and record.matches(snapshot)


def task_names(home: Home) -> list[str]:
    """Every task with a .meta file."""
    names = [name[: -len(META)] for name in home.files.names(home.state.tasks) if name.endswith(META)]
    if names and not isinstance(home, LockedHome) and home.is_copy:
        return []  # they are the original's
    return sorted(
        name for name in names if name[:1] not in ("", ".") and len(name.encode("utf-8", "replace")) <= MAX_NAME_LENGTH
    )


def is_settled(home: Home, task: str, cursor: Cursor | None) -> bool:
    """Has it finished, with nothing written since?"""
    if not (cursor and cursor.finished) or cursor.vanished:
        return False
    try:
        status = home.files.info(home.state.task_status(task))
    except StateError:
        return False  # the collector says what is wrong with it
    return status is not None and (status.size, status.modified) == (cursor.status_size, cursor.status_modified)


def drop_cursor(home: LockedHome, task: str) -> None:
    """Before a name is used for another run, whose status is read from its start."""
    if task in store.read(home).cursors:
        with store.transaction(home) as record:
            record.cursors.pop(task, None)


def unsettled_tasks(home: Home) -> list[str]:
    """In flight, or with news. A cursor without a .meta is a task that vanished, perhaps after a last word."""
    present, cursors = task_names(home), store.read(home).cursors
    vanished = sorted({task for task, cursor in cursors.items() if not cursor.vanished}.difference(present))
    return [task for task in present if not is_settled(home, task, cursors.get(task))] + vanished


def wake_states(home: Home, nonce: str) -> dict[str, WakeState]:
    """Each wake's state for one tenure, by its id."""
    return {wake.id: wake.state_for(nonce) for wake in store.read(home).wakes}


def has_network_worker(home: Home) -> bool:
    return home.files.info(home.state.network_worker(OWNER_WORKER)) is not None


def any_in_flight(home: Home) -> bool:
    return bool(unsettled_tasks(home)) or has_network_worker(home)


def any_work(home: Home) -> bool:
    # Tasks first: one that is collected meanwhile is then found in one of the two.
    return any_in_flight(home) or bool(store.read(home).wakes or store.owed_runs(home))
