"""A run of the `[[network]]` steps, in the runner's process. startup/network.py starts it.

Unlike a task it is for one tenure or one reader, so it carries its snapshot, and its result is a report in the record.
"""

from contextlib import AbstractContextManager

from attrs import evolve

from fmlock.core.values import Snapshot
from fmlock.errors import Fenced
from fmlock.home import Home, LockedHome, trust
from fmlock.home.state_dir import OWNER_WORKER
from fmlock.lock.lock import Lock
from fmlock.state import pid_files
from fmlock.state.record import Report
from fmlock.tasks import network_report, steps
from fmlock.tasks.network_report import DONE, FAILED, RUNNING, TIMEOUT


def guarded(home: Home, snapshot: Snapshot | None) -> AbstractContextManager[LockedHome]:
    """A context that holds the mutex. For the owner's worker it raises Fenced once the tenure is over."""
    return Lock(home).fenced(snapshot) if snapshot else home.mutex()


def words_for(until: float, snapshot: Snapshot | None) -> tuple[str, ...]:
    """Encode the deadline and the snapshot as the words of the worker's job, which `finish` decodes."""
    return repr(until), snapshot.to_json() if snapshot else ""


def finish(home: Home, key: str, words: tuple[str, ...]) -> int:
    """Run the steps and report them. Returns the exit status."""
    until, snapshot = words
    try:
        _work(home, key, float(until), Snapshot.from_json(snapshot) if snapshot else None)
    except Fenced:
        return 1
    return 0


def _work(home: Home, key: str, until: float, snapshot: Snapshot | None) -> None:
    """Run the network steps, updating the report after each.

    Raises Fenced when the tenure ends, having written nothing since.
    """
    path = home.state.network_worker(key)

    def record(report: Report) -> bool:
        with guarded(home, snapshot) as held:
            if not pid_files.is_mine(home, path):
                return False  # this worker was given up for lost, and another may have replaced it
            network_report.write(held, key, report)
            if report.state != RUNNING and key == OWNER_WORKER:
                network_report.queue_for_owner(held, report)
        return True

    with guarded(home, snapshot):
        report = network_report.read(home, key) if pid_files.is_mine(home, path) else None
    # The settings are read anew here, and may have been edited since the launch.
    if report is None or not trust.is_approved(home):
        return
    for result in steps.run_steps(home, snapshot, home.settings.network, until):
        report = evolve(report, steps=(*report.steps, result))
        if not record(report):
            return
    results = {step.result for step in report.steps}
    record(evolve(report, state=TIMEOUT if TIMEOUT in results else FAILED if FAILED in results else DONE))
