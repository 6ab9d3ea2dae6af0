"""Telling the files that a worktree's set-up has created from anyone else's."""

from fmlock.worktrees import leftovers
from tests.worktrees.repository import Repository
from tests.worktrees.test_commit_hooks import tree_at


def test_a_log_stays_the_set_ups_as_it_grows_and_a_copy_that_it_edits_never_is(world):
    repo = Repository(world)
    repo.sh("echo '*.log' >> .git/info/exclude; echo .env > .worktreeinclude; echo KEY=1 > .env")
    repo.set_up_with("echo up >> service.log; echo PORT=1 >> .env; test -e ../go")
    assert repo.fmlock("worktree", "a").status == 1
    repo.sh("echo more >> a/service.log; touch go", repo.worktrees)
    tree = tree_at(world, path := repo.worktree("a"))
    repo.sh("echo more | tee -a service.log .env own.log", path)
    found = leftovers.only_copies(tree, [tree.main])
    assert {name: leftovers.are_from_set_up(tree, [name]) for name in found} == {
        ".env": False,
        "own.log": False,
        "service.log": True,
    }
    assert not leftovers.are_from_set_up(tree, found)
