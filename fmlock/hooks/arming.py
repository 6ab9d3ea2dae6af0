"""Becoming the watcher of each home in which the session has work."""

from attrs import evolve

from fmlock.core import policy
from fmlock.core.ownership import Decision
from fmlock.errors import Busy, Fenced, FmlockError, NotOwner, StateError
from fmlock.harnesses.hooks import BY_COMMAND, BY_EXIT, BY_HOLDING, NEVER, Reply
from fmlock.home import activity, hook_log
from fmlock.home.record import Ticket
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall
from fmlock.supervision import delivery, line_watch, wake_command, watcher
from fmlock.supervision.watcher import Looker
from fmlock.system.files import may_pass

# The share of the hook's timeout after which it renews.
_RENEW_AT = 0.9
# Where nobody waits for this hook, it outwaits a busy home for this long, and a full disk for half its life.
_BUSY_SECONDS = 150.0
# Longer than a harness lets session start run.
_START_SECONDS = 70.0
# In the queue, for a session that a script is waiting for.
_HOLDING_SECONDS = 600.0


def watch(calls: list[HookCall], reply: Reply) -> Reply:
    """`reply` is the answer for the session's own home if that is not among these.

    It starts over when the queue gives the session a home, or a takeover displaces it before its wake has said so.
    """
    watches = {}
    for call in calls:
        try:
            answer = _prepare(call)
        except FmlockError as error:
            if call.outside:
                continue  # the guard reports it
            if not isinstance(error, Fenced):
                raise
            if call.ticket:
                return watch(calls, reply)
            answer = Reply(error.fact)
        if not isinstance(answer, Reply):
            watches[answer[0]] = call, answer[1]
        elif not call.outside:
            reply = answer
    if not watches:
        return reply
    endings = watcher.run(list(watches))
    if any(ending.served or (ending is watcher.LOST and watches[each][0].ticket) for each, ending in endings.items()):
        return watch(calls, reply)
    for ended, ending in endings.items():
        call, decision = watches[ended]
        if ending.idle:  # the turn's end may have kept the home for a wake, and a cancelled task gives none
            ownership.respond(call, policy.WORK_ENDED, decision)
        if call.outside:
            hook_log.leave(call.home, call.hook, ending.reason)
        reply = evolve(reply, reason=reply.reason if call.outside else ending.reason, wake=ending.wake)
    return reply


def _prepare(call: HookCall) -> Reply | tuple[Looker, Decision]:
    """Raises Fenced if the home moves meanwhile."""
    home = call.home
    decision = call.lock.check(call.caller)
    if call.caller.anchor is None:
        return Reply(f"not identified: {call.caller.problem}")
    if call.waking == NEVER:
        return Reply(f"nothing can wake this {call.caller.harness} session, so wakes wait for its next prompt")
    # Every session in the home hears the doorbell. It is for the owner, and no reason to take or hold anything.
    if call.agent.is_doorbell(call.payload) and (decision.snapshot is None or call.waking == BY_HOLDING):
        return Reply("")
    if call.waking == BY_HOLDING and call.agent.was_cut_short(call.payload):
        return Reply("the turn was cut short, and its process must not be held open")
    at_start = call.agent.is_start(call.payload)
    if not (at_start or call.outside) and (ticket := call.ticket):
        if decision.snapshot is None or call.waking == BY_COMMAND:
            return _wait_in_line(call, decision, ticket)
        line_watch.call_up(home, decision.snapshot)
    if at_start and not call.outside:
        if (settled := _after_start(call)) is None:
            return Reply("")  # the last turn's end has the say
        decision = settled
    row = ownership.respond(call, policy.WORK_TO_WATCH, decision)
    if row.action == policy.READ_ONLY:
        return Reply(row.reason.format(pid=decision.view.pid))
    patience = call.timeout / 2 if call.waking == BY_EXIT else 0.0
    for left in home.system.tries(patience, 1.0):
        try:
            if row.action == policy.TAKE:
                call.lock.acquire(call.caller, upgrade=True, movable=True)
                decision = call.lock.judge(call.caller)
            if decision.snapshot is None:
                return Reply("the lock is not bound to this session, so wakes are off")
            return _arm(call, decision, at_start)
        except (NotOwner, Busy, StateError) as refusal:
            if isinstance(refusal, Fenced) or (
                isinstance(refusal, StateError) and not (may_pass(refusal) and left > 0)
            ):
                raise
            fact = refusal.fact
            outwaited = isinstance(refusal, Busy) and patience - left >= _BUSY_SECONDS
            if isinstance(refusal, NotOwner) or outwaited or activity.is_away(home):
                break
    return Reply(fact)


def _wait_in_line(call: HookCall, decision: Decision, ticket: Ticket) -> Reply | tuple[Looker, Decision]:
    if call.waking != BY_COMMAND:
        lifetime = min(_time_left(call), _HOLDING_SECONDS) if call.waking == BY_HOLDING else _time_left(call)
        return line_watch.begin(call.home, ticket, lifetime), decision
    assert call.caller.process
    line_watch.detach(call.home, ticket, call.caller.process.executable)
    return Reply("")


def _time_left(call: HookCall) -> float:
    return call.timeout * _RENEW_AT - (call.home.system.now() - call.began)


def _after_start(call: HookCall) -> Decision | None:
    """A conversation that moves to the background loses its watcher, and ends no turn until it is prompted.

    So this hook also fires beside session start. It leaves taking the home to that, and waits for it.
    """
    system = call.home.system
    inherits = call.agent.start(system, call.caller, call.payload).inherits
    for _ in system.tries(_START_SECONDS, 0.1) if inherits and call.waking == BY_EXIT else ():
        decision = call.lock.judge(call.caller, inherits)
        if decision.snapshot and activity.has_started_up(call.home, decision.snapshot):
            return decision
        if not (decision.is_owner or decision.may_acquire):
            break
    return None


def _arm(call: HookCall, decision: Decision, at_start: bool) -> Reply | tuple[Looker, Decision]:
    home, caller, snapshot = call.home, call.caller, decision.snapshot
    assert caller.life and caller.process and snapshot
    call.lock.restore_keeper(snapshot)
    continued = call.agent.was_continued(call.payload)
    if not (at_start or call.agent.was_cut_short(call.payload) or call.agent.is_doorbell(call.payload)):
        # This hook may run beside the session, whose next turn can have begun by now.
        sent_by, holding = call.began if continued else None, call.waking == BY_HOLDING
        delivery.confirm(home, snapshot, before=call.began, continued_before=sent_by, holding=holding)
    executable = caller.process.executable
    target = watcher.Target(
        snapshot,
        caller.harness,
        caller.life,
        call.waking,
        executable,
        continued=continued,
        at_start=at_start,
        outside=call.outside,
    )
    if call.waking == BY_COMMAND:
        wake_command.detach(home, target)
        return Reply("armed")
    hook_log.leave(home, call.hook, "armed")
    return watcher.begin(home, evolve(target, renew_after=_time_left(call))), decision
