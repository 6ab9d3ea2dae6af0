"""Where worktrees lie, and what becomes of them when they or the project move."""

import os
import shlex
import sys

import pytest

from tests.worktrees.repository import Repository

NESTED = '[worktree]\nfolder = ".worktrees"\n'
SUBMODULE = """
git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib
"""
FILL = "git -c protocol.file.allow=always submodule -q update --init"


@pytest.fixture
def repo(world):
    return Repository(world)


def advice(repo):
    found = repo.fmlock("doctor", "--json").json["findings"]
    return [shlex.split(each["fix"].split("`")[1])[1:] for each in found if each["subject"] == "worktrees"]


def test_nothing_that_searches_the_main_checkout_finds_a_worktrees_files(repo):
    repo.commit(path := repo.worktree("a"), "unfinished")
    assert path == repo.worktrees / "a" and repo.sh("find -L . -name unfinished") == ""


def test_a_submodules_worktrees_are_outside_the_checkout_around_it(repo):
    repo.sh(SUBMODULE + "mkdir lib/.fmlock")
    assert repo.worktree("a", cwd=repo.root / "lib").is_relative_to(repo.world.user / ".local/share/fmlock/worktrees")


@pytest.mark.real
def test_where_the_sibling_cannot_be_made_they_go_in_the_users_folder_and_outlast_uninstall(repo, monkeypatch):
    from fmlock.git.checkout import Checkout
    from fmlock.home import Home
    from fmlock.home.locate import own_state
    from fmlock.system.machine import System
    from fmlock.worktrees import location

    system = System({"HOME": str(repo.world.user)})
    monkeypatch.setattr(type(system.files), "is_writable", lambda _, path: path != str(repo.root.parent))
    home = Home(str(repo.root), own_state(str(repo.root)), system)
    folder = location.folder_for(home, Checkout.at(system.files, home.path))
    repo.sh(f"git worktree add -q {folder}/a")
    assert folder.startswith(str(repo.world.user)) and repo.fmlock("uninstall").status == 0
    assert os.path.exists(f"{folder}/a/.gitignore")


MOVES = {
    "the project": ("mv {0} store", "{0}.worktrees/a"),
    "both": ("mv {0} store; mv {0}.worktrees store.worktrees", "store.worktrees/a"),
    "the folder around both": ("mkdir x; mv {0} {0}.worktrees x; ln -s x/{0} store", "x/{0}.worktrees/a"),
}


@pytest.mark.parametrize(("move", "place"), MOVES.values(), ids=MOVES)
@pytest.mark.parametrize("by", ["a command there", "a command in the worktree", "a session's start", "doctor's advice"])
def test_a_moved_project_keeps_its_worktrees_and_repairs_them(repo, world, move, place, by):
    repo.sh(SUBMODULE)
    repo.set_up_with(f"{FILL}; echo $FMLOCK_NAME $FMLOCK_PORT > {world.root}/first")
    (repo.worktree("a") / "draft").write_text("work")
    name, session = repo.root.name, world.claude()
    repo.sh(move.format(name), repo.root.parent)
    repo.root, path = (repo.root.parent / "store").resolve(), repo.root.parent / place.format(name)
    repo.sh("git clean -xfdq -e .fmlock")
    if by == "a session's start":
        assert "were repaired" in session.at(repo.root).begin().out
    elif by == "doctor's advice":
        assert repo.fmlock(*advice(repo)[0]).status == 0
    else:
        assert "were repaired" in repo.fmlock("worktree", "a", cwd=path if "worktree" in by else None).err
    assert repo.status(path) == ["?? draft"] and repo.sh("git log --format=%s", path / "lib") == "lib"
    now = repo.fmlock("env", "--json", cwd=path).json
    assert [now["FMLOCK_NAME"], now["FMLOCK_PORT"]] == (world.root / "first").read_text().split() and not advice(repo)


def test_a_copy_of_the_project_takes_none_of_the_originals_worktrees(repo):
    path = repo.worktree("a")
    repo.sh(f"cp -a . {(copy := repo.root.with_name('copy'))}")
    repo.worktree("b", cwd=copy)
    assert repo.sh("git rev-parse --git-common-dir", path) == str(repo.root / ".git")


def test_a_backup_does_not_get_the_worktrees_of_a_project_that_is_renamed(repo):
    path = repo.worktree("a")
    repo.sh("cp -a project backup; mv project store", above := repo.root.parent)
    repo.prune(cwd=above / "backup")
    assert "were repaired" in repo.fmlock("worktree", "a", cwd=path).err
    assert repo.sh("git rev-parse --git-common-dir", path) == str(above / "store/.git")


def test_a_copy_repairs_its_own_worktrees_and_no_other(repo):
    theirs = repo.worktree("a")
    repo.sh("cp -a project copy", above := repo.root.parent)
    own = repo.worktree("b", cwd=above / "copy")
    repo.sh("mv copy store", above)
    assert repo.worktree("b", cwd=above / "store") == own
    assert repo.sh("git rev-parse --git-common-dir", theirs) == str(repo.root / ".git")


def test_in_a_worktree_whose_project_went_far_the_advice_is_to_go_there(repo, world):
    path = repo.worktree("a")
    repo.sh("mkdir far; cp -a project far/; rm -rf project", above := repo.root.parent)
    for command in ("land", "init"):
        assert "init` in the project, where that is now" in repo.fmlock(command, cwd=path).err
    assert repo.fmlock("init", cwd=above / "far/project").status == 0 and repo.status(path) == []


def test_a_session_that_starts_in_a_worktree_repairs_it(repo, world):
    session = world.claude().at(path := repo.worktree("a"))
    repo.sh("mv project store", repo.root.parent)
    assert "were repaired" in session.begin().out and repo.status(path) == []
    assert session.hook("prompt", prompt="go").status == 0 and world.holder(path) == session.pid


def test_links_and_shared_hooks_follow_a_worktree_that_is_moved_out(repo):
    repo.sh("echo KEY > .env; git worktree add -q .worktrees/a; cd .worktrees/a; ln -s ../../.env .env")
    repo.sh("printf '#!/bin/sh\\necho ran' > tool; chmod +x tool; ln -s $PWD/tool link", repo.root / ".worktrees/a")
    repo.sh("printf '#!/bin/sh\\n%s' $PWD/.worktrees/a/tool > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    assert repo.fmlock("worktree", "--move", "a").status == 0
    assert repo.sh("cat .env; ./link", repo.worktrees / "a") == "KEY\nran" and repo.sh(".git/hooks/pre-commit") == "ran"


@pytest.mark.real
def test_a_nested_worktree_is_found_where_it_is_and_doctors_command_moves_it_out_whole(repo):
    repo.sh(SUBMODULE)
    repo.world.settings(NESTED)
    repo.commit(old := repo.worktree("fix/a"))
    assert not advice(repo)  # it is where the settings want it
    repo.sh(f"{FILL}; echo 1 > .env; echo 2 > draft; {shlex.quote(sys.executable)} -m venv --without-pip .venv", old)
    repo.sh("echo '*' > .venv/.gitignore; mkdir src; echo 'X = 7' > src/own.py", old)
    repo.sh("""echo $PWD/src > $(echo .venv/lib/*/site-packages)/own.pth""", old)
    repo.sh(
        """printf '#!%s\\nimport own; print(own.X)' $PWD/.venv/bin/python > .venv/bin/own; chmod +x .venv/bin/own""",
        old,
    )
    before = repo.status(old)
    repo.world.settings("")
    assert repo.worktree("fix/a") == old
    assert repo.fmlock(*advice(repo)[0], cwd=repo.world.user).status == 0
    new = repo.worktree("fix/a")
    assert new == repo.worktrees / "fix-a" and not (repo.root / ".worktrees").exists()
    assert repo.status(new) == before and repo.sh("cat .env; .venv/bin/own", new) == "1\n7" and not advice(repo)
    repo.sh("rm -r draft src", new)
    said = repo.fmlock("land", cwd=new)
    assert said.status == 0, said
    assert (repo.root / "work").exists()


def test_a_worktree_that_is_in_use_is_not_moved(repo, world):
    repo.sh("git worktree add -q .claude/worktrees/a")
    world.owner(path := repo.root / ".claude/worktrees/a")
    said = repo.fmlock("worktree", "--move", "a")
    assert said.status == 1 and "it is owned by" in said.err and path.exists() and not repo.worktrees.exists()
    assert "main checkout" in repo.fmlock("worktree", "--move", "main").err


@pytest.mark.parametrize("has_own", [False, True])
def test_a_base_that_is_behind_its_fetched_upstream_is_named_with_the_cure(repo, has_own):
    repo.sh("git clone -q . ../origin; git remote add origin ../origin; git fetch -q; git branch -qu origin/main")
    assert repo.make("fresh")["warnings"] == []
    repo.commit(repo.root.parent / "origin", "theirs")
    repo.sh("git fetch -q")
    if has_own:
        repo.commit(repo.root, "ours")
    made = repo.make("a")
    (warning,) = made["warnings"]
    assert "main is 1 commit behind origin/main" in warning
    repo.sh("; ".join(warning.split("`")[1::2]), made["path"])
    assert (repo.worktrees / "a/theirs").exists() and (repo.root / "theirs").exists()
