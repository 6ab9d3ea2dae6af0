"""Where a branch lands, and the checkouts that a landing must find, follow or leave alone."""

import json
import shutil

import pytest

from fmlock.git import undoing
from fmlock.git.checkout import Checkout
from fmlock.landing.moving import BranchMove
from fmlock.lock.updates import Update
from fmlock.system.files import Files
from fmlock.worktrees.tree import ProjectCheckout
from tests.support import FMLOCK
from tests.worktrees.repository import Repository
from tests.worktrees.test_making import advice, read_only


@pytest.fixture
def repo(world):
    return Repository(world)


def target(repo, tree, *options):
    repo.commit(tree, f"work-{next(repo.world.counter)}")
    result = repo.fmlock("land", "--json", *options, cwd=tree)
    return result.json.get("target") or result.err


@pytest.fixture
def release(repo):
    repo.sh("git switch -qc release; git commit -qm released --allow-empty; git tag v1; git switch -q main")


@pytest.mark.parametrize(
    ("switch", "expected"),
    [
        ("git switch -qc hotfix release", "release"),
        ("git switch -q release; git switch -qc hotfix", "release"),
        ("git switch -qC w release", "builds on 1 commit of release that main lacks"),
        ("git branch -qD release; git switch -qc hotfix v1", "builds on 1 commit of v1 that main lacks"),
        ("git fetch -q . release:hotfix; git switch -q hotfix", "land --onto BRANCH"),
        ("git switch -qc hotfix; git reset -q --hard release", "land --onto BRANCH"),
        ("git switch -q --orphan pages", "no history in common with main"),
        ("git switch -qc try; git commit -qm try --allow-empty; git switch -qC w try", "main"),
        ("git switch -qc second", "main"),
        ("git branch -m renamed", "main"),
    ],
)
def test_the_target_belongs_to_the_branch(repo, release, switch, expected):
    tree = repo.worktree("w")
    assert target(repo, tree) == "main"
    repo.sh(switch, tree)
    assert expected in target(repo, tree) and "released" not in repo.sh("git log --format=%s main")


def test_another_target_holds_for_that_branch_alone(repo):
    repo.sh("git branch release")
    repo.sh("git switch -qc hotfix", tree := repo.worktree("w"))
    assert target(repo, tree, "--onto", "release") == target(repo, tree) == "release"
    repo.sh("git switch -q w", tree)
    assert target(repo, tree) == "main"


def test_a_new_branch_in_another_tools_worktree_lands_where_its_first_would(repo):
    repo.sh("git worktree add -qb worktree-x ../x; git -C ../x switch -qc feature")
    assert target(repo, repo.root.parent / "x") == "main"


def test_the_record_of_an_earlier_release_keeps_its_target_its_landing_and_its_branch(repo, release):
    repo.sh("git worktree add -qb fix/a ../project.worktrees/fix-a main")
    repo.commit(tree := repo.worktrees / "fix-a")
    repo.sh("git switch -q release; git cherry-pick fix/a; git rm -q work; git commit -qm gone; git switch -q main")
    start, head, result = repo.sh("git rev-parse main fix/a release~").split()
    (state := repo.root / ".git/worktrees/fix-a/fmlock").mkdir()
    record = {"target": "release", "start": start, "ready_at": 1.0, "landings": f"{head}:{result}"}
    (state / ".origin").write_text(json.dumps(record))
    assert repo.make(cwd=tree)["target"] == "release"
    assert repo.prune() == {"fix-a": ""} and repo.branches == ["main", "release"]


def test_the_record_of_an_earlier_release_is_of_the_first_branch_alone(repo, release):
    repo.sh("git worktree add -qb a ../project.worktrees/a main; mkdir .git/worktrees/a/fmlock")
    (repo.root / ".git/worktrees/a/fmlock/.origin").write_text(json.dumps({"target": "main", "ready_at": 1.0}))
    repo.sh("git switch -qc hotfix release", tree := repo.worktrees / "a")
    assert target(repo, tree) == "release"


def test_a_second_name_of_the_target_moves_its_checkout_too(repo):
    repo.sh("git symbolic-ref refs/heads/master refs/heads/main")
    assert target(repo, repo.worktree("w", "--from", "master")) == "main" and repo.status() == []


def test_a_branch_is_not_moved_under_a_checkout_that_cannot_be_found(repo):
    repo.sh("git worktree add -qb release ../release; mv ../release ../moved")
    repo.commit(tree := repo.worktree("w", "--from", "release"))
    assert "run `git worktree repair` in it" in repo.fmlock("land", cwd=tree).err
    repo.sh("git -C ../moved worktree repair; fmlock land w")
    assert (repo.root.parent / "moved/work").exists() and repo.status(repo.root.parent / "moved") == []


def test_a_main_checkout_that_git_has_no_record_of_is_asked_for(world):
    repo = Repository(world, "true")
    repo.sh("git init -q --separate-git-dir ../apart; git commit -qm first --allow-empty")
    repo.sh("git worktree add -qb w ../w; mkdir ../w/.fmlock")
    repo.commit(tree := world.root / "w")
    refusal = repo.fmlock("land", "--onto", "main", cwd=tree)
    repo.sh(refusal.err.split("`")[1])
    assert refusal.status == 1 and repo.fmlock("land", cwd=tree).status == 0 and repo.status() == []


def test_a_copy_of_the_project_leaves_the_originals_worktrees_alone(world, repo):
    landed, open_one = repo.merged("landed"), repo.worktree("open")
    repo.commit(open_one)
    repo.sh(f"cp -a . ../copy; cp -a {repo.worktrees} ../copy.worktrees")
    copy, before = world.root / "copy", repo.sh("git for-each-ref; git worktree list")
    assert repo.prune(cwd=copy) == {} and repo.fmlock("land", "open", cwd=copy).status == 2
    for words in (["land"], ["worktree", "--prune"]):
        assert "is a copy of the worktree" in repo.fmlock(*words, cwd=world.root / "copy.worktrees/open").err
    assert landed.exists() and repo.sh("git for-each-ref; git worktree list") == before


def test_the_users_own_worktrees_are_never_taken_for_ours(world, repo):
    world.settings('[land]\ncheck = "true"')
    repo.sh(f"git worktree add -q --lock --no-checkout {repo.worktrees}/x")
    repo.sh(f"git worktree add -q --detach {repo.worktrees}/fmlock-landing")
    repo.sh("touch x/notes fmlock-landing/notes; mkdir w.fmlock.removing", repo.worktrees)
    assert "made without its files" in repo.fmlock("worktree", "x").err
    repo.worktree("w")
    repo.sh("rm -r w", repo.worktrees)
    assert target(repo, repo.worktree("w")) == "main"
    assert len(list(repo.worktrees.glob("*/notes"))) == 2 and (repo.worktrees / "w.fmlock.removing").exists()


@pytest.mark.parametrize("names", [("fix/login", "fix-login"), ("fix-login", "fix/login")])
def test_two_branches_that_would_share_a_folder_each_get_their_own(repo, names):
    first, second = map(repo.make, names)
    assert (second["branch"], second["created"]) == (names[1], True) and first["path"] != second["path"]
    assert [repo.make(name)["path"] for name in names] == [first["path"], second["path"]]
    assert set(repo.prune(names[1]).values()) == {""} and repo.branches == [names[0], "main"]


def test_a_worktree_that_cannot_be_checked_out_leaves_nothing(repo):
    repo.sh("echo '.gitignore filter=key' > .git/info/attributes; git config filter.key.required true")
    repo.sh("git config filter.key.smudge false; git config filter.key.clean cat")
    failed = repo.fmlock("worktree", "a")
    assert failed.status and repo.branches == ["main"] and not list(repo.root.glob(".git/worktrees/*"))
    assert not repo.worktrees.exists()
    assert "Made the worktree of a" in repo.sh(f"git config filter.key.smudge cat; {advice(failed.err, 'then run')}")


@pytest.mark.real
@pytest.mark.parametrize("is_read_only", [False, True])
def test_a_sandboxed_session_is_not_told_to_leave_its_worktree_to_itself(world, repo, is_read_only):
    session = world.claude()
    repo.commit(tree := repo.root / session.fmlock("worktree", "--json").json["path"])
    hidden = {"CLAUDE_PID": session.pid, "CLAUDE_CODE_SESSION_ID": session.session, "SANDBOX_RUNTIME": 1}
    through = read_only(repo.root / ".git") if is_read_only else ()
    result = world.terminal.run(*through, FMLOCK, "land", cwd=tree, env=hidden)
    assert "Run it outside the sandbox" in result.err if is_read_only else result.status == 0


def test_an_old_git_is_named_by_doctor_and_by_the_commands_that_need_a_newer_one(world, repo):
    assert "version 2." in repo.fmlock("doctor").out
    old = f'#!/bin/sh\ncase "$*" in *version) echo git version 2.37.9;; *) {shutil.which("git")} "$@";; esac'
    repo.sh(f"mkdir ~/bin; cat > ~/bin/git <<'END'\n{old}\nEND\nchmod +x ~/bin/git")
    world.terminal.env["PATH"] = f"{world.user}/bin:{world.terminal.env['PATH']}"
    for verb in ("doctor", "worktree", "land"):
        result = repo.fmlock(verb)
        assert result.status == 1 and "need 2.38 or later" in " ".join((result.out + result.err).split())


@pytest.mark.parametrize(("old", "new"), [("README.md", "Readme.md"), ("Docs/a", "docs/a")])
@pytest.mark.parametrize("ignores_case", [False, True])
def test_a_rename_of_letter_case_has_nothing_in_its_way(world, repo, monkeypatch, old, new, ignores_case):
    """Modelled: only fmlock's own look at the files ignores case."""
    repo.sh(f"mkdir Docs docs; touch {old}; git add .; git commit -qm old; git mv {old} {new}; git commit -qm new")
    tips = repo.sh("git rev-parse @~ @; git reset -q --hard @~").split()
    removed = []
    monkeypatch.setattr(Files, "remove", lambda files, path: removed.append(path))
    if ignores_case:
        info = Files.info
        monkeypatch.setattr(
            Files,
            "info",
            lambda files, path, **how: info(files, path.replace(new[:4], old[:4]).replace("READme", "README"), **how),
        )
    else:
        repo.sh(f"mkdir -p docs; echo mine > {new}")
    home = world.open_home()
    move = BranchMove(ProjectCheckout(home, Checkout.around(home.files, home.path)), Update("main", *tips), None, "")
    assert move._in_the_way() == ([] if ignores_case else [new])
    undoing.put_back(ProjectCheckout.of(home).git, home.files, *tips, keep=[])  # as after a merge that git has refused
    assert removed == []


@pytest.fixture
def library(repo):
    """A worktree in which the submodule `library` is filled, and has a new commit."""
    repo.sh("git config --global protocol.file.allow always; git clone -q --bare . ../library")
    repo.sh("git submodule -q add ../library; git commit -qm library")
    repo.sh("git submodule -q update --init", tree := repo.worktree("w"))
    repo.commit(tree / "library", "change")
    repo.sh("git commit -qam pointer", tree)
    return tree


def test_a_submodules_commit_must_be_pushed_and_then_the_checkout_follows_it(world, repo, library):
    repo.sh("echo .fmlock >> .git/info/exclude")
    world.settings('[land]\ncheck = "test -e library/change"')
    refusal = repo.fmlock("land", cwd=library)
    assert refusal.status == 1 and "which no remote of that has" in refusal.err
    repo.sh(advice(refusal.err, "push it"))
    (repo.root / "library/change").write_text("mine")
    assert repo.fmlock("land", "--json", cwd=library).json["files"] == ["library/change"]
    repo.sh("mv library/change library/notes")
    assert repo.fmlock("land", cwd=library).status == 0
    assert repo.sh("rm library/notes; cat library/change") == "change" and repo.status() == []


def test_a_worktrees_submodule_follows_what_others_have_landed(repo, library):
    repo.sh("git submodule -q update --init", other := repo.worktree("other"))
    repo.sh("git -C library push -q origin HEAD:main; fmlock land", library)
    assert target(repo, other) == "main" and (other / "library/change").exists() and repo.status(other) == []


def test_a_submodule_that_a_rebase_has_left_behind_is_not_to_be_committed(repo, library):
    repo.sh("git submodule -q update --init", other := repo.worktree("other"))
    repo.sh("git -C library push -q origin HEAD:main; fmlock land", library)
    repo.commit(other)
    repo.sh("git rebase -q main", other)
    repo.sh(repo.fmlock("land", cwd=other).err.split("`")[1])
    assert repo.fmlock("land", "--json", cwd=other).json["files"] == ["work"]


def test_an_ignored_file_in_a_submodule_or_a_stale_one_stops_the_landing(repo, library):
    repo.sh("git -C library push -q origin HEAD:refs/heads/topic", library)
    repo.sh("cd library; echo change >> $(git rev-parse --git-path info/exclude); echo mine > change")
    assert repo.fmlock("land", "--json", cwd=library).json["files"] == ["library/change"]
    repo.sh("cd library; rm change; git switch -q --detach; git commit -qm elsewhere --allow-empty")
    repo.sh(repo.fmlock("land", cwd=library).err.split("`")[1])
    assert repo.fmlock("land", cwd=library).status == 0 and repo.status() == []


def test_a_commit_that_only_the_main_checkouts_submodule_has_is_not_published(repo, library):
    repo.sh("cd library; git switch -qc own; git commit -qm own --allow-empty; git switch -q -")
    pointer = repo.sh("git -C library rev-parse own")
    repo.sh(f"git update-index --cacheinfo 160000,{pointer},library; git commit -qm pointer", repo.worktree("empty"))
    assert "which no remote of that has" in repo.fmlock("land", "empty").err


def test_a_submodules_only_commits_outlast_a_move_of_the_worktree_and_force(repo, library):
    assert "its branch may need what is only in library/" in repo.prune("w", "--force")["w"]
    repo.sh("git reset -q --hard main; git submodule -q update", library)
    assert "library/ (unpushed commits)" in repo.prune("w")["w"]
    repo.sh("mv ../project.worktrees/w ../moved")
    assert "(unpushed commits)" in repo.prune("w")["w"] and "(unpushed commits)" in repo.fmlock("worktree", "w").err


def test_a_new_submodule_is_named_with_the_command_that_fills_it(repo):
    repo.sh("git config --global protocol.file.allow always; git clone -q --bare . ../library")
    repo.sh(f"git submodule -q add {repo.world.root}/library; git commit -qm library", tree := repo.worktree("w"))
    (warning,) = repo.fmlock("land", "--json", cwd=tree).json["warnings"]
    repo.sh(warning.split("`")[1])
    assert (repo.root / "library/.gitignore").exists() and repo.status() == []
