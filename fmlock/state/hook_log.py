"""Each hook's latest decision, so that `status` and `doctor` can say why it kept quiet. No decision reads it."""

from typing import Literal

from attrs import evolve, frozen

from fmlock.core.codec import Stored
from fmlock.core.literals import values_of
from fmlock.core.text import one_line
from fmlock.errors import StateError
from fmlock.home import Home

RunState = Literal["ok", "skipped", "failed"]
OK, SKIPPED, FAILED = values_of(RunState)
OWNER, NO_WORK = "owner", "nothing is in flight"  # the reasons that the fast path leaves too
NOTIFY = "notify"  # the name under which keeper/alarm.py logs, as if it were a hook
_CHARACTERS, _BYTES = 600, 8192


@frozen(slots=False)
class LastRun(Stored):
    """What a hook decided on its latest run, and why."""

    reason: str
    state: RunState = OK
    since: float = 0.0  # when the hook first gave this reason; the file's time

    def __str__(self) -> str:
        return f"failed: {self.reason}" if self.state == FAILED else self.reason


def encoded(reason: str, state: RunState = OK) -> bytes:
    """The bytes that `write` writes for this reason."""
    return LastRun(reason[:_CHARACTERS], state).to_bytes()


def write(home: Home, hook: str, reason: str, state: RunState = OK) -> None:
    """Record a hook's latest decision. It costs one read while the reason stays the same.

    The log is only a hint, so this never makes a hook fail and never creates a state directory.
    """
    files, path, data = home.files, home.state.hook_trace(hook), encoded(reason, state)
    try:
        earlier = files.read_part(path, 0, _BYTES)
        if not reason or earlier == data:
            return
        if earlier is None and files.info(home.state.root, follow=True):
            files.make_directory(home.state.hook_traces, parents=False)
        files.overwrite(path, data)
    except StateError:
        pass


def read(home: Home, hook: str) -> LastRun | None:
    """The hook's latest decision, or None if there is none or it cannot be read."""
    path = home.state.hook_trace(hook)
    try:
        data, found = home.files.read_part(path, 0, _BYTES), home.files.info(path)
    except StateError:
        return None
    if not (data and found):
        return None
    try:
        last = LastRun.from_json(data)
    except ValueError:
        return None
    return evolve(last, reason=one_line(last.reason, _CHARACTERS), since=found.modified)
