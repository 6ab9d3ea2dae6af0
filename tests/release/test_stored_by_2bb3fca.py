"""Format 1 with saves, turns and worktree records opens whole. freeze.py says what fixtures/2bb3fca.json holds.

Its files keep their times and so grow older. No test may depend on how old they are.
"""

import json
import os
import shutil

import pytest

from tests.release import frozen
from tests.release.agents import AGENTS, Agent, started
from tests.release.reports import assert_kept
from tests.support.commands import git
from tests.support.firstmate import FILES

pytestmark = [pytest.mark.real, pytest.mark.slow]

FIXTURE = frozen.load("2bb3fca")


@pytest.fixture
def stored(world):
    frozen.thaw(FIXTURE["files"], world.root)
    return world


def fmlock(world, folder, *arguments):
    done = world.terminal.fmlock(*arguments, "--json", cwd=world.root / folder)
    assert done.status == 0, done
    return done.json


def assert_each_once(texts, told):
    assert {text: told.count(text) for text in texts} == dict.fromkeys(texts, 1), told


@pytest.mark.parametrize("view", frozen.VIEWS)
def test_it_reads_as_the_release_read_it(world, view):
    names = frozen.thaw(FIXTURE["files"], world.root, host=frozen.VIEWS[view])
    # The changelog's upgrade step. The release hid this scratch checkout, which is now a worktree like any other.
    git(world, "worktree", "remove", "--force", "fmlock-landing", cwd=world.root / "cut")
    for asked, answer in FIXTURE[view].items():
        folder, _, command = asked.partition(": ")
        assert_kept(json.loads(names.show(json.dumps(answer))), fmlock(world, folder, *command.split()), asked)


def test_a_successor_inherits_everything_once(stored):
    successor = Agent(stored)
    told = successor.begin() + successor.prompt()
    results = ("| compiled", "| sent twice", "| sent and not shown", "| blocked: need a key", '"running"')
    assert_each_once(("| hello from startup", "| from a person", "| for my successor", *results), told)
    assert "already heard" not in told and "cleaned up" not in told
    assert "Left uncommitted by claude (pid" in told and "| new.sh" in told
    status = stored.status()
    assert (status["owner"]["generation"], status["queue"], status["handover"]) == (3, [], "idle")
    assert not successor.is_denied()
    assert started(stored).is_denied(tool_name="Bash", tool_input={"command": "git log"})


def test_results_that_only_the_ledger_still_has_arrive(stored):
    shutil.rmtree(stored.home / ".fmlock/state")
    told = Agent(stored).begin()
    assert_each_once(('Task "built" failed', 'Task "sent" done', 'Task "running"'), told)
    assert '"told"' not in told


def test_saves_come_back_byte_for_byte(stored):
    broken = stored.home / ".worktrees/broken"
    for folder in (stored.home, broken):
        git(stored, "reset", "-q", "--hard", cwd=folder)
        git(stored, "clean", "-qf", cwd=folder)
        (save,) = fmlock(stored, folder, "saved", "list")
        fmlock(stored, folder, "saved", "restore", save["id"])
    restored = [path.read_text() for path in (stored.home / "a.txt", stored.home / "new.sh", broken / "bug")]
    assert restored == ["unsaved\n", "true\n", "half mended\n"]
    assert os.access(stored.home / "new.sh", os.X_OK)


def test_worktrees_land_through_the_approved_check_and_are_pruned(stored):
    search, broken = (stored.home / ".worktrees" / name for name in ("search", "broken"))
    found = fmlock(stored, "project", "worktree", "search")
    assert [found[key] for key in ("path", "target", "created", "ready")] == [str(search), "main", False, True]
    (search / "draft.txt").unlink()
    assert fmlock(stored, search, "land")["files"] == ["search.txt"]
    git(stored, "commit", "-qam", "half", cwd=broken)
    refused = stored.terminal.fmlock("land", "--json", cwd=broken).json
    assert refused["error"] == "CheckFailed" and "found a bug" in refused["output"]
    removed = [each["branch"] for each in fmlock(stored, "project", "worktree", "--prune") if each["removed"]]
    assert removed == ["landed", "search"]


def test_a_landing_that_was_killed_is_undone_and_can_be_repeated(stored):
    cut = stored.root / "cut"
    owner = Agent(stored, folder=cut)
    owner.begin()
    assert not owner.is_denied()
    assert git(stored, "status", "--porcelain", cwd=cut).out.splitlines() == [" M a.txt", "?? .fmlock/"]
    owner.end()
    assert fmlock(stored, "cut/.worktrees/halved", "land")["files"] == ["halved.txt"]
    assert [(cut / name).read_text() for name in ("a.txt", "whole.txt")] == ["unsaved\n", "whole\n"]
    assert_each_once(["| in a start digest"], Agent(stored, folder=cut / ".worktrees/whole", settings_in=cut).begin())


def test_a_dead_lease_and_a_dead_named_lock_are_in_nobodys_way(stored):
    plain = stored.root / "plain"
    assert stored.terminal.fmlock("exec", "--name=build", "--wait=0", "--", "echo", "mine", cwd=plain).out == "mine\n"
    assert stored.status(plain)["away"]
    fmlock(stored, "plain", "away", "off")
    owner = Agent(stored, folder=plain)
    assert_each_once(["| never sent"], owner.begin())
    assert not owner.is_denied()


def test_firstmates_scripts_and_the_hooks_share_the_lock_still(stored):
    mate = Agent(stored, folder=stored.root / "crew")
    assert mate.process.run("bin/fm-lock.sh").out == f"lock acquired: harness pid {mate.process.pid}\n"
    assert_each_once(["| ran beside firstmate"], mate.begin())
    assert started(stored, folder=stored.root / "crew").is_denied()


def test_a_subfolders_save_and_a_berths_task_are_found(stored):
    part = stored.root / "whole/part"
    git(stored, "checkout", "-q", ".", cwd=part)
    (save,) = fmlock(stored, part, "saved", "list")
    fmlock(stored, part, "saved", "restore", save["id"])
    assert (part / "a.txt").read_text() == "left by one\n"
    shutil.rmtree(part / "berth")
    session, berth = stored.claude().at(part), ("--home", part, "--state-dir", part / "berth")
    assert 'Task "berthed"' in session.hook("session-start", *berth, source="startup").context


def test_each_agents_hooks_run_through_the_releases_launcher(stored):
    agents = [Agent(stored, name) for name in AGENTS]
    for place, owner in enumerate(agents):
        owner.begin()
        owner.prompt()
        assert [each.is_denied() for each in agents[place:]] == [each is not owner for each in agents[place:]]
        owner.end()


def test_uninstall_finds_every_project_and_restores_what_was_there(stored):
    assert stored.terminal.fmlock("uninstall", "--force", cwd=stored.user).status == 0
    assert [json.loads((each / ".gemini/settings.json").read_text()) for each in (stored.home, stored.user)] == [{}, {}]
    assert {name: (stored.root / "crew" / name).read_text() for name in FILES} == FILES
    left = [path for path in stored.root.rglob("*") if path.is_file() and b"fmlock/launcher" in path.read_bytes()]
    assert left == [stored.root / "team/.claude/settings.json"]  # it is the team's
