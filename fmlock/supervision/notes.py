"""Attributed messages: from anyone to the owner, and from the owner to its successor."""

from fmlock.core import structured
from fmlock.core.text import one_line
from fmlock.core.values import Snapshot
from fmlock.errors import Busy, Misuse
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock
from fmlock.supervision import wakes
from fmlock.supervision.activity import QUEUED
from fmlock.system.files import DRAFT_SUFFIX

MAX_NOTE_CHARACTERS = 3000
MAX_HANDOFFS = 100


def _new(home: Home, heading: str, author: str, text: str) -> wakes.Wake:
    if not text.strip():
        raise Misuse("the note is empty")
    if len(text) > MAX_NOTE_CHARACTERS:
        raise Misuse(
            f"the note is over the limit of {MAX_NOTE_CHARACTERS:,} characters",
            "Put it in a file and name that.",
        )
    return wakes.new(home, wakes.NOTE, author, f"{heading} {one_line(author)}.", text)


def leave_for_owner(home: Home, author: str, text: str) -> wakes.Wake:
    """If nobody owns the home, it waits for whoever does next."""
    note = _new(home, "Note from", author, text)
    with home.mutex():
        if wakes.is_full(home):
            raise Busy(f"{wakes.MAX_QUEUED} wakes are waiting for the owner already", "The note was not stored.")
        wakes.enqueue(home, note)
    return note


def leave_for_successor(home: Home, snapshot: Snapshot, author: str, text: str) -> wakes.Wake:
    note = _new(home, "Handoff note from an earlier owner,", author, text)
    with Lock(home).fenced(snapshot):
        if len(home.files.names(home.state.handoffs)) >= MAX_HANDOFFS:
            raise Busy(f"{MAX_HANDOFFS} handoff notes are waiting already", "The note was not stored.")
        home.files.make_directory(home.state.handoffs)
        home.files.publish(home.state.handoff(f"{note.id}.{snapshot.tenure.nonce}"), structured.dumps(note).encode())
    return note


def waiting_handoffs(home: Home) -> list[wakes.Wake]:
    found = (wakes.load(home, home.state.handoff(name), name.partition(".")[0]) for name in _handoff_names(home))
    return sorted((note for note in found if note), key=lambda note: note.at)


def inherit(home: Home, snapshot: Snapshot) -> None:
    """Queue the notes that earlier tenures left. One rename moves each, so none is lost or doubled."""
    with Lock(home).fenced(snapshot):
        home.files.make_directory(home.state.wakes)
        for name in _handoff_names(home):
            id, _, nonce = name.partition(".")
            if nonce != snapshot.tenure.nonce:
                home.files.rename(home.state.handoff(name), home.state.wake(f"{id}.{QUEUED}"))


def _handoff_names(home: Home) -> list[str]:
    return [name for name in home.files.names(home.state.handoffs) if not name.endswith(DRAFT_SUFFIX)]
