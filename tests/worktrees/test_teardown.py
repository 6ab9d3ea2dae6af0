"""`worktree.teardown`, and making ready a worktree that another tool has made."""

import json
import re
import shlex

import pytest

from tests.support import eventually, is_gone
from tests.worktrees.repository import Repository, pid_in


@pytest.fixture
def repo(world):
    return Repository(
        world, "git init -qb main; printf '.env\\n*.log\\n.fmlock\\n' > .gitignore; git add .; git commit -qm first"
    )


def commands(repo, *, trust=True, check="", **lines):
    text = "".join(f"{key} = {json.dumps(line)}\n" for key, line in lines.items())
    repo.world.settings(
        f"[worktree]\n{text}" + (f"[land]\ncheck = {json.dumps(check)}\n" if check else ""), trust=trust
    )


def test_a_service_that_the_set_up_started_ends_with_the_worktree(repo, world):
    pid = f"{world.root}/$FMLOCK_PORT"
    start = f"(while sleep 0.05; do echo up; done) > service.log 2>&1 & echo $! > {pid}"
    commands(repo, setup=start, teardown=f"kill $(cat {pid}); rm service.log")
    path = repo.merged("a")
    service = pid_in(world.root / str(repo.make("a")["port"]))
    size = (path / "service.log").stat().st_size
    eventually(lambda: (path / "service.log").stat().st_size > size, "the log to grow")
    assert not is_gone(service) and repo.prune("--dry-run") == {"a": ""} and not is_gone(service)
    assert repo.prune() == {"a": ""} and eventually(lambda: is_gone(service))


def test_it_does_not_run_in_a_worktree_that_stays(repo, world):
    commands(repo, teardown=f"touch {world.root}/ran")
    repo.commit(repo.worktree("open"))
    (repo.merged("noted") / ".env").write_text("mine")
    assert all(repo.prune().values()) and not (world.root / "ran").exists()


def test_it_needs_trust_and_its_failure_keeps_the_worktree_until_the_user_insists(repo, world):
    repo.merged("a")
    commands(repo, setup=f"echo up >> {world.root}/ran", teardown="echo no daemon; exit 3", trust=False)
    assert "not approved" in repo.prune()["a"]
    repo.fmlock("trust", "--yes")
    reason = repo.prune()["a"]
    assert "exit 3" in reason and "no daemon" in reason
    assert repo.make("a")["ready"] and (world.root / "ran").exists()  # it is set up again
    assert repo.fmlock(*shlex.split(reason.partition("do without: ")[2])[1:]).status == 0 and repo.prune() == {}


def test_another_tools_worktree_is_set_up_again_after_a_failed_teardown(repo, world):
    commands(repo, setup=f"echo up >> {world.root}/ran", teardown="exit 3")
    repo.sh("git worktree add -q ../theirs")
    repo.make("theirs")
    repo.commit(path := repo.root.parent / "theirs")
    assert repo.fmlock("land", cwd=path).status == 0 and "exit 3" in repo.prune()["theirs"]
    (world.root / "ran").unlink()
    assert repo.make("theirs")["ready"] and repo.make("theirs")["ready"]
    assert (world.root / "ran").read_text() == "up\n"


@pytest.mark.parametrize("check", ["true", "false"])
def test_it_follows_each_check_in_the_scratch_checkout(repo, world, check):
    note = f"$FMLOCK_NAME $FMLOCK_PORT >> {world.root}/log"
    commands(repo, setup=f"echo up {note}", teardown=f"echo down {note}; exit 1", check=check)
    repo.commit(path := repo.worktree("a"))
    result = repo.fmlock("land", cwd=path)
    own, up, down = [line.split() for line in (world.root / "log").read_text().splitlines()]
    assert (result.status == 0) == (check == "true") and "the teardown" in result.err
    assert down == ["down", *up[1:]] and abs(int(own[2]) - int(up[2])) >= 10


@pytest.mark.parametrize("how", ["-b theirs", "--detach"])
def test_a_session_in_another_tools_worktree_is_told_the_command_that_makes_it_ready(repo, world, how):
    commands(repo, setup="touch ready.log")
    repo.sh(f"echo KEY > .env; echo .env > .worktreeinclude; git worktree add -q {how} ../theirs")
    session = world.claude().at(path := repo.root.parent / "theirs")
    command = re.search(r"`([^`]*)` makes it ready", session.begin().out)[1]
    assert session.fmlock(*shlex.split(command)[1:], cwd=path).status == 0
    assert (path / "ready.log").exists() and (path / ".env").exists() and not repo.worktrees.exists()
    assert "makes it ready" not in session.begin("resume").out


def test_it_is_not_told_so_where_there_is_nothing_to_do(repo, world):
    repo.sh("git worktree add -q ../theirs")
    said = world.claude().at(repo.root.parent / "theirs").begin().out
    assert "makes it ready" not in said and "ports" in said


def test_an_edit_to_what_the_set_up_made_keeps_the_worktree_as_it_is(repo, world):
    commands(repo, setup="echo KEY= > .env", teardown="rm .env")
    (secret := repo.merged("a") / ".env").write_text("KEY=real")
    assert ".env" in repo.prune("--dry-run")["a"] and ".env" in repo.prune()["a"]
    assert repo.make("a")["ready"] and secret.read_text() == "KEY=real"


def test_a_set_up_does_not_run_through_a_link_to_another_checkouts_dependencies(repo):
    commands(repo, setup="rm -rf node_modules/*")
    repo.sh(
        "mkdir node_modules; touch node_modules/a; git worktree add -q ../theirs; ln -s $PWD/node_modules ../theirs"
    )
    said = repo.fmlock("worktree", "theirs")
    repo.sh(re.search(r"Remove the link: (.*)", said.err)[1])
    assert said.status == 1 and repo.make("theirs")["ready"] and (repo.root / "node_modules/a").exists()


def test_hooks_that_a_ready_worktree_has_lost_come_back(repo, world):
    repo.sh("mkdir hooks; echo '*' > hooks/.gitignore; touch hooks/pre-commit; git config core.hooksPath hooks")
    repo.sh("git clean -xfdq", path := repo.worktree("a"))
    assert "makes it ready" in (session := world.claude().at(path)).begin().out
    assert session.fmlock("worktree", "a", cwd=path).status == 0 and (path / "hooks/pre-commit").exists()
