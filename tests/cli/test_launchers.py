"""The launchers in bin/ that bear firstmate's names."""

import json
import os
import shutil

import pytest

from tests.support.commands import add_worktree, git
from tests.support.firstmate import make_checkout
from tests.support.supervision import step, stored_wakes, wake_of
from tests.support.world import CHECKOUT

pytestmark = [pytest.mark.real, pytest.mark.slow]

BIN = CHECKOUT / "bin"


def test_they_supervise_a_firstmate_home_with_no_other_hook(world):
    world.settings(step("network", "echo fetched", mutates=True))
    session, state = world.claude(), world.home / "state"
    session.env["FM_HOME"] = world.home

    def launch(name, *arguments, **payload):
        return session.start(BIN / name, *arguments, stdin=json.dumps({"session_id": session.session, **payload}))

    assert "this session owns" in launch("fm-sessionstart-run.sh", source="startup").result().context
    assert (state / ".lock").read_text() == f"{session.pid}\n"
    assert "| fetched" in launch("fm-startup-network.sh", "wait").result().out

    (state / "crew.meta").write_text("window=1\n")
    blocked = launch("fm-turnend-guard.sh", "--claude").result()
    assert blocked.status == 2 and "TURN WOULD END BLIND" in blocked.err
    watcher = launch("fm-claude-stop-autoarm.sh", stop_hook_active=True)
    assert launch("fm-turnend-guard.sh", "--claude", stop_hook_active=True).result().silent
    (state / "crew.status").write_text("done [at=1]: shipped\n")
    assert "| done: shipped" in wake_of(watcher)
    assert launch("fm-claude-stop-autoarm.sh", stop_hook_active=True).result().silent
    assert not stored_wakes(state) and (state / "crew.meta").exists()


def test_a_stop_launcher_whose_program_is_gone_neither_wakes_nor_blocks(world):
    session = world.claude()
    for name in ("fm-claude-stop-autoarm.sh", "fm-turnend-guard.sh"):
        result = session.run(shutil.copy(BIN / name, world.root), stdin="{}", env={"PATH": "/usr/bin:/bin"})
        assert result.status not in (0, 2) and "fmlock" in result.err


LAUNCHERS = {
    "fm-lock.sh": [],
    "fm-sessionstart-run.sh": [],
    "fm-sessionstart-nudge.sh": [],
    "fm-startup-network.sh": ["start", "--locked", "0"],
    "fm-claude-stop-autoarm.sh": [],
    "fm-turnend-guard.sh": ["--claude"],
}


@pytest.mark.parametrize("who", ["crewmate", "bad marker", "gate agent", "gate worktree"])
def test_they_are_inert_for_a_crewmate_and_a_gate_agent(world, who):
    world.settings(step("network", "touch ran"))
    root, state = make_checkout(world, world.home), world.home / "state"
    if who == "gate worktree":
        git(world, "clone", "-q", "--bare", root, bare := world.root / ".no-mistakes/repos/a.git")
        git(world, "worktree", "add", "-q", root := world.root / "gate", cwd=bare)
    elif who != "gate agent":
        root = add_worktree(world)
    if who in ("bad marker", "gate worktree"):
        (root / ".fm-secondmate-home").write_text("not/valid\n" if who == "bad marker" else "valid\n")
    state.mkdir()
    (state / "crew.meta").write_text("window=1\n")
    session = world.claude().at(root)
    session.env |= {"FM_HOME": world.home, "NO_MISTAKES_GATE": "1" if who == "gate agent" else None}
    for name, arguments in LAUNCHERS.items():
        result = session.run(shutil.copy(BIN / name, root / "bin"), *arguments, stdin="{}")
        assert result.silent if name != "fm-lock.sh" else (result.status == 1 and "read-only" in result.err), result
    assert os.listdir(state) == ["crew.meta"]


def test_a_secondmates_worktree_is_a_home(world):
    make_checkout(world, world.home)
    root = add_worktree(world)
    (root / ".fm-secondmate-home").write_text("sm-1\n")
    session = world.claude().at(root)
    assert (
        "this session owns"
        in session.run(shutil.copy(BIN / "fm-sessionstart-run.sh", root / "bin"), stdin="{}").context
    )
    assert (root / "state/.lock").read_text() == f"{session.pid}\n"


def test_they_take_the_arguments_of_firstmates_callers(world):
    world.settings(step("startup", "echo ran >> runs") + step("network", "echo swept | tee -a sweeps", mutates=True))
    owner, reader = world.claude(), world.claude()
    owner.env["FM_HOME"] = reader.env["FM_HOME"] = world.home
    for arguments in (["--source", "startup"], ["--source=clear"], ["--source", "reload"]):
        assert owner.run(BIN / "fm-sessionstart-run.sh", *arguments).out.startswith("fmlock: this session owns")
    assert (world.home / "runs").read_text() == "ran\n"
    network = BIN / "fm-startup-network.sh"
    assert owner.run(network, "start", "--locked", "1", "--harvest-pid", "1").silent
    for arguments in (["wait", "30"], ["harvest", "--pid", "1"], ["run", "--locked", "1"], ["report"]):
        assert "| swept" in owner.run(network, *arguments).out
    for session in (owner, reader):
        assert session.run(network, "run", "--locked", "0").status == 0
    assert (world.home / "sweeps").read_text() == "swept\n" * 2
    assert reader.run(network, "start", "--locked", "1").status == 1
    assert owner.run(network, "start", "--locked", "yes").status == 2
    for name, flag in (("fm-turnend-guard.sh", "--cursor"), ("fm-claude-stop-autoarm.sh", "--stop-failure")):
        assert owner.run(BIN / name, flag, stdin="{}").silent
