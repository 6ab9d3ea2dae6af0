"""Ending a task and all its processes, or saying that this could not be done."""

import signal
import sys

from fmlock.core.values import DEAD, ProcessRef
from fmlock.errors import Busy, FmlockError
from fmlock.home import Home, LockedHome
from fmlock.system.logs import append_line
from fmlock.tasks import listing, runner
from fmlock.tasks.collector import collect
from fmlock.tasks.status_lines import CANCELLED, CANCELLING, FINAL_VERBS, line_of, report, run_tag

_STOP_SECONDS = 10.0


def cancel(home: Home, name: str) -> listing.Task:
    """End a task and its processes, without a wake, and return the task as it then stands.

    Another program's or another host's task is only marked as cancelled, since we cannot signal it.
    """
    system = home.system
    with home.mutex() as held:
        task = listing.find(held, name)
        process = task.runner if task.runner and task.runner.place.same_kernel(system.processes.place) else None
        unseen = task.run and task.state == listing.LOST and task.namespace != system.processes.place.namespace
        if unseen or (task.in_flight and process and not process.place.same_pids(system.processes.place)):
            raise FmlockError(f"task {name} runs in another PID namespace", "Cancel it from where it was started.")
        if process and _is_copied(home, task, process):
            fact = f"task {name} belongs to the folder that this one was copied from"
            raise FmlockError(fact, "Cancel it there.")
        _record_cancellation(held, task, process)
    if task.in_flight and process:
        _stop(home, process)
    # Find the rest by their mark, since the runner may be dead, and background processes have no runner.
    if task.run in listing.marked(home):
        system.spawner.end_marked(listing.mark_of(home, task.run))
    running = task.in_flight and process and not _has_ended(home, process)
    if running or task.run in listing.marked(home):
        raise Busy(f"task {name} has been told to stop, and is still running", pid=process.pid if process else 0)
    with home.mutex() as held:
        collect(held)
    if task.state == listing.LOST and not task.run:
        fact = f"task {name} has lost its runner, and an older fmlock started it, so its processes cannot be found"
        raise FmlockError(fact, f"Look for `{task.command}` with `ps`.")
    return listing.find(home, name)


def _is_copied(home: Home, task: listing.Task, process: ProcessRef) -> bool:
    """Was the task started in another folder, of which this home is a copy?"""
    identity, processes = home.files.identity(home.path), home.system.processes
    # With no boot id, a dead runner may be from an earlier boot with other device numbers, so ignore the device.
    if not (process.place.boot and processes.place.boot) and processes.liveness(process) == DEAD:
        return task.folder.partition(":")[2] not in ("", identity.partition(":")[2])
    return task.folder not in ("", identity)


def _record_cancellation(home: LockedHome, task: listing.Task, process: ProcessRef | None) -> None:
    """Write the cancellation to the task's status file.

    This comes before any signal, so that neither a watcher nor the runner takes the end for a failure.
    """
    if task.in_flight or (task.state == listing.LOST and task.verb not in FINAL_VERBS):
        report(home, task.name, CANCELLING if process else CANCELLED, "on request", run_tag(task.run))
    elif task.is_server and task.run in listing.marked(home):
        collect(home)
        line = line_of(CANCELLED, "its server was ended on request")
        append_line(home.files, home.state.finished_status(task.name), line, rotate=False)


def _stop(home: Home, process: ProcessRef) -> None:
    """Send the runner the cancel signal, resume it in case it is suspended, and wait for it to end."""
    try:
        home.system.spawner.signal(process.pid, runner.CANCEL_SIGNAL)
        if hasattr(signal, "SIGCONT"):
            home.system.spawner.signal(process.pid, signal.SIGCONT)
    except FmlockError:
        # There a runner also polls its status file.
        if not (sys.platform == "darwin" and _has_ended(home, process, _STOP_SECONDS)):
            raise
    _has_ended(home, process, _STOP_SECONDS / 2)


def _has_ended(home: Home, process: ProcessRef, seconds: float = _STOP_SECONDS / 2) -> bool:
    return home.system.wait_until(lambda: home.system.processes.liveness(process) == DEAD, seconds, 0.02)
