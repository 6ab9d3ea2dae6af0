"""A user's command, whose process exists before it may run.

A lock is bound to that process and not to fmlock's, so killing fmlock cannot free the lock under a running
command. If fmlock dies before `run`, the command never starts.
"""

import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from fmlock.core.text import one_line
from fmlock.errors import FmlockError
from fmlock.system import quoting

NOT_RUNNABLE, NOT_FOUND = 126, 127


def shown(argv: Sequence[str]) -> str:
    """The command as one short line, for messages and records."""
    return one_line(quoting.command(argv), 120)


def _cannot_run(program: str, error: Exception) -> int:
    """Print why the program could not be started, and return the status that a shell would give."""
    missing = isinstance(error, FileNotFoundError | NotADirectoryError | ValueError)
    reason = error.strerror if isinstance(error, OSError) and not missing else "not found"
    if missing and os.path.isfile(program) and os.path.dirname(program):
        reason = "its interpreter was not found"
    print(f"fmlock: cannot run {one_line(program)!r}: {reason}", file=sys.stderr, flush=True)
    return NOT_FOUND if missing else NOT_RUNNABLE


if sys.platform == "win32":
    import subprocess

    import psutil

    from fmlock.system import windows_programs

    _CREATE_SUSPENDED = 0x4

    class PendingCommand:
        """A command whose process is created suspended, and is resumed by `run`."""

        def __init__(self, argv: Sequence[str], environ: Mapping[str, str]) -> None:
            try:
                line, environ = windows_programs.prepare(argv, environ)
                self._process = subprocess.Popen(line, env=environ, creationflags=_CREATE_SUSPENDED)
            except (OSError, ValueError) as error:
                raise SystemExit(_cannot_run(argv[0], error)) from None
            self.pid = self._process.pid

        def __enter__(self) -> "PendingCommand":
            return self

        def __exit__(self, *_: object) -> None:
            self._process.kill()

        def run(self) -> int:
            signal.signal(signal.SIGINT, lambda *_: None)  # the console gives Ctrl-C to the command as well
            psutil.Process(self.pid).resume()
            return self._process.wait()

    def become(argv: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
        """Run the command and exit with its status, since Windows cannot replace a process."""
        os._exit(PendingCommand(argv, environ).run())

    def exit_status(ending: int) -> int:
        return ending

else:
    from fmlock.exec.relay import Relay, raise_unhandled

    class PendingCommand:
        """A command whose process is forked at once, and waits on a pipe until `run`.

        As a context manager, it discards a command that was never run.
        """

        def __init__(self, argv: Sequence[str], environ: Mapping[str, str]) -> None:
            # If our caller ignores SIGCHLD, the kernel would discard the exit status.
            signal.signal(signal.SIGCHLD, lambda *_: None)
            self._ran = False
            try:
                waiting, self._go = os.pipe()
                self.pid = os.fork()
            except OSError as error:
                raise FmlockError(f"cannot start a process: {error.strerror}") from error
            if self.pid == 0:
                try:
                    os.close(self._go)
                    if os.read(waiting, 1):
                        become(argv, environ)
                finally:
                    os._exit(128 + signal.SIGINT)
            os.close(waiting)

        def __enter__(self) -> "PendingCommand":
            return self

        def __exit__(self, *_: object) -> None:
            os.close(self._go)
            if not self._ran:
                with suppress(PermissionError):  # in a sandbox that allows no signal, the closed pipe ends it
                    os.kill(self.pid, signal.SIGKILL)  # our unreaped child, so the pid is still its own
                    os.waitpid(self.pid, 0)

        def run(self) -> int:
            """Let the command start, and wait. Returns its exit status, or the negative of the signal that ended it."""
            with Relay(self.pid) as relay:
                self._ran = True
                with suppress(BrokenPipeError):  # it was killed while it waited, as its status will say
                    os.write(self._go, b"!")
                return relay.wait()

    def become(argv: Sequence[str], environ: Mapping[str, str]) -> NoReturn:
        """Replace this process with the command."""
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a command would inherit that
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(argv[0], list(argv), environ)
        except (OSError, ValueError) as error:
            os._exit(_cannot_run(argv[0], error if argv[0] else FileNotFoundError()))

    def exit_status(ending: int) -> int:
        """Turn the result of `PendingCommand.run` into our exit status, or die of the signal that ended the command.

        A shell stops a script when a command dies of Ctrl-C, but not when it exits with status 130.
        """
        if ending >= 0:
            return ending
        import resource  # noqa: PLC0415 - not on Windows

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # our core file would overwrite the command's
        raise_unhandled(-ending)
        return 128 - ending  # a container's first process cannot be killed from within
