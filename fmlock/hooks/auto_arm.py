"""At the end of the owner's turn, watch its background work and wake it with the result."""

from fmlock.core.lockfiles import DAMAGED, FREE
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, NotOwner
from fmlock.harnesses.base import BY_COMMAND, BY_EXIT, NEVER, Reply
from fmlock.hooks.call import Call
from fmlock.supervision import activity

# The share of the hook's timeout after which it renews.
_RENEW_AT = 0.9
# Where nobody waits for this hook, it outwaits a busy home for this long.
_BUSY_SECONDS = 150.0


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
    deadline = home.system.monotonic() + (min(_BUSY_SECONDS, call.timeout / 2) if call.waking == BY_EXIT else 0.0)
    while True:
        try:
            # Only now, with work to watch and nobody else supervising, is a dead owner's lock worth taking.
            snapshot = standing.snapshot or call.lock.acquire(call.caller, upgrade=True).snapshot
            if snapshot is None:
                return Reply("the lock is a legacy one, with no tenure to fence a watcher with")
            return _arm(call, snapshot)
        except (NotOwner, Busy) as refusal:
            if isinstance(refusal, NotOwner) or home.system.monotonic() >= deadline or activity.is_away(home):
                return Reply(refusal.fact)
        home.system.sleep(1.0)


def _arm(call: Call, snapshot: Snapshot) -> Reply:
    from fmlock.lock import traces
    from fmlock.supervision import delivery, watcher
    from fmlock.supervision.keeping import ensure_keeper

    home, caller = call.home, call.caller
    assert caller.life and caller.process
    ensure_keeper(home, snapshot)
    continued = call.dialect.was_continued(call.payload)
    # This hook may run beside the session, whose next turn can have begun by now.
    delivery.confirm(home, snapshot, before=call.began, continued_before=call.began if continued else None)
    executable = caller.process.executable
    target = watcher.Target(snapshot, caller.harness, caller.life, call.waking, executable, continued=continued)
    if call.waking == BY_COMMAND:
        watcher.detach(home, target)
        return Reply("armed")
    traces.leave(home, call.hook, "armed")
    ending = watcher.watch(
        home, target.replace(renew_after=call.timeout * _RENEW_AT - (home.system.now() - call.began))
    )
    return Reply(ending.reason, wake=ending.wake)
