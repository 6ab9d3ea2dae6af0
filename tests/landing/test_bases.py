"""Which commits land when history was rewritten on either side."""

import pytest

from tests.hooks.turns import work


@pytest.mark.parametrize("is_rebased", [False, True])
def test_what_an_amendment_takes_out_of_a_landed_commit_is_not_lost(shop, is_rebased):
    tree = shop.worktree("w", feature="", secret="x\n")
    shop.commit(shop.main, other="") if is_rebased else None
    assert shop.land(tree).status == 0
    shop.git("rm", "-q", "secret", at=tree)
    shop.git("commit", "-q", "--amend", "--no-edit", at=tree)
    assert shop.follow(shop.refused(tree), "git reset", tree).status == 0
    shop.git("commit", "-qm", "remove", at=tree)
    assert shop.land(tree).status == 0 and shop.files == {"feature", *["other"] * is_rebased}


def test_a_commit_that_the_target_took_and_reverted_lands(shop):
    tree = shop.worktree("w", feature="new\n")
    shop.commit(shop.main, b="other\n")
    shop.git("cherry-pick", "w")
    shop.git("revert", "--no-edit", "HEAD")
    assert shop.land(tree).status == 0 and shop.files == {"feature"}


@pytest.mark.parametrize("is_wanted", [False, True])
def test_a_commit_that_the_target_has_dropped_comes_back_only_if_asked_for(shop, is_wanted):
    shop.commit(shop.main, dropped="x\n")
    tree = shop.worktree("w", feature="")
    shop.git("reset", "-q", "--hard", "HEAD~")
    result = shop.refused(tree)
    assert "1 commit from main that main lacks now" in result.err and "change dropped" in result.err
    assert is_wanted or shop.follow(result, "git rebase", tree).status == 0
    assert shop.land(tree, *["--with-base"] * is_wanted).status == 0
    assert shop.files == {"feature", *["dropped"] * is_wanted}


def test_another_target_gets_none_of_the_first_ones_commits_and_is_remembered(shop):
    shop.git("branch", "release")
    shop.commit(shop.main, unreleased="x\n")
    tree = shop.worktree("w", fix="")
    shop.follow(shop.refused(tree, "--onto", "release"), "git rebase", tree)
    assert shop.land(tree, "--onto", "release").status == 0
    shop.commit(tree, more="")
    assert shop.land(tree, "--json").json["target"] == "release"
    assert shop.git("diff", "--name-only", "main~", "release").split() == ["fix", "more"]


def test_a_target_that_it_did_not_land_on_is_not_remembered(shop):
    shop.git("branch", "release")
    tree = shop.worktree("w", "--from", "release", fix="")
    work(shop.world.owner())
    shop.refused(tree, "--onto", "main", "--wait", "0", status=4)
    assert shop.land(tree, "--json").json["target"] == "release"


def test_a_worktree_lands_on_one_that_was_rebased_by_its_own_landing(shop):
    lower = shop.worktree("lower", a="one\n")
    shop.commit(lower, a="two\n")
    upper = shop.worktree("upper", "--from", "lower", feature="")
    shop.commit(shop.main, b="other\n")
    assert shop.land(lower).status == 0
    assert shop.land(upper, "--json").json["files"] == ["feature"] and (lower / "feature").exists()
