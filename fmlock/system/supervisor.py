"""The process between fmlock and a user's command, which ends the command's whole tree when it must.

    _warden UNTIL SWEEP KEEP COMMAND...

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
from contextlib import suppress

from fmlock.core.value import Literal, values_of
from fmlock.system import System
from fmlock.system.own_command import MARK

How = Literal["exited", "timed-out", "stopped", "not-started"]
EXITED, TIMED_OUT, STOPPED, NOT_STARTED = values_of(How)
LINGERS = "lingers"
_GRACE_SECONDS = 1.5
_SYSTEM = System()  # loaded now: an upgrade may come before the command has to be ended
_PR_SET_CHILD_SUBREAPER = 36


def end_tree(*, root: int = 0, group: int = 0, mark: str = "") -> None:
    """Ask, then force, to end: the descendants of `root`, the process group `group` and all who carry `mark`."""
    import psutil

    def living() -> list[psutil.Process]:
        found = []
        with suppress(psutil.Error):
            known.update(dict.fromkeys(psutil.Process(root).children(recursive=True) if root else ()))
        for pid in psutil.pids() if mark else ():
            with suppress(psutil.Error, OSError):
                if pid != os.getpid() and (process := psutil.Process(pid)).environ().get(MARK) == mark:
                    known.update(dict.fromkeys([process, *process.children(recursive=True)]))
        for process in known:
            with suppress(psutil.Error):
                if process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
                    found.append(process)
        return found

    def send(processes: list[psutil.Process], force: bool) -> None:
        # The group at once, then parents first: a shell that outlived its child would start its next command.
        grouped = group and sys.platform != "win32"
        with suppress(OSError):
            if grouped:
                os.killpg(group, signal.SIGKILL if force else signal.SIGTERM)
        for process in processes:
            with suppress(psutil.Error, OSError):
                if force:
                    process.kill()
                elif not (grouped and os.getpgid(process.pid) == group):  # a second request may read as "at once"
                    process.terminate()

    known: dict[psutil.Process, None] = {}  # in the order found
    send(living(), force=False)
    _SYSTEM.wait_until(lambda: not living(), _GRACE_SECONDS, 0.02)
    for _ in _SYSTEM.tries(_GRACE_SECONDS, 0.02):
        send(left := living(), force=True)
        if not left:
            return


def _adopt_orphans() -> bool:
    """So that a descendant which detaches itself is still in our tree."""
    with suppress(ImportError, OSError):
        import ctypes

        return sys.platform == "linux" and not ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    return False


def _wait_for(child: subprocess.Popen[bytes]) -> int:
    if sys.platform == "win32":
        return child.wait()
    while True:
        pid, status = os.wait()  # reaps the adopted too
        if pid == child.pid:
            child.returncode = os.waitstatus_to_exitcode(status)
            return child.returncode


def _report(line: str) -> None:
    with suppress(OSError):  # the parent is gone
        os.write(2, line.encode("utf-8", "replace") + b"\n")


def main(arguments: list[str]) -> int:
    until, sweep, keep, *command = arguments
    events: queue.SimpleQueue[str] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: events.put(STOPPED))
    mark = "" if _adopt_orphans() else os.environ.get(MARK, "")
    # The deadline is absolute, so a parent that was suspended past its lease starts nothing on waking.
    if time.monotonic() >= float(until):
        _report(TIMED_OUT)
        return 0
    try:
        descriptors = [int(each) for each in keep.split(",") if each]
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stderr=1, pass_fds=descriptors, start_new_session=True
        )
    except OSError as error:
        _report(f"{NOT_STARTED} {command[0]!r}: {error.strerror}")
        return 0
    _report(str(child.pid))

    def watch_lifeline() -> None:
        os.read(0, 1)
        events.put(STOPPED)

    threading.Thread(target=watch_lifeline, daemon=True).start()
    threading.Thread(target=lambda: events.put(f"{EXITED} {_wait_for(child)}"), daemon=True).start()
    try:
        outcome = events.get(timeout=max(0.0, min(float(until) - time.monotonic(), threading.TIMEOUT_MAX)))
    except queue.Empty:
        outcome = TIMED_OUT
    if sweep == "sweep" or not outcome.startswith(EXITED):
        end_tree(root=os.getpid(), group=child.pid, mark=mark)
    stays = sweep == "linger" and not mark and outcome.startswith(EXITED) and _has_children()
    _report(f"{LINGERS}\n" * stays + outcome)
    if stays:
        _outlast_children()
    return 0


def _has_children() -> bool:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _outlast_children() -> None:
    """A server that rewrites its title loses the mark, and is then found as a descendant of this process."""
    os.chdir(os.sep)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    with suppress(ChildProcessError):
        while True:
            os.wait()
