"""The process between fmlock and a user's command, which ends the command's whole tree when it must.

    _supervise UNTIL SWEEP KEEP COMMAND...

Standard input is a lifeline: it closes when the parent asks for a stop, and also when the parent is killed,
which is why this is a process of its own. Standard error carries the command's pid, then its outcome.
"""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from fmlock.core.literals import values_of
from fmlock.system.own_command import MARK

if sys.platform == "win32":
    from fmlock.system.windows_programs import prepare

if TYPE_CHECKING:
    from fmlock.system.trees import ProcessTree

How = Literal["exited", "timed-out", "stopped", "not-started"]
EXITED, TIMED_OUT, STOPPED, NOT_STARTED = values_of(How)
LINGERS = "lingers"
# Where orphans cannot be adopted, the command's processes are polled, at intervals that grow between these.
_FIRST_LOOK_SECONDS, _LOOK_SECONDS = 0.01, 0.5
_BRIEF_SECONDS = 0.2
_LEFTOVERS_GRACE_SECONDS = 1.0  # less than whoever ends this process gives it
_PR_SET_CHILD_SUBREAPER = 36


def _adopt_orphans() -> bool:
    """Become a subreaper, so that a descendant which detaches itself stays in our tree. False where that fails."""
    with suppress(ImportError, OSError):
        import ctypes  # noqa: PLC0415 - some builds of Python lack it

        return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return False


def _tree_of(leader: int, mark: str) -> "ProcessTree":
    from fmlock.system import tables, trees  # noqa: PLC0415 - slow to load, and a brief command needs none of it

    return trees.ProcessTree(tables.process_table(os.environ), root=os.getpid(), leader=leader, mark=mark)


def _start(command: list[str], keep: list[int]) -> subprocess.Popen[bytes]:
    if sys.platform == "win32":
        line, environ = prepare(command, os.environ)
        return subprocess.Popen(line, env=environ, stdin=subprocess.DEVNULL, stderr=1)
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=1, pass_fds=keep, start_new_session=True)


def _wait_for(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return child.wait()
    while True:
        pid, status = os.wait()  # reaps the adopted too
        if pid == child.pid:
            child.returncode = os.waitstatus_to_exitcode(status)
            return child.returncode


def _report(line: str) -> None:
    """Send a line to the parent, on standard error."""
    with suppress(OSError):  # the parent is gone
        os.write(2, line.encode("utf-8", "replace") + b"\n")


def main(arguments: list[str]) -> int:
    """Run the command until it exits, times out or is stopped, and report the outcome.

    SWEEP says what becomes of processes that outlive a command which exited: `sweep` ends them, `leave` leaves them,
    and `linger` keeps this process alive as long as they are. KEEP lists the descriptors that the command inherits.
    """
    until, sweep, keep, *command = arguments
    events: queue.SimpleQueue[str] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: events.put(STOPPED))
    adopts = _adopt_orphans()
    # The deadline is absolute, so a parent that was suspended past its lease starts nothing on waking.
    if time.monotonic() >= float(until):
        _report(TIMED_OUT)
        return 0
    try:
        child = _start(command, [int(each) for each in keep.split(",") if each])
    except OSError as error:
        _report(f"{NOT_STARTED} {command[0]!r}: {error.strerror}")
        return 0
    _report(str(child.pid))

    def watch_lifeline() -> None:
        os.read(0, 1)
        events.put(STOPPED)

    threading.Thread(target=watch_lifeline, daemon=True).start()
    threading.Thread(target=lambda: events.put(f"{EXITED} {_wait_for(child)}"), daemon=True).start()
    follows = not adopts and sys.platform != "win32"
    outcome = _await_event(events, min(float(until), time.monotonic() + _BRIEF_SECONDS), None) if adopts else TIMED_OUT
    if outcome.startswith(EXITED) and not _has_children():
        _report(outcome)
        return 0
    # Loaded now, since a long command may outlast this installation.
    tree = _tree_of(child.pid, "" if adopts else os.environ.get(MARK, ""))
    if outcome == TIMED_OUT:
        outcome = _await_event(events, float(until), tree.follow if follows else None)
    if sweep == "sweep" or not outcome.startswith(EXITED):
        tree.end()
    may_stay = sweep == "linger" and outcome.startswith(EXITED)
    stays = may_stay and (bool(tree.search()) if follows else adopts and _has_children())
    _report(f"{LINGERS}\n{outcome}" if stays else outcome)
    if stays:
        _detach_from_parent()
        if follows:
            _wait_for_leftovers(tree)
        else:
            _wait_for_adopted()
    return 0


def _await_event(events: queue.SimpleQueue[str], until: float, look: Callable[[], object] | None) -> str:
    """The next event, or TIMED_OUT at `until`. Meanwhile `look` is called at growing intervals."""
    pause = _FIRST_LOOK_SECONDS if look else threading.TIMEOUT_MAX
    while True:
        left = max(0.0, until - time.monotonic())
        with suppress(queue.Empty):
            return events.get(timeout=min(left, pause))
        if left <= pause:
            return TIMED_OUT
        if look:
            look()
            pause = min(1.5 * pause, _LOOK_SECONDS)


def _has_children() -> bool:
    """Reap the children that have ended, and say whether any is left."""
    if sys.platform == "win32":
        return False
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _detach_from_parent() -> None:
    """Leave the working directory and close the pipes to the parent, so that lingering holds nothing up."""
    os.chdir(os.sep)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def _wait_for_leftovers(tree: "ProcessTree") -> None:
    """Track what the command left running until all of it has ended.

    Only this process knows those processes, so a request to end it ends them too.
    """
    events: queue.SimpleQueue[str] = queue.SimpleQueue()
    signal.signal(signal.SIGTERM, lambda *_: events.put(STOPPED))
    while tree.follow():
        with suppress(queue.Empty):
            events.get(timeout=_LOOK_SECONDS)
            tree.end(_LEFTOVERS_GRACE_SECONDS)
            return


def _wait_for_adopted() -> None:
    """Stay until every adopted child has ended.

    A server that rewrites its title loses the mark, and is then found as a descendant of this process.
    """
    if sys.platform == "win32":
        return
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    with suppress(ChildProcessError):
        while True:
            os.wait()
