"""Commands that may reach another session's home without naming it. The fake world compares both paths at each."""

import pytest

from tests.fastpath.test_hooks import Session
from tests.support import slow_cases
from tests.support.commands import git, make_repository
from tests.support.fake_world import FakeWorld

# These take the branch `work`, which the other session has checked out, or install in its environment.
TAKING = ["git branch -fm work new", "git fetch -fu . HEAD:work", "git switch -qCwork", "git branch --move work new"]
INSTALLING = ["pip install x", "uv pip install x", "python -m pip install x"]
OTHERS = (
    "git worktree remove --force linked; git worktree prune; git branch -f work HEAD; git branch --mo work new; "
    "git update-ref refs/heads/work HEAD; git checkout --ignore-other work; git stash clear; git reset --hard; "
    "git clean -fdx; git commit -am x; git submodule update; rm -rf *; rm -r apps; unlink apps; chmod -R 777 .; "
    "sed -i s/a/b/ */*/*; prettier --write .; ruff format; npm install; make; tar xf a.tar; cp -r a/. .; "
    "find . -delete; cd - && touch a; fmlock acquire; fmlock land work; fmlock run -- make; uv sync; bash run.sh; ls"
)
# The folders that are marked as homes, the other session's, and this one's. `linked` is a worktree of `main`.
LAYOUTS = {
    "a worktree": (["main"], "linked", "main"),
    "the main checkout": (["main"], "main", "linked"),
    "subfolders of both": (["main/app", "linked/app"], "linked/app", "main/app"),
    "from outside, beside a subfolder": (["main/app", "linked/app"], "linked/app", "main/docs"),
    "from outside, above": (["main/apps/web"], "main/apps/web", "main"),
    "from a home above": (["main", "main/apps/web"], "main/apps/web", "main"),
    "from a home beside": (["main/lib", "main/apps/web"], "main/apps/web", "main/lib"),
}


def session_in(world, layout):
    (main := world.root / "main").mkdir()
    make_repository(world, main)
    git(world, "worktree", "add", "-q", "-b", "work", world.root / "linked", cwd=main)
    marked, others, own = LAYOUTS[layout]
    for folder in [*(f"{each}/.fmlock" for each in marked), own, f"{others}/.venv/bin"]:
        (world.root / folder).mkdir(parents=True, exist_ok=True)
    Session(world, folder=world.root / others).settled().edits()
    session = Session(world, folder=world.root / own).settled()
    session.puppet.env["VIRTUAL_ENV"] = world.root / others / ".venv"
    return session


@pytest.mark.parametrize("layout", ["a worktree", "subfolders of both"])
def test_anothers_branch_and_environment_are_refused_however_the_command_is_spelt(world, layout):
    session = session_in(world, layout)
    assert [each for each in TAKING + INSTALLING if session.puppet.bash(each).decision != "deny"] == []


@pytest.mark.parametrize("layout", slow_cases(*LAYOUTS))
def test_the_two_paths_agree(world, layout):
    if not isinstance(world, FakeWorld):
        pytest.skip("only the fake world compares them")
    session = session_in(world, layout)
    assert not all([session.runs(each) for each in (*TAKING, *INSTALLING, *OTHERS.split("; "))])  # noqa: C419
    session.puppet.env["GIT_DIR"] = world.root / "main/.git"
    assert not session.runs("git reset --hard")
