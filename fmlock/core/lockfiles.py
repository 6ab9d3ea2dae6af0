"""The lock's three files, and what any combination of them means.

A change is committed by renaming the record. `.lock` follows, then `.lock.session`. The record says what
those two showed before, so each state in between reads as the new owner's, and any other content is known
to come from another program.
"""

from typing import Literal, Protocol

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.literals import values_of
from fmlock.core.values import DEAD, UNKNOWN, Binding, Liveness, is_session_id, parse_pid


class Evidence(Protocol):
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
    """The state directory that a record was written in, by which a copy of it is told from a rename."""

    identity: str
    path: str
    boot: str


@frozen(slots=False)
class LockRecord(Stored):
    format: int
    generation: int
    current: Binding | None
    replaced: Binding | None = None
    before: Mirrors | None = None
    cause: Change | None = None
    site: StateSite | None = None  # 0.1.0 wrote none


@frozen(slots=False)
class Sidecar:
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
    lagging: bool = False  # the mirrors have yet to follow the record
    foreign: bool = False  # another program wrote the mirrors, so there is no tenure
    wiped: bool = False  # the files were deleted under the owner, and `record` is what they should say
    record: LockRecord | None = None
    mirrors: Mirrors = Mirrors()

    @property
    def tenured(self) -> Binding | None:
        """The binding that a snapshot can match."""
        return None if self.foreign else self.binding


def mirrors_of(binding: Binding | None) -> Mirrors:
    if binding is None:
        return Mirrors()
    pid = binding.anchor.pid
    kind, session = (SIDECAR_KIND, binding.session) if binding.harness == SIDECAR_KIND else ("ancestry", pid)
    return Mirrors(f"{pid}\n", f"format=1\nkind={kind}\npid={pid}\nsession={session}\n")


def trusted_session(binding: Binding | None) -> bytes | None:
    """Firstmate's `.lock-session`: the id that its scripts would trust, or no file."""
    trusted = binding and binding.harness == SIDECAR_KIND and binding.anchor.is_same(binding.declared)
    return binding.session.encode() + b"\n" if binding and trusted else None


def parse_lock(text: str | None) -> int:
    return parse_pid((text or "").strip(" \t\r\n"))


def parse_sidecar(text: str | None) -> Sidecar | None:
    lines = [line.partition("=") for line in (text or "").removesuffix("\n").split("\n")]
    if [key for key, _, _ in lines] != ["format", "kind", "pid", "session"]:
        return None
    version, kind, pid, session = (value for _, _, value in lines)
    named = is_session_id(session) if kind == SIDECAR_KIND else kind == "ancestry" and session == pid
    return Sidecar(kind, parse_pid(pid), session) if version == "1" and named and parse_pid(pid) else None


def classify(record: LockRecord | None, fault: str, mirrors: Mirrors, evidence: Evidence) -> LockView:
    """`fault` says what is wrong with a record that exists and cannot be used."""
    if record:
        owner, before = record.current, record.before
        wanted = mirrors_of(owner)
        pid_follows = mirrors.pid == wanted.pid or (owner and parse_lock(mirrors.pid) == owner.anchor.pid)
        settled = pid_follows and mirrors.sidecar == wanted.sidecar
        on_the_way = before and mirrors.sidecar == before.sidecar and (pid_follows or mirrors.pid == before.pid)
        # Deleting either does not end a tenure: the owner would never know.
        deleted = owner and (pid_follows or mirrors.pid is None) and mirrors.sidecar in (None, wanted.sidecar)
        if settled or on_the_way or deleted:
            view = LockView(FREE, lagging=not settled, record=record, mirrors=mirrors)
            if owner is None:
                return view
            return evolve(view, kind=BOUND, pid=owner.anchor.pid, liveness=evidence.of_binding(owner), binding=owner)
    return evolve(_classify_strange(record, fault, mirrors, evidence), record=record, mirrors=mirrors)


def _classify_strange(record: LockRecord | None, fault: str, mirrors: Mirrors, evidence: Evidence) -> LockView:
    """Files that no change of ours leaves behind."""
    pid, sidecar = parse_lock(mirrors.pid), parse_sidecar(mirrors.sidecar)
    owner = record.current if record else None

    def liveness(suspect: int) -> Liveness:
        # Our own record knows more of its pid than the number: the start token and the namespace.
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
    return [parse_pid(word) for word in "".join(c if c.isdigit() else " " for c in text or "").split()[:8]]
