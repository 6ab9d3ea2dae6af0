"""The lock's three files, and what any combination of them means.

They are the lock record, `.lock.binding`, and two mirrors of it for other programs: `.lock` and the sidecar,
`.lock.session`. A change is committed by renaming the record. `.lock` follows, then the sidecar. The record says what
the mirrors showed before, so each state in between reads as the new owner's, and any other content is known to come
from another program.
"""

from typing import Literal, Protocol

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.literals import values_of
from fmlock.core.values import DEAD, UNKNOWN, Binding, Liveness, is_session_id, parse_pid


class Evidence(Protocol):
    """What `classify` needs to ask the machine about the processes that the files name. See lock/reading.py."""

    def of_binding(self, binding: Binding) -> Liveness: ...
    def of_bare_pid(self, pid: int) -> Liveness: ...
    def adopt(self, sidecar: "Sidecar") -> Binding | None: ...
    def is_kept(self) -> bool: ...


FORMAT = 1
LockKind = Literal["free", "bound", "legacy", "damaged"]
FREE, BOUND, LEGACY, DAMAGED = values_of(LockKind)
Change = Literal["acquired", "re-keyed", "refused", "released", "taken over", "released by force"]
ACQUIRED, REKEYED, TURNED_AWAY, RELEASED, TAKEN_OVER, FORCED = values_of(Change)
# The one harness that the sidecar's format knows by name.
SIDECAR_KIND = "claude"


@frozen(slots=False)
class Mirrors:
    """The text of `.lock` and `.lock.session`. None is a missing file."""

    pid: str | None = None
    sidecar: str | None = None


@frozen(slots=False)
class StateSite:
    """The state directory that a lock record was written in. It tells a copied directory from a renamed one."""

    identity: str
    path: str
    boot: str


@frozen(slots=False)
class LockRecord(Stored):
    """The content of `.lock.binding`: the current owner, if any, and the change that was committed last."""

    format: int
    generation: int
    current: Binding | None
    replaced: Binding | None = None
    before: Mirrors | None = None  # what the mirrors showed before that change
    cause: Change | None = None
    site: StateSite | None = None  # 0.1.0 wrote none


@frozen(slots=False)
class Sidecar:
    """The parsed content of `.lock.session`."""

    kind: str
    pid: int
    session: str


@frozen(slots=False)
class LockView:
    """The lock at one moment. `pid` is the owner's, or 0 if no file names one."""

    kind: LockKind
    pid: int = 0
    liveness: Liveness = DEAD
    binding: Binding | None = None
    problem: str = ""
    lagging: bool = False  # the mirrors have not been updated to match the record
    foreign: bool = False  # another program wrote the mirrors, so there is no tenure
    wiped: bool = False  # the files were deleted under the owner, and `record` is what they should say
    record: LockRecord | None = None
    mirrors: Mirrors = Mirrors()

    @property
    def tenured(self) -> Binding | None:
        """The owner's binding, unless another program wrote the lock. Only this binding can match a snapshot."""
        return None if self.foreign else self.binding


def mirrors_of(binding: Binding | None) -> Mirrors:
    """What `.lock` and `.lock.session` should hold for this owner, or for a free lock."""
    if binding is None:
        return Mirrors()
    pid = binding.anchor.pid
    kind, session = (SIDECAR_KIND, binding.session) if binding.harness == SIDECAR_KIND else ("ancestry", pid)
    return Mirrors(f"{pid}\n", f"format=1\nkind={kind}\npid={pid}\nsession={session}\n")


def trusted_session(binding: Binding | None) -> bytes | None:
    """What firstmate's `.lock-session` should hold: the id that its scripts would trust, or None for no file."""
    trusted = binding and binding.harness == SIDECAR_KIND and binding.anchor.is_same(binding.declared)
    return binding.session.encode() + b"\n" if binding and trusted else None


def parse_lock(text: str | None) -> int:
    """The pid in the text of `.lock`, or 0."""
    return parse_pid((text or "").strip(" \t\r\n"))


def parse_sidecar(text: str | None) -> Sidecar | None:
    """Parse the text of `.lock.session`. None if it is missing or malformed."""
    lines = [line.partition("=") for line in (text or "").removesuffix("\n").split("\n")]
    if [key for key, _, _ in lines] != ["format", "kind", "pid", "session"]:
        return None
    version, kind, pid, session = (value for _, _, value in lines)
    named = is_session_id(session) if kind == SIDECAR_KIND else kind == "ancestry" and session == pid
    return Sidecar(kind, parse_pid(pid), session) if version == "1" and named and parse_pid(pid) else None


def classify(record: LockRecord | None, fault: str, mirrors: Mirrors, evidence: Evidence) -> LockView:
    """Work out from the three files whether the lock is free, bound, legacy or damaged.

    `fault` says what is wrong with a record that exists and cannot be used.
    """
    if record:
        owner, before = record.current, record.before
        wanted = mirrors_of(owner)
        pid_follows = mirrors.pid == wanted.pid or (owner and parse_lock(mirrors.pid) == owner.anchor.pid)
        settled = pid_follows and mirrors.sidecar == wanted.sidecar
        on_the_way = before and mirrors.sidecar == before.sidecar and (pid_follows or mirrors.pid == before.pid)
        # Deleting either mirror does not end a tenure: the owner would never know.
        deleted = owner and (pid_follows or mirrors.pid is None) and mirrors.sidecar in (None, wanted.sidecar)
        if settled or on_the_way or deleted:
            view = LockView(FREE, lagging=not settled, record=record, mirrors=mirrors)
            if owner is None:
                return view
            return evolve(view, kind=BOUND, pid=owner.anchor.pid, liveness=evidence.of_binding(owner), binding=owner)
    return evolve(_classify_unexplained(record, fault, mirrors, evidence), record=record, mirrors=mirrors)


def _classify_unexplained(record: LockRecord | None, fault: str, mirrors: Mirrors, evidence: Evidence) -> LockView:
    """Classify files that have no usable record, or whose mirrors the record does not explain."""
    pid, sidecar = parse_lock(mirrors.pid), parse_sidecar(mirrors.sidecar)
    owner = record.current if record else None

    def liveness(suspect: int) -> Liveness:
        # Prefer our own record, which has the pid's start token and namespace too.
        if owner and owner.anchor.pid == suspect:
            return evidence.of_binding(owner)
        return evidence.of_bare_pid(suspect)

    if fault:
        problem = fault
    elif mirrors == Mirrors():
        return LockView(FREE)
    elif not pid:
        problem = ".lock is missing" if mirrors.pid is None else ".lock does not hold a pid"
    elif owner and owner.anchor.pid == pid:
        problem = ".lock.session does not match the record"
    elif mirrors.sidecar is None or (sidecar and sidecar.pid != pid and liveness(sidecar.pid) == DEAD):
        return LockView(LEGACY, pid, liveness(pid), foreign=True)
    elif sidecar and sidecar.pid == pid:
        return LockView(BOUND, pid, liveness(pid), binding=evidence.adopt(sidecar), foreign=True)
    else:
        problem = (
            f".lock names pid {pid} and .lock.session pid {sidecar.pid}" if sidecar else ".lock.session is malformed"
        )

    # An unreadable owner is still an owner: without a pid in `.lock`, every number that could be one counts.
    suspects = (
        [pid] if pid else [*_numbers(mirrors.pid), sidecar.pid if sidecar else 0, owner.anchor.pid if owner else 0]
    )
    verdicts = [(suspect, liveness(suspect)) for suspect in suspects if suspect]
    living = [verdict for verdict in verdicts if verdict[1] != DEAD]
    if not verdicts:
        # With both mirrors gone as well, an unusable record is what remains of a released lock.
        verdicts = [(0, DEAD if mirrors == Mirrors() else UNKNOWN)]
    suspect, state = (living or verdicts)[0]
    if state == DEAD and fault and evidence.is_kept():
        state = UNKNOWN  # the record that named the owner's namespace is lost, and its keeper lives
    return LockView(DAMAGED, suspect, state, problem=problem)


def _numbers(text: str | None) -> list[int]:
    """The first eight numbers in `text`, as pids. One that cannot be a pid gives 0."""
    return [parse_pid(word) for word in "".join(c if c.isdigit() else " " for c in text or "").split()[:8]]
