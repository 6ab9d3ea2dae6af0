"""The tour, and the detours that only real tools can show."""

import json
import re

import attrs
import pytest

from tests.hooks.turns import idle_owner, reader
from tests.tours.projects import NPM, PIP, PROJECTS, PYTHON, UV, Project
from tests.tours.tools import GITS
from tests.tours.trip import Trip

pytestmark = [pytest.mark.real, pytest.mark.tour]


@pytest.mark.parametrize("git", GITS)
@pytest.mark.parametrize("name", PROJECTS)
def test_a_bad_commit_is_refused_a_good_one_lands_and_nothing_is_left(world, name, git):
    trip = Trip(world, project := PROJECTS[name], git)
    before, tree = trip.surroundings, trip.worktree("topic")
    trip.commit(trip.main, "echo one > meanwhile", "meanwhile")
    trip.commit(tree, project.bad, "bad")
    tip, refused = trip.tip, trip.fmlock("land", "--json", cwd=tree)
    assert (refused.status, refused.json.get("error"), trip.tip) == (1, "CheckFailed", tip), refused

    trip.sh("git reset -q --hard @~; git submodule -q update", tree)
    trip.commit(tree, project.good, "good")
    landed = trip.fmlock("land", cwd=tree)
    assert landed.status == 0 and f"`{project.check}` passed" in landed.out, landed
    assert trip.sh("git rev-parse main~") == tip and trip.sh("git rev-parse HEAD", tree) == trip.tip
    assert trip.sh("git status --porcelain") == trip.sh("git status --porcelain", tree) == ""
    trip.sh(project.after)
    trip.require_fresh_clone_to_pass()

    trip.run("sh", "-c", f". .venv/bin/activate; {project.check}" if project.venv else project.check, cwd=tree)
    pruned = trip.fmlock("worktree", "--prune", "--json").json
    assert [each["reason"] for each in pruned if each["branch"] == "topic"] == [""] and not tree.exists()
    assert trip.surroundings == before
    trip.commit(trip.main, "rm -f ~/hooks; echo two > meanwhile", "later")
    assert (world.user / "hooks").exists() == ("hooks" in project.after)


def follow_the_cure(trip, refusal):
    line, command = re.search(r"put `(.*?)` under `\[worktree\]`.* to run: (.*)", refusal.err).groups()
    with (trip.main / ".fmlock/config.toml").open("a") as file:
        file.write(line + "\n")
    trip.sh(f"{command} --yes")


WITHOUT_SET_UP = {
    "pip": PIP,
    "pip with its venv included": attrs.evolve(PROJECTS["pip with its venv included"], check=".venv/bin/pytest -q"),
    "a venv outside": attrs.evolve(
        PIP, install="python3 -m venv ../venv; ../venv/bin/pip install -qe . pytest", venv="../venv"
    ),
    "uv": attrs.evolve(UV, check="pytest -q"),
    "npm": NPM,
}


@pytest.mark.parametrize("name", WITHOUT_SET_UP)
def test_without_a_set_up_nothing_lands_and_the_cure_works(world, name):
    trip = Trip(world, project := attrs.evolve(WITHOUT_SET_UP[name], setup=""), "newest")
    trip.commit(tree := trip.worktree("topic"), project.bad, "bad")
    tip, refusal = trip.tip, trip.fmlock("land", cwd=tree)
    assert refusal.status == 1 and "ommit a fix" not in refusal.err, refusal
    follow_the_cure(trip, refusal)
    assert trip.fmlock("land", "--json", cwd=tree).json["error"] == "CheckFailed" and trip.tip == tip
    trip.commit(tree, f"git reset -q --hard @~; {project.good}", "good")
    assert "passed" in trip.fmlock("land", cwd=tree).out


def test_an_editable_install_in_the_users_own_python_stops_the_landing(world):
    install = "python3 -m pip install -q --user -e . pytest"
    project = attrs.evolve(PIP, install=install, setup="", check="python3 -m pytest -q", venv="")
    trip = Trip(world, project, "newest")
    trip.commit(tree := trip.worktree("topic"), project.bad, "bad")
    refusal = trip.fmlock("land", "--json", cwd=tree).json
    assert refusal["error"] == "NotIsolated" and f"has {trip.main}" in refusal["message"]
    trip.settle(setup=PIP.setup)
    assert trip.fmlock("land", "--json", cwd=tree).json["error"] == "CheckFailed"


def test_a_kept_venv_does_not_hide_a_dependency_that_was_dropped(world):
    trip = Trip(world, PIP, "newest")
    trip.settle(setup=PIP.setup, more='keep = [".venv"]')
    trip.commit(tree := trip.worktree("topic"), PIP.good, "good")
    assert "the creation of .venv" in trip.fmlock("land", cwd=tree).err
    trip.commit(tree, PIP.good, "more")
    warm = trip.fmlock("land", cwd=tree)
    assert warm.status == 0 and "the creation of .venv" not in warm.err
    (tree / "pyproject.toml").write_text(PYTHON["pyproject.toml"].replace('["six"]', "[]"))
    trip.commit(tree, "true", "drop")
    assert "ERROR tests/test_shop.py" in trip.fmlock("land", cwd=tree).err


def test_uv_does_not_use_the_wheel_of_an_earlier_landing(world):
    project = attrs.evolve(UV, setup="uv sync -q --no-editable", check="pytest -q")
    trip = Trip(world, project, "newest")
    trip.commit(tree := trip.worktree("topic"), project.good, "good")
    assert trip.fmlock("land", cwd=tree).status == 0
    trip.commit(tree, project.bad, "bad")
    assert trip.fmlock("land", "--json", cwd=tree).json["error"] == "CheckFailed"


def test_a_set_up_that_links_its_package_leaves_the_users_link_alone(world):
    package = json.dumps({"name": "shop", "version": "1.0.0", "bin": {"shop": "shop"}, "scripts": {"test": "shop"}})
    install = "chmod +x shop; npm config set prefix ~/npm; npm link"
    project = Project(
        {"package.json": package, "shop": "#!/bin/sh\n"}, install=install, setup="npm link", check="npm test"
    )
    trip = Trip(world, project, "newest")
    trip.variables["PATH"] = f"{world.user}/npm/bin:{world.terminal.env['PATH']}"
    trip.commit(tree := trip.worktree("topic"), "echo false >> shop", "bad")
    assert trip.fmlock("land", "--json", cwd=tree).json["error"] == "CheckFailed"
    assert (world.user / "npm/bin/shop").resolve() == trip.main / "shop"


@pytest.mark.parametrize("name", ["reftable", "as a submodule", "a separate git folder"])
def test_the_owner_is_waited_for_and_its_branch_and_stash_are_its_own(world, name):
    trip = Trip(world, project := PROJECTS[name], "newest")
    world.home = trip.main
    trip.commit(tree := trip.worktree("topic"), project.good, "good")
    trip.sh("echo unsaved > docs/notes; git stash -q")
    owner, other = world.owner(trip.main), world.owner(tree)
    owner.hook("prompt", prompt="go")
    assert trip.fmlock("land", "--wait", "0", cwd=tree).status == 4
    assert other.bash("git stash drop").decision == "ask"
    assert other.bash("git update-ref refs/heads/main HEAD").decision == "deny"
    assert [each["branch"] for each in trip.fmlock("status", "--all", "--json").json["projects"][0]["worktrees"]] == [
        "main",
        "topic",
    ]


def test_a_save_runs_no_hook_from_the_configuration(world):
    layout = "git config hook.no.command false; git config hook.no.event reference-transaction"
    trip = Trip(world, attrs.evolve(PROJECTS["a remote"], layout=layout), "newest")
    idle_owner(world)
    (trip.main / "draft").write_text("unsaved")
    assert "Saved the uncommitted work in 1 file" in reader(world).hook("prompt", prompt="fmlock takeover").notice
