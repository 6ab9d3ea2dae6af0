"""Decides whose the lock is. Every command, hook and worker asks `decide`, which takes the first rule that applies."""

from collections.abc import Callable
from typing import Literal

from attrs import frozen

from fmlock.core import legacy  # fm-remove-legacy-lock-compat
from fmlock.core.identity import Caller
from fmlock.core.literals import values_of
from fmlock.core.lockfiles import BOUND, DAMAGED, FREE, LEGACY, LockView
from fmlock.core.values import DEAD, EXEC, Binding, Snapshot

Right = Literal["owner", "may acquire", "refused", "unidentified"]
OWNER, MAY_ACQUIRE, REFUSED, UNIDENTIFIED = values_of(Right)


@frozen(slots=False)
class Claim:
    """A caller's relations to the owner, which can give it rights that its identity alone does not."""

    under_holder: bool = False  # it descends from the process that holds the home
    inherits: tuple[str, ...] = ()  # sessions whose conversation it continues in the background, at its start
    delegated: bool = False  # see lock/delegates.py
    launched: bool = False  # the session that holds the home started this agent


@frozen(slots=False)
class LockRule:
    """One ownership rule: a test, and the right that the caller gets if the test passes."""

    outcome: Right
    applies: Callable[[LockView, Caller, Claim], object]


def _holder(view: LockView, caller: Caller) -> Binding | None:
    """The owner's binding, if the owner is not dead and has the caller's harness."""
    binding = view.binding
    return binding if binding and view.liveness != DEAD and binding.harness == caller.harness else None


def _command(view: LockView, caller: Caller, claim: Claim) -> object:
    """The caller is, or descends from, a command that holds the project under `fmlock exec`."""
    return view.binding and view.binding.harness == EXEC and view.liveness != DEAD and claim.under_holder


def _delegate(view: LockView, caller: Caller, claim: Claim) -> object:
    """The owner started the caller's agent under `fmlock exec` or `fmlock run`, or is its team lead."""
    return claim.delegated and view.tenured and view.liveness != DEAD


def _sandboxed(view: LockView, caller: Caller, claim: Claim) -> object:
    """A sandbox hides the caller's agent, and its id and declared pid are the owner's. It may only check."""
    owner = _holder(view, caller)
    if not (owner and caller.hidden and caller.session and caller.session == owner.session):
        return False
    return caller.declared_pid == (owner.declared.pid if owner.declared else 0)


def _sandboxed_stranger(view: LockView, caller: Caller, claim: Claim) -> object:
    """A sandbox hides the caller's agent, and it has an id that is not the live owner's."""
    return caller.hidden and caller.session and view.binding and view.liveness != DEAD and not view.foreign


def _unidentified(view: LockView, caller: Caller, claim: Claim) -> object:
    """The caller cannot be identified."""
    return caller.anchor is None


def _vacant(view: LockView, caller: Caller, claim: Claim) -> object:
    """There is no lock, or its owner is dead."""
    return view.kind == FREE or view.liveness == DEAD


def _same_session(view: LockView, caller: Caller, claim: Claim) -> object:
    """Same process and id."""
    owner = _holder(view, caller)
    if not (owner and owner.anchor.is_same(caller.anchor) and owner.session == caller.session):
        return False
    # Two terminals that resumed one id share a pool's anchor too; only what they declare differs.
    return not (owner.pooled and owner.declared and caller.declared) or owner.declared.is_same(caller.declared)


def _same_process(view: LockView, caller: Caller, claim: Claim) -> object:
    """Same proven process, other id, as after `/clear`. The ownership goes on."""
    owner = _holder(view, caller)
    return owner and owner.proven and caller.proven and owner.anchor.is_same(caller.anchor)


def _through_pool(view: LockView, caller: Caller, claim: Claim) -> object:
    """Same id and declared process, where this call or the acquiring one came through a worker pool."""
    owner = _holder(view, caller)
    if not (owner and owner.declared and (owner.pooled or caller.pooled)):
        return False
    return owner.session == caller.session and owner.declared.is_same(caller.declared)


def _moved(view: LockView, caller: Caller, claim: Claim) -> object:
    """A background session, at its own start, that has the owner's id or was just moved from it."""
    owner = _holder(view, caller)
    return owner and owner.session in claim.inherits


def _after_visitor(view: LockView, caller: Caller, claim: Claim) -> object:
    """The owner is only a visitor, and started the caller's agent."""
    return claim.launched and view.binding and view.binding.visitor


def _bound_to_another(view: LockView, caller: Caller, claim: Claim) -> object:
    """Anyone else: a pool sibling, any other nested agent, a fork, a second `--resume` of the same id."""
    return view.kind == BOUND


def _legacy_in_run(view: LockView, caller: Caller, claim: Claim) -> object:
    """The lock is a bare pid, which is in the caller's run. Logged."""
    return view.kind == LEGACY and legacy.admits(view, caller)  # fm-remove-legacy-lock-compat


def _own_damage(view: LockView, caller: Caller, claim: Claim) -> object:
    """The lock is damaged and names the caller's proven process. It is not owned until repaired."""
    if not (view.kind == DAMAGED and caller.proven and caller.anchor and caller.anchor.pid == view.pid):
        return False
    recorded = view.record.current if view.record else None
    # The same number in another PID namespace is another process.
    return not (recorded and recorded.anchor.pid == view.pid) or recorded.anchor.is_same(caller.anchor)


def _otherwise(view: LockView, caller: Caller, claim: Claim) -> object:
    """Any other legacy or damaged lock."""
    return True


# The rules that a caller of `decide` needs to tell from others with the same outcome.
UNDER_COMMAND = LockRule(OWNER, _command)
DELEGATE = LockRule(OWNER, _delegate)
VACANT = LockRule(MAY_ACQUIRE, _vacant)
SAME_SESSION = LockRule(OWNER, _same_session)
SAME_PROCESS = LockRule(OWNER, _same_process)

RULES = (
    UNDER_COMMAND,
    DELEGATE,
    LockRule(OWNER, _sandboxed),
    LockRule(REFUSED, _sandboxed_stranger),
    LockRule(UNIDENTIFIED, _unidentified),
    VACANT,
    SAME_SESSION,
    SAME_PROCESS,
    LockRule(OWNER, _through_pool),
    LockRule(MAY_ACQUIRE, _moved),
    LockRule(MAY_ACQUIRE, _after_visitor),
    LockRule(REFUSED, _bound_to_another),
    LockRule(OWNER, _legacy_in_run),  # fm-remove-legacy-lock-compat
    LockRule(MAY_ACQUIRE, _own_damage),
    LockRule(REFUSED, _otherwise),
)


@frozen(slots=False)
class Decision:
    """What one caller may do with the lock at one moment: the lock as it was read, and the rule that applied."""

    view: LockView
    caller: Caller
    rule: LockRule

    @property
    def is_owner(self) -> bool:
        return self.rule.outcome == OWNER

    @property
    def is_delegate(self) -> bool:
        """The caller acts for the owner. The caller's turns, wakes and end do not count as the owner's."""
        return self.rule is DELEGATE

    @property
    def may_acquire(self) -> bool:
        return self.rule.outcome == MAY_ACQUIRE

    @property
    def is_refused(self) -> bool:
        return self.rule.outcome == REFUSED

    @property
    def is_vacant(self) -> bool:
        """There is no live owner, and the caller can be identified."""
        return self.rule is VACANT

    @property
    def is_usable(self) -> bool:
        """There is a lock, and it is not damaged."""
        return self.view.kind not in (FREE, DAMAGED)

    @property
    def snapshot(self) -> Snapshot | None:
        """A snapshot of the tenure that the caller acts in, or None if it is not the owner.

        A lock that another program wrote has no tenure until it is upgraded.
        """
        return self.view.tenured.snapshot() if self.is_owner and self.view.tenured else None

    @property
    def own_snapshot(self) -> Snapshot | None:
        """Like `snapshot`, but None for a delegate too."""
        return None if self.is_delegate else self.snapshot

    @property
    def has_new_id(self) -> bool:
        """The caller is the owner's process with another session id than the recorded one, as after `/clear`."""
        return self.rule is SAME_PROCESS and bool(self.caller.session)

    @property
    def is_bound(self) -> bool:
        """The caller acts in a tenure, as its owner or as a delegate."""
        return self.is_owner and self.view.tenured is not None

    @property
    def is_unbound_owner(self) -> bool:
        """The caller owns a lock that another program wrote."""
        return self.is_owner and self.view.tenured is None

    @property
    def is_visitor(self) -> bool:
        return self.own_snapshot is not None and self.own_snapshot.visitor

    @property
    def is_same_session(self) -> bool:
        """The caller owns the project under this very id."""
        return self.rule is SAME_SESSION and self.is_bound

    @property
    def is_own_process(self) -> bool:
        """The caller's own process holds the lock. The id is not enough: a second `--resume` has the owner's."""
        view, anchor = self.view, self.caller.anchor
        if not (self.is_owner and anchor):
            return False
        return view.binding.anchor.is_same(anchor) if view.binding else anchor.pid == view.pid


def decide(view: LockView, caller: Caller, claim: Claim) -> Decision:
    """Apply the first of `RULES` that matches this lock and caller."""
    return Decision(view, caller, next(rule for rule in RULES if rule.applies(view, caller, claim)))


@frozen(slots=False)
class Acquisition:
    """The result of acquiring the lock."""

    pid: int
    snapshot: Snapshot | None  # None for a legacy lock
    fresh: bool = False  # a new tenure began
