"""Puts back a task's deleted files, from the record's list of runs whose results are owed.

A run is in the record until its result is delivered. Its runner leaves the result in the user's own folder too, since
the state directory may be missing just then. A sandbox cannot write there, and another user's folder is not ours to
read. Only its own runner puts back such a run: any other process could only report it as lost.
"""

import os

from fmlock.core.values import ALIVE
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import META, META_BYTES
from fmlock.state import activity, backup, store
from fmlock.state.pid_files import PidFile
from fmlock.state.record import OwedRun
from fmlock.system.logs import append_line

_STATUS_BYTES = 4096


def own_entry(home: Home) -> OwedRun | None:
    """The owed run whose runner is this process, if any."""
    me = home.system.processes.ref(home.system.own_pid())
    return next((each for each in store.read(home).runs.values() if me.is_same(each.runner)), None)


def has_result_or_live_runner(home: Home, run: str) -> bool:
    """Has this owed run left a result, or does its runner still live?

    Asked about a task that reads as lost, whose files an `rm` may be deleting at this moment.
    """
    if (owed := store.owed_runs(home).get(run)) is None:
        return False
    # Check the runner first: it writes its result before it exits, so a dead runner's result is already there.
    lives = owed.runner and home.system.processes.liveness(owed.runner) == ALIVE
    return bool(lives or backup.result_of(home, run).result)


def replay(home: LockedHome) -> None:
    """Put back what is missing of each run that is owed and has no wake."""
    waking = {wake.run for wake in store.read(home).wakes}
    for run, owed in store.owed_runs(home).items():
        if name := _in_flight(home, owed):
            _restore_status_or_runner(home, name, owed, backup.result_of(home, run).result)
        elif run not in waking:
            result = backup.result_of(home, run).result
            if result and owed.is_orphan:
                result += ", before this folder's state was deleted"
            put_back(home, owed, result)


def relist(home: LockedHome) -> None:
    """After a wipe, list again as finished each run whose result is in a wake."""
    record = store.read(home)
    for run in {wake.run for wake in record.wakes}.intersection(record.runs):
        if result := backup.result_of(home, run).result:
            list_as_finished(home, record.runs[run], result)


def list_as_finished(home: LockedHome, owed: OwedRun, result: str) -> None:
    """Write the run's files among the finished tasks', unless a task has its name."""
    files, state, name = home.files, home.state, os.path.basename(owed.name)
    if not (files.info(state.finished_meta(name)) or files.info(state.task_meta(name))):
        files.make_directory(state.finished, parents=False)
        files.publish(state.finished_status(name), result.encode("utf-8", "replace") + b"\n")
        files.publish(state.finished_meta(name), owed.meta.encode())


def put_back(home: LockedHome, owed: OwedRun, result: str) -> str:
    """Recreate an owed run's task files, and return the name that it is in flight under.

    A run with no result and no runner is then collected as lost.
    """
    files, state = home.files, home.state
    if name := _in_flight(home, owed):
        _restore_status_or_runner(home, name, owed, result)
        return name
    name = _free_name(home, owed)
    activity.drop_cursor(home, name)
    files.remove(state.task_runner(name))
    files.remove(state.task_status(name))
    _restore_status_or_runner(home, name, owed, result)
    files.publish(state.task_meta(name), owed.meta.encode())
    return name


def _restore_status_or_runner(home: LockedHome, name: str, owed: OwedRun, result: str) -> None:
    """Add the result to the task's status file if it is missing. Without a result, restore the runner's pid file."""
    files, state = home.files, home.state
    if result and result.encode("utf-8", "replace") not in files.read_end(state.task_status(name), _STATUS_BYTES):
        append_line(files, state.task_status(name), result, rotate=False, sync=True)
    elif owed.runner and not result and not files.info(state.task_runner(name)):
        files.make_directory(state.runs, parents=False)
        files.publish(state.task_runner(name), PidFile(owed.runner, owed.starter).to_bytes())


def _meta(home: Home, path: str) -> str | None:
    """The text of a .meta file, or None if it is missing."""
    data = home.files.read_part(path, 0, META_BYTES)
    return None if data is None else data.decode("utf-8", "replace")


def _in_flight(home: Home, owed: OwedRun) -> str:
    """The task name under which the run is in flight, or "".

    A run that was put back after a wipe has a longer name if its own was taken.
    """
    state, stem = home.state, os.path.basename(owed.name)
    if _meta(home, state.task_meta(stem)) == owed.meta:
        return stem
    names = (each.removesuffix(META) for each in home.files.names(state.tasks) if each.endswith(META))
    return next(
        (name for name in names if name.startswith(stem) and _meta(home, state.task_meta(name)) == owed.meta), ""
    )


def _free_name(home: Home, owed: OwedRun) -> str:
    """A task name for the run that no other run, in flight or finished, has: its own, or that with a number."""
    state, name, number = home.state, os.path.basename(owed.name), 1
    while home.files.info(state.task_meta(name)) or _meta(home, state.finished_meta(name)) not in (None, owed.meta):
        name = f"{os.path.basename(owed.name)}-{(number := number + 1)}"
    return name
