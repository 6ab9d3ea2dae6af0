"""Getting wakes to the owner, and learning that they arrived. Every step is fenced by the owner's snapshot."""

from fmlock.core.values import Snapshot
from fmlock.errors import NotRegular, TooLarge
from fmlock.lock.home import Home
from fmlock.lock.lock import Lock
from fmlock.supervision import wakes
from fmlock.supervision.activity import BRIEFED, QUEUED, RESENT, SENT, SHOWN
from fmlock.supervision.collector import collect
from fmlock.supervision.wakes import Pending

UNDER_WAY = (SENT, RESENT)
_HOUR = 3600.0


def at_start(home: Home, snapshot: Snapshot, limit: int) -> str:
    """Everything undelivered, for the start digest: the conversation that was sent it may be gone."""
    nonce = snapshot.tenure.nonce
    with Lock(home).fenced(snapshot):
        collect(home)
        entries = wakes.pending(home, nonce)
        text, included = wakes.render(entries, limit)
        wakes.move(home, included, BRIEFED, nonce)
        wakes.move(home, entries[len(included) :], QUEUED, nonce)
    return text if included else ""


def begin_turn(home: Home, snapshot: Snapshot) -> None:
    """The digest is in the input of a turn that is beginning now."""
    nonce = snapshot.tenure.nonce
    with Lock(home).fenced(snapshot):
        wakes.move(home, [each for each in wakes.pending(home, nonce) if each.state == BRIEFED], SHOWN, nonce)


def at_prompt(home: Home, snapshot: Snapshot, prompt: str, limit: int) -> str:
    """Notes which wakes the prompt carries. A user's own prompt gets whatever is undelivered as context."""
    nonce = snapshot.tenure.nonce
    with Lock(home).fenced(snapshot):
        collect(home)
        entries = wakes.pending(home, nonce)
        carried = [entry for entry in entries if f"[{entry.wake.id}]" in prompt]
        briefed = [entry for entry in entries if entry.state == BRIEFED and entry not in carried]
        # One that is still SHOWN was in a turn that died, since any sign of life would have removed it.
        text, included = wakes.render([] if carried else [each for each in entries if each not in briefed], limit)
        wakes.move(home, carried + briefed + included, SHOWN, nonce)
    return text if included else ""


def confirm(home: Home, snapshot: Snapshot, *, continued_before: float | None = None) -> None:
    """A turn has run, so what was in its input is delivered.

    Not every harness shows a wake to the prompt hook. There the sign is the end of a turn that a hook
    prolonged; `continued_before` is when that end was reported, since a wake sent later was not in it.
    """
    with Lock(home).fenced(snapshot):
        arrived = [BRIEFED, SHOWN]
        if continued_before is not None and last_sent(home) < continued_before:
            arrived += UNDER_WAY
        wakes.remove(home, [each for each in wakes.pending(home, snapshot.tenure.nonce) if each.state in arrived])


def consume(home: Home, snapshot: Snapshot, kind: str, subject: str) -> None:
    """The owner has asked for this news itself, and needs no wake for it."""
    with Lock(home).fenced(snapshot):
        collect(home)
        entries = wakes.pending(home, snapshot.tenure.nonce)
        same = [each for each in entries if (each.wake.kind, each.wake.subject, each.state) == (kind, subject, QUEUED)]
        wakes.remove(home, same)


def send(home: Home, snapshot: Snapshot, entries: list[Pending], limit: int) -> str:
    """Under the fence: mark as many as fit as sent, and return the message."""
    text, included = wakes.render(entries, limit)
    # Counted first: if that fails nothing is sent, so no fault can lift the ceiling.
    times = [*_recent_sends(home), home.system.now()]
    home.files.publish(home.state.wake_times, "".join(f"{each!r}\n" for each in times).encode(), durable=False)
    for entry in included:
        wakes.move(home, [entry], SENT if entry.state == QUEUED else RESENT, snapshot.tenure.nonce)
    return text


def last_sent(home: Home) -> float:
    return max(_recent_sends(home), default=0.0)


def seconds_until_allowed(home: Home) -> float:
    """0 unless the hourly ceiling is reached."""
    times, ceiling = _recent_sends(home), home.settings.wakes_per_hour
    return times[-ceiling] + _HOUR - home.system.now() if len(times) >= ceiling else 0.0


def _recent_sends(home: Home) -> list[float]:
    now = home.system.now()
    try:
        times = [float(word) for word in (home.files.read(home.state.wake_times, 1 << 20) or b"").split()]
    except (ValueError, NotRegular, TooLarge):
        return []
    # A time in the future is from before a clock step, and must not silence the home until then.
    return sorted(each for each in times if now - _HOUR < each <= now + 1)
