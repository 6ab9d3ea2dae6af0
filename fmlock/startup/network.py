"""The detached worker that runs the `[[network]]` steps, so that session start never waits for a network."""

from contextlib import AbstractContextManager

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.values import DEAD, Snapshot, parse_pid
from fmlock.errors import Fenced
from fmlock.home import Home, LockedHome, pid_files, store, trust
from fmlock.home.record import Report
from fmlock.home.state_dir import OWNER_WORKER
from fmlock.lock.lock import Lock
from fmlock.startup import steps
from fmlock.supervision import network_report
from fmlock.supervision.network_report import DONE, FAILED, RUNNING, TIMEOUT, Slot
from fmlock.system.machine import System


def _guarded(home: Home, snapshot: Snapshot | None) -> AbstractContextManager[LockedHome]:
    return Lock(home).fenced(snapshot) if snapshot else home.mutex()


def launch(home: Home, caller: Caller, snapshot: Snapshot | None, *, again: bool = False) -> bool:
    """Start the tenure's worker, or without a snapshot the reader's, unless it has had one. Raises Fenced."""
    if not (home.settings.network and trust.is_approved(home)):
        return False
    system, slot = home.system, Slot.of(caller, snapshot)
    with _guarded(home, snapshot) as held:
        earlier = network_report.read(home, slot.key, slot.tag)
        if earlier and (earlier.state == RUNNING or not again):
            return False
        _forget_dead_readers(held)
        home.files.make_directory(home.state.network, parents=False)
        network_report.write(held, slot.key, Report(slot.tag, RUNNING, system.now()))
        until = system.monotonic() + home.settings.network_timeout
        # The worker carries the snapshot that was just checked. It never looks up who the owner is.
        words = ["_network", *home.as_arguments(), slot.key, repr(until), snapshot.to_json() if snapshot else ""]
        path, detach = home.state.network_worker(slot.key), system.spawner.detach
        pid_files.announce(held, path, slot.tag, start=lambda keep: detach(words, keep=keep), until=until)
    return True


def _forget_dead_readers(home: LockedHome) -> None:
    with store.transaction(home) as record:
        for key in list(record.network):
            pid = parse_pid(key)
            if pid and home.system.processes.probe(pid)[0] == DEAD and not network_report.is_working(home, key):
                home.files.remove(home.state.network_worker(key))
                del record.network[key]


def work(home: Home, key: str, until: float, snapshot: Snapshot | None) -> None:
    """Raises Fenced when the tenure ends, having written nothing since."""
    path = home.state.network_worker(key)

    def record(report: Report) -> bool:
        with _guarded(home, snapshot) as held:
            if not pid_files.is_mine(home, path):
                return False  # it was given up for lost, and another may have its place
            network_report.write(held, key, report)
            if report.state != RUNNING and key == OWNER_WORKER:
                network_report.queue_for_owner(held, report)
        return True

    with _guarded(home, snapshot):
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


def main(arguments: list[str]) -> int:
    key, until, snapshot = arguments[3:]
    home = Home.from_arguments(arguments, System())
    try:
        work(home, key, float(until), Snapshot.from_json(snapshot) if snapshot else None)
    except Fenced:
        return 1
    return 0
