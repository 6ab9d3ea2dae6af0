"""`fmlock worktree --prune` removes what has landed, and nobody's work."""

import os
import shutil
import signal

import pytest

from tests.support import FMLOCK
from tests.worktrees.repository import Repository, bare, pid_in


@pytest.fixture
def repo(world):
    return Repository(world)


def test_a_landed_worktree_goes_with_its_branch_and_its_build_output(repo):
    path = repo.worktree("fix/a")
    repo.commit(path)
    repo.commit(repo.root, "meanwhile")
    repo.sh("fmlock land; mkdir -p .env/lib; touch .env/pyvenv.cfg .env/lib/file; chmod 555 .env/*", path)
    assert "would remove  fix/a" in repo.fmlock("worktree", "--prune", "--dry-run").out and path.exists()
    assert repo.prune() == {"fix-a": ""}
    assert repo.branches == ["main"] and not path.parent.exists() and len(repo.sh("git worktree list").split("\n")) == 1
    assert repo.fmlock("worktree", "--prune").out == "There are no worktrees.\n"


def test_a_fresh_one_goes_only_by_name_and_the_main_checkout_never(repo):
    repo.make("a")
    assert "name it to remove it" in repo.prune()["a"]
    assert [repo.fmlock("worktree", "--prune", name).status for name in ("main", "none", "a")] == [1, 2, 0]
    assert repo.branches == ["main"]


WORK = {
    "commit": ("git commit -qm more --allow-empty", "main lacks 1 commit"),
    "detached": ("git switch -q --detach; git commit -qm more --allow-empty", "main lacks 1 commit"),
    "edit": ("echo more >> .gitignore", "uncommitted work: .gitignore"),
    "new": ("git config status.showUntrackedFiles no; touch notes", "uncommitted work: notes"),
    "clone": ("git init -q inner; touch inner/notes", "uncommitted work: inner/"),
    "assumed": ("git update-index --assume-unchanged assumed; echo more >> assumed", "uncommitted work: assumed"),
    "skipped": ("git update-index --skip-worktree skipped; echo more >> skipped", "uncommitted work: skipped"),
    "bisect": ("git bisect start", "a `git bisect` is under way"),
    "locked": ("git worktree lock .", "it is locked"),
    "secret": (
        "echo mine > .env; touch -t 200101010000 .env",
        "that is nowhere else: .env",
    ),
    "outer": ("git worktree add -q .worktrees/held", "it holds the worktree"),
    "base": ("fmlock worktree stacked", "another worktree lands on it"),
}


def test_none_with_work_in_it_goes_even_by_name(repo):
    repo.sh("echo .env > .worktreeinclude; touch .env")
    paths = {name: repo.merged(name) for name in [*WORK, "done"]}
    repo.sh("git update-index --assume-unchanged done", paths["done"])
    for name, (script, _) in WORK.items():
        repo.sh(script, paths[name])
    reasons = repo.prune()
    assert reasons["done"] == "" and [name for name, path in paths.items() if path.exists()] == list(WORK)
    for name, (_, reason) in WORK.items():
        assert reason in reasons[name]
    assert repo.fmlock("worktree", "--prune", "edit").status == 1


def test_one_stays_while_a_session_or_this_command_is_in_it(world, repo):
    owner = world.owner(path := repo.merged("a"))
    (other := world.claude().at(path)).begin()
    assert f"(pid {owner.pid}" in repo.prune("a")["a"]
    owner.kill()
    assert f"a session is open in it (pid {other.pid})" in repo.prune()["a"]
    other.kill()
    assert repo.prune(cwd=path) == {"a": "this command is running in it"}
    assert repo.prune() == {"a": ""}


@pytest.mark.real
def test_a_session_that_worked_in_it_from_outside_is_told_how_to_let_go(world, repo):
    path, session = repo.merged("a"), world.owner()
    assert not session.write(path / "a").decision
    command = session.fmlock("worktree", "--prune").out.partition("run: ")[2]
    assert not session.bash(command).decision and session.run("sh", "-c", command).status == 0
    assert session.fmlock("worktree", "--prune", "a").status == 0 and not path.exists() and session.owns


def test_a_branch_that_fmlock_did_not_make_stays(repo):
    repo.sh("git branch release; git branch develop")
    repo.make("release")
    repo.sh("git switch -q develop", repo.worktree("a"))
    assert repo.prune("release") == {"release": ""} and repo.prune("a") == {"a": ""}
    assert repo.branches == ["a", "develop", "main", "release"]


def test_one_of_claudes_own_is_found_as_it_is_and_goes_once_it_has_landed(repo):
    repo.set_up_with("true")
    repo.sh("git worktree add -q -b worktree-x .claude/worktrees/x")
    path = repo.worktree("x")
    assert path == repo.root / ".claude/worktrees/x" and repo.prune()["x"]
    repo.commit(path)
    repo.sh("fmlock land", path)
    assert repo.prune() == {"x": ""} and not path.exists()


@pytest.mark.parametrize("mending", [["--prune"], ["a"]])
def test_what_a_kill_leaves_is_cleared_by_the_next_run(repo, mending):
    path = repo.merged("a")
    (repo.root / ".git/worktrees/a/fmlock-removing").touch()
    aside = path.rename(f"{path}.fmlock.removing")
    (aside / ".git").unlink()
    assert repo.fmlock("worktree", *mending).status == 0
    assert not aside.exists() and path.exists() == (mending == ["a"]) and "prunable" not in repo.sh("git worktree list")


@pytest.mark.real
def test_a_kill_before_git_forgets_it_loses_nothing(world, repo):
    path, slow = repo.merged("a"), world.root / "bin/git"
    slow.parent.mkdir()
    stall = f'case "$*" in *"worktree remove"*) echo $$ > {world.root}/pid; exec /bin/sleep 600;; esac'
    repo.sh(f"cat > {slow} <<'END'\n#!/bin/sh\n{stall}\nexec {shutil.which('git')} \"$@\"\nEND\nchmod +x {slow}")
    running = world.terminal.start(FMLOCK, "worktree", "--prune", env={"PATH": slow.parent})
    pid_in(world.root / "pid")
    os.kill(running.pid, signal.SIGKILL)
    assert running.result().status != 0
    assert repo.prune() == {"a": ""} and repo.branches == ["main"] and not path.parent.exists()


def test_one_whose_folder_was_deleted_is_forgotten_by_name_unless_it_has_commits(repo):
    repo.merged("a")
    repo.commit(repo.worktree("b"))
    repo.sh("rm -r ../project.worktrees")
    assert "name it to remove it" in repo.prune()["a"] and repo.prune("a") == {"a": ""}
    assert repo.prune("b") == {"b": "its folder is gone, but main lacks 1 commit of it"}
    assert repo.branches == ["b", "main"]


@pytest.mark.parametrize("then", ["true", "git submodule -q deinit -f library"])
def test_a_filled_submodule_keeps_it_only_with_commits_of_its_own(repo, then):
    repo.sh("git config --global protocol.file.allow always; git clone -q . ../library")
    repo.sh("git submodule -q add $PWD/../library; git commit -qm library")
    fill = repo.make("a")["warnings"][0].split("`")[1]
    own = "cd library; git switch -qc own; git commit -qm own --allow-empty; git switch -q --detach @~; cd .."
    repo.sh(f"{fill}; {own}; {then}", path := repo.merged("a"))
    repo.sh(f"{fill}; {then}", repo.merged("filled"))
    repo.merged("empty")
    reasons = repo.prune()
    assert reasons["empty"] == reasons["filled"] == "" and "(unpushed commits)" in reasons["a"]
    repo.sh(reasons["a"].partition("up with: ")[2])
    assert not path.exists()


def test_in_a_bare_repository_the_trunk_and_an_edited_copy_stay(world):
    repo = bare(world)
    repo.sh("echo .env | tee .worktreeinclude .env; git add .worktreeinclude; git commit -qm list")
    first, second = repo.merged("a"), repo.merged("b")
    (second / ".env").write_text("mine")
    reasons = repo.prune("--home", first, cwd=world.user)
    assert reasons["a"] == "" and "no branch to land on" in reasons["main"] and ".env" in reasons["b"]
    assert repo.branches == ["b", "main"]


def test_one_that_an_open_session_asked_for_stays_between_its_turns(world, repo):
    first, second = world.owner(), world.claude()
    assert first.fmlock("worktree", "w", "--json").json["warnings"] == []
    assert f"claude (pid {first.pid}) asked for it earlier" in second.fmlock("worktree", "w").out
    repo.merged("w")
    assert f"(pid {first.pid}) asked for it and is still open" in repo.prune()["w"]
    first.kill()
    assert repo.prune() == {"w": ""}
