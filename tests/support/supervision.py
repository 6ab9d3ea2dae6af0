"""What the tests of tasks and wakes share, on top of `world`."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from fmlock.state import hook_log, pid_files, store, wakes
from tests.support import eventually

# Prints its pid and that of a descendant in a session of its own, whose parent is gone. Both ignore SIGTERM.
STUBBORN_TREE = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.closerange(3, 100)
if os.fork() == 0:
    os.setsid()
    if os.fork():
        os._exit(0)
with open(sys.argv[1], "a") as file:
    file.write(f"{os.getpid()}\\n")
time.sleep(600)
"""


class Latch:
    """`command` runs until `open` gives it something to print."""

    def __init__(self, world):
        self.path = world.scratch_name()
        os.mkfifo(self.path)
        self.command = ["cat", self.path]
        self._descriptor = None

    def _connect(self):
        try:
            return os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    def reached(self):
        self._descriptor = self._descriptor or eventually(self._connect, "the command starts")

    def open(self, text=""):
        self.reached()
        os.write(self._descriptor, text.encode())
        os.close(self._descriptor)
        self._descriptor = None


class Tree:
    """`command` is a STUBBORN_TREE."""

    def __init__(self, world):
        self._file = Path(world.scratch_name())
        self._file.touch()
        self.command = [sys.executable, "-IS", "-c", STUBBORN_TREE, str(self._file)]

    def pids(self):
        eventually(lambda: self._file.read_text().count("\n") >= 2, "the tree starts")
        return [int(word) for word in self._file.read_text().split()]


def step(table, command, **keys):
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in {"command": command, **keys}.items()]
    return "\n".join([f"[[{table}]]", *lines, ""])


def report(world, name, *lines):
    """Act as another program: make sure that the task exists, and append to its status."""
    os.makedirs(world.state.root, exist_ok=True)
    if not os.path.exists(world.state.task_meta(name)):
        Path(world.state.task_meta(name)).write_text("window=1\n")
    with open(world.state.task_status(name), "a") as file:
        file.write("".join(line + "\n" for line in lines))


def start_task(session, name="job", *options):
    latch = Latch(session.world)
    started = session.fmlock("run", "--name", name, *options, "--", *latch.command)
    assert started.status == 0, started
    latch.reached()  # until then its runner makes files, which would stop a removal of the folder
    return latch


def has_ended(world, name):
    paths = Path(world.state.task_status(name)), Path(world.state.finished_status(name))
    return any(path.exists() for path in paths)


def watcher_pid(world):
    watcher = pid_files.read(world.open_home(), world.state.watcher)
    return watcher and watcher.process.pid


def arm(session, *arguments, **payload):
    """An auto-arm that has become the watcher."""
    hook = session.start_hook("auto-arm", *arguments, **payload)
    eventually(lambda: watcher_pid(session.world) == hook.pid or hook.done, "auto-arm watches")
    assert not hook.done, hook.result()
    return hook


def listens(process):
    """Has this keeper or watcher had its first look, and gone to sleep?"""
    with suppress(FileNotFoundError, ProcessLookupError, psutil.NoSuchProcess):
        opened = [os.readlink(each) for each in Path(f"/proc/{process.pid}/fd").iterdir()]
        return "anon_inode:inotify" in opened and process.status() == "sleeping"


def rests(watcher):
    """Are the looks over that its own changes set off? A removal that meets a look can fail."""
    before = listens(watcher) and watcher.num_ctx_switches()
    time.sleep(0.2)
    return listens(watcher) and watcher.num_ctx_switches() == before


def wake_of(hook):
    result = hook.result()
    assert (result.status, result.out) == (2, ""), result
    return result.err


def take_turn(session, wake):
    """What Claude Code does with a wake, up to the Stop hooks."""
    assert session.hook("prompt", prompt=f"<task-notification>{wake}").silent


def why(world, hook="auto-arm"):
    trace = hook_log.read(world.open_home(), hook)
    return str(trace) if trace else ""


def undelivered(world):
    return wakes.pending(world.open_home())


@contextmanager
def changing_record(world):
    with world.open_home().mutex() as held, store.transaction(held) as record:
        yield record


def stored_wakes(state):
    """The wakes and handoff notes in that state directory, as JSON."""
    path = Path(state, ".record")
    record = json.loads(path.read_text()) if path.exists() else {"wakes": [], "handoffs": []}
    return record["wakes"] + [each["note"] for each in record["handoffs"]]


def waiting_pids(world):
    """Of the commands that are on record as waiting for a result."""
    return [each.process.pid for each in store.read(world.open_home()).waiters]


def suspend(pid):
    process = psutil.Process(pid)
    process.suspend()
    eventually(lambda: process.status() == psutil.STATUS_STOPPED)


def suspend_outside_mutex(world, pid):
    with world.open_home().mutex():
        suspend(pid)


def own_mounts():
    """For `through=`: a session that can mount without anyone else seeing it."""
    wrapper = ("unshare", "-rm")
    if not shutil.which("unshare") or subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs unprivileged mount namespaces")
    return wrapper
