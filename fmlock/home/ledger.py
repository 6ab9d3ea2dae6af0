"""A per-user record of each task until its result is delivered, from which deleted files are put back.

It is kept by the identity of the home's folder, so a rename keeps it and a copy has none. Nothing here is required:
a sandbox cannot write it, and then the task's own process still knows the result.
"""

import os
from collections.abc import Callable, Collection
from contextlib import suppress

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.values import ALIVE
from fmlock.errors import FmlockError, Misuse
from fmlock.home import Home, LockedHome
from fmlock.home.pid_files import PidFile
from fmlock.home.state_dir import META, META_BYTES
from fmlock.system.files import IfReachable
from fmlock.system.logs import PART_BYTES, append_line, read_end

_KEPT_SECONDS = 30 * 24 * 3600
_STATUS_BYTES = 4096
_ENTRY_BYTES = 64 * 1024  # JSON may take twelve bytes for one character of the output


@frozen(slots=False)
class Owed(Stored):
    name: str
    meta: str  # the text of its .meta file
    # The tenure and the path that last had it. A folder that reuses a deleted one's identity has neither.
    nonce: str = ""
    path: str = ""
    runner: PidFile | None = None
    result: str = ""  # its last status line
    output: str = ""  # the end of its log, if that was deleted when it reported


def _path(home: Home, run: str) -> str:
    if not (run.isalnum() and (prefix := home.ledger_prefix())):
        raise Misuse("it has no place in the ledger")
    return prefix + run


def owe(home: Home, run: str, owed: Owed) -> None:
    with suppress(FmlockError):
        home.files.make_directory(os.path.dirname(path := _path(home, run)))
        home.files.publish(path, owed.to_bytes(), durable=False)


def _find(home: Home, run: str) -> Owed | None:
    with IfReachable(), suppress(Misuse):
        return home.files.read_record(_path(home, run), Owed, _ENTRY_BYTES)
    return None


def own_entry(home: Home) -> Owed | None:
    """The one whose runner is this process."""
    me, entries = home.system.processes.ref(home.system.own_pid()), (_find(home, run) for run in home.owed_runs())
    return next((each for each in entries if each and each.runner and each.runner.process.is_same(me)), None)


def add_result(home: Home, run: str, line: str, output: str) -> None:
    with suppress(FmlockError):
        if (owed := _find(home, run)) and owed.result != line:
            owe(home, run, evolve(owed, result=line, output=output))


def output_of(home: Home, run: str) -> str:
    """For a result that is put back before its runner has put back the log."""
    return owed.output if (owed := _find(home, run)) else ""


def knows_better(home: Home, run: str) -> bool:
    """Of a task that reads as lost, whose files may be going under an `rm` at this moment."""
    owed = _find(home, run)
    return bool(
        owed and (owed.result or (owed.runner and home.system.processes.liveness(owed.runner.process) == ALIVE))
    )


def settle(home: LockedHome, run: str) -> None:
    """It is noted in the home too, for a run whose entry is in a ledger that this process cannot reach."""
    with suppress(FmlockError):
        if run:
            append_line(home.files, home.state.told, run)
    _forget(home, run)


def _forget(home: Home, run: str) -> None:
    with suppress(FmlockError):
        home.files.remove(_path(home, run))


def forget_old(home: Home) -> None:
    """Those of projects that were deleted."""
    with suppress(FmlockError):
        folder = os.path.dirname(_path(home, "any"))
        for path in (os.path.join(folder, name) for name in home.files.names(folder)):
            if (found := home.files.info(path)) and home.system.now() - found.modified > _KEPT_SECONDS:
                home.files.remove(path)


def with_result(home: Home) -> list[str]:
    return [run for run in home.owed_runs() if (owed := _find(home, run)) and owed.result]


def replay(home: LockedHome, nonce: str, waking: Callable[[], Collection[str]]) -> None:
    """Put back what is missing of each task that the tenure `nonce` is owed. `waking` gives the runs with a wake."""
    path = home.files.real_path(home.path)
    for run in home.owed_runs():
        if (owed := _find(home, run)) is None:
            continue
        if name := _in_flight(home, owed):
            _mend(home, evolve(owed, name=name))
        elif run not in waking():
            is_ours = owed.nonce == nonce or owed.path == path
            if not is_ours or run.encode() in read_end(home.files, home.state.told, 2 * PART_BYTES):
                _forget(home, run)
            elif owed.nonce == nonce or not owed.result:
                put_back(home, owed)
            else:
                put_back(home, evolve(owed, result=f"{owed.result}, before this folder's state was deleted"))
            continue
        if nonce and (nonce, path) != (owed.nonce, owed.path):
            _amend(home, run, owed, evolve(owed, nonce=nonce, path=path))


def _amend(home: Home, run: str, old: Owed, new: Owed) -> None:
    """Once a wipe has taken this hook's mutex, the runner may add its result at any moment.

    Before our draft, that shows in the second look. After it, the runner's draft of the same name replaces ours.
    """
    with suppress(FmlockError):
        home.files.publish(_path(home, run), new.to_bytes(), durable=False, only_if=lambda: _find(home, run) == old)


def put_back(home: LockedHome, owed: Owed) -> str:
    """Returns the name that it is in flight under. One with no result and no runner is then collected as lost."""
    files, state = home.files, home.state
    if name := _in_flight(home, owed):
        _mend(home, evolve(owed, name=name))
        return name
    name = _free_name(home, owed)
    for leftover in (state.cursor, state.finished_cursor, state.task_runner, state.task_status):
        files.remove(leftover(name))
    _mend(home, evolve(owed, name=name))
    files.publish(state.task_meta(name), owed.meta.encode())
    return name


def _mend(home: LockedHome, owed: Owed) -> None:
    files, state, result = home.files, home.state, owed.result.encode("utf-8", "replace")
    if result and result not in files.read_end(state.task_status(owed.name), _STATUS_BYTES):
        append_line(files, state.task_status(owed.name), owed.result, rotate=False, sync=True)
    elif owed.runner and not result and not files.info(state.task_runner(owed.name)):
        files.make_directory(state.runs, parents=False)
        files.publish(state.task_runner(owed.name), evolve(owed.runner, file_id="").to_bytes())


def _meta(home: Home, path: str) -> str | None:
    data = home.files.read_part(path, 0, META_BYTES)
    return None if data is None else data.decode("utf-8", "replace")


def _in_flight(home: Home, owed: Owed) -> str:
    """Under which name, if any. Put back after a wipe, it may have found its own taken."""
    state, stem = home.state, os.path.basename(owed.name)
    if _meta(home, state.task_meta(stem)) == owed.meta:
        return stem
    names = (each.removesuffix(META) for each in home.files.names(state.tasks) if each.endswith(META))
    return next(
        (name for name in names if name.startswith(stem) and _meta(home, state.task_meta(name)) == owed.meta), ""
    )


def _free_name(home: Home, owed: Owed) -> str:
    """One that no other run has, nor has left a log under."""
    state, name, number = home.state, os.path.basename(owed.name), 1
    while home.files.info(state.task_meta(name)) or _meta(home, state.finished_meta(name)) not in (None, owed.meta):
        name = f"{os.path.basename(owed.name)}-{(number := number + 1)}"
    return name
