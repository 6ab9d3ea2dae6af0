"""What each event does about ownership: one function for each. `decide` in ownership.py says whose the lock is.

A function reads a fact only when it gets to it, and some facts are slow to find, so the cheap ones come first. It
changes nothing: its caller carries out the answer. TAKE and VISIT are requests, which the lock decides again under the
mutex. The start or end of a session that cannot be identified is not an event.
"""

from collections.abc import Callable
from typing import Literal

from attrs import frozen

from fmlock.core.facts import CallFacts, Facts, OtherHomes, Owner
from fmlock.core.literals import values_of
from fmlock.core.ownership import Decision

Action = Literal[
    "take", "visit", "stay", "take over", "pass it on",
    "release", "release when idle", "release when clean",
    "nothing", "wait for a write", "read-only", "ask the user", "assist",
]  # fmt: skip
TAKE, VISIT, STAY, TAKE_OVER, PASS_ON, RELEASE, RELEASE_WHEN_IDLE, RELEASE_WHEN_CLEAN = values_of(Action)[:8]
NOTHING, WAIT, READ_ONLY, ASK_USER, ASSIST = values_of(Action)[8:]


@frozen(slots=False)
class Answer:
    """The action that the policy chose for an event, and why."""

    action: Action
    reason: str = ""  # for the hook log, the journal or the user


TaskEvent = Callable[[Decision, OtherHomes], Answer]
IN_USE = Answer(READ_ONLY, "another session still uses it")
_FOR_THE_OWNER = Answer(ASSIST, "acts for the owner")
_UNTIL_A_WRITE = Answer(WAIT, "waits for its first write")
_VISIT_ENDS = Answer(RELEASE, "the visitor's turn ended")


def may_move(owner: Owner) -> bool:
    """Say whether the home may go to another session without a person's approval."""
    return owner.is_gone or _gives_way(owner)


def _gives_way(owner: Owner) -> bool:
    """Say whether a live owner must give up the home to a session that wants it."""
    return owner.takes_turns and owner.is_movable and owner.is_idle


def has_own_home(*, is_teammate: bool, is_starting: bool) -> bool:
    """Say whether the home that a session is in counts as its own.

    After its start a teammate only visits. Otherwise it could keep a free home from its lead for good.
    """
    return is_starting or not is_teammate


def at_start(facts: Facts, *, is_spare: bool, is_resumed: bool, is_compacted: bool) -> Answer:
    """Decide what to do when a session starts, or enters a worktree."""
    if facts.lock.is_delegate:
        return _FOR_THE_OWNER
    if is_spare:
        return Answer(NOTHING, "deferred to its first prompt, as for a spare session")
    if facts.is_firstmates and is_resumed and facts.lock.is_vacant:
        return Answer(NOTHING, "firstmate asks only a session without the lock to start up")
    if facts.lock.is_vacant and facts.takes_at_first_write:
        return _UNTIL_A_WRITE
    if is_compacted and facts.was_forced_out:
        return Answer(READ_ONLY)
    return Answer(TAKE)


def at_prompt(facts: Facts, *, is_takeover: bool) -> Answer:
    """Decide what a prompt does in the session's own home. `is_takeover` if a person typed `fmlock takeover`."""
    lock = facts.lock
    if lock.is_delegate:
        return _FOR_THE_OWNER
    if lock.is_bound:
        return Answer(STAY if lock.is_visitor else NOTHING)
    if is_takeover:
        return Answer(TAKE_OVER)
    if lock.is_unbound_owner:
        return Answer(TAKE) if facts.is_firstmates else Answer(NOTHING, "owner of a lock that another program wrote")
    if lock.may_acquire and facts.was_forced_out:
        return Answer(TAKE if facts.is_typed else READ_ONLY)
    if lock.is_vacant and facts.takes_at_first_write:
        return _UNTIL_A_WRITE
    return Answer(TAKE if lock.may_acquire else READ_ONLY)


def at_prompt_outside(facts: Facts) -> Answer:
    """Decide what a prompt does in another home, which the session holds or has held."""
    if facts.lock.is_vacant and facts.has_own_work:
        return Answer(VISIT)
    if facts.lock.is_visitor and not (facts.has_own_work or facts.has_job):
        return _VISIT_ENDS  # the last turn fired no Stop hook, as when it was interrupted
    return Answer(NOTHING)


def at_tool_call(facts: Facts, call: CallFacts) -> Answer:
    """Decide what to do when a tool call reaches a home that the session does not hold."""
    if call.only_reads:
        return Answer(NOTHING)
    if facts.is_planning:
        return _ask_user_if_acquiring(call, "in plan mode only the user may let a session take the project")
    if facts.lock.may_acquire and facts.was_forced_out:
        return _ask_user_if_acquiring(call, "only the user may let back a session that they put out")
    if facts.is_outside:
        return _at_write_outside(facts, call)
    takes = call.is_allowed_for_owner and (facts.lock.may_acquire or _gives_way(facts.owner))
    return Answer(TAKE if takes else READ_ONLY)


def _ask_user_if_acquiring(call: CallFacts, reason: str) -> Answer:
    """Ask the user if the call would take the lock. For any other call the session stays read-only."""
    return Answer(ASK_USER, reason) if call.acquires else Answer(READ_ONLY)


def _at_write_outside(facts: Facts, call: CallFacts) -> Answer:
    """Decide what to do when a call may write in a home that is not the session's own."""
    is_vacant = facts.lock.is_vacant
    if call.is_from_above and is_vacant:
        return IN_USE if facts.is_anothers_worktree else Answer(NOTHING)
    if call.is_from_above or facts.is_bystander:
        return Answer(READ_ONLY)
    visits = call.is_allowed_for_owner and (is_vacant or _gives_way(facts.owner))
    return Answer(VISIT if visits else READ_ONLY)


def at_full_disk(facts: Facts, call: CallFacts) -> Answer:
    """Decide what a write may do when a full disk keeps the lock from being written.

    If nobody else has the home, the user is asked, since the call may free space.
    """
    if not call.is_never_allowed and (facts.lock.is_owner or facts.lock.may_acquire):
        return Answer(ASK_USER)
    return Answer(READ_ONLY)


def at_run(lock: Decision, others: OtherHomes) -> Answer:
    """Decide whether to take or visit the home when `fmlock run` or `watch` starts a task."""
    if not lock.may_acquire:
        return Answer(NOTHING)
    return Answer(VISIT if others.owns_one else TAKE)


def at_mcp_watch(lock: Decision, others: OtherHomes) -> Answer:
    """Decide what to do when the MCP tool `watch` starts a task: it never takes a home."""
    return Answer(NOTHING)


def at_request(lock: Decision, owner: Owner, *, in_turn: bool) -> Answer:
    """Decide, under the mutex, whether a request for the lock moves the home. With NOTHING, `lock` stands.

    The queue comes first. Without one, a request that is `in_turn` gets the home of an owner that gives way.
    """
    if not (lock.is_vacant or (in_turn and lock.is_refused)):
        return Answer(NOTHING)
    if owner.has_queue:
        return Answer(PASS_ON if may_move(owner) else NOTHING)
    return Answer(TAKE if not lock.is_vacant and may_move(owner) else NOTHING)


def may_wait(owner: Owner, others: OtherHomes) -> bool:
    """Say whether a request may wait for the home.

    A visitor never waits for a visitor, which may be waiting for it: neither turn could end.
    """
    return not (owner.is_visitor and others.visits_one)


def at_leaving(facts: Facts) -> Answer:
    """Decide whether to release a home when its owner leaves for another checkout, or ends a turn after that."""
    if facts.has_work:
        return Answer(RELEASE_WHEN_CLEAN, "it has work in flight there")
    if facts.has_changes:
        return Answer(RELEASE_WHEN_CLEAN, "it has uncommitted changes")
    return Answer(RELEASE, "the session moved to another checkout")


def at_work_to_watch(facts: Facts) -> Answer:
    """Decide whether the session may watch the work that is in flight when its turn ends."""
    lock = facts.lock
    if lock.is_delegate:
        return Answer(READ_ONLY, "a delegate leaves the watching to the owner")
    if lock.is_bound:
        return Answer(NOTHING)
    if facts.is_outside:
        return Answer(READ_ONLY, "no longer held")
    if not lock.is_usable:
        return Answer(READ_ONLY, "there is no lock, or it is damaged")
    if lock.is_unbound_owner or lock.may_acquire:
        return Answer(TAKE)
    return Answer(READ_ONLY, f"not the owner, which is pid {lock.view.pid}")


def at_work_ended(facts: Facts) -> Answer:
    """Decide whether to release the home when the watched work ends with no result to report."""
    if not facts.lock.is_visitor and facts.lasts_one_turn:
        return Answer(RELEASE, "its last task ended, on a shared server")
    return Answer(NOTHING)


def at_turn_end(facts: Facts) -> Answer:
    """Decide whether to release the home when a turn ends."""
    if facts.is_outside and facts.lock.is_visitor:
        if facts.has_job:
            return Answer(NOTHING)
        return Answer(RELEASE_WHEN_IDLE) if facts.has_own_work else _VISIT_ENDS
    if facts.lasts_one_turn and facts.lock.is_same_session and not facts.expects_wake:
        return Answer(RELEASE, "its turn ended, on a shared server")
    return Answer(NOTHING)


def at_idle_visitor(*, has_task: bool, is_being_woken: bool) -> Answer:
    """Decide whether to release the home when the keeper finds its visitor between turns."""
    if has_task or is_being_woken:
        return Answer(NOTHING)
    return Answer(RELEASE, "the visitor's turn and tasks ended")


def at_end(facts: Facts) -> Answer:
    """Decide whether to release the home when a session ends."""
    if facts.process_goes_on:
        return Answer(NOTHING, "the process goes on with another session")
    if not facts.lock.is_own_process:
        return Answer(NOTHING, "not the owner's process")
    if facts.has_later_session:
        return Answer(NOTHING, "an earlier session of the owner's process")
    return Answer(RELEASE, "the session ended")
