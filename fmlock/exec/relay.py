"""Passing each signal to a command exactly once. POSIX only.

The command stays in our process group, so that terminals, pipelines and job control treat it as they would without
fmlock. A signal to the group, such as Ctrl-C, therefore reaches it directly, and only one sent to our pid alone must
be passed on. Nothing in a signal says which it was, so an idle process in the group serves as a witness.
"""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from fmlock.core.values import SUSPENDED
from fmlock.system.machine import System

assert sys.platform != "win32"

_STOPPING = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
_RELAYED = (*_ENDING, *_STOPPING)
_AWAITED = (*_RELAYED, signal.SIGCHLD)


def raise_unhandled(number: int) -> None:
    """Take the signal's default action. For one that stops, this returns when the process is continued."""
    if number not in (signal.SIGKILL, signal.SIGSTOP):
        signal.signal(number, signal.SIG_DFL)
    blocked = signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _reset_signals() -> None:
    """Unblock all signals, and give the relayed ones their default action. Runs in the witness before its exec."""
    for number in _RELAYED:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


class _Witness:
    """An idle process in our group, which shows whether a signal was sent to the whole group.

    It is a `cat`, which echoes unless a signal has ended or stopped it. `pkill fmlock` does not match it.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):  # then every signal is passed on, since twice is better than never
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", "ulimit -c 0; exec cat"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                preexec_fn=_reset_signals,
            )

    def saw(self, number: int) -> bool:
        """Did this signal end or stop the witness too?

        The kernel signals a group's newest members first, so the witness gets the signal before we do.
        """
        process = self._process
        if not (process and process.stdin and process.stdout):
            return False
        with suppress(BrokenPipeError):
            process.stdin.write(b"?")
        for _ in range(200):
            if select.select([process.stdout], [], [], 0.01)[0]:
                return not process.stdout.read(1) and process.wait() == -number
            pid, status = os.waitpid(process.pid, os.WNOHANG | os.WUNTRACED)
            if pid and os.WIFSTOPPED(status):
                return os.WSTOPSIG(status) == number
            if pid:
                process.returncode = os.waitstatus_to_exitcode(status)
        return False

    def dismiss(self) -> None:
        if self._process:
            with self._process, suppress(PermissionError):  # then closing its input ends it
                self._process.kill()


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


class Relay:
    """Waits for a child process, passing our signals on to it and stopping when job control stops it.

    Once it is entered the signals stay blocked for good, so that a late one cannot interrupt the lock's release.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._asked_to_stop = False

    def __enter__(self) -> "Relay":
        signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
        self._witness = _Witness()
        return self

    def __exit__(self, *_: object) -> None:
        self._witness.dismiss()

    def wait(self) -> int:
        """Relay signals until the command ends. Returns its exit status, or the negative of the ending signal."""
        stopped_by = 0
        while True:
            pid, status = os.waitpid(self._pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
            if pid and (os.WIFEXITED(status) or os.WIFSIGNALED(status)):
                return os.waitstatus_to_exitcode(status)
            if pid:
                stopped_by = os.WSTOPSIG(status) if os.WIFSTOPPED(status) else 0
            elif set(signal.sigpending()) & set(_AWAITED) or not (stopped_by and self._should_stop(stopped_by)):
                self._pass_on(signal.sigwait(_AWAITED))
            else:
                stopped_by = self._stop_too(stopped_by)

    def _should_stop(self, number: int) -> bool:
        """Should this process stop too, given the signal that stopped the command?

        Only for job control. Whoever else stops the command by its pid will continue only that pid.
        """
        by_pid = number == signal.SIGSTOP and self._shares_our_group()
        return self._asked_to_stop or (not by_pid and _has_terminal())

    def _shares_our_group(self) -> bool:
        try:
            return os.getpgid(self._pid) == os.getpgrp()
        except OSError:
            return False

    def _pass_on(self, number: int) -> None:
        """Send the signal to the command, unless the command already got it as a member of our group."""
        if number == signal.SIGCHLD:
            return
        self._asked_to_stop |= number in _STOPPING
        to_group = self._witness.saw(number)
        if to_group and number in signal.sigpending():
            signal.sigwait([number])  # a second Ctrl-C, which the dead witness could not report
        spent, self._witness = self._witness, _Witness()
        spent.dismiss()
        with suppress(ProcessLookupError, PermissionError):  # it is ending, or has become another user's
            if not (to_group and self._shares_our_group()):
                os.kill(self._pid, number)

    def _stop_too(self, number: int) -> int:
        """Stop this process with the signal that stopped the command, and continue the command once we are continued.

        The command stops first, so that an editor restores the terminal before the shell takes it back. Returns
        `number` if the command is to stay stopped, and otherwise 0.
        """
        raise_unhandled(number)
        self._asked_to_stop = False
        # `fg` continues the whole group; `kill -CONT` on our pid leaves the command to us.
        with suppress(OSError):
            if System().processes.probe(self._pid)[0] == SUSPENDED:
                if set(signal.sigpending()) & set(_STOPPING):  # the user's next Ctrl-Z has overtaken us
                    return number
                os.kill(self._pid, signal.SIGCONT)
        return 0
