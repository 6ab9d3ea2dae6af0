"""At the end of the owner's turn, watch its background work and wake it with the result."""

from fmlock.errors import Busy, NotOwner
from fmlock.harnesses.base import BY_COMMAND, BY_EXIT, BY_HOLDING, NEVER, Reply
from fmlock.hooks.call import Call
from fmlock.supervision import activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.core.values import Snapshot
    from fmlock.lock.lock import Standing

# The share of the hook's timeout after which it renews.
_RENEW_AT = 0.9
# Where nobody waits for this hook, it outwaits a busy home for this long.
_BUSY_SECONDS = 150.0
# Longer than a harness lets session start run.
_START_SECONDS = 70.0


def run(call: Call) -> Reply:
    home = call.home
    if activity.is_away(home):
        return Reply("away mode is on")
    if not activity.any_work(home):
        return Reply("nothing is in flight")
    from fmlock.core.lockfiles import DAMAGED, FREE

    standing = call.lock.check(call.caller)
    if call.caller.anchor is None:
        return Reply(f"not identified: {call.caller.problem}")
    if call.waking == NEVER:
        return Reply(f"nothing can wake this {call.caller.harness} session, so wakes wait for its next prompt")
    # Every session in the home hears the doorbell. It is for the owner, and no reason to take or hold anything.
    if call.dialect.is_doorbell(call.payload) and (standing.snapshot is None or call.waking == BY_HOLDING):
        return Reply("")
    if call.waking == BY_HOLDING and call.dialect.was_cut_short(call.payload):
        return Reply("the turn was cut short, and its process must not be held open")
    at_start = call.dialect.is_start(call.payload)
    if at_start:
        if (settled := _after_start(call)) is None:
            return Reply("")  # the last turn's end has the say
        standing = settled
    if not standing.may_supervise:
        unusable = {FREE: "there is no lock", DAMAGED: "the lock is damaged"}
        return Reply(unusable.get(standing.view.kind, f"not the owner, which is pid {standing.view.pid}"))
    deadline = home.system.monotonic() + (min(_BUSY_SECONDS, call.timeout / 2) if call.waking == BY_EXIT else 0.0)
    while True:
        try:
            # Only now, with work to watch and nobody else supervising, is a dead owner's lock worth taking.
            snapshot = standing.snapshot or call.lock.acquire(call.caller, upgrade=True).snapshot
            if snapshot is None:
                return Reply("the lock is a legacy one, with no tenure to fence a watcher with")
            return _arm(call, snapshot, at_start)
        except (NotOwner, Busy) as refusal:
            if isinstance(refusal, NotOwner) or home.system.monotonic() >= deadline or activity.is_away(home):
                return Reply(refusal.fact)
        home.system.sleep(1.0)


def _after_start(call: Call) -> "Standing | None":
    """A conversation that moves to the background loses its watcher, and ends no turn until it is prompted.

    So this hook also fires beside session start. It leaves taking the home to that, and waits for it.
    """
    system = call.home.system
    inherits = call.dialect.start(system, call.caller, call.payload).inherits
    deadline = system.monotonic() + _START_SECONDS
    while inherits and call.waking == BY_EXIT and system.monotonic() < deadline:
        standing = call.lock.judge(call.caller, inherits)
        if standing.snapshot and activity.has_started_up(call.home, standing.snapshot):
            return standing
        if not (standing.is_owner or standing.may_acquire):
            break
        system.sleep(0.1)
    return None


def _arm(call: Call, snapshot: "Snapshot", at_start: bool) -> Reply:
    from fmlock.lock import traces
    from fmlock.supervision import delivery, watcher

    home, caller = call.home, call.caller
    assert caller.life and caller.process
    call.lock.restore_keeper(snapshot)
    continued = call.dialect.was_continued(call.payload)
    if not (at_start or call.dialect.was_cut_short(call.payload) or call.dialect.is_doorbell(call.payload)):
        # This hook may run beside the session, whose next turn can have begun by now.
        delivery.confirm(home, snapshot, before=call.began, continued_before=call.began if continued else None)
    executable = caller.process.executable
    target = watcher.Target(
        snapshot, caller.harness, caller.life, call.waking, executable, continued=continued, at_start=at_start
    )
    if call.waking == BY_COMMAND:
        watcher.detach(home, target)
        return Reply("armed")
    traces.leave(home, call.hook, "armed")
    ending = watcher.watch(
        home, target.replace(renew_after=call.timeout * _RENEW_AT - (home.system.now() - call.began))
    )
    # The turn's end kept the home for a wake, and a cancelled task gives none.
    if ending.idle and call.dialect.ends_with_turn(caller):
        call.lock.end_tenure(snapshot, "its last task ended, on a server that never says when a session does")
    return Reply(ending.reason, wake=ending.wake)
