"""Carrying out what core/policy.py answers to a hook's event, and wording it for the session."""

from collections.abc import Callable

from fmlock.agents.hooks import NEVER, PRE_TOOL, PROMPT, SESSION_START, Reply
from fmlock.core import policy
from fmlock.core.facts import Facts
from fmlock.core.ownership import Decision
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, FmlockError, Held, NotOwner, StateError, Unidentified
from fmlock.firstmate import advice
from fmlock.hooks.call import HookCall
from fmlock.hooks.facts import HookFacts
from fmlock.keeper import visits
from fmlock.lock import arrival
from fmlock.lock.delegates import appoint
from fmlock.lock.refusals import takes_turns
from fmlock.startup import digest, local
from fmlock.state import activity, notices
from fmlock.state.record import AWAITING, BY_QUEUE, BY_TURN, LEFT, RESTING, Delegate

LEGACY_OWNER = (  # fm-remove-legacy-lock-compat
    "fmlock: this session may write here, through a lock that names only pid {pid}, another session's process. "
    "Startup steps, tasks and wakes are off until the user runs `fmlock takeover` for this session."
)


def respond(call: HookCall, event: Callable[[Facts], policy.Answer], decision: Decision | None = None) -> policy.Answer:
    """Ask the policy's function for an event, and carry out a release. Any other answer is left to the caller."""
    answer = event(facts := HookFacts(call, decision))
    if answer.action == policy.RELEASE:
        # The very tenure that was judged, which by now may have given way to another of the same session.
        if snapshot := facts.lock.snapshot:
            call.lock.end_tenure(snapshot, answer.reason)
        else:
            call.lock.release(call.caller, answer.reason)
    elif answer.action == policy.RELEASE_WHEN_IDLE and (snapshot := facts.lock.snapshot):
        visits.mark(call.home, snapshot, RESTING if call.waking == NEVER else AWAITING)
    elif answer.action == policy.RELEASE_WHEN_CLEAN and (snapshot := facts.lock.snapshot):
        visits.mark(call.home, snapshot, LEFT)
    return answer


def take(call: HookCall, *, inherits: tuple[str, ...] = (), restart: bool = False) -> tuple[Reply, FmlockError | None]:
    """Try to acquire the home.

    Returns what to tell the session, and the refusal if there was one. With `restart`, the startup steps run even if
    this tenure has completed them.
    """
    is_write = call.hook == PRE_TOOL
    try:
        grant = call.lock.acquire(call.caller, inherits=inherits, upgrade=True, movable=True, in_turn=is_write)
        if grant.snapshot is None:
            return Reply("owner of a legacy lock", LEGACY_OWNER.format(pid=grant.pid)), None
        return settle_in(call, grant.snapshot, restart=restart), None
    except (NotOwner, Unidentified, Busy, StateError) as refusal:
        if isinstance(refusal, Busy | StateError) and call.lock.judge(call.caller).is_owner:
            raise  # the session has the home, and something else failed
        return read_only(call, refusal), refusal


def settle_in(call: HookCall, snapshot: Snapshot, *, restart: bool = False) -> Reply:
    """Finish taking the home: see to the hand-over, run the startup steps if they are due, and return the digest."""
    call.lock.restore_keeper(snapshot)
    had_started_up = activity.has_started_up(call.home, snapshot)
    news = welcome(call, snapshot)  # first, to save the last owner's work before the startup steps write
    if call.agent.is_subagent(call.payload):
        return Reply("owner, through a sub-agent")  # the session itself would miss the digest and its wakes
    run_steps = restart or not activity.has_started_up(call.home, snapshot)
    limit, prompt = call.agent.context_limit - len(news.context), call.agent.prompt(call.payload)
    if not (run_steps or had_started_up):
        return digest.for_return(call.home, snapshot, limit=limit, prompt=prompt).joined(news)
    reply = digest.for_owner(call.home, call.caller, snapshot, run_steps=run_steps, limit=limit, prompt=prompt)
    reply = reply.joined(news)
    if not run_steps:
        return reply
    return reply.joined(advice.for_new_owner(call.home, call.caller, snapshot, is_starting=call.hook == SESSION_START))


def welcome(call: HookCall, snapshot: Snapshot, *, is_heard: bool = True) -> Reply:
    """After a hand-over, save the last owner's work and say what is uncommitted and what has changed. Raises Fenced."""
    home = call.home
    if not call.has_arrived(snapshot):
        return Reply("")
    if not is_heard or call.agent.is_subagent(call.payload):
        arrival.save_previous_work(home, snapshot)
        return Reply("")
    if (found := arrival.tell(home, snapshot)) is None:
        return Reply("")
    if found.returns and not call.outside:
        local.skip(home, snapshot)
    # Before a tool call, some agents can be told something only by holding the call back.
    is_news = found.report or found.cause == BY_QUEUE or (call.hook == PROMPT and found.displaced)
    if not (is_news or found.cause == BY_TURN):
        return Reply("")
    headline = arrival.headline(found, home.path if call.outside else "the project")
    return Reply(
        "",
        f"{headline}\n{found.report}".strip() if is_news else "",
        f"{headline} {found.summary}".strip(),
        is_welcome=True,
    )


def read_only(call: HookCall, refusal: FmlockError) -> Reply:
    """The digest for a session that was refused the home."""
    in_turns = isinstance(refusal, Held) and _takes_turns(call, call.lock.judge(call.caller))
    return digest.for_reader(call.home, call.caller, refusal, limit=call.agent.context_limit, in_turns=in_turns)


def _takes_turns(call: HookCall, decision: Decision) -> bool:
    return takes_turns(call.home, decision.view)


def is_news(call: HookCall, decision: Decision, topic: str = "read-only") -> bool:
    """Return True the first time that this session meets this owner on this topic, and record that it has.

    Owners that take turns count as one.
    """
    view, life = decision.view, call.caller.life
    owner = view.tenured.tenure.nonce if view.tenured else f"{view.kind} {view.pid}"
    owner = "any" if _takes_turns(call, decision) else owner
    who = f"{life.pid}:{life.start}" if life else f"pid {call.caller.declared_pid}"
    return notices.is_first_time(call.home, f"{topic} {who} {call.caller.session} {owner}")


def confirm_delegate(call: HookCall, decision: Decision) -> None:
    """Record the caller itself as a delegate of the owner.

    It then stays one inside a sandbox, and when its lead goes on under a new session id.
    """
    if decision.snapshot and call.caller.anchor:
        appoint(call.home, decision.snapshot, Delegate(call.caller.anchor, call.caller.session))
