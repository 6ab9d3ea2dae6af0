"""bin/fm-lock.sh, and sharing a state directory with firstmate's scripts."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from fmlock.home.state_dir import StateDir
from tests.lock.conftest import background
from tests.support.firstmate import claim, start_sweep
from tests.support.imports import imported
from tests.support.world import CHECKOUT

SCRIPT = CHECKOUT / "bin/fm-lock.sh"
READ_ONLY = "; operate read-only until resolved"


@pytest.fixture
def state(world):
    world.terminal.env["FM_HOME"] = world.home
    world.state = StateDir(world.home / "state")
    return world.state


def litter(state):
    return [name for name in os.listdir(state.root) if name.startswith(".lock.acquire")]


@pytest.mark.real
def test_the_script_gives_firstmates_messages_and_statuses(world, state):
    first, second = world.claude(), world.claude()
    assert first.run(SCRIPT, "status").out == "lock: free\n" and os.path.isdir(state.root)
    for arguments in ([], ["--help"]):
        acquired = first.run(SCRIPT, *arguments)
        assert (acquired.status, acquired.out) == (0, f"lock acquired: harness pid {first.pid}\n")
    assert second.run(SCRIPT, "status").out == f"lock: held by live harness pid {first.pid}\n"
    refused = second.run(SCRIPT)
    held = f"error: another live firstmate session holds the lock (pid {first.pid}){READ_ONLY}\n"
    assert (refused.status, refused.out, refused.err) == (1, "", held)
    first.kill()
    assert second.run(SCRIPT, "status").out == f"lock: stale (pid {first.pid} dead or not a harness)\n"
    assert second.run(SCRIPT).out == f"lock acquired: harness pid {second.pid}\n"
    assert litter(state) == []


@pytest.mark.real
def test_the_script_on_callers_that_it_cannot_identify(world, state):
    plain = world.terminal.run(SCRIPT)
    assert (plain.status, plain.err.splitlines()[0]) == (1, "error: cannot locate harness process in ancestry")
    nameless = background(world).run(SCRIPT, env={"CLAUDE_PID": None})
    assert nameless.status == 1 and nameless.err.startswith("error: cannot establish this session's lock identity")
    assert world.lock_pid is None


@pytest.mark.real
def test_the_script_on_bad_files(world, state):
    session = world.claude()
    Path(state.root).write_text("in the way")
    assert session.run(SCRIPT).err.startswith(
        f"error: cannot create session-lock state directory {state.root}{READ_ONLY}"
    )
    os.unlink(state.root)
    os.makedirs(state.lock)
    assert session.run(SCRIPT).err.startswith(f"error: session lock is not a regular file{READ_ONLY}")
    status = session.run(SCRIPT, "status")
    assert (status.status, status.out) == (0, "lock: unreadable\n")


@pytest.mark.real
@pytest.mark.parametrize("drop_in", [shutil.copy, os.symlink])
def test_the_script_has_firstmates_home_defaults(world, drop_in):
    copy = world.root / "firstmate"
    (copy / "bin").mkdir(parents=True)
    drop_in(SCRIPT, copy / "bin/fm-lock.sh")
    session, env = world.claude(), {}
    for variable, place, root in [
        (None, None, "firstmate/state"),
        ("FM_ROOT_OVERRIDE", "root", "root/state"),
        ("FM_HOME", "home", "home/state"),
        ("FM_STATE_OVERRIDE", "override", "override"),
    ]:
        env |= {variable: world.root / place} if variable else {}
        assert session.run(copy / "bin/fm-lock.sh", env=env).status == 0
        assert (world.root / root / ".lock").read_text() == f"{session.pid}\n"


def test_the_hyphen_sidecar_is_kept_true(world, state):
    session, sidecar = world.claude(), Path(state.firstmate_session)
    session.fmlock("acquire")
    assert sidecar.read_text() == f"{session.session}\n"
    untouched = sidecar.stat().st_ino
    session.fmlock("acquire")
    assert sidecar.stat().st_ino == untouched
    sidecar.write_text("another's\n")
    session.fmlock("acquire")
    assert sidecar.read_text() == f"{session.session}\n"
    session.use_session("cleared")
    session.begin("clear")
    assert sidecar.read_text() == "cleared\n"
    session.kill()
    assert world.agent("codex").fmlock("acquire").status == 0
    assert not sidecar.exists()


def test_only_a_firstmate_home_takes_the_claim(world):
    session = world.claude()
    claim(world.state.firstmate_claim, world.terminal.pid)
    assert session.fmlock("acquire").status == 0 and not os.path.exists(world.state.firstmate_session)
    world.settings("firstmate = true", trust=False)
    busy = session.fmlock("release")
    assert busy.status == 4 and f"pid {world.terminal.pid}" in busy.err
    assert world.lock_pid == session.pid


@pytest.mark.real
def test_their_startup_workers_long_hold_refuses_a_newcomer(world, state):
    start_sweep(world)
    refused = world.claude().run(SCRIPT)
    assert refused.status == 1 and refused.err.startswith(
        "error: the prior session's bounded startup sweep is finishing;"
    )


@pytest.mark.real
def test_the_owner_survives_a_clear_during_its_own_sweep(world, state):
    owner = world.claude()
    owner.run(SCRIPT)
    start_sweep(world)
    owner.use_session("cleared")
    assert owner.run(SCRIPT).out == f"lock acquired: harness pid {owner.pid}\n"
    assert world.status()["owner"]["session"] == "cleared"
    owner.kill()
    assert "sweep is finishing" in world.claude().run(SCRIPT).err


@pytest.mark.real
def test_a_reentering_acquire_takes_no_mutex(world, state):
    assert "portalocker" not in imported(world.owner(), "acquire")


@pytest.mark.parametrize("left", ["claim", "claim and steal", "steal", "nameless", "directory"])
def test_a_dead_claim_is_reclaimed(world, state, left):
    dead = world.agent("shell")
    dead.kill()
    if "claim" in left:
        claim(state.firstmate_claim, dead.pid)
    if "steal" in left:
        claim(state.firstmate_claim + ".steal", dead.pid)
    if left == "nameless":
        claim(state.firstmate_claim, None)
    if left == "directory":
        os.makedirs(state.firstmate_claim)
        Path(state.firstmate_claim, "pid").write_text(f"{dead.pid}\n")
    assert world.claude().fmlock("acquire").status == 0
    assert litter(state) == []


def test_a_regular_file_in_the_claims_place_is_an_error_and_no_hang(world, state):
    os.mkdir(state.root)
    Path(state.firstmate_claim).write_text("x")
    refused = world.claude().fmlock("acquire")
    assert refused.status == 4 and state.firstmate_claim in refused.err


# The claim's "create" and "release" steps as firstmate's format describes them, around one increment.
SCRIPTED_INCREMENTS = """
L=$1/.lock.acquire
for i in $(seq 40); do
  while :; do
    d=$(mktemp -d "$L.owner.XXXXXX"); echo $$ > "$d/pid"
    ln -sT "$d" "$L" 2>/dev/null && { [ -L "$L.steal" ] || break; rm "$L"; }
    rm -r "$d"; sleep 0.01
  done
  n=$(cat counter); echo $((n + 1)) > counter
  rm "$L"; rm -r "$d"
done
"""
FENCED_INCREMENTS = """
import pathlib, time
from fmlock.errors import Busy
from fmlock.agents import current_caller
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.system.machine import System
lock, counter, done = Lock(locate(System())), pathlib.Path("counter"), 0
snapshot = lock.snapshot(current_caller(System()))
while done < 40:
    try:
        with lock.fenced(snapshot):
            value = int(counter.read_text())
            time.sleep(0.002)
            counter.write_text(str(value + 1))
            done += 1
    except Busy:
        pass
"""


@pytest.mark.real
def test_scripts_and_fmlock_exclude_each_other(world, state):
    owner = world.owner()
    (world.home / "counter").write_text("0")
    workers = [owner.start("sh", "-c", SCRIPTED_INCREMENTS, "sh", state.root) for _ in range(2)]
    workers += [owner.start(sys.executable, "-c", FENCED_INCREMENTS) for _ in range(2)]
    assert [worker.result().status for worker in workers] == [0] * 4
    assert int((world.home / "counter").read_text()) == 160
