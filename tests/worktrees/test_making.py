"""`fmlock worktree`, as a person and an agent use it."""

import os
import re
import signal
from pathlib import Path

import pytest

from tests.hooks.turns import reader, work
from tests.support import FMLOCK, eventually, is_gone
from tests.support.namespaces import unshare
from tests.worktrees.repository import Repository, bare, pid_in


@pytest.fixture
def repo(world):
    return Repository(world)


def advice(text, after):
    return re.search(f"{after}: `?([^`\n]*)", text)[1]


def test_a_person_gets_a_new_one_each_time_and_finds_it_by_name_or_from_inside(repo):
    said = repo.fmlock("worktree").out
    first = Path(repo.sh(advice(said, "Next") + "; pwd"))
    assert first == repo.worktrees / "work-1" and "Made the worktree of work-1, to land on main" in said
    assert repo.make()["branch"] == "work-2"
    for found in (repo.make("work-1"), repo.make(cwd=first)):
        assert (found["path"], found["created"], found["ready"]) == (str(first), False, True)
    assert repo.status() == repo.status(first) == []


@pytest.mark.parametrize("is_away", [False, True])
def test_the_refusal_of_a_reader_leads_to_a_worktree_that_it_may_write(world, repo, is_away):
    work(owner := world.owner())
    session, cwd = reader(world), str(world.root if is_away else world.home)
    command = advice(session.write(cwd=cwd).reason, "Work apart")
    assert ("--home" in command) == is_away and not session.bash(command, cwd=cwd).decision
    said = session.run("sh", "-c", command, cwd=cwd).out
    assert "EnterWorktree" in said and session.run("sh", "-c", command, cwd=cwd).out == said.replace("Made", "Found")
    path = Path(said.splitlines()[1])
    assert not session.write(path / "file", cwd=cwd).decision
    assert (world.holder(path), world.lock_pid) == (session.pid, owner.pid)
    assert repo.status() == repo.status(path) == []


def test_a_session_that_was_started_elsewhere_may_ask_for_one_too(world, repo):
    work(world.owner())
    session, command = world.claude().at(world.root), "fmlock worktree --json --home project"
    assert session.write().decision == "deny" and not session.bash(command).decision
    assert not session.write(Path(session.run("sh", "-c", command).json["path"], "file")).decision


def test_one_that_another_session_owns_is_said_to_be_so_and_its_reader_gets_its_own(world, repo):
    owner = world.owner(path := repo.worktree("a"))
    other = world.claude().at(path)
    assert f"(pid {owner.pid}" in other.fmlock("worktree", "a", "--json").json["next_step"]
    own = other.fmlock("worktree", "--json").json
    assert own["created"] and own["target"] == "a" and Path(own["path"]).parent == path.parent


@pytest.mark.real
def test_several_at_once_share_a_named_one_and_its_one_set_up_but_no_unnamed_one(world, repo):
    repo.set_up_with('echo "$FMLOCK_BRANCH" >> "$FMLOCK_MAIN/../runs"')
    running = [world.terminal.start(FMLOCK, "worktree", "--json", *name) for name in [["same"]] * 3 + [[]] * 2]
    made = [each.result().json for each in running]
    assert sorted(each["branch"] for each in made if each["created"]) == ["same", "work-1", "work-2"]
    assert all(each["ready"] and each["target"] == "main" for each in made)
    assert sorted((world.root / "runs").read_text().split()) == ["same", "work-1", "work-2"]


def test_names_that_cannot_be_used_change_nothing(repo):
    repo.sh("git branch fix/login")
    odd = ["", "a b", "../up", "-x", "@{-1}", "HEAD", "a//b", "a\nb", "x" * 201]
    for name in [*odd, "main", "fix", "fix/login/more"]:
        result = repo.fmlock("worktree", "--", name)
        assert result.status == 2 and "fatal" not in result.err, (name, result)
    assert repo.branches == ["fix/login", "main"] and not repo.worktrees.exists()


def test_an_odd_name_is_quoted_and_a_taken_folder_is_left_alone(repo):
    said = repo.fmlock("worktree", "fix/l'été;$x").out
    assert repo.sh(advice(said, "Next") + "; git branch --show-current") == "fix/l'été;$x"
    repo.sh("mkdir ../project.worktrees/mine; touch ../project.worktrees/mine/notes")
    assert "is in the way" in repo.fmlock("worktree", "mine").err and (repo.worktrees / "mine/notes").exists()


def test_from_names_the_start_and_the_target_even_beside_a_tag_of_that_name(repo):
    repo.sh("git tag release; git commit -qm second --allow-empty; git branch release; git tag v1 HEAD~")
    made = repo.make("a", "--from", "release")
    assert made["target"] == "release" and repo.sh("git log -1 --format=%s a") == "second"
    assert repo.make("b", "--from", "v1")["target"] == "main" and repo.sh("git log -1 --format=%s b") == "first"
    assert "does not start from main" in repo.make("a", "--from", "main")["warnings"][0]
    assert repo.make("a", "--from", "release")["warnings"] == []
    assert repo.fmlock("worktree", "c", "--from", "nowhere").status == 2 and "c" not in repo.branches


def test_an_existing_branch_keeps_its_commits_and_a_remote_one_is_pointed_out(repo):
    repo.sh("git switch -qc old; git commit -qm old --allow-empty; git switch -q main")
    repo.sh("git update-ref refs/remotes/origin/far old")
    made = repo.make("old")
    assert made["target"] == "main" and repo.sh("git log -1 --format=%s", made["path"]) == "old"
    assert "`git merge origin/far`" in repo.make("far")["warnings"][0]


def test_from_a_detached_head_it_says_that_landing_needs_a_target(repo):
    repo.sh("git switch -q --detach")
    made = repo.make("a")
    assert made["target"] == "" and "land --onto BRANCH" in made["next_step"]


def test_without_a_repository_or_a_commit_it_says_what_comes_first(world):
    repo = Repository(world, "true")
    assert "Run `git init`" in repo.fmlock("worktree").err
    repo.sh("git init -q")
    assert "Make the first commit" in repo.fmlock("worktree").err
    repo.commit(repo.root)
    assert repo.make()["branch"] == "work-1"


def test_in_a_bare_repository_it_stands_beside_the_trunk(world):
    repo = bare(world)
    made = repo.make()
    assert (made["path"], made["target"]) == (str(world.root / "hub/work-1"), "main")
    assert not repo.make(cwd=made["path"])["created"]


def test_a_project_in_a_subfolder_is_entered_there_though_git_has_no_file_of_it(repo):
    repo.sh("rmdir .fmlock; mkdir -p apps/web/.fmlock")
    said = repo.fmlock("worktree", "a", cwd=repo.root / "apps/web").out
    inside = repo.sh(advice(said, "Next") + "; pwd", repo.root / "apps/web")
    assert inside == str(repo.worktrees / "a/apps/web") == repo.fmlock("status", "--json", cwd=inside).json["home"]


@pytest.mark.parametrize("folder", ["", "../apart", "~/deep/trees", "tools/w[1]", "."])
def test_wherever_it_goes_git_sees_nothing_new_and_a_cleaning_spares_it(world, repo, folder):
    world.settings(f'worktree.folder = "{folder}"\n' * bool(folder))
    repo.sh("echo .env > .worktreeinclude; touch .env")
    before = repo.status()
    path = repo.worktree("a")
    assert path == (repo.root / (folder.replace("~", str(world.user)) or repo.worktrees) / "a").resolve()
    assert repo.status() == before and repo.status(path) == []
    repo.sh("git clean -xfdq")
    assert (path / ".env").exists() and repo.status() == []


def test_an_ignore_file_that_takes_every_folder_back_in_does_not_show_it(repo):
    repo.sh("echo '!*/' >> .gitignore; git commit -qam all")
    repo.make("a")
    assert repo.status() == []


def test_an_unapproved_set_up_waits_for_the_two_commands_that_are_named(world, repo):
    repo.set_up_with("touch .env", trust=False)
    made = repo.make("a")
    assert not made["ready"] and not Path(made["path"], ".env").exists()
    repo.sh(advice(made["warnings"][0], "to run") + " --yes", world.user)
    repo.sh(advice(made["warnings"][0], "finish it"), world.user)
    assert Path(made["path"], ".env").exists() and repo.make("a")["ready"]


def test_a_set_up_that_a_typing_error_hid_is_run_once_that_is_corrected(world, repo):
    world.settings('[worktree]\nsetpu = "touch .env"')
    made = repo.make("a")
    assert not made["ready"] and "did you mean worktree.setup" in made["warnings"][0]
    repo.set_up_with("touch .env")
    repo.sh(advice(made["warnings"][1], "finish it"))
    assert Path(made["path"], ".env").exists()


def test_a_failing_hook_of_gits_is_named_and_the_worktree_can_be_finished(repo):
    repo.sh("printf '#!/bin/sh\\necho no lfs; exit 2' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout")
    failed = repo.fmlock("worktree")
    assert "post-checkout hook failed: no lfs" in failed.err
    assert "work-1, to land on main" in repo.sh(advice(failed.err, "finish it"))


def test_a_failed_set_up_shows_its_output_and_is_run_again_until_it_has_passed(world, repo):
    repo.set_up_with('echo run >> litter; cat "$FMLOCK_MAIN/needed"')
    failed = repo.fmlock("worktree")
    assert failed.status == 1 and "needed: No such file" in failed.err
    owner = world.owner(path := repo.worktrees / "work-1")
    assert "Its owner can finish it" in repo.make("work-1")["warnings"][0]
    (repo.root / "needed").touch()
    for _ in range(2):
        assert owner.run("sh", "-c", advice(failed.err, "finish it")).status == 0
    assert (path / "litter").read_text() == "run\nrun\n"
    assert "git does not ignore: litter" in repo.make("b")["warnings"][0]


@pytest.mark.real
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_set_up_ends_with_fmlock_and_the_next_run_finishes_it(world, repo, number):
    repo.set_up_with('cd "$FMLOCK_MAIN/.."; [ -e pid ] || { echo $$ > pid; exec sleep 600; }; touch done')
    running = world.terminal.start(FMLOCK, "worktree", "a")
    pid = pid_in(world.root / "pid")
    assert repo.prune("a") == {"a": "its set-up is running"}
    os.kill(running.pid, number)
    assert running.result().status != 0
    eventually(lambda: is_gone(pid))
    assert repo.make("a")["ready"] and (world.root / "done").exists()


@pytest.mark.real
def test_one_that_was_killed_with_its_git_is_made_afresh(world, repo):
    repo.sh("echo '.gitignore filter=slow' > .git/info/attributes")
    repo.sh(f"git config filter.slow.smudge 'echo $$ > {world.root}/pid; exec sleep 600'")
    running = world.terminal.start(FMLOCK, "worktree", "a")
    group = os.getpgid(pid_in(world.root / "pid"))  # git has one of its own
    os.kill(running.pid, signal.SIGKILL)
    os.killpg(group, signal.SIGKILL)
    assert running.result().status != 0
    repo.sh("rm .git/info/attributes")
    assert "half made" in repo.prune()["a"]
    made = repo.make("a")
    assert made["target"] == "main" and repo.status(made["path"]) == []


def test_one_that_was_deleted_by_hand_comes_back_with_its_commits(repo):
    repo.commit(path := repo.worktree("a"))
    repo.sh("rm -r ../project.worktrees/a")
    assert repo.make("a")["target"] == "main" and (path / "work").exists()


def test_the_record_of_a_deleted_one_with_a_detached_head_is_left_to_the_prune(repo):
    repo.sh("git switch -q --detach; cd ..; rm -r a", repo.worktree("a"))
    repo.sh(advice(repo.fmlock("worktree", "a").err, "first run"))
    assert repo.make("a")["created"]


def test_after_a_move_of_the_repository_its_worktree_is_repaired_and_not_pruned(world, repo):
    (repo.merged("a") / "unsaved").touch()
    repo.root = repo.root.rename(world.root / "moved")
    assert repo.prune()["a"] == "it has uncommitted work: unsaved"
    assert repo.status(repo.worktree("a")) == ["?? unsaved"]


def read_only(folder):
    return (*unshare("--mount"), "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"', folder)


@pytest.mark.real
def test_in_a_sandbox_it_names_the_users_command_and_then_finds_the_result(world, repo):
    session, command = world.claude(), (*read_only(repo.root / ".git"), FMLOCK, "worktree")
    refused = session.run(*command)
    assert refused.status == 1 and repo.branches == ["main"]
    path = repo.sh(advice(refused.err, "to run"), world.user).splitlines()[1]
    found = session.run(*command, "--json").json
    assert (found["path"], found["ready"]) == (path, True)
    assert "ask the user to run: fmlock worktree --prune" in session.run(*command, "--prune").err


@pytest.mark.real
def test_only_the_folder_itself_need_be_writable(world, repo):
    repo.sh("mkdir -p ../closed/open ../backing")
    world.settings('worktree.folder = "../closed/open"')
    mounted = ("sh", "-ec", 'mount --bind ../backing ../closed/open; exec "$@"', "sh")
    result = world.terminal.run(*read_only(world.root / "closed"), *mounted, FMLOCK, "worktree", "a")
    assert result.status == 0 and (world.root / "backing/a/.gitignore").exists()


def test_a_bare_repository_called_dot_git_has_no_main_checkout_to_update(world, repo):
    repo.sh("git clone -q --bare . ../hub/.git; git -C ../hub worktree add -q main main; mkdir ../hub/main/.fmlock")
    trunk = world.root / "hub/main"
    repo.commit(path := repo.worktree("w", cwd=trunk))
    assert repo.fmlock("land", cwd=path).status == 0 and (trunk / "work").exists()
    assert sorted(each.name for each in trunk.parent.iterdir()) == [".git", "main", "w"]


def test_a_reader_does_not_take_the_branch_that_the_owner_will_go_back_to(world, repo):
    repo.sh("git switch -qc feature")
    world.owner()
    refusal = (session := world.claude()).fmlock("worktree", "main")
    assert refusal.status == 1 and "to land on main" in session.run("sh", "-c", advice(refusal.err, "from it")).out
    repo.sh("git switch -q main")
