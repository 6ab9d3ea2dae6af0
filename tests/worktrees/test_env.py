"""`fmlock env`."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import FMLOCK, QUOTED_FMLOCK
from tests.support.imports import imported

PATH = "/usr/bin:/bin"


def venv_in(folder, *programs):
    (venv := folder / ".venv").joinpath("bin").mkdir(parents=True)
    (venv / "pyvenv.cfg").touch()
    for program in programs:
        (venv / "bin" / program).symlink_to(FMLOCK)
    return venv


def changes(shop, folder, *options, **env):
    result = shop.world.terminal.fmlock("env", "--json", *options, cwd=folder, env={"PATH": PATH, **env})
    assert (result.status, result.err) == (0, "")
    return result.json


def after_eval(shop, folder, script, **env):
    result = shop.world.terminal.run("sh", "-c", f'eval "$({QUOTED_FMLOCK} env)"; {script}', cwd=folder, env=env)
    assert not result.err, result
    return result.out


def test_a_worktree_gets_its_names_and_ports_and_nothing_else(shop):
    folder = shop.worktree("a")
    others = {"GIT_DIR": shop.main / ".git", "CLAUDE_PROJECT_DIR": shop.main, "FM_HOME": shop.world.user, "PORT": 3000}
    found = changes(shop, folder, **others)
    assert found.keys() == {"FMLOCK_PORT", "PORT", "FMLOCK_NAME", "FMLOCK_MAIN", "FMLOCK_BRANCH"}
    assert (found["FMLOCK_MAIN"], found["FMLOCK_BRANCH"], found["PORT"]) == (str(shop.main), "a", found["FMLOCK_PORT"])
    assert changes(shop, folder, **found) == {}
    assert changes(shop, folder, "--json") == found  # through click


def test_a_name_on_record_is_used(shop):
    folder = shop.worktree("a")
    (origin,) = (shop.main / ".git/worktrees/a").rglob("*origin*")
    origin.write_text(json.dumps({"name": "from_before"}))
    assert changes(shop, folder)["FMLOCK_NAME"] == "from_before"


def test_anywhere_else_it_prints_nothing(shop):
    broken, firstmates = shop.worktree("a"), shop.worktree("b")
    copy = shutil.copytree(firstmates, shop.worktrees / "copy")
    (broken / ".git").write_text("gitdir: /nowhere\n")
    for folder in (shop.main, shop.world.user, broken, copy):
        assert changes(shop, folder) == {}
        assert shop.world.terminal.fmlock("env", cwd=folder).silent
    assert changes(shop, firstmates, "--state-dir", shop.world.user) == {}
    assert changes(shop, firstmates, FM_HOME=firstmates) == {}
    shop.world.settings("firstmate = true\n")
    assert changes(shop, firstmates) == {}


@pytest.mark.real
def test_values_reach_the_shell_as_they_are(shop):
    shop.git("switch", "-c", branch := "it's-$(false)`false`é", at=(folder := shop.worktree("a")))
    assert after_eval(shop, folder, 'printf %s "$FMLOCK_BRANCH"') == branch
    shop.git("switch", "--detach", at=folder)
    assert after_eval(shop, folder, 'echo "${FMLOCK_BRANCH-unset}"', FMLOCK_BRANCH=branch) == "unset\n"


def test_the_main_checkouts_programs_give_way_to_the_worktrees(shop):
    folder, theirs = shop.worktree("a"), venv_in(shop.main)
    given = {"VIRTUAL_ENV": theirs, "PATH": f"{theirs}/bin:{shop.main}/node_modules/.bin:{PATH}"}
    found = changes(shop, folder, **given)
    assert (found["VIRTUAL_ENV"], found["PATH"]) == (None, f"{folder}/node_modules/.bin:{PATH}")
    own = venv_in(folder)
    found = changes(shop, folder, **given)
    assert (found["VIRTUAL_ENV"], found["PATH"]) == (str(own), f"{own}/bin:{folder}/node_modules/.bin:{PATH}")
    assert changes(shop, folder, **found) == {}
    assert changes(shop, folder, **found | {"PATH": PATH}) == {"PATH": f"{own}/bin:{PATH}"}


def test_a_link_to_the_main_checkouts_venv_is_not_activated(shop):
    (folder := shop.worktree("a")).joinpath(".venv").symlink_to(venv_in(shop.main))
    assert not changes(shop, folder).keys() & {"VIRTUAL_ENV", "PATH"}


def test_a_venv_outside_is_left_only_if_it_has_another_checkout_installed(shop):
    folder, outside = shop.worktree("a"), venv_in(shop.world.user)
    given = {"VIRTUAL_ENV": outside, "PATH": f"{outside}/bin:{PATH}"}
    assert not changes(shop, folder, **given).keys() & given.keys()
    (packages := outside / "lib/python3/site-packages").mkdir(parents=True)
    (packages / "shop.pth").write_text(f"{shop.main}\n")
    found = changes(shop, folder, **given)
    assert (found["VIRTUAL_ENV"], found["PATH"]) == (None, PATH)


@pytest.mark.real
@pytest.mark.parametrize("can_write", [True, False])
def test_fmlock_stays_on_the_path_when_it_is_in_the_main_checkouts_venv(shop, can_write):
    folder, theirs = shop.worktree("a"), venv_in(shop.main, "fmlock", "only-theirs")
    if not can_write:
        (shop.main / ".git/worktrees/a/fmlock-bin").touch()
    script = "fmlock env --json; command -v only-theirs"
    again, *theirs_found = after_eval(shop, folder, script, PATH=f"{theirs}/bin:{PATH}").splitlines()
    assert again == "{}" and [Path(each).name for each in theirs_found] == ([] if can_write else ["only-theirs"])


@pytest.mark.real
@pytest.mark.parametrize("has_own", [True, False])
def test_a_shell_that_gets_no_variables_is_told_how_to_leave_the_main_checkouts_venv(shop, has_own):
    folder, theirs = shop.worktree("a"), venv_in(shop.main, "fmlock")
    if has_own:
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    given, terminal = {"VIRTUAL_ENV": theirs, "PATH": f"{theirs}/bin:{PATH}"}, shop.world.terminal
    assert "active" not in terminal.fmlock("worktree", "a", cwd=shop.main).out
    assert "active" not in shop.world.claude().at(shop.main).fmlock("worktree", "a", env=given).out
    cure = re.search("Before Python runs there: `(.*)`", terminal.fmlock("worktree", "a", cwd=shop.main, env=given).out)
    after = terminal.run("sh", "-c", f'{cure[1]}; echo "$VIRTUAL_ENV"', cwd=folder, env=given)
    assert after.out.strip() == (str(folder / ".venv") if has_own else "")


@pytest.fixture(params=["bash", "zsh"])
def in_claude(request, shop):
    """Runs a command as Claude Code does: after the user's start-up files and the one from a session's start."""
    if not (program := shutil.which(request.param)):
        pytest.skip(f"needs {request.param}")
    file, venv = shop.world.user / "session-env.sh", venv_in(shop.main)
    shop.world.claude().at(shop.main).begin(env={"CLAUDE_ENV_FILE": file})

    def run(folder, command, start_up=":"):
        env = {"VIRTUAL_ENV": venv, "PATH": f"{venv}/bin:{PATH}"}
        show = 'show() { echo "${PORT-} ${VIRTUAL_ENV-} ${PATH%%:*}"; }'
        script = f'set -eu; {show}; {start_up}; . {file}; eval "$1"'
        result = shop.world.terminal.run(program, "-c", script, program, command, cwd=folder, env=env)
        assert (result.status, result.err) == (0, ""), result
        return result.out.splitlines()

    return run


@pytest.mark.real
def test_claudes_variables_follow_a_cd_there_and_back(shop, in_claude):
    first, second = shop.worktree("a"), shop.worktree("b")
    (first / "src").mkdir()
    a, b = (f"{changes(shop, each)['PORT']} {venv_in(each)} {each}/.venv/bin" for each in (first, second))
    main = f" {shop.main}/.venv {shop.main}/.venv/bin"
    tour = f"show; cd {first}/src && show; (cd {second}; show); show; cd {second} && show; cd {shop.main} && show"
    assert in_claude(shop.main, tour) == [main, a, b, a, b, main]
    assert in_claude(first, tour) == [a, a, b, a, b, main]


@pytest.mark.real
def test_claudes_cd_is_otherwise_the_usual_one(shop, in_claude):
    folder = shop.worktree("a")
    assert in_claude(shop.main, f'echo "$(cd {folder} && pwd)"; cd /nowhere 2>/dev/null || echo $?') == [
        str(folder),
        "1",
    ]
    assert in_claude(shop.main, f"export PORT=3000; cd {folder}; echo $PORT; cd /; echo $PORT") == ["3000", "3000"]
    assert in_claude(folder, "export FMLOCK_NAME=mine; mkdir src; cd src; echo $FMLOCK_NAME") == ["mine"]
    assert in_claude(shop.main, "cd /", start_up='cd() { echo "my own"; }') == ["my own"]


@pytest.mark.real
def test_they_follow_a_users_own_cd_function_too(shop, in_claude):
    folder = shop.worktree("a")
    there = f"{changes(shop, folder)['PORT']} {venv_in(folder)} {folder}/.venv/bin"
    own = 'cd() { builtin cd "$@" || return 7; echo "my own"; }; [ -z "${BASH-}" ] || export -f cd'
    assert in_claude(shop.main, f"cd {folder} && show", start_up=own) == ["my own", there]
    assert in_claude(shop.main, "cd /nowhere 2>/dev/null || echo $?", start_up=own) == ["7"]
    assert in_claude(shop.main, "bash -c 'cd / && pwd'", start_up=own)[-1] == "/"


@pytest.mark.real
def test_it_loads_nothing_costly(shop):
    changes(shop, folder := shop.worktree("a"))
    (folder / ".fmlock").mkdir(exist_ok=True)
    (session := shop.world.terminal.claude().at(folder)).env["PATH"] = PATH
    loaded = imported(session, "env")
    assert "fmlock.home.ports" in loaded and not loaded & {"click", "portalocker", "psutil"}
