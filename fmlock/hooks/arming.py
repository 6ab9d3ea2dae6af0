"""Making the auto-arm hook the session's watcher in each home in which the session has work."""

from contextlib import suppress

from attrs import evolve

from fmlock.agents.hooks import BY_COMMAND, BY_EXIT, BY_HOLDING, NEVER, Reply
from fmlock.core import policy
from fmlock.core.ownership import Decision
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, Fenced, FmlockError, NotOwner, StateError
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall
from fmlock.hooks.facts import HookFacts
from fmlock.state import activity, hook_log
from fmlock.state.record import Ticket
from fmlock.system.files import is_disk_failure
from fmlock.wakes import delivery, watcher
from fmlock.wakes.watch_values import WakeTarget
from fmlock.wakes.watcher import Watch

# The share of the hook's timeout after which the watcher wakes the session, so that a new hook can take over.
_RENEW_AT_SHARE = 0.9
# If the harness does not wait for this hook, retry a busy home for this long, and a full disk for half the timeout.
_BUSY_SECONDS = 150.0
# How long to wait for the session-start hook. Longer than any harness lets that hook run.
_START_SECONDS = 70.0


def watch(calls: list[HookCall], reply: Reply) -> Reply:
    """Watch these homes until one has a wake or none has work left, and return the hook's reply.

    `reply` is the answer for the session's own home if that is not among `calls`.
    """
    watches = {}
    for call in calls:
        try:
            answer = _prepare(call)
        except FmlockError as error:
            if call.outside:
                continue  # the turn-end guard reports the error
            if not isinstance(error, Fenced):
                raise
            answer = Reply(error.fact)
        if not isinstance(answer, Reply):
            watches[answer[0]] = call, answer[1]
        elif not call.outside:
            reply = answer
    if not watches:
        return reply
    for ended, ending in watcher.run(list(watches)).items():
        call, decision = watches[ended]
        if ending.idle and ended.snapshot:
            _end_work(call, ended.snapshot, decision)
        if call.outside:
            hook_log.write(call.home, call.hook, ending.reason)
        reply = evolve(reply, reason=reply.reason if call.outside else ending.reason, wake=ending.wake)
    return reply


def _end_work(call: HookCall, snapshot: Snapshot, decision: Decision) -> None:
    """Release the home, if the policy says so, once its work has ended without a wake.

    The turn-end hook may have kept the home for a wake, and a cancelled task gives none.
    """
    if not snapshot.matches(decision.snapshot):  # the queue gave the session the home after `decision`
        decision = call.lock.judge(call.caller)
    if snapshot.matches(decision.snapshot):
        ownership.respond(call, policy.at_work_ended, decision)


def _prepare(call: HookCall) -> Reply | tuple[Watch, Decision]:
    """Set up the watch on one home, first taking the home if the policy says so.

    Returns a reply instead if this process has nothing to watch there. Raises Fenced if the home changes hands
    meanwhile.
    """
    home = call.home
    decision = call.lock.check(call.caller)
    if call.caller.anchor is None:
        return Reply(f"not identified: {call.caller.problem}")
    if call.waking == NEVER:
        return Reply(f"nothing can wake this {call.caller.harness} session, so wakes wait for its next prompt")
    # The doorbell fires this hook in every session in the home. It is meant for the owner, and is no reason to take the
    # home or hold a turn open.
    if call.agent.is_doorbell(call.payload) and (decision.snapshot is None or call.waking == BY_HOLDING):
        return Reply("")
    if call.waking == BY_HOLDING and call.agent.was_cut_short(call.payload):
        return Reply("the turn was cut short, and its process must not be held open")
    at_start = call.agent.is_start(call.payload)
    if not (at_start or call.outside) and (ticket := call.ticket):
        # The queue may have given the session the home already. The watch finds that out, and queues the wake.
        if decision.snapshot and not decision.is_delegate:
            with suppress(Fenced):
                _confirm_wakes(call, decision.snapshot)
        return _begin(call, decision, ticket, at_start)
    if at_start and not call.outside:
        if (settled := _await_session_start(call)) is None:
            return Reply("")  # leave the watching to the hook of the last turn's end
        decision = settled
    answer = policy.at_work_to_watch(HookFacts(call, decision))
    if answer.action == policy.READ_ONLY:
        return Reply(answer.reason)
    patience = call.timeout / 2 if call.waking == BY_EXIT else 0.0
    for left in home.system.tries(patience, 1.0):
        try:
            if answer.action == policy.TAKE:
                call.lock.acquire(call.caller, upgrade=True, movable=True)
                decision = call.lock.judge(call.caller)
            if decision.snapshot is None:
                return Reply("the lock is not bound to this session, so wakes are off")
            call.lock.restore_keeper(decision.snapshot)
            if not at_start:
                _confirm_wakes(call, decision.snapshot)
            return _begin(call, decision, decision.snapshot, at_start)
        except (NotOwner, Busy, StateError) as refusal:
            if isinstance(refusal, Fenced) or (
                isinstance(refusal, StateError) and not (is_disk_failure(refusal) and left > 0)
            ):
                raise
            fact = refusal.fact
            has_waited_enough = isinstance(refusal, Busy) and patience - left >= _BUSY_SECONDS
            if isinstance(refusal, NotOwner) or has_waited_enough or activity.is_away(home):
                break
    return Reply(fact)


def _await_session_start(call: HookCall) -> Decision | None:
    """Wait for the session-start hook to take over an inherited home, and return the lock's decision, or None.

    A conversation that moves to the background loses its watcher, and ends no turn until it is prompted. So auto-arm
    also fires beside session start, and leaves taking the home to that hook.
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


def _confirm_wakes(call: HookCall, snapshot: Snapshot) -> None:
    """If a whole turn has ended, mark the wakes that it was given as delivered. Raises Fenced."""
    if not (call.agent.was_cut_short(call.payload) or call.agent.is_doorbell(call.payload)):
        # This hook may run beside the session, whose next turn can have begun by now.
        sent_by = call.began if call.agent.was_continued(call.payload) else None
        holding = call.waking == BY_HOLDING
        delivery.confirm(call.home, snapshot, before=call.began, continued_before=sent_by, holding=holding)


def _begin(
    call: HookCall, decision: Decision, standing: Snapshot | Ticket, at_start: bool
) -> Reply | tuple[Watch, Decision]:
    """Become the session's watcher in the home, or start one where the hook must return at once. Raises Fenced."""
    home, caller = call.home, call.caller
    assert caller.life and caller.process
    target = WakeTarget(
        standing,
        caller.harness,
        caller.life,
        call.waking,
        caller.process.executable,
        continued=call.agent.was_continued(call.payload),
        at_start=at_start,
        outside=call.outside,
    )
    reason = "" if isinstance(standing, Ticket) else "armed"  # the hook log is only about the owner's watcher
    if call.waking == BY_COMMAND:
        watcher.detach(home, target)
        return Reply(reason)
    hook_log.write(home, call.hook, reason)
    time_left = call.timeout * _RENEW_AT_SHARE - (home.system.now() - call.began)
    return watcher.begin(home, evolve(target, until=home.system.monotonic() + time_left)), decision
