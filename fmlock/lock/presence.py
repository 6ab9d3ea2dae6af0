"""A file that says which process does a job, and stays kernel-locked for as long as that process lives.

Within one PID namespace the process table answers "is it alive". The kernel lock answers from any other.
"""

from fmlock.core.codec import Stored
from fmlock.core.values import ALIVE, DEAD, UNKNOWN, ProcessRef
from fmlock.errors import Busy
from fmlock.lock.records import read_record
from fmlock.system import System
from fmlock.system.files import DRAFT_SUFFIX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from fmlock.system.kernel_locks import HeldLock


class Presence(Stored):
    process: ProcessRef
    tag: str  # what the job is for, such as a tenure's nonce
    file_id: str = ""
    until: float = 0.0  # for a bounded job, its end on the monotonic clock


def read(system: System, path: str) -> Presence | None:
    return read_record(system.files, path, Presence)


def liveness(system: System, path: str, presence: Presence) -> str:
    state = system.processes.liveness(presence.process)
    return by_kernel_lock(system, path, presence) if state == UNKNOWN else state


def by_kernel_lock(system: System, path: str, presence: Presence) -> str:
    """Another kernel's locks may be invisible here, so they prove nothing."""
    if not (presence.file_id and presence.process.place.same_kernel(system.processes.place)):
        return UNKNOWN
    held = system.locks.is_held(path, presence.file_id)
    return UNKNOWN if held is None else ALIVE if held else DEAD


def announce(system: System, path: str, tag: str, *, until: float = 0.0) -> "HeldLock | None":
    """Under the mutex: publish this process, which keeps the returned lock for as long as it does the job."""
    return _publish(system, path, tag, lambda _: system.own_pid(), until)


def announce_child(
    system: System, path: str, tag: str, start: "Callable[[Sequence[int]], int]", *, until: float = 0.0
) -> None:
    """Under the mutex: `start` a process that inherits the given descriptors, and publish its pid.

    The lock is taken first, so the job never reads as dead while its process is starting.
    """
    held = _publish(system, path, tag, start, until)
    if held:
        held.hand_over()


def _publish(
    system: System, path: str, tag: str, start: "Callable[[Sequence[int]], int]", until: float
) -> "HeldLock | None":
    # Always a new file: a stopped predecessor may hold the old one for ever.
    files, draft = system.files, path + DRAFT_SUFFIX
    files.remove(draft)
    held = None
    if system.locks.advisory and not (held := system.locks.try_lock(draft)):
        raise Busy(f"{draft} is being probed")
    try:
        pid = start([held.descriptor] if held else [])
        presence = Presence(system.processes.ref(pid), tag, held.file_id() if held else "", until)
        files.append(draft, presence.to_bytes())
        files.rename(draft, path)
    except BaseException:
        if held:
            held.hand_over()
        files.remove(draft)
        raise
    return held


def is_mine(system: System, path: str) -> bool:
    presence = read(system, path)
    return presence is not None and presence.process.is_same(system.processes.ref(system.own_pid()))
