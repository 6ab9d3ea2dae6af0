"""Every failure that fmlock reports on purpose. Each states a fact and the next step, and owns its exit status."""

from fmlock.core.values import Binding, Liveness, Snapshot


class FmlockError(Exception):
    """Base of all fmlock exceptions. `fact` says what is the case and `hint` what to do about it."""

    exit_status = 4

    def __init__(self, fact: str, hint: str = "") -> None:
        gap = "" if hint.startswith("\n") else " "  # a hint of several steps begins on a line of its own
        super().__init__(f"{fact}.{gap}{hint}" if hint else fact)
        self.fact = fact
        self.hint = hint.lstrip("\n")

    def __reduce__(self) -> tuple[object, ...]:
        # By default pickle calls the class with the message, which no subclass takes.
        return Exception.__new__, (type(self), *self.args), vars(self)


class NotOwner(FmlockError):
    """The caller does not own the home."""

    exit_status = 1


class Held(NotOwner):
    """Another session owns the home. `owner` is None when the lock records only a pid.

    `activity` is "idle" or "working", and `activity_seconds` how long that has been so, if known.
    """

    def __init__(
        self,
        fact: str,
        hint: str,
        *,
        pid: int,
        owner: Binding | None,
        liveness: Liveness,
        activity: str = "working",
        activity_seconds: float | None = None,
    ) -> None:
        super().__init__(fact, hint)
        self.pid = pid
        self.owner = owner
        self.liveness = liveness
        self.activity = activity
        self.activity_seconds = activity_seconds


class Damaged(NotOwner):
    """The lock's files are malformed or disagree, and whoever they name may be alive."""

    def __init__(self, fact: str, hint: str, *, pid: int) -> None:
        super().__init__(fact, hint)
        self.pid = pid


class Fenced(NotOwner):
    """The tenure in `snapshot` is over. `current` is the binding that holds the home now, if any."""

    def __init__(self, snapshot: Snapshot, current: Binding | None) -> None:
        now = f"pid {current.anchor.pid} owns it now" if current else "fmlock has no owner on record"
        super().__init__(f"pid {snapshot.anchor.pid}'s hold on the project is over: {now}", "Nothing was written.")
        self.snapshot = snapshot
        self.current = current


class Misuse(FmlockError):
    """The request makes no sense as given."""

    exit_status = 2


class NoHome(Misuse):
    """No home was named, and there is none at or above `start`."""

    def __init__(self, start: str) -> None:
        super().__init__(f"{start} is not inside an fmlock project", "Run `fmlock init` there, or pass --home.")
        self.start = start


class Unidentified(FmlockError):
    """The calling session cannot be told from others. `harness` is empty when no agent was found at all."""

    exit_status = 3

    def __init__(self, reason: str, hint: str = "", *, harness: str = "") -> None:
        hint = hint or "`fmlock whoami` shows what was examined."
        super().__init__(f"cannot establish this session's lock identity: {reason}", hint)
        self.reason = reason
        self.harness = harness


class Busy(FmlockError):
    """A time-limited operation is in the way; the same call can succeed later. `pid` is 0 when not known."""

    def __init__(self, fact: str, hint: str = "Try again in a moment.", *, pid: int = 0) -> None:
        super().__init__(fact, hint)
        self.pid = pid


class Leased(Busy):
    """A mutating step of the previous owner is still running."""


class StateError(FmlockError):
    """The file at `path` cannot be read or written. `action` is the verb that failed."""

    def __init__(self, action: str, path: str, reason: str, hint: str = "") -> None:
        hint = hint or "Check the directory's permissions and free space."
        super().__init__(f"cannot {action} {path}: {reason}", hint)
        self.action = action
        self.path = path
        self.reason = reason


class NotRegular(StateError):
    """A symlink, directory, pipe or device stands where a file belongs."""

    def __init__(self, path: str) -> None:
        super().__init__("use", path, "not a regular file", "It was left alone; move it away.")


class TooLarge(StateError):
    """The file is over the stated limit of `limit` bytes."""

    def __init__(self, path: str, limit: int) -> None:
        super().__init__("read", path, f"larger than the limit of {limit:,} bytes", "It was left alone.")
        self.limit = limit


class GitRefused(FmlockError):
    """Git failed or is missing. `fact` is git's own error message, and `hint` any command that git suggests."""
