"""Pick up a home that has become free, and hand the owner what is waiting for it."""

from fmlock.core.ownership import Decision
from fmlock.harnesses.base import Reply
from fmlock.home import activity
from fmlock.hooks.call import Firing, HookCall


def run(firing: Firing) -> Reply:
    reply = _at_home(firing.at(firing.own)) if firing.own else Reply("outside a project")
    for call in firing.elsewhere():
        from fmlock.hooks import visiting

        room = firing.agent.context_limit - 1000 - len(reply.context)
        reply = visiting.in_each([call], lambda each: visiting.at_prompt(each, room), reply)  # noqa: B023
    return reply


def _at_home(call: HookCall) -> Reply:
    home, decision = call.home, call.lock.check(call.caller)
    snapshot = decision.snapshot
    if decision.is_delegate:
        return Reply("acts for the owner")
    if snapshot is None:
        return _unbound(call, decision)
    unheard = decision.has_new_id and call.agent.deaf_at_clear
    if decision.has_new_id or snapshot.visitor:
        call.lock.acquire(call.caller)
    call.lock.restore_keeper(snapshot)
    complete = activity.has_started_up(home, snapshot) and not unheard
    if complete and not activity.any_work(home):
        return Reply("owner")
    if call.is_twin():
        return Reply("")
    if not complete:
        from fmlock.hooks.ownership import settle_in

        reply = settle_in(call, snapshot)
        arrived = _arrived(call, reply)
        return reply if unheard else arrived  # it has owned the project all along
    from fmlock.supervision import backoff, delivery

    if call.is_typed:
        backoff.end_streak(home)
    text = delivery.at_prompt(home, snapshot, call.agent.prompt(call.payload), call.agent.context_limit - 500)
    return Reply("owner", text)


def _arrived(call: HookCall, reply: Reply) -> Reply:
    """A digest given at a prompt is in this very turn, so its wakes must not wait for another."""
    snapshot = call.lock.judge(call.caller).snapshot
    if snapshot and activity.wake_states(call.home, ""):
        from fmlock.supervision import delivery

        delivery.begin_turn(call.home, snapshot)
    return reply.replace(notice=f"fmlock: this session now owns the project.\n{reply.notice}".strip())


def _unbound(call: HookCall, decision: Decision) -> Reply:
    from fmlock.core import policy
    from fmlock.hooks import ownership

    row = ownership.respond(call, policy.PROMPT, decision)
    if row.action in (policy.WAIT, policy.NOTHING):
        return Reply(row.reason)
    if row.action == policy.TAKE:
        # A bare pid that could not be upgraded at one prompt cannot be at the next.
        if call.is_twin() or (decision.is_owner and not ownership.is_news(call, decision, "upgrade")):
            return Reply("")
        reply, refused = ownership.take(call)
        return reply if refused or decision.is_owner else _arrived(call, reply)
    refusal = call.lock.refusal(decision)
    if call.caller.anchor is None or ownership.is_news(call, decision):
        return ownership.read_only(call, refusal)
    return Reply(f"read-only: {refusal.fact}", _network_report(call))


def _network_report(call: HookCall) -> str:
    if not call.home.files.names(call.home.state.network):
        return ""
    from fmlock.core.text import quoted
    from fmlock.supervision.network_report import take_for_reader

    report = take_for_reader(call.home, call.caller)
    return f"fmlock: {report.headline} Its output, as quoted data:\n{quoted(report.detail, 5000)}" if report else ""
