"""The hooks' part in homes other than the session's own: those that it visits, and those that it has left."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from fmlock.agents.hooks import PRE_TOOL, Reply
from fmlock.core import policy
from fmlock.core.ownership import Decision
from fmlock.core.text import one_line
from fmlock.errors import Busy, FmlockError, NotOwner, StateError, Unidentified
from fmlock.home import index
from fmlock.hooks import ownership
from fmlock.hooks.call import HookCall
from fmlock.keeper import visits
from fmlock.sessions import hosts
from fmlock.state import activity, hook_log, store, wakes
from fmlock.state.record import BACKGROUND, LEFT, WORKING
from fmlock.wakes import delivery

_MIN_CONTEXT_ROOM = 1500


def held(calls: Iterable[HookCall]) -> list[HookCall]:
    """Those of `calls` whose home the session holds."""
    found = []
    for call in calls:
        with suppress(StateError):
            if call.lock.judge(call.caller).own_snapshot:
                found.append(call)
    return found


def in_each(calls: Iterable[HookCall], act: Callable[[HookCall], Reply | None], reply: Reply) -> Reply:
    """Run `act` in each home, and return `reply` joined with the answers. An error in one home skips no other."""
    for call in calls:
        try:
            reply = reply.joined(act(call) or Reply(""))
        except NotOwner:
            continue  # the home has passed to another session meanwhile
        except FmlockError as error:
            hook_log.write(call.home, call.hook, str(error), hook_log.FAILED)
            notice = f"fmlock: the {call.hook} hook failed in {one_line(call.home.path)}: {one_line(str(error), 600)}"
            reply = reply.joined(Reply("", notice=notice))
    return reply


def introduce(call: HookCall) -> None:
    """Record the session in a home that is not its own, so that `sessions` and `takeover --for` know of it."""
    life = call.caller.life
    with suppress(FmlockError):
        if life and not ((known := hosts.read(call.home, life)) and call.caller.session in known.live_sessions):
            hosts.record_session(call.home, call.caller, hosts.VISIT)


def begin(call: HookCall) -> FmlockError | None:
    """Take the home as a visitor, with no startup. Returns the refusal if there was one."""
    try:
        call.lock.acquire(call.caller, visit=True, movable=True, in_turn=call.hook == PRE_TOOL)
    except (NotOwner, Unidentified, Busy, StateError) as refusal:
        return refusal
    introduce(call)
    return None


def before_write(call: HookCall, decision: Decision, command: str) -> None:
    """Mark a visitor as working, before each of its writes. Raises Fenced if its keeper has just released the home."""
    snapshot = decision.snapshot
    assert snapshot
    lasting = decision.is_delegate or call.agent.outlasts_turn(call.payload)
    tasks_in = call.own.path if call.own and "fmlock" in command and "run" in command.split() else ""
    phase = BACKGROUND if lasting else WORKING
    visits.mark(call.home, snapshot, phase, command=command, tasks_in=tasks_in)
    index.restore(call.home, snapshot)


def end_turn(call: HookCall) -> None:
    """Apply the policy for a turn's end in a home that the session visits or has left."""
    decision = call.lock.judge(call.caller)
    if (snapshot := decision.snapshot) is None:
        return
    if store.read(call.home).of(snapshot).phase == LEFT:
        ownership.respond(call, policy.at_leaving, decision)
        return
    if decision.is_visitor:
        visits.note_jobs(call.home, snapshot, call.agent.jobs(call.payload) or [])
    ownership.respond(call, policy.at_turn_end, decision)


def at_prompt(call: HookCall, room: int) -> Reply | None:
    """At a prompt, renew or end the session's hold on another home, and deliver its results from there."""
    home, decision = call.home, call.lock.judge(call.caller)
    if (action := ownership.respond(call, policy.at_prompt_outside, decision).action) == policy.RELEASE:
        return None
    if action == policy.VISIT and not begin(call):
        decision = call.lock.judge(call.caller)
    if (snapshot := decision.own_snapshot) is None:
        if call.caller.life and not decision.is_owner:
            index.drop(home, call.caller.life)
        return None
    call.resume(snapshot)
    if snapshot.visitor:
        visits.mark(home, snapshot, WORKING)
    call.lock.restore_keeper(snapshot)
    if not activity.any_work(home) or room < _MIN_CONTEXT_ROOM or call.is_twin():
        return None
    return Reply(
        "", wakes.from_elsewhere(home, delivery.at_prompt(home, snapshot, call.agent.prompt(call.payload), room))
    )
