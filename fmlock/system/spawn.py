"""Starting fmlock's own background processes."""

import os
import subprocess
import sys
import threading
from collections.abc import Sequence

from fmlock.errors import FmlockError
from fmlock.system.own_command import MARK, own_process
from fmlock.system.trees import end_tree

# Kept so that a long-lived caller reaps them.
_children: list[subprocess.Popen[bytes]] = []
_READY_SECONDS = 3.0


class Spawner:
    """Starts and signals fmlock's background processes."""

    def detach(
        self,
        arguments: Sequence[str],
        *,
        keep: Sequence[int] = (),
        orphan: bool = False,
        folder: str = "",
        says_ready: bool = False,
    ) -> int:
        """Start `fmlock ARGUMENTS` in a session of its own, holding none of our streams, and return its pid.

        It inherits the descriptors in `keep`. A harness ends its descendants as it exits, so a caller that
        lives as long as the harness asks for an `orphan`. It starts in `folder`, and so can follow a rename of that.
        With `says_ready` it closes its output once it is ready, for `await_ready`.
        """
        null, cwd = subprocess.DEVNULL, folder if os.path.isdir(folder) else "/"
        argv, env = own_process(arguments, os.environ)
        env.pop(MARK, None)  # so that it is not ended with the task that started it
        out = subprocess.PIPE if says_ready else null
        _children[:] = [child for child in _children if child.poll() is None]
        try:
            if sys.platform == "win32":
                flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
                # Not in `folder`: on Windows nobody can rename or remove a folder that a process is in.
                child = subprocess.Popen(
                    argv, stdin=null, stdout=out, stderr=null, env=env, cwd=os.sep, creationflags=flags
                )
            elif orphan:
                launcher = ["/bin/sh", "-c", '"$@" >/dev/null & echo $!', "sh", *argv]
                return int(
                    subprocess.check_output(
                        launcher, stdin=null, stderr=null, env=env, cwd=cwd, pass_fds=keep, start_new_session=True
                    )
                )
            else:
                child = subprocess.Popen(
                    argv, stdin=null, stdout=out, stderr=null, env=env, cwd=cwd, pass_fds=keep, start_new_session=True
                )
        except (OSError, subprocess.CalledProcessError) as error:
            raise FmlockError(f"cannot start a background process: {error}") from error
        _children.append(child)
        return child.pid

    def await_ready(self) -> None:
        """Wait, but not for long, for each process that this one has started with `says_ready`."""
        for output in filter(None, (child.stdout for child in _children)):
            (reader := threading.Thread(target=os.read, args=(output.fileno(), 1), daemon=True)).start()
            reader.join(_READY_SECONDS)

    def signal(self, pid: int, number: int) -> None:
        """Send a signal. A process that has already ended is no error."""
        try:
            os.kill(pid, number)
        except ProcessLookupError:
            pass
        except OSError as error:
            if sys.platform == "win32":  # Windows has other errors for a process that has ended
                import psutil  # noqa: PLC0415 - slow to load

                if not psutil.pid_exists(pid):
                    return
            raise FmlockError(f"cannot signal pid {pid}: {error.strerror}") from error

    def end_marked(self, mark: str) -> None:
        """End the processes of the one command that was started with this mark."""
        end_tree(mark=mark)
