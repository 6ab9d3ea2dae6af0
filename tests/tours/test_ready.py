"""`init --yes` as all the set-up, and worktrees that the main checkout's real tools do not find."""

import json

import attrs
import pytest

from tests.tours.projects import NODE, NPM, PROJECTS, WORKSPACE
from tests.tours.trip import Trip

pytestmark = [pytest.mark.real, pytest.mark.tour]


def initialised(world, project):
    trip = Trip(world, project, "newest")
    (trip.main / ".fmlock/config.toml").unlink()
    trip.sh("echo .env >> .gitignore; git commit -qam ignore; echo KEY=secret > .env")
    assert trip.fmlock("init", "--yes").status == 0
    return trip


@pytest.mark.parametrize("name", ["uv", "npm workspaces"])
def test_the_proposals_refuse_a_bad_commit_and_land_a_good_one(world, name):
    trip = initialised(world, project := PROJECTS[name])
    trip.commit(tree := trip.worktree("topic"), project.bad, "bad")
    assert (tree / ".env").exists() and trip.fmlock("land", "--json", cwd=tree).json["error"] == "CheckFailed"
    trip.commit(tree, f"git reset -q --hard @~; {project.good}", "good")
    assert "passed" in trip.fmlock("land", cwd=tree).out


def test_the_main_checkouts_tools_find_nothing_of_a_worktree(world):
    package = WORKSPACE | {"version": "1.0.0", "scripts": {"test": "vitest run"}}
    trip = initialised(world, attrs.evolve(NPM, files=NODE | {"package.json": json.dumps(package)}))
    (unfinished := trip.worktree("topic") / "unfinished.test.js").write_text("throw new Error(42);\n")
    assert json.loads(trip.sh("npx vitest run --reporter=json"))["numTotalTestSuites"] == 1
    (packed,) = json.loads(trip.sh("npm pack --dry-run --json"))
    assert [each["path"] for each in packed["files"] if "topic" in each["path"] or ".env" in each["path"]] == []
    trip.sh("grep -rl 42 --include=*.test.js --exclude-dir=node_modules . | xargs sed -i s/42/43/")
    assert "42" in unfinished.read_text()


def test_huskys_hooks_run_in_a_worktree_that_has_had_no_set_up(world):
    trip = Trip(world, attrs.evolve(PROJECTS["husky"], setup=""), "newest")
    tree = trip.worktree("topic")
    (world.user / "hooks").unlink()
    trip.commit(tree, "echo more > src/more", "more")
    assert (world.user / "hooks").exists()
