"""What the user's own folder keeps of a home, beside the index: the record's backup, and results that are owed.

Both are kept by the identity of the home's folder, so a rename keeps them and a copy has none. Neither is required,
since a sandbox cannot write there. state/store.py writes and reads the backup.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from attrs import frozen

from fmlock.core.codec import Stored, short_hash
from fmlock.errors import FmlockError, Misuse
from fmlock.firstmate import layout
from fmlock.home import OWN_STATE, Home
from fmlock.system.files import IfReachable
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder

FOLDER, RESULTS = "records", "tasks"  # in the user's own state
MODE = 0o600  # it holds notes and output, and the project may be more private than this folder
_KEPT_SECONDS = 30 * 24 * 3600
_RESULT_BYTES = 64 * 1024  # JSON may take twelve bytes for one character of the output


@frozen(slots=False)
class Result(Stored):
    """A task run's result, as kept in the user's own folder."""

    result: str = ""  # the run's last status line
    output: str = ""  # the end of its log, if that was deleted when it reported


def folder(system: System) -> str:
    """The folder that holds the backups of all of this user's records."""
    return os.path.join(user_state_folder(system.environ), FOLDER)


def _key(home: Home) -> str:
    """The name by which the user's own folder knows this home. Empty if the home's folder is gone."""
    key = home.files.identity(home.path).replace(":", "-")
    usual = (os.path.join(home.path, OWN_STATE), os.path.join(home.path, layout.STATE))
    if key and home.state.root not in usual:  # such as one of firstmate's `berths/`, whose record is not the home's
        place = home.files.real_path(home.state.root).removeprefix(home.files.real_path(home.path))
        key += "" if home.path + place in usual else f"-{short_hash(place)}"
    return key


def path_of(home: Home) -> str:
    """The path of the record's backup. Empty if the home's folder is gone, or the user has no folder of their own."""
    try:
        # A folder can have both usual state directories, which share their results.
        is_firstmates = home.state.root == os.path.join(home.path, layout.STATE)
        return (key := _key(home)) and os.path.join(folder(home.system), f"{key}-state" if is_firstmates else key)
    except Misuse:
        return ""


def prepare(home: Home) -> str:
    """Like `path_of`, for writing: before a home's first backup, make the folder and remove old files."""
    if (path := path_of(home)) and not home.files.info(path):
        home.files.make_directory(folder(home.system))
        _remove_old(home.system)
    return path


def _remove_old(system: System) -> None:
    """Remove the files that have not changed for a month, which are mostly those of deleted projects."""
    folders = [os.path.join(user_state_folder(system.environ), name) for name in (FOLDER, RESULTS)]
    with suppress(FmlockError):
        for path in (os.path.join(each, name) for each in folders for name in system.files.names(each)):
            if (found := system.files.info(path)) and system.now() - found.modified > _KEPT_SECONDS:
                system.files.remove(path)


def remove(home: Home) -> None:
    """Delete the home's backup and its results. Never raises."""
    with suppress(FmlockError):
        if path := path_of(home):
            home.files.remove(path)
        remove_results(home, results(home))


def remove_all(system: System) -> None:
    """Delete the backups and results of all homes, for a user who has no project left.

    That includes those of projects that were simply deleted.
    """
    for name in (FOLDER, RESULTS):
        with suppress(FmlockError):
            system.files.remove_tree(os.path.join(user_state_folder(system.environ), name))


def _result_path(home: Home, run: str) -> str:
    """The path of a run's result. Raises Misuse if there can be none."""
    if not (run.isalnum() and (key := _key(home))):
        raise Misuse("its result has no place")
    return os.path.join(user_state_folder(home.system.environ), RESULTS, f"{key}.{run}")


def put_result(home: Home, run: str, result: Result) -> None:
    """Write a run's result file. Never raises.

    An empty result, written at the launch, says that the run's result is expected here.
    """
    with suppress(FmlockError):
        home.files.make_directory(os.path.dirname(path := _result_path(home, run)))
        home.files.publish(path, result.to_bytes(), durable=False)


def leave_result(home: Home, run: str, result: Result) -> None:
    """Write a run's result, but only if it is still expected here. For the run's own process. Never raises."""
    with suppress(FmlockError):
        if home.files.info(_result_path(home, run)) and result_of(home, run).result != result.result:
            put_result(home, run, result)


def remove_results(home: Home, runs: Iterable[str]) -> None:
    for run in runs:
        with suppress(FmlockError):
            home.files.remove(_result_path(home, run))


def result_of(home: Home, run: str) -> Result:
    """The result that the run left, or an empty one. A failing disk raises."""
    with IfReachable(), suppress(Misuse):
        return home.files.read_record(_result_path(home, run), Result, _RESULT_BYTES) or Result()
    return Result()


def results(home: Home) -> dict[str, str]:
    """The path of each of the home's results, by its run. A failing disk raises."""
    with IfReachable(), suppress(Misuse):
        directory, prefix = os.path.split(_result_path(home, "0")[:-1])
        names = {name.removeprefix(prefix): name for name in home.files.names(directory) if name.startswith(prefix)}
        return {run: os.path.join(directory, name) for run, name in names.items() if run.isalnum()}
    return {}
