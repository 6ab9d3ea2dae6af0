"""The basic values of the lock: processes, tenures, bindings and snapshots."""

from typing import Literal

from attrs import asdict, frozen

from fmlock.core.codec import Stored
from fmlock.core.literals import values_of

# Only DEAD lets a lock be reclaimed unasked.
Liveness = Literal["alive", "suspended", "dead", "unknown"]
ALIVE, SUSPENDED, DEAD, UNKNOWN = values_of(Liveness)

# The harness kind of a command that holds the home under `fmlock exec`.
EXEC = "exec"

MAX_PID = 2**31 - 1
MAX_SESSION_LENGTH = 128


def parse_pid(text: str) -> int:
    """The pid that `text` spells, or 0."""
    pid = int(text) if text.isascii() and text.isdigit() and len(text) <= 10 else 0
    return pid if pid <= MAX_PID else 0


def is_session_id(text: str) -> bool:
    letters = text.replace("-", "a").replace("_", "a").replace(".", "a")
    return letters.isascii() and letters.isalnum() and len(text) <= MAX_SESSION_LENGTH


@frozen(slots=False)
class PidScope:
    """The host, boot and PID namespace in which a pid is valid. The last two are empty on systems that have none.

    Only a Mac has a `machine`, the id of its hardware, and 0.1.0 recorded none. There `host` follows the network, a
    sandbox hides `boot`, and a start token is a time of day, which no process of another boot or host shares.
    """

    host: str
    boot: str
    namespace: str
    machine: str = ""

    @property
    def is_in_seatbelt(self) -> bool:
        """Was this scope read inside an agent's sandbox on macOS, which hides the boot id?"""
        return bool(self.machine) and not self.boot

    def _same_host(self, other: "PidScope") -> bool:
        return self.machine == other.machine if self.machine and other.machine else self.host == other.host

    def same_kernel(self, other: "PidScope") -> bool:
        """Are both scopes on the same boot of the same machine?"""
        # The boot id outranks the host name, which a container or a change of network alters.
        if self.boot and other.boot:
            return self.boot == other.boot
        return self._same_host(other) and (self.boot == other.boot or self.is_in_seatbelt or other.is_in_seatbelt)

    def same_pids(self, other: "PidScope") -> bool:
        """Does a pid mean the same process in both scopes?"""
        return self.namespace == other.namespace and self.same_kernel(other)

    def is_other_boot_of(self, other: "PidScope") -> bool:
        return self._same_host(other) and bool(self.boot and other.boot) and self.boot != other.boot

    def may_be_same_mac(self, other: "PidScope") -> bool:
        """Could both be one Mac? At least one has a hardware id, no ids differ, and neither has a namespace."""
        return len({self.machine, other.machine} - {""}) == 1 and not (self.namespace or other.namespace)

    def is_in_doubt(self, other: "PidScope") -> bool:
        """Is it unclear whether the scopes are one Mac under two host names, or two Macs?

        The hardware id does not settle that, since clones of a virtual Mac share it.
        """
        is_settled = self.same_kernel(other) or self.is_other_boot_of(other)
        by_name_or_boot = self.host == other.host or bool(self.boot and self.boot == other.boot)
        return self.may_be_same_mac(other) and not (is_settled and by_name_or_boot)


@frozen(slots=False)
class ProcessRef:
    """Identifies one process for all time. `start` is a token that no clock step changes, so a reused pid differs."""

    pid: int
    start: int
    place: PidScope

    def is_same(self, other: "ProcessRef | None") -> bool:
        if other is None or (self.pid, self.start) != (other.pid, other.start):
            return False
        return self.place.same_pids(other.place) or self.place.may_be_same_mac(other.place)

    @property
    def key(self) -> str:
        """The process's name in file names."""
        return f"{self.pid}-{self.start}"


def session_key(life: ProcessRef, session: str, *, proven: bool) -> str:
    """A session's name in file names. A proven process keeps it when its id changes."""
    return life.key if proven else f"{life.key}+{session}"


@frozen(slots=False)
class Process:
    """One row of a process table."""

    pid: int
    parent: int
    start: int
    name: str
    executable: str = ""
    argv: tuple[str, ...] = ()
    terminal: str = ""

    def ref(self, place: PidScope) -> ProcessRef:
        return ProcessRef(self.pid, self.start, place)


@frozen(slots=False)
class Tenure:
    """One unbroken ownership. The nonce tells tenures apart even if the state directory is deleted."""

    generation: int
    nonce: str


@frozen(slots=False)
class Binding(Stored):
    """Who owns the home: a harness, its anchor process, a session id and a tenure."""

    harness: str
    anchor: ProcessRef
    session: str  # empty when the harness gives its shell commands no id
    tenure: Tenure
    # These three are copied from the `Caller` of core/identity.py.
    proven: bool = False
    pooled: bool = False
    declared: ProcessRef | None = None
    # These three are for people only; no decision reads them.
    since: float = 0.0
    command: str = ""
    terminal: str = ""
    visitor: bool = False  # it wrote here from outside, and lets go when its turn and its tasks here have ended

    @property
    def life(self) -> ProcessRef:
        """The process that this binding lives as long as."""
        return self.declared if self.pooled and self.declared else self.anchor

    @property
    def key(self) -> str:
        """The owner's name in file names."""
        return session_key(self.life, self.session, proven=self.proven)

    @property
    def visiting(self) -> ProcessRef | None:
        """The owner's process if the owner is a visitor, else None."""
        return self.life if self.visitor else None

    def snapshot(self) -> "Snapshot":
        return Snapshot(**asdict(self, recurse=False))


@frozen(slots=False)
class Snapshot(Binding):
    """A copy of a binding, carried by whatever acts later. `to_json` and `from_json` pass it between processes."""

    def matches(self, binding: Binding | None) -> bool:
        """Is `binding` still the tenure that this snapshot was taken of?"""
        # The session id is left out, so that a snapshot stays valid after the owner's /clear.
        return binding is not None and binding.tenure == self.tenure and binding.anchor.is_same(self.anchor)
