"""Pruning deletes what can be made again, and nothing deletes the only copy of anything else."""

import os

import psutil
import pytest

from fmlock.core.identity import Caller
from fmlock.system.files import Files
from fmlock.system.kernel_locks import KernelLocks
from fmlock.worktrees import pruning
from fmlock.worktrees.tree import ProjectCheckout
from tests.hooks.turns import idle_owner, reader, rest, work
from tests.support import FMLOCK, eventually
from tests.support.commands import add_worktree
from tests.worktrees.repository import Repository

IGNORED = ".env lib/ *.md *.sqlite3 node_modules/ .venv/ __pycache__/ target/ vendor/ dist/ coverage/ .coverage"
CLONE = "git clone -q ../../project {0}; cd {0}"


@pytest.fixture
def repo(world):
    repo = Repository(world)
    (repo.root / ".git/info/exclude").write_text("\n".join([*IGNORED.split(), ".worktreeinclude", ""]))
    return repo


WRITTEN = {
    "mkdir lib; echo code > lib/util.py": "lib/util.py",
    "mkdir .venv; touch .venv/pyvenv.cfg; echo code > .venv/analysis.py": ".venv/analysis.py",
    "mkdir lib; echo rows > lib/data; ln -s $PWD/lib ../../project/lib": "lib/data",
    "echo notes > NOTES.md": "NOTES.md",
    "echo rows > db.sqlite3": "db.sqlite3",
    "mkdir coverage dist; echo code > coverage/mine.py": "coverage/mine.py",
    CLONE.format("vendor/a") + "; git commit -qm own --allow-empty": "vendor/a/ (unpushed commits)",
    CLONE.format("vendor/a") + "; echo x >> .gitignore; git stash -q": "vendor/a/ (unpushed commits)",
    CLONE.format("vendor/a")
    + "; git commit -qm own --allow-empty; git tag t; git reset -q @~": "vendor/a/ (unpushed commits)",
    CLONE.format("vendor/a") + "; echo x > draft": "vendor/a/draft",
    CLONE.format("vendor/a") + "; echo x > .env": "vendor/a/.env",
    CLONE.format(".venv/src/a") + "; touch ../../pyvenv.cfg; echo x > draft": ".venv/src/a/draft",
}
REMADE = [
    "mkdir -p node_modules/.cache src/__pycache__; echo x | tee node_modules/.cache/a src/__pycache__/a .coverage",
    "mkdir -p target .venv/lib; echo x | tee target/CACHEDIR.TAG target/app .venv/pyvenv.cfg .venv/lib/module",
    "mkdir -p target/a; touch target/CACHEDIR.TAG target/a/.git",
    "ln -s ../../nowhere .env; mkdir dist",
    "echo same | tee README.md ../../project/README.md",
    CLONE.format("vendor/a"),
]


@pytest.mark.slow
def test_ignored_writing_is_named_and_keeps_the_worktree_while_the_rest_goes(repo):
    trees = {script: repo.merged(f"w{number}") for number, script in enumerate([*WRITTEN, *REMADE])}
    for script, tree in trees.items():
        repo.sh(script, tree)
    for options in (["--dry-run"], []):
        rows = {row["path"]: row for row in repo.fmlock("worktree", "--prune", "--json", *options).json}
        found = {script: rows[str(tree)]["files"] for script, tree in trees.items()}
        assert found == {script: [name] for script, name in WRITTEN.items()} | {script: [] for script in REMADE}
    assert [script for script, tree in trees.items() if tree.exists()] == list(WRITTEN)


def test_copies_and_the_set_ups_output_go_unless_someone_has_changed_them(repo):
    repo.sh("printf '.env\\nnode_modules/' > .worktreeinclude; mkdir node_modules; echo 1 | tee .env node_modules/a")
    repo.set_up_with('mkdir dist; echo built > dist/app; echo "$FMLOCK_NAME" > db.sqlite3')
    trees = {name: repo.merged(name) for name in ("untouched", "env", "db")}
    repo.sh("echo 2 > .env; echo cache > ../project.worktrees/untouched/node_modules/b")
    repo.sh("echo mine >> .env", trees["env"])
    repo.sh("echo row >> db.sqlite3", trees["db"])
    reasons = repo.prune()
    assert reasons["untouched"] == "" and "else: .env. " in reasons["env"] and "else: db.sqlite3. " in reasons["db"]


def test_a_commit_that_was_left_on_a_detached_head_keeps_it(repo):
    repo.sh("git switch -q --detach; git commit -qm left --allow-empty; git switch -q a", repo.merged("a"))
    assert "(on no branch)" in repo.prune("a")["a"]


@pytest.mark.real
def test_what_a_session_writes_during_the_set_up_is_not_its_output(world, repo):
    repo.set_up_with(f"touch {world.root}/begun; until test -e NOTES.md; do sleep 0.02; done")
    making = world.terminal.start(FMLOCK, "worktree", "a")
    eventually((world.root / "begun").exists)
    session = world.claude()
    assert not session.write(repo.worktrees / "a/NOTES.md").decision
    (repo.worktrees / "a/NOTES.md").write_text("notes")
    assert making.result().status == 0
    session.kill()
    assert "else: NOTES.md" in repo.prune("a")["a"]


def test_a_copy_whose_original_is_gone_is_the_only_one(repo):
    repo.sh("echo .env > .worktreeinclude; echo 1 > .env")
    repo.merged("a")
    repo.sh("rm .env")
    assert "else: .env" in repo.prune()["a"]


def test_a_file_that_was_edited_to_get_the_set_up_through_stays(repo):
    repo.set_up_with("test -e .env || echo KEY= > .env; grep KEY=. .env && echo PORT=1 >> .env")
    assert repo.fmlock("worktree", "a").status == 1
    repo.sh("echo KEY=secret > ../project.worktrees/a/.env")
    repo.merged("a")
    assert "else: .env" in repo.prune()["a"]


def test_only_a_person_can_force_and_commits_keep_their_branch(world, repo):
    repo.commit(tree := repo.worktree("a"))
    repo.sh("echo notes > NOTES.md; touch draft", tree)
    assert repo.fmlock("worktree", "--prune", "--force").status == 2
    command = world.claude().fmlock("worktree", "--prune", "a", "--force").err.partition("in a terminal: ")[2]
    assert "uncommitted work: draft" in repo.prune("a", "--force")["a"]
    (tree / "draft").unlink()
    assert "and with it: NOTES.md" in repo.sh(command, world.user)
    assert not tree.exists() and repo.branches == ["a", "main"]


@pytest.mark.parametrize(
    "script", ["git rebase -q main", "git merge -q main", "git commit -qm x --allow-empty; git reset -q --hard main"]
)
def test_one_that_has_only_followed_its_target_stays(repo, script):
    tree = repo.worktree("a")
    repo.commit(repo.root)
    repo.sh(script, tree)
    assert "nothing has landed" in repo.prune()["a"]


def test_one_that_fmlock_neither_made_nor_landed_goes_only_by_name(repo):
    repo.commit(add_worktree(repo.world, "../mine"))
    repo.sh("git merge -q mine")
    assert "name it" in repo.prune()["mine"] and repo.prune("mine") == {"mine": ""} and "mine" in repo.branches


INSTALL = (
    "mkdir -p .venv/bin; touch .venv/pyvenv.cfg; cp /bin/true .venv/bin/tool; "
    "hook=$(git rev-parse --git-path hooks)/pre-commit; "
)
ADD_HELPER = "git config --add credential.helper"
WAYS = {
    "a script": INSTALL + """printf '#!/bin/sh\\nexec %s\\n' "$PWD/.venv/bin/tool" > $hook; chmod +x $hook""",
    "a link": INSTALL + 'ln -sf "$PWD/.venv/bin/tool" $hook',
    "a setting": INSTALL + 'cp .venv/bin/tool .venv/bin/pre-commit; git config core.hooksPath "$PWD/.venv/bin"',
    "a filter": INSTALL + 'git config filter.a.clean "$PWD/.venv/bin/tool"; git config filter.a.required true',
    "one of two values": INSTALL + f'{ADD_HELPER} "$PWD/.venv/bin/tool"; {ADD_HELPER} cache',
}
HOOKS = "git config --local -l; cd .git/hooks; ls; readlink -f pre-commit; cksum pre-commit || true"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("is_installed", [False, True])
def test_a_set_up_does_not_tie_the_shared_hooks_to_its_worktree(repo, way, is_installed):
    repo.sh(WAYS[way] if is_installed else "true")
    before = repo.sh(HOOKS)
    repo.set_up_with(WAYS[way])
    warnings = repo.make("a")["warnings"]
    assert repo.sh(HOOKS) == before and (is_installed or f"it in {repo.root}" in warnings[0])


@pytest.mark.parametrize("way", WAYS)
def test_a_hook_that_was_installed_in_the_worktree_is_handed_to_the_main_checkout(repo, way):
    repo.sh(WAYS[way], tree := repo.merged("a"))
    assert "runs from it" in repo.prune()["a"]
    repo.sh("cp -a ../project.worktrees/a/.venv .")
    assert repo.prune() == {"a": ""} and str(tree) not in repo.sh(
        f"{HOOKS}; cat pre-commit | head -2 | tr -cd [:print:]"
    )
    repo.commit(repo.root)


def test_a_setting_that_is_handed_over_keeps_its_other_values(repo):
    repo.sh(f'{INSTALL}{ADD_HELPER} cache; {ADD_HELPER} "$PWD/.venv/bin/tool"', repo.merged("a"))
    repo.sh("cp -a ../project.worktrees/a/.venv .")
    assert repo.prune() == {"a": ""}
    assert repo.sh("git config --get-all credential.helper").split() == ["cache", f"{repo.root}/.venv/bin/tool"]


REMOVALS = [
    "git worktree remove --force ../project.worktrees/b",
    "git worktree remove -f b",
    "rm -rf ../project.worktrees",
]


@pytest.mark.parametrize("maker", ["fmlock worktree b", "git worktree add -q ../project.worktrees/b"])
def test_a_worktree_is_not_removed_between_the_turns_of_its_session(world, repo, maker):
    first, second = idle_owner(world), reader(world)
    work(second)
    second.run("sh", "-c", maker)
    assert not second.write(repo.worktrees / "b/draft").decision
    (repo.worktrees / "b/draft").touch()
    rest(second)
    work(first)
    assert world.holder(repo.worktrees / "b") is None and not second.bash(REMOVALS[0]).decision
    for command in REMOVALS:
        refusal = first.bash(command)
        assert refusal.decision == "deny" and f"(pid {second.pid}) works in it" in refusal.reason
    second.kill()
    assert not first.bash(REMOVALS[0]).decision


def test_nor_is_a_nested_one_cleaned_away(world, repo):
    world.settings('[worktree]\nfolder = ".worktrees"\n')
    first, second = idle_owner(world), reader(world)
    second.fmlock("worktree", "b")
    work(first)
    assert f"(pid {second.pid}) works in it" in first.bash("git clean -xffd").reason


def test_leaving_a_worktree_by_removing_it_is_judged_as_git_would_be(world, repo):
    (inside := (tree := repo.worktree("b")) / "src").mkdir()
    owner, other = world.owner(tree), world.claude().at(tree)
    other.begin()

    def leave(session, action):
        return session.hook("pre-tool", tool_name="ExitWorktree", tool_input={"action": action}, cwd=str(inside))

    assert leave(other, "remove").decision == "deny" and leave(other, "keep").silent
    assert not leave(owner, "remove").decision


def test_where_an_open_file_keeps_its_folder_from_being_renamed_it_is_pruned(world, repo, monkeypatch):
    """Modelled on Windows."""
    tree, rename = repo.merged("a"), Files.rename

    def strict(files, source, target):
        assert not [each for each in psutil.Process().open_files() if each.path.startswith(source + os.sep)]
        rename(files, source, target)

    monkeypatch.setattr(Files, "rename", strict)
    monkeypatch.setattr(KernelLocks, "advisory", False)
    (pruned,) = pruning.prune(
        ProjectCheckout.of(world.open_home()), Caller(), None, dry_run=False, force=False, reporter=None
    )
    assert pruned.removed and not tree.exists()
