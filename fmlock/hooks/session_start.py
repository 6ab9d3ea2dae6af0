"""The session-start hook: record the session, and take its home or say who has it."""

from contextlib import suppress

from attrs import evolve

from fmlock.agents.base import text_in
from fmlock.agents.hooks import POST_TOOL, SESSION_START, Reply
from fmlock.core import policy
from fmlock.errors import FmlockError, NotOwner
from fmlock.firstmate import advice
from fmlock.home.locate import Homes, own_state
from fmlock.hooks import ownership, visiting, worktree_news
from fmlock.hooks.call import Firing, HookCall
from fmlock.hooks.facts import HookFacts
from fmlock.lock import queue
from fmlock.lock.refusals import unidentified
from fmlock.sessions import hosts, moves, sightings
from fmlock.state import turns

DELEGATE = (
    "fmlock: this agent acts for the session that owns {home} (pid {pid}), and may write there. That session gets "
    "the results of tasks, so wait for your own with `fmlock tasks wait NAME`."
)


def run(firing: Firing) -> Reply:
    left = worktree_news.repair(firing).joined(_follow_move(firing))
    if firing.own is None:
        return Reply("outside a project", notice=left.notice)
    reply = _arrive(firing.at(firing.own)).joined(left)
    # A registration for every project can name the doorbell only by a relative path, and no worktree has that yet.
    if firing.for_user and firing.agent.hears_doorbell and firing.hook != POST_TOOL and reply.reason:
        return evolve(reply, doorbell=own_state(firing.own.main).doorbell)
    return reply


def _follow_move(firing: Firing) -> Reply:
    """If the session has changed checkouts, make the new one its own home and leave the old one.

    The payload's `cwd` shows this, since no `cd` is in effect at a start other than a compaction.
    """
    system, old, cwd, life = firing.system, firing.own, text_in(firing.payload, "cwd"), firing.caller.life
    if not (cwd and life) or text_in(firing.payload, "source") == "compact":
        return Reply("")
    new = Homes(system, old).around(system.files.real_path(cwd))
    if new is None or new is old or (firing.hook != POST_TOOL and not (old and new.main == old.main)):
        return Reply("")
    firing.own = firing.origin if firing.origin and firing.origin.state.root == new.state.root else new
    if firing.origin:
        moves.record(firing.origin, life, new)
    return visiting.in_each([firing.at(old)] if old else [], _leave, Reply(""))


def _leave(call: HookCall) -> Reply | None:
    """Leave the home that the session moved out of.

    Returns a notice if the session keeps its lock for the time being.
    """
    queue.remove_ticket(call.home, call.caller, any_id=True)
    hosts.mark_ended(call.home, call.caller)
    decision = call.lock.judge(call.caller)
    if decision.own_snapshot is None:
        return None
    answer = ownership.respond(call, policy.at_leaving, decision)
    kept = f"fmlock: this session also keeps {call.home.path} while {answer.reason}."
    return Reply("", kept, kept) if answer.action == policy.RELEASE_WHEN_CLEAN else None


def _arrive(call: HookCall) -> Reply:
    """Record the session in its own home, and carry out the policy's answer to its start."""
    caller = call.caller
    if caller.anchor is None:  # there is nothing to record, nor to judge
        return ownership.read_only(call, unidentified(caller))
    start = call.agent.start(call.home.system, caller, call.payload)
    trouble = ""
    try:
        if call.is_twin():
            return Reply("")
        sightings.record(call.home, caller, call.agent, call.payload)
        hosts.record_session(call.home, caller, start.source)
        if start.source != "compact" and not caller.shared:  # the conversation that queued is gone
            queue.remove_ticket(call.home, caller, any_id=True)
    except FmlockError as error:
        trouble = f"fmlock could not record this session for MCP servers: {error}"

    decision = call.lock.judge(caller, start.inherits)
    is_resumed, is_compacted = start.source in ("resume", "fork"), start.source == "compact"
    facts = HookFacts(call, decision)
    answer = policy.at_start(facts, is_spare=start.spare, is_resumed=is_resumed, is_compacted=is_compacted)
    if answer.action == policy.TAKE:
        restart = start.source not in ("clear", "compact", "resume", "fork")
        reply, refused = ownership.take(call, inherits=start.inherits, restart=restart)
        if isinstance(refused, NotOwner) and not trouble:
            ownership.is_news(call, call.lock.judge(caller))  # so its first prompt does not repeat the refusal
        has_no_turn = call.hook == SESSION_START and start.source in ("startup", "resume") and not start.inherits
        if has_no_turn and (snapshot := call.lock.judge(caller).snapshot):
            with suppress(FmlockError), call.lock.fenced(snapshot) as held:  # on failure the owner counts as working
                turns.mark_just_started(held, snapshot)
    elif answer.action == policy.ASSIST:
        ownership.confirm_delegate(call, decision)
        reply = Reply(answer.reason, DELEGATE.format(home=call.home.path, pid=decision.view.pid))
    elif answer.action == policy.READ_ONLY:
        reply = ownership.read_only(call, call.lock.refusal(decision))
    else:
        told = (
            "fmlock: nobody owns this project; your first write will take it." if answer.action == policy.WAIT else ""
        )
        reply = Reply(answer.reason, told)
    reply = reply.joined(worktree_news.at_start(call))
    reply = reply.joined(advice.at_start(call.home, caller, nudged=is_resumed and answer.action == policy.NOTHING))
    return evolve(reply, notice=f"{reply.notice}\n{trouble}".strip())
