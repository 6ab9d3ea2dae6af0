"""What an event does about ownership. `decide` says whose the lock is; `respond` says what to do about that.

Of an event's rows, the first whose facts all hold gives the action. A fact is asked for only when a row gets to it,
so the cheap ones come first. TAKE is a request: the lock decides again, under the mutex. A bound owner's prompt or
tool call moves nothing, and is no event here; nor is the start or end of a session that cannot be identified.
"""

from collections.abc import Callable
from typing import Literal

from attrs import frozen

from fmlock.core.literals import values_of

Event = Literal[
    "start", "prompt", "read", "write", "run", "MCP", "queued",
    "leave", "work to watch", "work ended", "turn end", "rest", "end",
]  # fmt: skip
START, PROMPT, READ, WRITE, RUN, MCP_WATCH, QUEUED = values_of(Event)[:7]
LEAVE, WORK_TO_WATCH, WORK_ENDED, TURN_END, AT_REST, END = values_of(Event)[7:]
Action = Literal[
    "take", "visit", "take over", "pass it on", "release", "release later",
    "nothing", "wait for a write", "read-only", "ask the user", "assist",
]  # fmt: skip
TAKE, VISIT, TAKE_OVER, PASS_ON, RELEASE, RELEASE_LATER, NOTHING, WAIT, READ_ONLY, ASK_USER, ASSIST = values_of(Action)

# Each fact, and how the manual words it.
FACTS = {
    "unbound_owner": "it owns a lock that another program wrote",
    "bound": "the lock is bound to it",
    "delegate": "it is the owner's delegate",
    "visitor": "it holds the home as a visitor",
    "outside": "the home is not the session's own",
    "owns_another": "it owns another home",
    "from_above": "the call removes or sweeps a folder that holds the home",
    "others_worktree": "it is a worktree that another open session asked for, or has left work in",
    "awaited": "a result waits for it there",
    "job_running": "a background job or sub-agent that it used there may be running",
    "own_work": "it has a task or a result there",
    "any_work": "a task or a wake is in flight there",
    "unsaved": "the checkout has uncommitted changes",
    "own_task": "a task of its own is running there",
    "being_woken": "it is being woken with a result",
    "own_process": "its own process holds the lock",
    "same_session": "it owns the project under this very id",
    "may_acquire": "it may acquire",
    "vacant": "there is no live owner",
    "no_usable_lock": "the lock is free or damaged",
    "first_write": 'the settings say `acquire = "first-write"`',
    "put_out": "`release --force` has just put it out",
    "spare": "it was started ahead of need",
    "firstmate": "it was set up with `init --firstmate`",
    "bystander": "it is a crewmate or a gate agent, and the home is firstmate's",
    "resumed": "it was resumed or forked",
    "compacted": "it was only compacted",
    "typed": "the user typed the prompt",
    "takeover": "the user typed `fmlock takeover` as the prompt",
    "planning": "it is in plan mode",
    "takes_turns": 'the settings say `handover = "idle"`',
    "movable": "a hook, a takeover or the queue gave the owner the lock, outside a firstmate home",
    "idle": "the owner is idle",
    "acquires": "the command would take the lock",
    "excusable": "an owner could do that unasked",
    "lasts_one_turn": "it is on a server that never says when a session ends",
    "expects_no_wake": "no wake will bring it another turn",
    "goes_on": "its process goes on with another session",
    "earlier_session": "its process has a later session",
}


SPARED = "another session still uses it"


@frozen(slots=False)
class Row:
    event: Event
    facts: str  # keys of FACTS, with spaces between
    action: Action
    reason: str = ""  # for the hook log, the journal or the user


TABLE = (
    Row(START, "delegate", ASSIST, "acts for the owner"),
    Row(START, "spare", NOTHING, "deferred to its first prompt, as for a spare session"),
    Row(START, "firstmate resumed vacant", NOTHING, "firstmate asks only a session without the lock to start up"),
    Row(START, "vacant first_write", WAIT, "waits for its first write"),
    Row(START, "compacted put_out", READ_ONLY),
    Row(START, "", TAKE),
    Row(PROMPT, "outside vacant awaited", VISIT),
    Row(PROMPT, "outside visitor own_work", NOTHING),
    Row(PROMPT, "outside visitor job_running", NOTHING),
    Row(PROMPT, "outside visitor", RELEASE, "the visitor's turn ended"),  # with no Stop, as when it is interrupted
    Row(PROMPT, "outside", NOTHING),
    Row(PROMPT, "takeover", TAKE_OVER),
    Row(PROMPT, "unbound_owner firstmate", TAKE),
    Row(PROMPT, "unbound_owner", NOTHING, "owner of a lock that another program wrote"),
    Row(PROMPT, "may_acquire put_out typed", TAKE),
    Row(PROMPT, "may_acquire put_out", READ_ONLY),
    Row(PROMPT, "vacant first_write", WAIT, "waits for its first write"),
    Row(PROMPT, "may_acquire", TAKE),
    Row(PROMPT, "", READ_ONLY),
    Row(READ, "", NOTHING),
    Row(WRITE, "planning acquires", ASK_USER, "in plan mode only the user may let a session take the project"),
    Row(WRITE, "planning", READ_ONLY),
    Row(WRITE, "may_acquire put_out acquires", ASK_USER, "only the user may let back a session that they put out"),
    Row(WRITE, "may_acquire put_out", READ_ONLY),
    Row(WRITE, "outside vacant from_above others_worktree", READ_ONLY, SPARED),
    Row(WRITE, "outside vacant from_above", NOTHING),
    Row(WRITE, "outside bystander", READ_ONLY),
    Row(WRITE, "outside vacant excusable", VISIT),
    Row(WRITE, "outside from_above", READ_ONLY),
    Row(WRITE, "outside excusable takes_turns movable idle", VISIT),
    Row(WRITE, "outside", READ_ONLY),
    Row(WRITE, "may_acquire excusable", TAKE),
    Row(WRITE, "excusable takes_turns movable idle", TAKE),
    Row(WRITE, "", READ_ONLY),
    Row(RUN, "may_acquire owns_another", VISIT),
    Row(RUN, "may_acquire", TAKE),
    Row(RUN, "", NOTHING),
    Row(MCP_WATCH, "", NOTHING),
    Row(QUEUED, "vacant", PASS_ON),
    Row(QUEUED, "takes_turns movable idle", PASS_ON),
    Row(QUEUED, "", NOTHING),
    Row(LEAVE, "any_work", RELEASE_LATER, "it has work in flight there"),
    Row(LEAVE, "unsaved", RELEASE_LATER, "it has uncommitted changes"),
    Row(LEAVE, "", RELEASE, "the session moved to another checkout"),
    Row(WORK_TO_WATCH, "delegate", READ_ONLY, "a delegate leaves the watching to the owner"),
    Row(WORK_TO_WATCH, "bound", NOTHING),
    Row(WORK_TO_WATCH, "outside", READ_ONLY, "no longer held"),
    Row(WORK_TO_WATCH, "no_usable_lock", READ_ONLY, "there is no lock, or it is damaged"),
    Row(WORK_TO_WATCH, "unbound_owner", TAKE),
    Row(WORK_TO_WATCH, "may_acquire", TAKE),
    Row(WORK_TO_WATCH, "", READ_ONLY, "not the owner, which is pid {pid}"),
    Row(WORK_ENDED, "visitor", NOTHING),
    Row(WORK_ENDED, "lasts_one_turn", RELEASE, "its last task ended, on a shared server"),
    Row(WORK_ENDED, "", NOTHING),
    Row(TURN_END, "outside visitor job_running", NOTHING),
    Row(TURN_END, "outside visitor own_work", RELEASE_LATER),
    Row(TURN_END, "outside visitor", RELEASE, "the visitor's turn ended"),
    Row(TURN_END, "lasts_one_turn same_session expects_no_wake", RELEASE, "its turn ended, on a shared server"),
    Row(TURN_END, "", NOTHING),
    Row(AT_REST, "own_task", NOTHING),
    Row(AT_REST, "being_woken", NOTHING),
    Row(AT_REST, "", RELEASE, "the visitor's turn and tasks ended"),
    Row(END, "goes_on", NOTHING, "the process goes on with another session"),
    Row(END, "own_process earlier_session", NOTHING, "an earlier session of the owner's process"),
    Row(END, "own_process", RELEASE, "the session ended"),
    Row(END, "", NOTHING, "not the owner's process"),
)


def respond(event: Event, holds: Callable[[str], object]) -> Row:
    return next(row for row in TABLE if row.event == event and all(map(holds, row.facts.split())))
