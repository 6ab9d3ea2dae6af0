"""Quick checks for whether a home has anything to start or supervise.

Every turn's end and every prompt asks, so these read the content of no task's files.
"""

from fmlock.core.values import ProcessRef, Snapshot
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import META, OWNER_WORKER
from fmlock.state import store
from fmlock.state.record import Cursor, WakeState

MAX_NAME_LENGTH = 200


def starter_tag(process: ProcessRef | None) -> str:
    """The text by which a task and its wake name the session that started the task."""
    return f"{process.pid}:{process.start}" if process else ""


def is_away(home: Home) -> bool:
    """Is away mode on?"""
    return home.files.info(home.state.away) is not None


def has_started_up(home: Home, snapshot: Snapshot) -> bool:
    """Has the snapshot's tenure completed its startup?"""
    record = home.files.read_record(home.state.startup_complete, Snapshot)
    return record is not None and record.matches(snapshot)


def task_names(home: Home) -> list[str]:
    """The sorted names of the tasks that have a .meta file."""
    names = [name[: -len(META)] for name in home.files.names(home.state.tasks) if name.endswith(META)]
    if names and not isinstance(home, LockedHome) and home.is_copy:
        return []  # in a copied home, the tasks belong to the original
    return sorted(
        name for name in names if name[:1] not in ("", ".") and len(name.encode("utf-8", "replace")) <= MAX_NAME_LENGTH
    )


def is_settled(home: Home, task: str, cursor: Cursor | None) -> bool:
    """Has the task finished, with nothing written to its status file since?"""
    if not (cursor and cursor.finished) or cursor.vanished:
        return False
    try:
        status = home.files.info(home.state.task_status(task))
    except StateError:
        return False  # the collector says what is wrong with it
    return status is not None and (status.size, status.modified) == (cursor.status_size, cursor.status_modified)


def drop_cursor(home: LockedHome, task: str) -> None:
    """Forget how far a task's status file was read. Call it before the name is used for another run."""
    if task in store.read(home).cursors:
        with store.transaction(home) as record:
            record.cursors.pop(task, None)


def unsettled_tasks(home: Home) -> list[str]:
    """The names of the tasks that are in flight or have unread status lines.

    That includes a task with a cursor and no .meta file: it has vanished, perhaps after writing a last line.
    """
    present, cursors = task_names(home), store.read(home).cursors
    vanished = sorted({task for task, cursor in cursors.items() if not cursor.vanished}.difference(present))
    return [task for task in present if not is_settled(home, task, cursors.get(task))] + vanished


def wake_states(home: Home, nonce: str) -> dict[str, WakeState]:
    """Each wake's state for one tenure, by its id."""
    return {wake.id: wake.state_for(nonce) for wake in store.read(home).wakes}


def has_network_worker(home: Home) -> bool:
    return home.files.info(home.state.network_worker(OWNER_WORKER)) is not None


def any_in_flight(home: Home) -> bool:
    """Is there an unsettled task, or a network worker of the owner's?"""
    return bool(unsettled_tasks(home)) or has_network_worker(home)


def any_work(home: Home) -> bool:
    """Is anything in flight, or any wake or result undelivered?"""
    # Check tasks first: a task that is collected between the two checks is then found as a wake.
    return any_in_flight(home) or bool(store.read(home).wakes or store.owed_runs(home))
