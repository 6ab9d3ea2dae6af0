"""Whether the state directory can be written, and whether its locks really exclude."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from fmlock.core.findings import OK, PROBLEM, WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.core.text import one_line
from fmlock.errors import FmlockError, StateError
from fmlock.home import Home
from fmlock.home.state_dir import StateDir
from fmlock.system.own_command import PACKAGE_PARENT

_MOVE = "Keep the state on a local disk: make the state directory a symlink to a folder there."
# Shared file systems. A lock probe on this machine says nothing about other machines that mount them.
_SHARED_KINDS = ("nfs", "cifs", "smb", "afp", "9p", "virtiofs", "vboxsf", "fuse.sshfs", "fuse.grpcfuse", "fakeowner")
_LEAST_FREE_BYTES = 1024 * 1024
_RIVAL_SECONDS = 30
_RIVAL = """import sys; sys.path.append(sys.argv[1])
from fmlock.system.kernel_locks import KernelLocks
print(flush=True); input()
print("admitted" if KernelLocks().try_lock(sys.argv[2]) else "excluded")"""


def check(home: Home, caller: Caller) -> Iterator[Finding]:
    """Check that the state directory is writable, has space, is on a local disk, and has locks that work."""
    # Where there is no state yet, the folder that will hold it is probed.
    root = next(filter(os.path.lexists, map(str, (Path(home.state.root), *Path(home.state.root).parents))))
    try:
        with ExitStack() as scratch:
            if not os.path.lexists(home.state.mutex):
                home = Home(home.path, StateDir(scratch.enter_context(TemporaryDirectory(dir=root))), home.system)
            excluded = _excludes_a_rival(home)
    except OSError as error:
        yield Finding(PROBLEM, "storage", f"{root} is not writable: {error.strerror}", "Correct that, or move it away.")
        return
    except StateError as error:
        yield Finding(PROBLEM, "storage", error.fact, f"{error.hint} {_MOVE}" if error.action == "lock" else error.hint)
        return
    if not excluded:
        yield Finding(PROBLEM, "storage", f"locks in {root} do not exclude, so two sessions could both own", _MOVE)
    elif not os.access(root, os.W_OK | os.X_OK):
        yield Finding(PROBLEM, "storage", f"{root} is not writable", "Correct its owner or permissions.")
    elif psutil.disk_usage(root).free < _LEAST_FREE_BYTES:
        yield Finding(PROBLEM, "storage", f"the disk that holds {root} is full", "Free some space.")
    elif (kind := _file_system(home.files.real_path(root))).startswith(_SHARED_KINDS):
        fact = f"locks work on this machine, but {root} is on {kind}, where another machine may not see them"
        yield Finding(WARNING, "storage", fact, f"Use this project from one machine only. Or: {_MOVE}")
    else:
        yield Finding(OK, "storage", f"{root} is writable, and its locks exclude")


def _excludes_a_rival(home: Home) -> bool:
    """Whether holding the home's mutex keeps a second process from taking it.

    The rival has to be another process, since some file systems let a process take its own lock twice.
    """
    pipe, command = subprocess.PIPE, [sys.executable, "-P", "-c", _RIVAL, PACKAGE_PARENT, home.state.mutex]
    try:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as rival:
            assert rival.stdout
            try:
                rival.stdout.readline()  # let the rival load first, so that the mutex is held only briefly
                with home.mutex():
                    answer, complaint = rival.communicate("\n", _RIVAL_SECONDS)
            finally:
                rival.kill()
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FmlockError(f"the lock probe did not run: {type(error).__name__}") from error
    if rival.returncode:
        raise FmlockError(f"the lock probe failed: {one_line(complaint[-200:])}", "Reinstall fmlock.")
    return answer.split()[-1:] == ["excluded"]


def _file_system(path: str) -> str:
    """The type of the file system that holds `path`, such as "ext4". Empty if unknown."""
    below = os.path.join(path, "")
    mounts = [each for each in psutil.disk_partitions(all=True) if below.startswith(os.path.join(each.mountpoint, ""))]
    return max(reversed(mounts), key=lambda each: len(each.mountpoint)).fstype if mounts else ""
