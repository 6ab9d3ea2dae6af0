"""A file that says which process does a job, and stays kernel-locked for as long as that process lives.

Within one PID namespace the process table answers "is it alive". The kernel lock answers from any other.
"""

from collections.abc import Callable, Iterable, Sequence

from attrs import frozen

from fmlock.core.codec import Stored
from fmlock.core.values import ALIVE, DEAD, UNKNOWN, Liveness, ProcessRef
from fmlock.errors import Busy
from fmlock.home import Home, LockedHome
from fmlock.system.files import DRAFT_SUFFIX
from fmlock.system.kernel_locks import HeldLock

Starter = Callable[[Sequence[int]], int]

# Increase this when a running keeper or watcher would misread what this code stores, or start a worker by a verb that
# is gone. Keepers and watchers of a lower version are replaced.
WORKER_VERSION = 3


@frozen(slots=False)
class PidFile(Stored):
    """The content of a pid file: the process that does a job."""

    process: ProcessRef
    tag: str  # what the job is for, such as a tenure's nonce
    file_id: str = ""
    until: float = 0.0  # for a bounded job, its end on the monotonic clock
    version: int = 0

    @property
    def is_outdated(self) -> bool:
        """Was the process started before an upgrade?"""
        return self.version < WORKER_VERSION


def read(home: Home, path: str) -> PidFile | None:
    return home.files.read_record(path, PidFile)


def liveness(home: Home, path: str, job: PidFile) -> Liveness:
    """The liveness of the job's process: by the process table or, if that cannot tell, by the file's kernel lock."""
    if job.process.place.is_in_doubt(home.system.processes.place):
        return by_disk(home, job.process, [(path, job.file_id)])
    state = home.system.processes.liveness(job.process)
    return by_kernel_lock(home, path, job) if state == UNKNOWN else state


def by_disk(home: Home, process: ProcessRef, seen: Iterable[tuple[str, str]]) -> Liveness:
    """The liveness of a process whose host may be this Mac under another name.

    `seen` has paths, each with the file identity that the process's host recorded for it.

    A disk is attached to one machine, and any other sees it as a network volume. So a host that saw a file on a local
    disk, as we see it now, is this one, and our process table has the answer.
    """
    state, start = home.system.processes.probe(process.pid)
    if state == UNKNOWN or (state != DEAD and start == process.start):
        return state
    return DEAD if any(_is_on_own_disk(home, path, identity) for path, identity in seen) else UNKNOWN


def _is_on_own_disk(home: Home, path: str, earlier: str) -> bool:
    """Is `path` the file whose identity was `earlier`, and on a local disk both then and now?

    Local disks have the boot volume's major number, which is a device's top byte. A reboot may change the rest.
    """
    then, now, boot_volume = (each.partition(":") for each in (earlier, *map(home.files.identity, (path, "/"))))
    majors = {int(device) >> 24 if device.isdecimal() else None for device, _, _ in (then, now, boot_volume)}
    return then[2] == now[2] and len(majors) == 1


def by_kernel_lock(home: Home, path: str, job: PidFile) -> Liveness:
    """The liveness of the job's process, by whether its pid file is kernel-locked.

    UNKNOWN for a process of another kernel, whose locks may be invisible here.
    """
    if not (job.file_id and job.process.place.same_kernel(home.system.processes.place)):
        return UNKNOWN
    held = home.system.locks.is_held(path, job.file_id)
    return UNKNOWN if held is None else ALIVE if held else DEAD


def announce(
    home: LockedHome, path: str, tag: str, *, start: Starter | None = None, until: float = 0.0
) -> HeldLock | None:
    """Write a kernel-locked pid file for a job.

    Without `start`, it names this process, which keeps the returned lock for as long as it does the job. With `start`,
    it names a new process: `start` gets the descriptors to inherit and returns the pid. The lock is taken first, so the
    job never reads as dead while its process is starting.
    """
    # Always a new file: a stopped predecessor may hold the old one for ever.
    system, files, draft = home.system, home.files, path + DRAFT_SUFFIX
    files.remove(draft)
    held = kept = None
    if system.locks.advisory and not (held := system.locks.try_lock(draft)):
        raise Busy(f"{draft} is being probed")
    try:
        file_id = held.file_id() if held else ""
        pid = start([held.descriptor] if held else []) if start else system.own_pid()
        job = PidFile(system.processes.ref(pid), tag, file_id, until=until, version=WORKER_VERSION)
        files.append(draft, job.to_bytes())
        files.rename(draft, path)
        kept = None if start else held
    except BaseException:
        files.remove(draft)
        raise
    finally:
        if held and not kept:
            held.hand_over()
    return kept


def is_mine(home: Home, path: str) -> bool:
    """Does the pid file name this process?"""
    job = read(home, path)
    return job is not None and job.process.is_same(home.system.processes.ref(home.system.own_pid()))
