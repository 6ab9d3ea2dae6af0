"""The prompt hook: take a home that has become free, and give the owner the news that is waiting for it."""

from attrs import evolve

from fmlock.agents.hooks import Reply
from fmlock.core import policy
from fmlock.core.ownership import Decision
from fmlock.core.text import quoted
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, Fenced
from fmlock.hooks import ownership, typed_takeover, visiting
from fmlock.hooks.call import Firing, HookCall
from fmlock.hooks.facts import HookFacts
from fmlock.hooks.ownership import settle_in
from fmlock.lock import queue
from fmlock.state import activity, hook_log, store
from fmlock.tasks import network_report
from fmlock.wakes import backoff, delivery

# For the fast path: a prompt that contains neither of these is not a message to fmlock.
WORDS = _WAKE, _TAKEOVER = "fmlock wake", "takeover"


def run(firing: Firing) -> Reply:
    if firing.agent.is_subagent(firing.payload):
        return _for_subagent(firing.at(firing.own)) if firing.own else Reply("outside a project")
    reply = _at_home(firing.at(firing.own)) if firing.own else Reply("outside a project")
    for call in firing.elsewhere():
        room = firing.agent.context_limit - 1000 - len(reply.context)
        reply = visiting.in_each([call], lambda each: visiting.at_prompt(each, room), reply)  # noqa: B023
    return reply


def _for_subagent(call: HookCall) -> Reply:
    """Count a sub-agent's prompt as the owner's work. Tell it no news, which the session itself would then miss."""
    _resume(call)
    return Reply("")


def _resume(call: HookCall) -> Decision:
    """Mark the session as working if it owns the home, and return the lock's decision."""
    while snapshot := (decision := call.lock.check(call.caller)).own_snapshot:
        try:
            call.resume(snapshot)
        except Fenced:
            continue
        break
    return decision


def _at_home(call: HookCall) -> Reply:
    """Answer a prompt in the session's own home."""
    if store.read(call.home).queue:
        _update_queue(call)
    decision = _resume(call)
    is_asked = _asks_for_takeover(call)
    doubt = typed_takeover.doubt(call) if is_asked else ""
    answer = policy.at_prompt(HookFacts(call, decision), is_takeover=is_asked and not doubt)
    if answer.action == policy.ASSIST:
        return Reply(answer.reason)
    if _WAKE in call.agent.prompt(call.payload) and call.caller.life:
        delivery.note_woken(call.home, call.caller.life)
    if answer.action == policy.TAKE_OVER:
        return _take_over(call, decision)
    if (snapshot := decision.snapshot) is None:
        reply = _as_reader(call, decision, answer)
        return reply.joined(typed_takeover.decline(call, doubt)) if is_asked else reply
    try:
        landed = call.landed()
    except Busy as error:  # writes are refused until the landing ends; the next one allowed tells what landed
        return Reply(error.fact, f"fmlock: {error}", f"fmlock: {error}")
    if answer.action == policy.STAY or decision.has_new_id:
        call.lock.acquire(call.caller, movable=True)
    reply = _for_owner(call, decision, snapshot, spent=len(landed.context)).joined(landed)
    if is_asked:
        return reply if call.is_twin() else reply.joined(typed_takeover.for_owner())
    return reply


def _update_queue(call: HookCall) -> None:
    """Reset the session's count of queue joins at a typed prompt, and try to pass the home on if it is queued."""
    if call.is_typed:
        queue.note_prompt(call.home, call.caller)
    if call.ticket:
        call.lock.try_to_pass_on()


def _asks_for_takeover(call: HookCall) -> bool:
    if _TAKEOVER not in call.agent.prompt(call.payload):
        return False
    return typed_takeover.is_asked(call)


def _for_owner(call: HookCall, decision: Decision, snapshot: Snapshot, *, spent: int) -> Reply:
    """Give the owner its digest if it has had none, or else its wakes. `spent` characters of context are used up."""
    home = call.home
    missed_digest = decision.has_new_id and call.agent.misses_start_after_clear
    call.lock.restore_keeper(snapshot)
    complete = activity.has_started_up(home, snapshot) and not (missed_digest or call.has_arrived(snapshot))
    if complete and not activity.any_work(home):
        return Reply(hook_log.OWNER)
    if call.is_twin():
        return Reply("")
    if not complete:
        reply = settle_in(call, snapshot)
        arrived = _announce_ownership(call, reply)
        return reply if missed_digest else arrived  # if `missed_digest`, the session has owned the project all along
    if call.is_typed:
        backoff.end_streak(home)
    room = call.agent.context_limit - 500 - spent
    return Reply(hook_log.OWNER, delivery.at_prompt(home, snapshot, call.agent.prompt(call.payload), room))


def _announce_ownership(call: HookCall, reply: Reply) -> Reply:
    """Add the notice that the session now owns the project, and mark the digest's wakes as shown.

    A digest given at a prompt is in this very turn, so its wakes must not wait for another.
    """
    snapshot = call.lock.judge(call.caller).snapshot
    if snapshot and activity.wake_states(call.home, ""):
        delivery.begin_turn(call.home, snapshot)
    if reply.is_welcome:
        return reply
    return evolve(reply, notice=f"fmlock: this session now owns the project.\n{reply.notice}".strip())


def _take_over(call: HookCall, decision: Decision) -> Reply:
    if call.is_twin():
        return Reply("")
    reply = typed_takeover.take_over(call, decision)
    return _announce_ownership(call, reply) if call.lock.judge(call.caller).is_owner else reply


def _as_reader(call: HookCall, decision: Decision, answer: policy.Answer) -> Reply:
    """Answer the prompt of a session with no tenure: take the home if the policy says so, or stay read-only."""
    if answer.action in (policy.WAIT, policy.NOTHING):
        return Reply(answer.reason)
    if answer.action == policy.TAKE:
        # Try only once to upgrade a lock that is a bare pid: what failed at one prompt would fail at the next.
        if call.is_twin() or (decision.is_owner and not ownership.is_news(call, decision, "upgrade")):
            return Reply("")
        reply, refused = ownership.take(call)
        return reply if refused or decision.is_owner else _announce_ownership(call, reply)
    refusal = call.lock.refusal(decision)
    if call.caller.anchor is None or ownership.is_news(call, decision):
        return ownership.read_only(call, refusal)
    return Reply(f"read-only: {refusal.fact}", _network_report(call))


def _network_report(call: HookCall) -> str:
    """The report of a read-only session's network steps, if it is finished and not yet delivered."""
    if not store.read(call.home).network:
        return ""
    if (report := network_report.take_for_reader(call.home, call.caller)) is None:
        return ""
    output = quoted(network_report.detail(report), 5000)
    return f"fmlock: {network_report.headline(report)} Its output, as quoted data:\n{output}"
