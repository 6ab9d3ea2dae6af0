"""Git's hooks run in a new worktree as they do in the main checkout, with no set-up."""

import pytest

from fmlock.home import Home
from fmlock.home.locate import own_state
from fmlock.system.machine import System
from fmlock.worktrees import commit_hooks
from fmlock.worktrees.tree import ProjectCheckout
from tests.worktrees.repository import Repository, bare

TOOLS = """
script() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n%s\\n' "$2" > "$1"; chmod +x "$1"; }
hook() { script "$1/pre-commit" "$2 pwd >> ~/ran"; }
ignore() { echo "$1" >> .git/info/exclude; }
track() { git add "$@"; git commit -qm hooks; }
use() { git config core.hooksPath "$1"; }
"""
HUSKY = """script .husky/_/pre-commit 'sh "$(dirname "$0")/../pre-commit"'; echo '*' > .husky/_/.gitignore; """
COPIED = {
    "husky 9": HUSKY + "hook .husky; track .husky; use .husky/_",
    "husky 9, all ignored": HUSKY + "hook .husky; ignore .husky; use .husky/_",
    "husky 8": "script .husky/_/husky.sh :; echo '*' > .husky/_/.gitignore; "
    "hook .husky '. .husky/_/husky.sh;'; track .husky; use .husky",
    "ignored": "hook tools/hooks; ignore tools/; use ./tools/hooks/",
    "by the user's setting": "hook .hooks; ignore .hooks; git config --global core.hooksPath .hooks",
}
POINTED_AT = {
    "in the git folder": "hook .git/hooks; use .git/hooks",
    "outside": "hook ../shared-hooks; use ../shared-hooks",
    "untracked": "hook hooks; use hooks",
    "husky, not committed yet": HUSKY + "hook .husky; use .husky/_",
    "in node_modules": "hook node_modules/tool/hooks; ignore node_modules; use node_modules/tool/hooks",
    "a link to an ignored file": "hook tools; ignore tools; mkdir h; ln -s ../tools/pre-commit h; track h; use h",
    "by the user's setting, untracked": "hook hooks; git config --global core.hooksPath hooks",
    "with core.worktree": "hook hooks; use hooks; git config core.worktree $PWD",
    "by the checkout's own setting": "hook hooks; git config extensions.worktreeConfig true; "
    "git config --worktree core.hooksPath hooks",
}
AS_THEY_ARE = {
    "plain": "hook .git/hooks",
    "absolute": "hook hooks; use $PWD/hooks",
    "tracked": "hook hooks; track hooks; touch hooks/pre-commit.orig; use hooks",
}
LAYOUTS = COPIED | POINTED_AT | AS_THEY_ARE


@pytest.fixture
def repo(world):
    return Repository(world)


def tree_at(world, path):
    return ProjectCheckout.of(Home(str(path), own_state(str(path)), System(world.terminal.env)))


def runs_hook(repo, folder):
    (log := repo.world.user / "ran").write_text("")
    repo.commit(folder, folder.name)
    return log.read_text() == f"{folder}\n"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_they_run_and_leave_no_trace(world, repo, layout):
    repo.sh(TOOLS + LAYOUTS[layout])
    before = repo.status(), repo.sh("git rev-parse --git-path hooks")
    made, path = repo.make("a"), repo.worktrees / "a"
    assert made["warnings"] == [] and runs_hook(repo, path) and repo.status(path) == []
    assert not commit_hooks.are_missing(tree_at(world, path)) and not (path / "node_modules").exists()
    if layout in COPIED:
        assert not repo.sh("git rev-parse --git-path hooks", path).startswith("/")
    assert (repo.status(), repo.sh("git rev-parse --git-path hooks")) == before
    repo.sh("git merge -q a")
    assert repo.prune() == {"a": ""} and runs_hook(repo, repo.root)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_worktree_that_git_made_can_be_given_them(world, repo, layout):
    repo.sh(f"{TOOLS}{LAYOUTS[layout]}; git worktree add -q ../side")
    tree = tree_at(world, path := world.root / "side")
    assert commit_hooks.are_missing(tree) == (layout not in AS_THEY_ARE)
    assert commit_hooks.provide(tree) == commit_hooks.provide(tree) == []
    assert not commit_hooks.are_missing(tree) and runs_hook(repo, path)


def test_they_run_though_the_set_up_is_not_approved(repo):
    repo.sh(TOOLS + COPIED["husky 9"])
    repo.set_up_with("true", trust=False)
    assert not repo.make("a")["ready"] and runs_hook(repo, repo.worktrees / "a")


def test_those_that_the_set_up_installs_are_the_worktrees_own(repo):
    repo.sh(TOOLS + POINTED_AT["in node_modules"])
    repo.set_up_with('cp -R "$FMLOCK_MAIN/node_modules" .')
    assert repo.sh("git rev-parse --git-path hooks", repo.worktree("a")) == "node_modules/tool/hooks"


def test_they_follow_a_move_and_a_new_setting(world, repo):
    repo.sh(TOOLS + POINTED_AT["untracked"])
    path = repo.worktree("a")
    repo.root = repo.root.rename(world.root / "moved")
    repo.sh("git worktree repair")
    for change in ("true", "mkdir -p .git/hooks; mv hooks/* .git/hooks; git config --unset core.hooksPath"):
        repo.sh(change)
        assert commit_hooks.are_missing(tree := tree_at(world, path)) and commit_hooks.provide(tree) == []
        assert runs_hook(repo, path)


def test_in_a_bare_repository_they_come_from_the_trunks_worktree(world):
    repo = bare(world)
    repo.sh(TOOLS + POINTED_AT["untracked"])
    assert runs_hook(repo, repo.worktree("a")) and repo.sh("git -C ../.bare rev-parse --is-bare-repository") == "true"


def test_the_settings_do_not_grow_with_each_worktree(repo):
    repo.sh(TOOLS + POINTED_AT["outside"])
    repo.merged("a")
    assert repo.prune() == {"a": ""}
    repo.make("b")
    assert (repo.root / ".git/config").read_text().count("includeIf") == 1


def test_only_an_edited_copy_keeps_a_worktree(repo):
    repo.sh(TOOLS + COPIED["ignored"])
    repo.merged("a")
    repo.sh("echo : >> tools/hooks/pre-commit", repo.merged("b"))
    repo.sh("rm -r tools")
    reasons = repo.prune()
    assert reasons["a"] == "" and "tools/hooks/pre-commit" in reasons["b"]


def test_hooks_that_only_the_set_up_has_installed_run_in_that_worktree_alone(world):
    repo = Repository(world)
    hook = "printf '#!/bin/sh\\nexit 1' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit"
    repo.set_up_with(f"mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; {hook}; git config core.hooksPath .husky/_")
    made = repo.make("a")
    assert made["warnings"] == [] and repo.sh("git commit -q --allow-empty -m a || echo no", made["path"]) == "no"
    assert repo.sh("git rev-parse --git-path hooks") == ".git/hooks"
    assert repo.prune("a") == {"a": ""} and "fmlock" not in repo.sh("git config --local --list")


def test_an_ignored_post_checkout_hook_runs_as_the_worktree_is_made(world):
    repo = Repository(world)
    hook = "printf '#!/bin/sh\\npwd > ~/ran' > hooks/post-checkout; chmod +x hooks/post-checkout"
    repo.sh(f"mkdir hooks; echo '*' > hooks/.gitignore; {hook}; git config core.hooksPath hooks")
    assert str(repo.worktree("a")) == (world.user / "ran").read_text().strip()
