"""Pick up a home that has become free, and hand the owner what is waiting for it."""

from fmlock.harnesses.base import Reply
from fmlock.hooks.call import Call
from fmlock.lock.lock import Standing
from fmlock.supervision import activity


def run(call: Call) -> Reply:
    home, standing = call.home, call.lock.check(call.caller)
    snapshot = standing.snapshot
    if standing.is_owner and snapshot is None:
        return Reply("owner of a lock that another program wrote")
    if snapshot is None:
        return _not_owner(call, standing)
    unheard = standing.has_new_id and call.dialect.deaf_at_clear
    if standing.has_new_id:
        call.lock.acquire(call.caller)
    call.lock.restore_keeper(snapshot)
    complete = activity.has_started_up(home, snapshot) and not unheard
    if complete and not activity.any_work(home):
        return Reply("owner")
    if call.is_twin():
        return Reply("")
    if not complete:
        from fmlock.hooks.arrival import settle_in

        reply = settle_in(call, snapshot)
        arrived = _arrived(call, reply)
        return reply if unheard else arrived  # it has owned the project all along
    from fmlock.supervision import delivery

    text = delivery.at_prompt(home, snapshot, call.dialect.prompt(call.payload), call.dialect.context_limit - 500)
    return Reply("owner", text)


def _arrived(call: Call, reply: Reply) -> Reply:
    """A digest given at a prompt is in this very turn, so its wakes must not wait for another."""
    snapshot = call.lock.judge(call.caller).snapshot
    if snapshot and activity.wake_states(call.home, ""):
        from fmlock.supervision import delivery

        delivery.begin_turn(call.home, snapshot)
    return reply.replace(notice=f"fmlock: this session now owns the project.\n{reply.notice}".strip())


def _not_owner(call: Call, standing: Standing) -> Reply:
    from fmlock.hooks import arrival, readers

    evicted = standing.may_acquire and arrival.was_evicted(call, standing)
    if arrival.waits_for_first_write(call, standing) and not evicted:
        return Reply("waits for its first write")
    if standing.may_acquire and (not evicted or _is_from_the_user(call)):
        if call.is_twin():
            return Reply("")
        reply, refused = arrival.take_home(call)
        if refused:
            return reply
        return _arrived(call, reply)
    refusal = call.lock.refusal(standing)
    if call.caller.anchor is None or readers.is_news(call, standing):
        return arrival.read_only(call, refusal)
    return Reply(f"read-only: {refusal.fact}", _network_report(call))


def _is_from_the_user(call: Call) -> bool:
    from fmlock.supervision.wakes import HEADING

    return call.dialect.is_typed(call.payload) and HEADING not in call.dialect.prompt(call.payload)


def _network_report(call: Call) -> str:
    if not call.home.files.names(call.home.state.network):
        return ""
    from fmlock.core.text import quoted
    from fmlock.startup.network_report import take_for_reader

    report = take_for_reader(call.home, call.caller)
    return f"fmlock: {report.headline} Its output, as quoted data:\n{quoted(report.detail, 5000)}" if report else ""
