"""`run --until` with no `--timeout`, and a server that is not ready in time."""

import signal
import socket
import sys

import pytest

from fmlock.system import timeouts
from tests.support import eventually
from tests.support.supervision import Latch, undelivered
from tests.tasks.test_everyday_tasks import result_of
from tests.worktrees.repository import Repository

pytestmark = pytest.mark.real

SOON = {timeouts.VARIABLE: "server_ready=0.2"}
# Like `node --watch` or nodemon, it outlives the server that it starts.
WATCHER = """
import socket, sys, time
try:
    server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print("listening", flush=True)
except OSError:
    print("EADDRINUSE: waiting for file changes", flush=True)
time.sleep(600)
"""


def start(owner, *command):
    started = owner.fmlock("run", "--name", "dev", "--until", "listening", "--", *command, env=SOON)
    assert started.status == 0, started


def late(world, then):
    owner, latch = world.owner(), Latch(world)
    start(owner, "sh", "-c", f"cat {latch.path}; {then}")
    assert "not ready after" in result_of(owner) and owner.hook("turn-end").silent
    return owner, latch


def test_a_second_dev_server_whose_port_is_taken_wakes_the_agent_and_is_left_running(world):
    world.set_timeouts(server_ready=3)
    owner = world.owner()
    with socket.create_server(("127.0.0.1", 0)) as first:
        command = (sys.executable, "-IS", "-c", WATCHER, first.getsockname()[1])
        assert owner.fmlock("run", "--name", "dev", "--until", "listening", *command).status == 0
        wake = result_of(owner)
    assert all(each in wake for each in ("not ready after", "left running", "EADDRINUSE"))
    assert owner.hook("turn-end").silent and "failed, still running" in owner.fmlock("tasks").out
    waited = owner.fmlock("tasks", "wait", "dev")
    assert waited.status == 1 and "left running" in waited.out
    assert "is still running" in owner.fmlock("run", "--name", "dev", "true").err
    assert "cancel dev" in owner.hook("session-end", reason="other").err
    assert "task dev is still running" in world.terminal.fmlock("init", "--uninstall").out
    assert world.terminal.fmlock("tasks", "cancel", "dev").out == "task dev: cancelled\n"
    eventually(lambda: not world.processes("_task"))
    assert not world.processes(WATCHER) and undelivered(world) == []


def test_one_that_gets_ready_after_all_says_so_once(world):
    owner, latch = late(world, "echo listening; echo listening; sleep 600")
    latch.open()
    eventually(lambda: "done" in owner.fmlock("tasks").out)
    assert 'Task "dev" done: ready after' in result_of(owner) and owner.hook("turn-end").silent
    assert "done, still running" in owner.fmlock("tasks").out and owner.fmlock("tasks", "wait", "dev").status == 0
    assert owner.fmlock("tasks", "cancel", "dev").status == 0
    eventually(lambda: not world.processes("_task"))
    assert undelivered(world) == []


def test_one_that_ends_later_has_failed_whatever_its_status(world):
    owner, latch = late(world, "exit 0")
    latch.open("giving up")
    eventually(lambda: not world.processes("_task"))
    assert "failed: no longer running: exit 0" in (wake := result_of(owner)) and "giving up" in wake
    assert owner.hook("turn-end").silent and "still running" not in owner.fmlock("tasks").out


def test_a_timeout_is_the_only_limit_where_one_is_given(world):
    owner = world.owner()
    owner.fmlock("run", "--until", "listening", "--timeout", "1", "sleep", "600", env=SOON)
    assert "failed: timed out" in result_of(owner)
    eventually(lambda: not world.processes("_task"))


def test_its_worktree_is_not_pruned(world):
    repository = Repository(world)
    owner = world.owner(folder := repository.merged("a"))
    start(owner, "sleep", "600")
    assert "not ready after" in owner.fmlock("tasks", "wait", "dev").out
    assert owner.hook("turn-end").silent
    owner.hook("session-end", reason="other")
    owner.signal(signal.SIGKILL)
    assert "task dev is still running" in repository.prune()["a"] and folder.exists()
    assert repository.fmlock("tasks", "cancel", "dev", cwd=folder).status == 0
    eventually(lambda: not world.processes("_task"))
    assert repository.prune() == {"a": ""}
