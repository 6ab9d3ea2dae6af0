"""Telling the files that a worktree's set-up has created from anyone else's."""

from tests.worktrees.repository import Repository


def test_a_log_stays_the_set_ups_as_it_grows_and_a_copy_that_it_edits_never_is(world):
    repo = Repository(world)
    repo.sh("echo '*.log' >> .git/info/exclude; echo .env > .worktreeinclude; echo KEY=1 > .env")
    repo.set_up_with("echo up >> service.log; echo PORT=1 >> .env; test -e ../go")
    assert repo.fmlock("worktree", "a").status == 1
    repo.sh("echo more >> a/service.log; touch go", repo.worktrees)
