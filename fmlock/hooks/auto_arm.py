"""At the end of the owner's turn, watch its background work and wake it with the result."""

from fmlock.core.lockfiles import DAMAGED, FREE
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, NotOwner
from fmlock.harnesses.base import BY_COMMAND, NEVER, Reply
from fmlock.hooks.call import Call
from fmlock.supervision import activity

# The share of the hook's timeout after which it renews.
_RENEW_AT = 0.9


def run(call: Call) -> Reply:
    home = call.home
    if activity.is_away(home):
        return Reply("away mode is on")
    if not activity.any_work(home):
        return Reply("nothing is in flight")
    standing = call.lock.check(call.caller)
    if call.caller.anchor is None:
        return Reply(f"not identified: {call.caller.problem}")
    if call.waking == NEVER:
        return Reply(f"nothing can wake this {call.caller.harness} session, so wakes wait for its next prompt")
    if standing.view.kind in (FREE, DAMAGED):
        return Reply("there is no lock" if standing.view.kind == FREE else "the lock is damaged")
    if not (standing.is_owner or standing.may_acquire):
        return Reply(f"not the owner, which is pid {standing.view.pid}")
    try:
        # Only now, with work to watch and nobody else supervising, is a dead owner's lock worth taking.
        snapshot = standing.snapshot or call.lock.acquire(call.caller, upgrade=True).snapshot
        if snapshot is None:
            return Reply("the lock is a legacy one, with no tenure to fence a watcher with")
        return _arm(call, snapshot)
    except (NotOwner, Busy) as refusal:
        return Reply(refusal.fact)


def _arm(call: Call, snapshot: Snapshot) -> Reply:
    from fmlock.lock import traces
    from fmlock.supervision import delivery, watcher
    from fmlock.supervision.keeping import ensure_keeper

    home, caller = call.home, call.caller
    assert caller.life and caller.process
    ensure_keeper(home, snapshot)
    delivery.confirm(home, snapshot, continued_before=call.began if call.dialect.was_continued(call.payload) else None)
    target = watcher.Target(snapshot, caller.harness, caller.life, call.waking, caller.process.executable)
    if call.waking == BY_COMMAND:
        watcher.detach(home, target)
        return Reply("armed")
    traces.leave(home, call.hook, "armed")
    ending = watcher.watch(
        home, target.replace(renew_after=call.timeout * _RENEW_AT - (home.system.now() - call.began))
    )
    return Reply(ending.reason, wake=ending.wake)
