"""The network worker's durable report. The owner has one, and so has each reader."""

from attrs import evolve, frozen

from fmlock.core.identity import Caller
from fmlock.core.literals import values_of
from fmlock.core.text import one_line
from fmlock.core.values import DEAD, Snapshot
from fmlock.home import Home, LockedHome
from fmlock.home.state_dir import OWNER_WORKER
from fmlock.lock.reading import read_lock
from fmlock.state import pid_files, store, wakes
from fmlock.state.record import NETWORK, Progress, Report

RUNNING, DONE, OK, SKIPPED, FAILED, TIMEOUT, NEEDS_RERUN = values_of(Progress)


@frozen(slots=False)
class ReportSlot:
    """Whose network report is meant: `key` names the worker's files, and `tag` the tenure or the reader's process."""

    key: str
    tag: str

    @classmethod
    def of(cls, caller: Caller, snapshot: Snapshot | None) -> "ReportSlot":
        if snapshot:
            return cls(OWNER_WORKER, snapshot.tenure.nonce)
        assert caller.life
        return cls(str(caller.life.pid), str(caller.life.start))


def headline(report: Report) -> str:
    if report.state == NEEDS_RERUN:
        return "The startup network worker ended early and needs a rerun: `fmlock startup run`."
    return f"Startup network steps: {report.state}."


def detail(report: Report) -> str:
    """Each step's summary and the end of its output, sized to fit in a wake."""
    share = max(200, wakes.DETAIL_CHARACTERS // max(1, len(report.steps)) - 150)
    parts = (f"{step.name}: {one_line(step.summary)}\n{step.output[-share:]}".rstrip() for step in report.steps)
    return "\n".join(parts)


def write(home: LockedHome, key: str, report: Report) -> None:
    with store.transaction(home) as record:
        record.network[key] = report


def is_working(home: Home, key: str) -> bool:
    """Is this network worker still running? One that is well past its deadline, as when suspended, does not count."""
    system, path = home.system, home.state.network_worker(key)
    worker = pid_files.read(home, path)
    if worker is None or pid_files.liveness(home, path, worker) == DEAD:
        return False
    same_clock = worker.process.place.same_kernel(system.processes.place)
    return same_clock and system.monotonic() < worker.until + 2 * system.timeouts.lease_grace


def read(home: Home, key: str, tag: str | None = None) -> Report | None:
    """The report under `key`, or None if there is none for `tag`. Its state is NEEDS_RERUN if its worker died."""
    # Check the worker first: it finishes its report before it exits, so no worker and "running" means that it died.
    working = is_working(home, key)
    report = store.read(home).network.get(key)
    if report is None or tag not in (None, report.tag):
        return None
    return evolve(report, state=NEEDS_RERUN) if report.state == RUNNING and not working else report


def queue_for_owner(home: LockedHome, report: Report) -> None:
    """Queue the report as a wake for the owner.

    The worker's pid file is removed last, so a crash in between queues the same wake again.
    """
    id = f"{report.tag[:8]}{int(report.started * 1000) & 0xFFFFFFFF:08x}"
    wakes.enqueue(home, wakes.new(home, NETWORK, OWNER_WORKER, headline(report), detail(report), id=id))
    home.files.remove(home.state.network_worker(OWNER_WORKER))


def notice_lost_worker(home: LockedHome) -> None:
    """If the owner's network worker has died, queue its report as it stands and remove its pid file."""
    path = home.state.network_worker(OWNER_WORKER)
    if home.files.info(path) is None or is_working(home, OWNER_WORKER):
        return
    owner = read_lock(home).tenured
    if owner and (report := read(home, OWNER_WORKER, owner.tenure.nonce)):
        queue_for_owner(home, report)
    else:
        home.files.remove(path)


def take_for_reader(home: Home, caller: Caller) -> Report | None:
    """Return the reader's finished report and mark it as delivered, so that it is returned only once."""
    slot = ReportSlot.of(caller, None)
    with home.mutex() as held:
        report = read(home, slot.key, slot.tag)
        if report is None or report.delivered or report.state == RUNNING:
            return None
        write(held, slot.key, evolve(report, delivered=True))
    return report
