"""Every checkout of a project is a home of its own, with the project's settings and approvals."""

import shutil

import psutil
import pytest

from tests.support import eventually
from tests.support.commands import add_worktree, git, make_repository
from tests.support.supervision import rests, start_task, wake_of

STEP = '[[startup]]\ncommand = "echo {} in $PWD"\n'


@pytest.fixture(autouse=True)
def repository(world):
    make_repository(world)


def home_at(world, folder):
    status = world.status(folder)
    return None if status["state"] == "no home" else status["home"]


@pytest.mark.real
@pytest.mark.parametrize("place", ["../linked", ".claude/worktrees/x"])
def test_a_worktree_has_its_own_owner_tasks_and_wakes_and_git_sees_none_of_it(world, place):
    world.set_timeouts(guard=0)
    (world.home / ".git/info/exclude").write_text(".claude\n")
    main, linked = world.owner(), add_worktree(world, place)
    first, second = world.owner(linked), world.claude().at(linked)
    assert f"pid {first.pid}" in second.begin().context and second.bash("git clean -fd").decision == "deny"
    latch = start_task(first)
    assert second.fmlock("note", "hello").status == 0
    assert "hello" in first.hook("prompt", prompt="go").context and main.hook("prompt", prompt="go").silent
    first.hook("turn-end")
    latch.open("built")
    assert "built" in wake_of(first.start_hook("auto-arm")) and main.fmlock("tasks", "--json").json == []
    assert [git(world, "status", "--porcelain", "-uall", cwd=each).out for each in (world.home, linked)] == ["", ""]


@pytest.mark.real
def test_a_removed_worktree_leaves_nothing_behind(world):
    linked = add_worktree(world)
    session, index = world.owner(linked), world.user / ".local/state/fmlock/homes"
    start_task(session)
    watcher = session.start_hook("auto-arm")
    eventually(lambda: world.status(linked)["watched"] and rests(psutil.Process(watcher.pid)))
    git(world, "worktree", "remove", linked)
    assert watcher.result().status == 0
    eventually(lambda: not world.processes("_keeper"))
    assert session.at(world.root).hook("session-end", env={"CLAUDE_PROJECT_DIR": linked}, reason="other").silent
    late = world.terminal.fmlock("note", "--state-dir", linked / ".fmlock/state", "late")
    assert late.status == 4 and "no longer exists" in late.err
    git(world, "worktree", "prune")
    assert not linked.exists() and not any(str(linked) in path.read_text() for path in index.iterdir())


def test_a_worktree_runs_the_main_checkouts_settings_or_its_own_under_one_approval(world):
    world.settings(STEP.format("shared"))
    linked = add_worktree(world)

    def digest(folder):
        session = world.claude().at(folder)
        context = session.begin().context
        session.hook("session-end", reason="other")
        return context

    assert f"shared in {linked}" in digest(linked)
    (linked / ".fmlock/config.toml").write_text("# the same commands\n" + STEP.format("shared"))
    assert f"shared in {linked}" in digest(linked)
    (linked / ".fmlock/config.toml").write_text(STEP.format("own"))
    assert "not approved" in digest(linked)
    assert world.terminal.fmlock("trust", "--yes", cwd=linked).status == 0
    assert f"own in {linked}" in digest(linked) and f"shared in {world.home}" in digest(world.home)
    world.terminal.fmlock("trust", "--revoke", cwd=linked)
    assert "not approved" in digest(world.home)


def test_a_folder_that_only_claims_to_be_a_worktree_shares_no_approval(world):
    world.settings(STEP.format("ran"))
    copy = shutil.copytree(add_worktree(world), world.root / "copy")
    shutil.copytree(world.home / ".fmlock", copy / ".fmlock")
    assert "not approved" in world.claude().at(copy).begin().context


@pytest.mark.real
def test_a_submodule_belongs_to_the_home_around_it_and_another_repository_does_not(world):
    make_repository(world, library := world.root / "library")
    git(world, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "absorbed")
    for name in ("kept", "stranger"):
        git(world, "clone", "-q", library, name)
    git(world, "submodule", "add", "-q", library, "kept")
    found = [home_at(world, world.home / name) for name in ("absorbed", "kept", "stranger")]
    assert found == [str(world.home), str(world.home), None]
    assert world.owner().fmlock("run", "--", "true", cwd=world.home / "absorbed").status == 0


def test_a_project_in_a_subfolder_or_a_bare_repository_is_a_home_in_each_checkout(world):
    make_repository(world, mono := world.root / "mono")
    git(world, "clone", "-q", "--bare", mono, bare := world.root / "bare.git")
    for repository, name in ((mono, "w"), (bare, "one"), (bare, "two")):
        git(world, "worktree", "add", "-q", "--detach", world.root / name, cwd=repository)
    for folder in ("mono/app/.fmlock", "w/app/src", "one/.fmlock"):
        (world.root / folder).mkdir(parents=True)
    found = [home_at(world, world.root / name) for name in ("w/app/src", "w", "two")]
    assert found == [str(world.root / "w/app"), None, str(world.root / "two")]


def test_a_firstmate_homes_worktrees_are_not_homes(world):
    linked = add_worktree(world)
    crewmate = world.claude().at(linked)
    assert crewmate.write(linked / "a", env={"FM_HOME": world.home}).silent
    world.settings("firstmate = true")
    assert home_at(world, linked) is None and crewmate.begin().silent and not (linked / ".fmlock").exists()
