"""How long an outside watcher's report waits. It may refire for ever, and each wake costs the user a turn.

A streak is its wakes since a task last said something new or the user last prompted. A report that waits stays queued.
"""

import zlib
from contextlib import suppress

from attrs import frozen

from fmlock.core import codec
from fmlock.errors import StateError
from fmlock.home import Home, LockedHome, activity, notices

FIRST_SECONDS = 60.0
# The same words wake this often in a streak, each time after twice the wait.
MAX_REPEATS = 6
# Words that differ, as by a counter, wake at once this often, and this often in all.
FREE_WAKES, MAX_WAKES = 5, 24
# Between two prompts, however the tasks move: the watcher may be what writes their status.
MAX_UNPROMPTED = 200
_STATUS_BYTES = 1024
_KEY = "outside streak"


@frozen(slots=False)
class Streak:
    statuses: int  # a checksum of how the tasks stood
    reports: tuple[int, ...] = ()  # a checksum of each wake's words
    since: float = 0.0  # when the wake before the newest was due
    wait: float = 0.0  # after that, for the newest
    before: int = 0  # the wakes of earlier streaks since the user's last prompt

    @property
    def spare(self) -> int:
        """How many more wakes like the newest may follow it. Below 0 it is itself held until the streak ends."""
        repeats = self.reports[:-1].count(self.reports[-1]) if self.reports else 0
        return min(
            MAX_REPEATS - repeats, MAX_WAKES - len(self.reports), MAX_UNPROMPTED - self.before - len(self.reports)
        )


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _current(home: Home) -> Streak:
    statuses = _checksum([(name, _last_line(home, name)) for name in activity.task_names(home)])
    try:
        stored = codec.loads(str(notices.recall(home).get(_KEY)), Streak)
    except ValueError:
        return Streak(statuses)
    return stored if stored.statuses == statuses else Streak(statuses, before=stored.before + len(stored.reports))


def _last_line(home: Home, task: str) -> list[bytes]:
    with suppress(StateError):
        return home.files.read_end(home.state.task_status(task), _STATUS_BYTES).splitlines()[-1:]
    return []


def count(home: LockedHome, text: str, *, joins: bool) -> Streak:
    """`joins` says that the last report is still queued. The two are then one wake, due when the sooner is."""
    old, now, report = _current(home), home.system.now(), _checksum(text)
    joins = joins and bool(old.reports)
    earlier = old.reports[:-1] if joins else old.reports
    level = min(max(earlier.count(report), len(earlier) + 1 - FREE_WAKES), MAX_REPEATS)
    wait = FIRST_SECONDS * 2 ** (level - 1) if level > 0 else 0.0
    since = old.since if joins else min(old.since + old.wait, now)
    new = Streak(old.statuses, (*earlier, report), max(since, now - wait), wait, old.before)
    if joins and (old.spare < 0, old.wait) <= (new.spare < 0, new.wait):
        return old
    notices.remember(home, _KEY, codec.dumps(new))
    return new


def seconds_held(home: Home) -> float:
    """For the report that is queued."""
    streak, now = _current(home), home.system.now()
    if streak.spare < 0:
        return float("inf")
    return max(0.0, streak.since + streak.wait - now) if streak.since <= now else 0.0  # or the clock has stepped back


def end_streak(home: Home) -> None:
    if notices.recall(home).get(_KEY):
        with home.mutex() as held:
            notices.remember(held, _KEY, "")
