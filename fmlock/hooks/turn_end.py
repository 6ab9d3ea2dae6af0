"""Keep the owner's turn from ending while its work is unwatched."""

from fmlock.errors import Busy, Fenced, StateError
from fmlock.harnesses.base import BY_HOLDING, NEVER, Reply
from fmlock.hooks.call import Call
from fmlock.supervision import activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fmlock.core.values import Snapshot
    from fmlock.lock.lock import Standing


def run(call: Call) -> Reply:
    try:
        # Such a turn confirms nothing, and a user who interrupts is not answered with a block.
        reply = Reply("the turn was cut short") if call.dialect.was_cut_short(call.payload) else _guard(call)
        if call.dialect.may_end_with_turn and call.dialect.ends_with_turn(call.caller):
            return _release_if_idle(call) or reply
    except Fenced:
        return Reply("the tenure ended")
    return reply


def _release_if_idle(call: Call) -> Reply | None:
    from fmlock.core.ownership import SAME_SESSION

    standing = call.lock.judge(call.caller)
    if standing.rule is not SAME_SESSION or standing.snapshot is None:
        return None
    states = set(activity.wake_states(call.home, standing.snapshot.tenure.nonce).values())
    expected = states & {activity.QUEUED, activity.SENT, activity.RESENT} or activity.any_in_flight(call.home)
    if expected and call.waking != NEVER and not activity.is_away(call.home):
        return None  # a wake will bring another turn, and its end comes here again
    call.lock.end_tenure(standing.snapshot, "its turn ended, on a server that never says when a session does")
    return Reply("released until the next prompt")


def _guard(call: Call) -> Reply:
    home = call.home
    if not activity.any_work(home):
        if home.files.info(home.state.guard) and (snapshot := call.lock.judge(call.caller).snapshot):
            with call.lock.fenced(snapshot):
                home.files.remove(home.state.guard)
        return Reply("nothing is in flight")
    from fmlock.supervision import guard

    try:
        return _with_work(call)
    except (StateError, Busy) as error:
        # A block that cannot be counted could repeat for ever, so there is none.
        fact = f"Work is in flight, and the guard cannot check on it: {error.fact}."
        return Reply(error.fact, failure=guard.alarm(home, fact))


def _with_work(call: Call) -> Reply:
    from fmlock.supervision import delivery, guard

    home, standing = call.home, call.lock.check(call.caller)
    if standing.snapshot:
        # What was sent just now came from the auto-arm that fired beside this hook, and is for the next turn.
        sent_by = call.began - guard.PATIENCE_SECONDS if call.dialect.was_continued(call.payload) else None
        delivery.confirm(home, standing.snapshot, before=call.began, continued_before=sent_by)
    if activity.is_away(home):
        return Reply("away mode is on")
    deadline = home.system.monotonic() + guard.PATIENCE_SECONDS
    while _auto_arm_may_take(call, standing) and home.system.monotonic() < deadline:
        home.system.sleep(0.03)
        standing = call.lock.judge(call.caller)
    if standing.snapshot is None or call.caller.anchor is None:
        return _not_owner(call, standing)
    return _owner(call, standing, standing.snapshot)


def _auto_arm_may_take(call: Call, standing: "Standing") -> bool:
    """It reclaims a dead owner's lock and upgrades a legacy one, and then the work is watched after all."""
    return standing.may_supervise and standing.snapshot is None and call.waking != NEVER


def _owner(call: Call, standing: "Standing", snapshot: "Snapshot") -> Reply:
    from fmlock.hooks.readers import is_news
    from fmlock.supervision import guard

    if call.waking == NEVER:
        notice = "fmlock: work is in flight, and nothing can wake this agent. It gets the results at your next prompt."
        told = not activity.any_work(call.home) or not is_news(call, standing, "unwakeable")
        return Reply("nothing can wake this session, so wakes wait for its next prompt", notice="" if told else notice)
    if call.is_twin():
        return Reply("")
    ruling = guard.rule(call.home, snapshot, call.caller.life if call.waking == BY_HOLDING else None, call.began)
    return Reply(ruling.reason, notice=ruling.notice, block=ruling.block)


def _not_owner(call: Call, standing: "Standing") -> Reply:
    """Never blocks: a reader can do nothing about it."""
    from fmlock.core.values import DEAD
    from fmlock.hooks.readers import is_news
    from fmlock.lock.refusals import describe_owner
    from fmlock.supervision import guard

    home, view = call.home, standing.view
    if view.tenured and guard.is_watched(home, view.tenured.tenure.nonce):
        return Reply("not the owner, whose work is watched")
    reason = "not the owner; work is unwatched"
    if not (activity.any_in_flight(home) and is_news(call, standing, "unwatched")):
        return Reply(reason)
    if view.liveness == DEAD:
        whose = f"Its owner, pid {view.pid}, is dead." if view.pid else "Nobody owns the project."
    else:
        whose = f"It is for the owner to supervise: {describe_owner(home, view)}."
    return Reply(reason, notice=f"fmlock: work is in flight here, and nothing is watching it just now. {whose}")
