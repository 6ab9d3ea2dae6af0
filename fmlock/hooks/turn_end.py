"""The turn-end hook: keep the turn from ending while work is unwatched, or else mark the session as idle."""

from attrs import evolve

from fmlock.agents.hooks import BY_HOLDING, NEVER, Reply
from fmlock.core import policy
from fmlock.core.ownership import Decision
from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import Busy, Fenced, StateError
from fmlock.hooks import ownership, visiting
from fmlock.hooks.call import Firing, HookCall
from fmlock.hooks.facts import HookFacts
from fmlock.lock.refusals import describe_owner
from fmlock.state import activity, hook_log, store, turns, wakes
from fmlock.tasks.watch_state import is_watched
from fmlock.wakes import delivery, guard


def run(firing: Firing) -> Reply:
    own = [firing.at(firing.own)] if firing.own else []
    if firing.agent.is_subagent(firing.payload):
        for call in own + firing.elsewhere():
            call.home.files.remove(call.home.state.turn(turns.job(call.caller.key, str(call.payload["agent_id"]))))
        return Reply("")
    reply = _at_home(own[0]) if own else Reply("outside a project")
    if others := firing.elsewhere():
        others = visiting.held(others)
        if not (reply.block or firing.agent.was_cut_short(firing.payload)):
            reply = visiting.in_each(others, _guard, reply)
        if not reply.block:
            reply = visiting.in_each(others, visiting.end_turn, reply)
    # Where a turn is cut short, its user is usually about to correct it, and work may be half done.
    if not (reply.block or firing.agent.was_cut_short(firing.payload)):
        for call in own + others:
            _mark_idle(call)
    return reply


def _mark_idle(call: HookCall) -> None:
    """Mark the session as idle in this home, unless the payload lists background jobs."""
    home, key, jobs = call.home, call.caller.key, call.agent.listed_jobs(call.payload)
    try:
        if key and not jobs:
            for name in [] if jobs is None else turns.jobs(home, key):
                home.files.remove(home.state.turn(name))
            turns.mark_idle(home, key)
    except StateError:
        pass  # the session goes on counting as working


def _at_home(call: HookCall) -> Reply:
    """End the turn in the session's own home: run the guard, and release the home if the policy says so."""
    try:
        # A turn that was cut short confirms no wakes, and a user who interrupts is not answered with a block.
        reply = Reply("the turn was cut short") if call.agent.was_cut_short(call.payload) else _guard(call)
        if ownership.respond(call, policy.at_turn_end).action == policy.RELEASE:
            return Reply("released until the next prompt")
    except Fenced:
        return Reply("the session no longer owns the project")
    return reply


def _guard(call: HookCall) -> Reply:
    """Run the turn-end guard in one home. If the home has no work, only reset the count of blocks."""
    home = call.home
    call.recover()
    if not activity.any_work(home):
        has_blocked = any(facts.blocks for facts in store.read(home).tenures.values())
        snapshot = call.lock.judge(call.caller).own_snapshot if has_blocked else None
        if snapshot and store.read(home).of(snapshot).blocks:
            with call.lock.fenced(snapshot) as held:
                guard.reset_blocks(held, snapshot)
        return Reply(hook_log.NO_WORK)
    try:
        return _guard_work(call)
    except (StateError, Busy) as error:
        # A block that cannot be counted could repeat for ever, so do not block.
        fact = f"Work is in flight, and the guard cannot check on it: {error.fact}."
        return Reply(error.fact, failure=guard.alarm(home, fact))


def _guard_work(call: HookCall) -> Reply:
    """Run the guard in a home that has work: confirm this turn's wakes, then check that the work is watched."""
    home, decision = call.home, call.lock.check(call.caller)
    if decision.is_delegate:
        return Reply("a delegate leaves the watching to the owner")
    if decision.snapshot:
        # What was sent just now came from the auto-arm that fired beside this hook, and is for the next turn.
        sent_by = call.began - home.system.timeouts.guard if call.agent.was_continued(call.payload) else None
        holding = call.waking == BY_HOLDING
        delivery.confirm(home, decision.snapshot, before=call.began, continued_before=sent_by, holding=holding)
    if activity.is_away(home):
        return Reply("away mode is on")
    # Auto-arm reclaims a dead owner's lock and upgrades a legacy one, and then the work is watched after all.
    for _ in home.system.tries(home.system.timeouts.guard, 0.03):
        decision = call.lock.judge(call.caller)
        if call.waking == NEVER or policy.at_work_to_watch(HookFacts(call, decision)).action != policy.TAKE:
            break
    if decision.snapshot is None or call.caller.anchor is None:
        return _warn_reader(call, decision)
    return _guard_owner(call, decision, decision.snapshot)


def _guard_owner(call: HookCall, decision: Decision, snapshot: Snapshot) -> Reply:
    """The guard's answer to the owner. A session that nothing can wake is never blocked."""
    if call.waking == NEVER:
        agent, caller = call.agent, call.caller
        if agent.reports_background_jobs and caller.life and agent.is_busy(call.system, caller.life, caller.session):
            return Reply("only the end of its own background command can wake this session")
        notice = "fmlock: work is in flight, and nothing can wake this agent. It gets the results at your next prompt."
        told = not activity.any_work(call.home) or not ownership.is_news(call, decision, "unwakeable")
        return Reply("nothing can wake this session, so wakes wait for its next prompt", notice="" if told else notice)
    if call.is_twin():
        return Reply("")
    reply = guard.rule(call.home, snapshot, call.caller.life if call.waking == BY_HOLDING else None, call.began)
    return evolve(reply, block=wakes.from_elsewhere(call.home, reply.block)) if call.outside else reply


def _warn_reader(call: HookCall, decision: Decision) -> Reply:
    """Tell a reader's user, once, that work is unwatched. Never blocks, since a reader can do nothing about it."""
    home, view = call.home, decision.view
    if view.tenured and is_watched(home, view.tenured.tenure.nonce):
        return Reply("not the owner, whose work is watched")
    reason = "not the owner; work is unwatched"
    if not (activity.any_in_flight(home) and ownership.is_news(call, decision, "unwatched")):
        return Reply(reason)
    if view.liveness == DEAD:
        whose = f"Its owner, pid {view.pid}, is dead." if view.pid else "Nobody owns the project."
    else:
        whose = f"It is for the owner to supervise: {describe_owner(home, view)}."
    return Reply(reason, notice=f"fmlock: work is in flight here, and nothing is watching it just now. {whose}")
