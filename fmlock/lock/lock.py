"""The session lock.

    check      may this caller act? It takes no mutex.
    acquire    take the home if the ownership rules allow, and return a snapshot.
    fenced     do a write only while a snapshot's tenure lasts.
    release    give the home up. `take_over` and `force_release` are a person's, and ignore the rules.

A call that would change something decides again under the mutex, so a stale first look does no harm. A crash
leaves the old owner or the new one (see core/lockfiles.py). A refusal raises an exception with the facts.
"""

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import DAMAGED, FREE, LEGACY, LockView
from fmlock.core.ownership import MAY_ACQUIRE, OWNER, SAME_PROCESS, Claim, Rule, decide
from fmlock.core.value import Value
from fmlock.core.values import EXEC, Snapshot
from fmlock.errors import FmlockError
from fmlock.lock import keeper, traces
from fmlock.lock.home import Home
from fmlock.lock.reading import read_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from fmlock.lock.changes import Changes


class Standing(Value):
    """How one caller stands with the lock at one moment."""

    view: LockView
    caller: Caller
    rule: Rule

    @property
    def is_owner(self) -> bool:
        return self.rule.outcome == OWNER

    @property
    def may_acquire(self) -> bool:
        return self.rule.outcome == MAY_ACQUIRE

    @property
    def snapshot(self) -> Snapshot | None:
        """The caller's own tenure. A lock that another program wrote has none until it is upgraded."""
        return self.view.tenured.snapshot() if self.is_owner and self.view.tenured else None

    @property
    def may_supervise(self) -> bool:
        """Auto-arm watches under its own tenure, a dead owner's or an upgraded one. It makes and repairs no lock."""
        return (self.is_owner or self.may_acquire) and self.view.kind not in (FREE, DAMAGED)

    @property
    def has_new_id(self) -> bool:
        return self.rule is SAME_PROCESS and bool(self.caller.session)


class Grant(Value):
    pid: int
    snapshot: Snapshot | None  # None for a legacy lock
    fresh: bool = False  # a new tenure began


class Lock:
    def __init__(self, home: Home) -> None:
        self.home = home

    def judge(self, caller: Caller, inherits: tuple[str, ...] = ()) -> Standing:
        """Read and decide, with no side effect. Enough to report on; to act on, use `check`."""
        view = read_lock(self.home)
        return Standing(view, caller, decide(view, caller, Claim(self._under_holder(view), inherits)))

    def check(self, caller: Caller) -> Standing:
        standing = self.judge(caller)
        # Firstmate's scripts read only the mirrors, so an owner does not act while those name another.
        if standing.is_owner and standing.view.lagging and not caller.hidden:
            self._changes().roll_forward()
            standing = self.judge(caller)
        if standing.is_owner and standing.view.kind == LEGACY:  # fm-remove-legacy-lock-compat
            self._changes().log_legacy(standing.view)
        return standing

    def require(self, caller: Caller) -> Standing:
        """`check`, raising the refusal."""
        standing = self.check(caller)
        if not standing.is_owner:
            raise self.refusal(standing)
        return standing

    def refusal(self, standing: Standing) -> FmlockError:
        from fmlock.lock.refusals import refusal

        return refusal(self.home, standing)

    def acquire(
        self, caller: Caller, *, inherits: tuple[str, ...] = (), upgrade: bool = False, wait: float = 0.0
    ) -> Grant:
        """`upgrade` turns the caller's legacy lock into a binding. `inherits` is for session start only."""
        if caller.anchor:
            standing = self.judge(caller)
            settled = not (standing.has_new_id or standing.view.lagging or self.home.from_firstmate)
            if settled and (snapshot := standing.snapshot):
                return Grant(snapshot.anchor.pid, snapshot)
        return self._changes().acquire(caller, inherits, upgrade, wait)

    def snapshot(self, caller: Caller) -> Snapshot:
        """The owner's snapshot, taken under the mutex. Never acquires."""
        return self._changes().snapshot(caller)

    def fenced(self, snapshot: Snapshot) -> "AbstractContextManager[None]":
        """Holds the mutex, or raises Fenced. Keep the body short: everyone else's changes wait for it."""
        return self._changes().fenced(snapshot)

    def restore_keeper(self, snapshot: Snapshot) -> None:
        """Start the tenure's keeper again if it was killed. Never raises."""
        try:
            if keeper.is_missing(self.home, snapshot):
                with self.fenced(snapshot):
                    keeper.start(self.home, snapshot)
        except FmlockError as error:
            traces.leave(self.home, keeper.KEEPER, f"could not start: {error}")

    def lasts(self, snapshot: Snapshot) -> bool:
        """A hint for giving up early. Only `fenced` makes a write safe."""
        return snapshot.matches(read_lock(self.home).tenured)

    def release(self, caller: Caller, cause: str = "") -> None:
        self._changes().release(caller, cause)

    def end_tenure(self, snapshot: Snapshot, cause: str) -> None:
        """Release, if that very tenure still lasts; otherwise raise Fenced."""
        self._changes().end_tenure(snapshot, cause)

    def take_over(self, successor: Caller, shown: LockView | None, reason: str) -> Grant:
        """`shown` is the lock that the person agreed to displace, or None if it was unreadable."""
        snapshot = self._changes().displace(successor, shown, reason)
        assert snapshot
        return Grant(snapshot.anchor.pid, snapshot, fresh=True)

    def force_release(self, shown: LockView | None, reason: str) -> None:
        self._changes().displace(None, shown, reason)

    def _under_holder(self, view: LockView) -> bool:
        if not (view.binding and view.binding.harness == EXEC):
            return False
        processes, holder = self.home.system.processes, view.binding.anchor
        lineage = processes.ancestry(self.home.system.own_pid())
        return any(holder.is_same(process.ref(processes.place)) for process in lineage)

    def _changes(self) -> "Changes":
        from fmlock.lock.changes import Changes

        return Changes(self)
