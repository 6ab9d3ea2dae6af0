"""How long an outside watcher's report is held back. The watcher may refire for ever, and each wake costs a turn.

A streak is that watcher's wakes since a task last said something new or the user last prompted. A report that is held
back stays queued.
"""

import zlib
from contextlib import suppress

from fmlock.errors import StateError
from fmlock.home import Home, LockedHome
from fmlock.state import activity, store
from fmlock.state.record import WakeStreak

FIRST_SECONDS = 60.0
# The same report wakes at most this many more times in a streak, each time after twice the wait.
MAX_REPEATS = 6
# Reports that differ, as by a counter, wake FREE_WAKES times without a wait, and MAX_WAKES times in all.
FREE_WAKES, MAX_WAKES = 5, 24
# The limit between two prompts, even if tasks report news: the watcher itself may be writing their status.
MAX_UNPROMPTED = 200
_STATUS_BYTES = 1024


def wakes_left(streak: WakeStreak) -> int:
    """How many more wakes like the newest the streak allows.

    Below 0, the newest is itself held until the streak ends.
    """
    reports = streak.reports
    repeats = reports[:-1].count(reports[-1]) if reports else 0
    return min(MAX_REPEATS - repeats, MAX_WAKES - len(reports), MAX_UNPROMPTED - streak.before - len(reports))


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _current_streak(home: Home) -> WakeStreak:
    """The streak in progress. A new one begins when any task's last status line has changed."""
    statuses = _checksum([(name, _last_line(home, name)) for name in activity.task_names(home)])
    stored = store.read(home).streak or WakeStreak(statuses)
    return stored if stored.statuses == statuses else WakeStreak(statuses, before=stored.before + len(stored.reports))


def _last_line(home: Home, task: str) -> list[bytes]:
    with suppress(StateError):
        return home.files.read_end(home.state.task_status(task), _STATUS_BYTES).splitlines()[-1:]
    return []


def count(home: LockedHome, text: str, *, joins: bool) -> WakeStreak:
    """Add a report to the streak, work out how long it must wait, and return the streak.

    `joins` says that the last report is still queued. The two are then one wake, due when the sooner is.
    """
    old, now, report = _current_streak(home), home.system.now(), _checksum(text)
    joins = joins and bool(old.reports)
    earlier = old.reports[:-1] if joins else old.reports
    level = min(max(earlier.count(report), len(earlier) + 1 - FREE_WAKES), MAX_REPEATS)
    wait = FIRST_SECONDS * 2 ** (level - 1) if level > 0 else 0.0
    since = old.since if joins else min(old.since + old.wait, now)
    new = WakeStreak(old.statuses, (*earlier, report), max(since, now - wait), wait, old.before)
    if joins and (wakes_left(old) < 0, old.wait) <= (wakes_left(new) < 0, new.wait):
        return old
    with store.transaction(home) as record:
        record.streak = new
    return new


def seconds_held(home: Home) -> float:
    """How much longer the queued report must wait. Infinite if the streak allows no more wakes."""
    streak, now = _current_streak(home), home.system.now()
    if wakes_left(streak) < 0:
        return float("inf")
    return max(0.0, streak.since + streak.wait - now) if streak.since <= now else 0.0  # or the clock has stepped back


def end_streak(home: Home) -> None:
    if store.read(home).streak:
        with home.mutex() as held, store.transaction(held) as record:
            record.streak = None
