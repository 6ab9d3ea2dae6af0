"""Work has landed when its content is in the target or its upstream. `land`, `--prune` and the overview agree."""

import pytest

from tests.hooks.turns import idle_owner, work
from tests.worktrees.repository import FIRST, Repository

SQUASH = "git merge -q --squash w; git commit -qm squashed"
OTHER = "echo other > other; git add other; git commit -qm other"
SAME_LINES = "sed -i s/two/later/ lines; git commit -qam later"
IN_WORKTREE = "cd ../project.worktrees/w"
WITH_A_REMOTE = f"""
{FIRST}; seq 30 > lines; git add lines; git commit -qm lines
git clone -q --bare . ../remote; git remote add origin $PWD/../remote; git fetch -q; git branch -qu origin/main
git clone -q ../remote ../colleague
"""


@pytest.fixture
def repo(world):
    """Its worktree `w` has two commits, which change one line and add a file."""
    repo = Repository(world, WITH_A_REMOTE)
    repo.tree = repo.worktree("w")
    repo.sh("sed -i s/^5$/one/ lines; git commit -qam one; sed -i s/one/two/ lines; echo new > new", repo.tree)
    repo.sh("git add .; git commit -qm two", repo.tree)
    return repo


def to_land(repo):
    (project,) = repo.fmlock("status", "--all", "--json").json["projects"]
    return next(each["unlanded"] for each in project["worktrees"] if each["branch"] == "w")


def at_the_remote(script):
    return f"cd ../colleague; git fetch -q ../project w:w; {script}; git push -q; cd ../project; git fetch -q"


LANDED = {
    "squashed": SQUASH,
    "squashed onto other work": f"{OTHER}; sed -i s/^25$/far/ lines; git commit -qam far; {SQUASH}",
    "squashed, and the same lines edited": f"{SQUASH}; {SAME_LINES}",
    "rebased, and the same lines edited": f"{OTHER}; git cherry-pick w~ w; {SAME_LINES}",
    "squashed, and main merged back": f"{SQUASH}; {OTHER}; {IN_WORKTREE}; git merge -q --no-edit main",
    "squashed, and rebased away": f"{SQUASH}; {IN_WORKTREE}; git reset -q --hard main",
    "a pull request, squashed": at_the_remote(SQUASH),
    "a pull request, merged": at_the_remote("git merge -q --no-ff --no-edit w"),
    "landed, and main rebased": f"fmlock land w; {at_the_remote(OTHER)}; git pull -q --rebase",
}


@pytest.mark.parametrize("case", LANDED)
@pytest.mark.parametrize("lands_first", [False, True])
def test_it_has_landed(repo, case, lands_first):
    repo.sh(LANDED[case])
    tip = repo.sh("git rev-parse main")
    assert to_land(repo) == 0
    if lands_first:
        result = repo.fmlock("land", "w")
        assert result.status == 0 and f"already landed on {'origin/' * ('pull request' in case)}main." in result.out
        assert (repo.tree / "new").exists() and repo.sh("git rev-parse main") == tip
    assert repo.prune() == {"w": ""} and repo.branches == ["main"]


NOT_LANDED = {
    "squashed, and one more commit": (f"{SQUASH}; {IN_WORKTREE}; sed -i s/two/three/ lines; git commit -qam three", 1),
    "squashed, and a file taken out again": (f"{SQUASH}; {IN_WORKTREE}; git rm -q new; git commit -qm out", 1),
    "squashed, and a mode changed": (f"{SQUASH}; {IN_WORKTREE}; chmod +x new; git commit -qam mode", 1),
    "only its first commit": (f"{OTHER}; git cherry-pick w~", 1),
    "squashed, and reverted": (f"{SQUASH}; git revert --no-edit HEAD", 2),
    "reverted, and the same lines edited": (
        f"{SQUASH}; git revert --no-edit HEAD; sed -i s/^5$/x/ lines; touch new; git add .; git commit -qm x",
        2,
    ),
    "reverted among other edits": (
        f"{SQUASH}; sed -i s/^8$/x/ lines; git commit -qam near; git revert --no-edit @~; "
        "sed -i s/^6$/y/ lines; touch new; git add .; git commit -qm nearer",
        2,
    ),
    "with other white space": ("git merge -q --squash w; sed -i 's/two/ two/' lines; git commit -qam spaced", 2),
    "under a driver that keeps the target's": (
        "git config merge.ours.driver true; echo '* merge=ours' > .git/info/attributes; "
        "echo a > lines; echo b > new; git add .; git commit -qm both",
        2,
    ),
}


@pytest.mark.parametrize("case", NOT_LANDED)
def test_it_has_not_landed(repo, case):
    script, commits = NOT_LANDED[case]
    repo.sh(script)
    assert to_land(repo) == commits and f"main lacks {commits} commit" in repo.prune("w")["w"]
    if commits == 1:
        assert len(repo.fmlock("land", "w", "--json").json["commits"]) == 1
        assert repo.sh("git diff --stat main w@{1} -- lines new") == ""


def test_the_overview_writes_no_object_to_find_out(repo):
    repo.sh(LANDED["squashed onto other work"])
    before = repo.sh("git count-objects")
    assert to_land(repo) == 0 and repo.sh("git count-objects") == before


def test_a_branch_of_which_only_the_remote_has_a_part_waits_for_the_pull(repo):
    repo.sh(at_the_remote(SQUASH))
    repo.commit(repo.tree, "more")
    assert to_land(repo) == 1 and "`git pull`" in repo.fmlock("land", "w").err
    repo.sh("git pull -q")
    assert repo.fmlock("land", "w", "--json").json["files"] == ["more"]


def test_a_pushed_commit_on_top_of_squashed_ones_lands_by_a_merge(repo):
    repo.sh(f"{SQUASH}; {IN_WORKTREE}; sed -i s/two/three/ lines; git commit -qam three; git push -q origin w")
    assert repo.fmlock("land", "w", "--json").json["files"] == ["lines"]
    assert repo.sh("git rev-list origin/w ^main") == "" and "three" in (repo.root / "lines").read_text()


@pytest.mark.parametrize("case", ["squashed", "landed, and main rebased"])
def test_what_an_amendment_takes_out_has_not_landed(repo, case):
    repo.sh(f"{LANDED[case]}; {IN_WORKTREE}; git rm -q new; git commit -q --amend --no-edit")
    refusal = repo.fmlock("land", "w")
    assert to_land(repo) and repo.prune("w")["w"] and "was rewritten" in refusal.err
    repo.sh(f"{refusal.err.split('`')[1]}; git commit -qm out; fmlock land", repo.tree)
    assert not (repo.root / "new").exists()


def test_one_that_was_rebased_through_a_conflict_and_merged_by_hand_has_landed(repo):
    repo.sh("echo other > new; git add new; git commit -qm other")
    repo.sh("git rebase -q main || { echo both > new; git add new; GIT_EDITOR=true git rebase --continue; }", repo.tree)
    repo.sh("git merge -q w")
    assert repo.prune() == {"w": ""}


def test_one_whose_target_was_merged_and_deleted_has_landed(repo):
    repo.commit(repo.worktree("upper", "--from", "w"), "upper")
    repo.sh("fmlock land upper; fmlock land w; git worktree remove ../project.worktrees/w; git branch -qd w")
    assert repo.prune() == {"upper": ""}


def test_a_published_commit_keeps_its_name(repo):
    repo.sh(f"{at_the_remote(OTHER)}; git worktree add -qb theirs ../theirs origin/main")
    repo.commit(repo.root, "local")
    repo.commit(repo.root.parent / "theirs", "own")
    assert repo.fmlock("land", "theirs").status == 0
    assert repo.sh("git merge-base main origin/main") == repo.sh("git rev-parse origin/main")
    assert repo.sh("git log --format=%s").split("\n").count("other") == 1


@pytest.mark.parametrize("pull", ["--no-rebase --no-edit", "--rebase"])
def test_the_owner_is_told_only_of_what_the_landings_brought(world, repo, pull):
    owner = idle_owner(world)
    repo.sh(f"fmlock land w; {at_the_remote(OTHER)}; git pull -q {pull}")
    repo.commit(repo.tree, "more")
    repo.sh("fmlock land w")
    told = work(owner)
    assert told.notice == "fmlock: w landed on main: 3 commits, 3 files." and "other" not in told.context
