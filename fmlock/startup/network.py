"""Starting the worker that runs the `[[network]]` steps, so that session start never waits for a network."""

from fmlock.core.identity import Caller
from fmlock.core.values import DEAD, Snapshot, parse_pid
from fmlock.home import Home, LockedHome, trust
from fmlock.state import store
from fmlock.state.record import Report
from fmlock.tasks import network_report, network_run, runner
from fmlock.tasks.network_report import RUNNING, ReportSlot


def launch(home: Home, caller: Caller, snapshot: Snapshot | None, *, again: bool = False) -> bool:
    """Start the network worker for the tenure, or without a snapshot for the reader. Returns whether it started one.

    Each gets only one worker, unless `again` is set and the last has ended. Raises Fenced.
    """
    if not (home.settings.network and trust.is_approved(home)):
        return False
    system, slot = home.system, ReportSlot.of(caller, snapshot)
    with network_run.guarded(home, snapshot) as held:
        earlier = network_report.read(home, slot.key, slot.tag)
        if earlier and (earlier.state == RUNNING or not again):
            return False
        _forget_dead_readers(held)
        home.files.make_directory(home.state.network, parents=False)
        network_report.write(held, slot.key, Report(slot.tag, RUNNING, system.now()))
        until = system.monotonic() + home.settings.network_timeout
        # The worker carries the snapshot that was just checked. It never looks up who the owner is.
        job = runner.Job(runner.NETWORK, network_run.words_for(until, snapshot))
        runner.detach(held, slot.key, job, pid_file=home.state.network_worker(slot.key), tag=slot.tag, until=until)
    return True


def _forget_dead_readers(home: LockedHome) -> None:
    """Delete the reports and pid files of readers whose process has died and whose worker has ended."""
    with store.transaction(home) as record:
        for key in list(record.network):
            pid = parse_pid(key)
            if pid and home.system.processes.probe(pid)[0] == DEAD and not network_report.is_working(home, key):
                home.files.remove(home.state.network_worker(key))
                del record.network[key]
