"""Attributed messages: from anyone to the owner, and from the owner to its successor."""

from contextlib import suppress
from typing import Literal

from attrs import frozen

from fmlock.core.codec import short_hash
from fmlock.core.identity import Caller
from fmlock.core.literals import values_of
from fmlock.core.text import one_line, quoted
from fmlock.core.values import DEAD, Snapshot
from fmlock.errors import Busy, Fenced, Misuse, StateError
from fmlock.home import Home
from fmlock.lock.lock import Lock
from fmlock.lock.reading import read_lock
from fmlock.state import activity, store, wakes
from fmlock.state.record import NOTE, QUEUED, Handoff, Wake
from fmlock.tasks import watch_state
from fmlock.wakes import delivery

MAX_NOTE_CHARACTERS = 3000
MAX_NOTE_LINES = 200  # each is quoted with a mark, and the whole must fit one start digest
MAX_HANDOFFS = 100
_SENDING_SECONDS = 10.0

# How a note travels, and what its author is told.
Way = Literal["woken", "rung", "next-turn", "next-prompt", "next-owner", "handoff"]
WOKEN, RUNG, NEXT_TURN, NEXT_PROMPT, NEXT_OWNER, HANDOFF = values_of(Way)
_PROSPECTS = {
    WOKEN: "The owner is being woken with it now.",
    RUNG: "The owner's agent has been asked to wake with it. Failing that, it gets the note at its next prompt.",
    NEXT_TURN: (
        "The owner is not being woken now. It gets the note at its next prompt, "
        "or at the end of a turn in progress if its agent can be woken."
    ),
    NEXT_PROMPT: "The owner is not being woken now, because {why}. It gets the note by its next prompt.",
    NEXT_OWNER: "No session can receive it now. The next one to take the project gets it in its start digest.",
    HANDOFF: "This session owns the project, so the next owner gets it in its start digest.",
}


@frozen(slots=False)
class SentNote:
    """What the author is told of a stored note: its id, and how it will reach its reader."""

    id: str
    author: str
    home: str
    delivery: Way
    message: str


def signature(harness: str, session: str, pid: int) -> str:
    """How a session is named as an author. Any part may be unknown."""
    return " ".join(filter(None, (harness, "session", session, f"(pid {pid})" if pid else "")))


def leave(home: Home, caller: Caller, author: str, text: str) -> SentNote:
    """Store a note: the owner's for its successor, and anyone else's for the owner.

    The caller decides which. `author` is only a label.
    """
    _check(text)
    author = one_line(author, 300)
    note, way, why = _hand_off(home, caller, author, text), HANDOFF, ""
    if note is None:
        note = wakes.new(home, NOTE, author, f"Note from {author}.", text)
        way, why = _queue(home, note)
    return SentNote(note.id, author, home.path, way, f"Note from {author} stored. {_PROSPECTS[way].format(why=why)}")


def _check(text: str) -> None:
    """Raise Misuse if the note is empty or too long."""
    if len(text) > MAX_NOTE_CHARACTERS:
        limit = f"{MAX_NOTE_CHARACTERS:,} characters"
    elif len(text.splitlines()) > MAX_NOTE_LINES:
        limit = f"{MAX_NOTE_LINES} lines"
    elif quoted(text, wakes.DETAIL_CHARACTERS):
        return
    else:
        raise Misuse("the note is empty")
    raise Misuse(f"the note is over the limit of {limit}", "Put it in a file and name that.")


def _queue(home: Home, note: Wake) -> tuple[Way, str]:
    """Queue the note as a wake. Returns how it will reach the owner, and for NEXT_PROMPT the reason for the delay."""
    with home.mutex() as held:
        if wakes.is_full(home):
            raise Busy(f"{wakes.MAX_QUEUED} wakes are waiting for the owner already", "The note was not stored.")
        view = read_lock(home)
        wakes.enqueue(held, note)
    if view.tenured is None or view.liveness == DEAD or view.tenured.visitor:
        return NEXT_OWNER, ""
    with suppress(StateError):  # the note is stored, and must not be reported as failed
        if activity.is_away(home):
            return NEXT_PROMPT, "away mode is on"
        if _is_sent(home, note, view.tenured.tenure.nonce):
            return WOKEN, ""
        if delivery.seconds_until_allowed(home):
            return NEXT_PROMPT, "the hourly ceiling on wakes is reached"
    return RUNG if watch_state.call_watcher(home) else NEXT_TURN, ""


def _is_sent(home: Home, note: Wake, nonce: str) -> bool:
    """Wait briefly for the watcher to send the note, and return whether it did.

    A live watcher is no proof, since it may be just about to exit.
    """
    for _ in home.system.tries(_SENDING_SECONDS, 0.02):
        # Check the watcher first: it sends and then exits, so one that is gone has sent all it will.
        may_send = watch_state.is_watched(home, nonce) and not delivery.seconds_until_allowed(home)
        if activity.wake_states(home, nonce).get(note.id) != QUEUED:
            return True
        if not may_send:
            break
    return False


def _hand_off(home: Home, caller: Caller, author: str, text: str) -> Wake | None:
    """Store the note for the next owner, and return it. None unless the caller owns the home."""
    if (snapshot := Lock(home).judge(caller).own_snapshot) is None:
        return None
    note = wakes.new(home, NOTE, author, f"Handoff note from an earlier owner, {author}.", text)
    try:
        with Lock(home).fenced(snapshot) as held, store.transaction(held) as record:
            if len(record.handoffs) >= MAX_HANDOFFS:
                raise Busy(f"{MAX_HANDOFFS} handoff notes are waiting already", "The note was not stored.")
            record.handoffs.append(Handoff(note, snapshot.tenure.nonce, _session_tag(snapshot)))
    except Fenced:
        return None  # the caller has just lost the home
    return note


def inherit(home: Home, snapshot: Snapshot) -> None:
    """Queue the notes that earlier owners left."""
    with Lock(home).fenced(snapshot) as held, store.transaction(held) as record:
        for each in list(record.handoffs):
            # A session that lets go between turns is not its own successor.
            if each.nonce != snapshot.tenure.nonce and each.session != _session_tag(snapshot):
                record.handoffs.remove(each)
                record.enqueue(each.note)


def _session_tag(snapshot: Snapshot) -> str:
    return short_hash(ascii((snapshot.anchor.pid, snapshot.anchor.start, snapshot.session)))
