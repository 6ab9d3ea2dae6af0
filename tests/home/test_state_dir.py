"""One injected StateDir holds, and names, every file."""

import sys
from pathlib import Path

import pytest

from fmlock.home.state_dir import StateDir
from tests.support import eventually
from tests.support.world import CHECKOUT

SETTINGS = """
firstmate = true
notify = "true"
[[startup]]
command = "echo local"
[[network]]
command = "until [ -e ../go ]; do sleep 0.05; done"
mutates = true
"""


@pytest.mark.real
def test_every_file_of_a_whole_session_lands_in_the_injected_root_and_has_a_name(world):
    state, seen = StateDir(world.root / "injected"), set()
    world.settings(SETTINGS)
    place = ("--state-dir", state.root)

    def everything():
        per_user = [
            str(world.user / ".local/state/fmlock" / name) for name in ("homes", "records", "tasks", "hooks-seen")
        ]
        return {path for path in world.root.rglob("*") if not str(path).startswith((state.root, *per_user))}

    def look(result=None):
        assert result is None or result.status in (0, 2), result
        seen.update(map(str, Path(state.root).rglob("*")))
        return result

    (world.root / "go").touch()
    outside = everything()
    (world.root / "go").unlink()
    owner, reader = world.claude(), world.claude()
    Path(state.root).mkdir()
    Path(state.lock).write_text(f"{owner.pid}\n")
    look(owner.hook("session-start", *place))
    eventually(lambda: Path(state.lease).exists() and Path(state.firstmate_claim).exists())
    look(reader.hook("session-start", *place))
    (world.root / "go").touch()
    look(owner.fmlock(*place, "startup", "wait"))
    look(owner.fmlock(*place, "run", "--name", "slow", "--", "sh", "-c", "echo; sleep 600"))
    look(owner.fmlock(*place, "run", "--", "echo", "quick"))
    Path(state.task_meta("theirs")).touch()
    Path(state.task_status("theirs")).write_text("blocked: why\n")
    look(reader.fmlock(*place, "note", "to the owner"))
    look(owner.fmlock(*place, "note", "to my successor"))
    assert look(owner.hook("turn-end", *place)).status == 2
    wake = look(owner.hook("auto-arm", *place))
    look(owner.hook("prompt", *place, prompt=wake.err))
    Path(state.task_meta("theirs")).unlink()
    look(owner.fmlock(*place, "tasks", "cancel", "slow"))
    look(owner.fmlock(*place, "away", "on"))
    look(reader.fmlock(*place, "acquire", "--queue"))
    Path(state.sidecar).write_text("torn")
    look(reader.fmlock(*place, "takeover", "--yes"))
    look(reader.hook("session-end", *place, reason="other"))

    assert [path for path in seen if not state.names(path)] == []
    assert everything() == outside
    # The other way round, so that a file added to StateDir gets a step above. Named locks have a root of their own.
    fixed = {path for path in map(str, vars(state).values()) if path.startswith(state.root + "/.")}
    with_several_homes = {state.queue_watchers, state.landings, state.last_landing}
    assert fixed - seen == {state.ignore, state.clean_guard, state.firstmate_worker, state.queues, *with_several_homes}


@pytest.mark.parametrize("name", ["stray", ".lock.other", "host-sessions/1.txt", "../.lock", ".network/x"])
def test_a_stray_file_has_no_name(tmp_path, name):
    assert not StateDir(tmp_path).names(tmp_path / name)


def test_the_state_directory_keeps_itself_out_of_git(world):
    world.terminal.run("git", "init", "-q")
    world.owner()
    assert world.terminal.run("git", "status", "--porcelain").silent


@pytest.mark.slow
@pytest.mark.real
def test_the_suite_run_by_an_agent_neither_sees_nor_touches_it(world):
    owner = world.owner()
    before = world.files()
    chosen = ["tests/hooks/test_session_life.py", "tests/home/test_locating.py"]
    chosen += ["tests/lock/test_identity.py::test_variables_alone_make_no_session"]
    env = {"FM_STATE_OVERRIDE": world.state.root, "FM_HOME": world.home, "CLAUDE_PROJECT_DIR": world.home}
    options = ["-q", "-p", "no:cacheprovider", f"--basetemp={world.home}/tmp"]
    inner = owner.run(sys.executable, "-m", "pytest", *options, *(CHECKOUT / each for each in chosen), env=env)
    assert inner.status == 0 and "passed" in inner.out, inner
    assert world.files() == before
