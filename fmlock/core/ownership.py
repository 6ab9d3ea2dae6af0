"""Whose lock is it. Every command, hook and worker asks `decide`, which takes the first rule that applies."""

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import BOUND, DAMAGED, FREE, LEGACY, LockView
from fmlock.core.value import Value
from fmlock.core.values import DEAD, EXEC, Binding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

OWNER, MAY_ACQUIRE, REFUSED, UNIDENTIFIED = "owner", "may acquire", "refused", "unidentified"


class Claim(Value):
    """What a caller brings besides its identity."""

    under_holder: bool = False  # it descends from the process that holds the home
    inherits: tuple[str, ...] = ()  # sessions whose conversation it continues in the background, at its start


class Rule:
    def __init__(self, name: str, outcome: str, applies: "Callable[[LockView, Caller, Claim], object]") -> None:
        self.name, self.outcome, self.applies = name, outcome, applies


def _holder(view: LockView, caller: Caller) -> Binding | None:
    """The live binding, if the caller's harness made it."""
    binding = view.binding
    return binding if binding and view.liveness != DEAD and binding.harness == caller.harness else None


def _command(view: LockView, caller: Caller, claim: Claim) -> object:
    """The caller is, or descends from, a command that holds the home under `fmlock exec`."""
    return view.binding and view.binding.harness == EXEC and view.liveness != DEAD and claim.under_holder


def _sandboxed(view: LockView, caller: Caller, claim: Claim) -> object:
    """A sandbox hides the caller's harness, and its id and declared pid are the owner's. It may only check."""
    owner = _holder(view, caller)
    if not (owner and caller.hidden and caller.session and caller.session == owner.session):
        return False
    return caller.declared_pid == (owner.declared.pid if owner.declared else 0)


def _sandboxed_stranger(view: LockView, caller: Caller, claim: Claim) -> object:
    """A sandbox hides the caller's harness, and it has an id that is not the live owner's."""
    return caller.hidden and caller.session and view.binding and view.liveness != DEAD and not view.foreign


def _unidentified(view: LockView, caller: Caller, claim: Claim) -> object:
    """The caller cannot be identified."""
    return caller.anchor is None


def _vacant(view: LockView, caller: Caller, claim: Claim) -> object:
    """There is no lock, or its owner is dead."""
    return view.kind == FREE or view.liveness == DEAD


def _same_session(view: LockView, caller: Caller, claim: Claim) -> object:
    """Same anchor and id."""
    owner = _holder(view, caller)
    if not (owner and owner.anchor.is_same(caller.anchor) and owner.session == caller.session):
        return False
    # Two terminals that resumed one id share a pool's anchor too; only what they declare differs.
    return not (owner.pooled and owner.declared and caller.declared) or owner.declared.is_same(caller.declared)


def _same_process(view: LockView, caller: Caller, claim: Claim) -> object:
    """Same proven anchor, other id, as after `/clear`. The tenure goes on."""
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


def _bound_to_another(view: LockView, caller: Caller, claim: Claim) -> object:
    """Anyone else: a pool sibling, a nested agent, a fork, a second `--resume` of the same id."""
    return view.kind == BOUND


def _legacy_in_run(view: LockView, caller: Caller, claim: Claim) -> object:
    """The lock is a bare pid, which is in the caller's run. Logged."""
    if view.kind != LEGACY:
        return False
    from fmlock.core import legacy  # fm-remove-legacy-lock-compat

    return legacy.admits(view, caller)


def _own_damage(view: LockView, caller: Caller, claim: Claim) -> object:
    """The lock is damaged and names the caller's proven anchor. It is not owned until repaired."""
    if not (view.kind == DAMAGED and caller.proven and caller.anchor and caller.anchor.pid == view.pid):
        return False
    recorded = view.record.current if view.record else None
    # The same number in another PID namespace is another process.
    return not (recorded and recorded.anchor.pid == view.pid) or recorded.anchor.is_same(caller.anchor)


def _otherwise(view: LockView, caller: Caller, claim: Claim) -> object:
    """Any other legacy or damaged lock."""
    return True


# The rules that a caller of `decide` needs to tell from others with the same outcome.
UNDER_COMMAND = Rule("command", OWNER, _command)
VACANT = Rule("vacant", MAY_ACQUIRE, _vacant)
SAME_SESSION = Rule("same-session", OWNER, _same_session)
SAME_PROCESS = Rule("same-process", OWNER, _same_process)

RULES = (
    UNDER_COMMAND,
    Rule("sandboxed", OWNER, _sandboxed),
    Rule("sandboxed-stranger", REFUSED, _sandboxed_stranger),
    Rule("unidentified", UNIDENTIFIED, _unidentified),
    VACANT,
    SAME_SESSION,
    SAME_PROCESS,
    Rule("through-pool", OWNER, _through_pool),
    Rule("moved", MAY_ACQUIRE, _moved),
    Rule("bound-to-another", REFUSED, _bound_to_another),
    Rule("legacy", OWNER, _legacy_in_run),  # fm-remove-legacy-lock-compat
    Rule("own-damage", MAY_ACQUIRE, _own_damage),
    Rule("otherwise", REFUSED, _otherwise),
)


def decide(view: LockView, caller: Caller, claim: Claim) -> Rule:
    return next(rule for rule in RULES if rule.applies(view, caller, claim))
