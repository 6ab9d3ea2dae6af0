"""What a watch is for, and how it ends. Both of its phases use these: see watcher.py."""

from attrs import frozen

from fmlock.agents.hooks import Waking
from fmlock.core.codec import Stored
from fmlock.core.values import ProcessRef, Snapshot
from fmlock.state.record import Ticket


@frozen(slots=False)
class WakeTarget(Stored):
    """The session to wake, and how."""

    standing: Snapshot | Ticket  # its tenure, or its place in the queue
    harness: str
    process: ProcessRef
    waking: Waking
    executable: str = ""
    until: float | None = None  # on the monotonic clock, shortly before the harness would end this hook without a word
    continued: bool = False  # a hook started or prolonged the turn that has just ended
    at_start: bool = False  # no turn has ended, and none may come to read the start digest
    outside: bool = False  # the home is not the session's own


@frozen(slots=False)
class WatchEnding:
    """How a watch ended: the `reason` for the hook log, and the text to `wake` the session with, if any."""

    reason: str
    wake: str = ""
    idle: bool = False  # nothing is left to wait for
    lost: bool = False  # the tenure is over
