"""Cleaning, wiping, renaming and copying a project leave one writer and a true result."""

import json
import os
import shutil
import time
from pathlib import Path

import psutil
import pytest

from fmlock.state import backup
from tests.support import eventually, is_gone
from tests.support.commands import git, make_repository, own_namespace
from tests.support.supervision import arm, has_ended, listens, own_mounts, start_task, suspend, take_turn, wake_of
from tests.support.world import FMLOCK, QUOTED_FMLOCK

pytestmark = pytest.mark.real

LOCAL = ".claude/settings.local.json"


@pytest.fixture
def owner(world):
    make_repository(world)
    assert world.terminal.fmlock("init").status == 0
    return world.owner()


def wipe(world):
    shutil.rmtree(world.home / ".fmlock", ignore_errors=True)  # a hook that is at work may add a file meanwhile


def keeper_of(world):
    """Once it has had its first look. After a wipe, the one that put the state back gives way to a successor."""

    def settled():
        keepers = world.processes("_keeper")
        return len(keepers) == 1 and os.path.exists(world.state.keeper) and listens(keepers[0]) and keepers[0]

    return eventually(settled, "one keeper that listens")


@pytest.mark.parametrize("command", ["clean -xfd", "clean -Xfd", "stash -a"])
def test_the_owner_its_task_and_a_result_survive_gits_cleaning(world, owner, command):
    early, late = start_task(owner, "early"), start_task(owner, "late")
    early.open("first")
    eventually(lambda: has_ended(world, "early"))
    (world.home / "scrap").write_text("x")
    git(world, *command.split())
    assert owner.write().silent and world.claude().write().decision == "deny"
    assert "| first" in owner.hook("prompt", prompt="go").context
    watcher = arm(owner)
    late.open("second")
    assert "| second" in wake_of(watcher)
    if command == "stash -a":
        git(world, "stash", "pop")
        assert (world.home / "scrap").exists() and (world.home / LOCAL).exists()
    assert git(world, "status", "--porcelain").out in ("", "?? scrap\n")


@pytest.mark.parametrize("flags", ["-xfd", "-xffd"])
def test_the_hooks_files_come_back_after_a_cleaning_and_not_after_uninstall(world, owner, flags):
    path, _ = world.home / LOCAL, keeper_of(world)
    before = path.read_bytes()
    git(world, "clean", flags)
    eventually(lambda: path.exists() and world.lock_pid == owner.pid)
    assert path.read_bytes() == before and git(world, "status", "--porcelain").out == ""
    keeper = keeper_of(world)
    assert "--uninstall --force" in world.terminal.fmlock("init", "--uninstall").out
    owner.hook("session-end", reason="other")
    eventually(lambda: is_gone(keeper.pid))
    assert not path.exists()


@pytest.mark.parametrize("why", ["it was killed", "a first write", "a visit"])
def test_the_hooks_files_come_back_after_the_very_command_that_starts_its_keeper(world, owner, why):
    if why != "it was killed":
        assert owner.fmlock("release").status == 0
    world.end_keeper()
    session = world.claude().at(world.root) if why == "a visit" else owner
    assert session.bash(f"cd {world.home} && git clean -xfd").decision == ""
    keeper = psutil.Process(json.loads(Path(world.state.keeper).read_text())["process"]["pid"])
    keeper.suspend()  # the command may be quicker than any further step of the keeper's
    git(world, "clean", "-xfd")
    assert not (world.home / LOCAL).exists()
    keeper.resume()
    eventually((world.home / LOCAL).exists)


def test_a_wiped_project_is_still_its_owners_even_before_anything_is_restored(world, owner):
    keeper_of(world).suspend()
    wipe(world)
    other = world.claude()
    assert other.write().decision == "deny" and other.fmlock("acquire").status == 1
    assert world.status()["owner"]["pid"] == owner.pid
    assert owner.write().silent and world.lock_pid == owner.pid and [e["event"] for e in world.journal()] == ["refused"]


def test_its_keeper_restores_it_for_those_who_share_only_the_checkout(world, owner):
    keeper_of(world)
    wipe(world)
    eventually(lambda: world.lock_pid == owner.pid and os.path.exists(world.state.keeper))
    stranger = world.claude(through=own_namespace(world))
    assert stranger.fmlock("acquire", env={"HOME": world.root / "nobody"}).status == 1


def test_a_result_that_is_put_back_before_its_log_still_quotes_the_output(world, owner):
    latch, (runner,), keeper = start_task(owner), world.processes("_task"), keeper_of(world)
    suspend(keeper.pid)  # so that the folder stays away until the result is in the user's folder
    wipe(world)
    latch.open(("\U0001f600" * 150 + "\n") * 30 + "its own output")
    (run,) = backup.results(home := world.open_home())
    eventually(lambda: backup.result_of(home, run).result)
    suspend(runner.pid)
    keeper.resume()
    assert "| its own output" in owner.hook("prompt", prompt="go").context


def test_results_outlive_a_wipe_and_a_run_reports_only_as_itself(world, owner):
    world.set_timeouts(guard=0)
    ended, old = start_task(owner, "ended"), start_task(owner, "make")
    ended.open()
    old.reached()
    eventually(lambda: has_ended(world, "ended"))
    wipe(world)
    assert "already a task named make" in owner.fmlock("run", "--name", "make", "--", "false").err
    assert (
        'Task "ended" done: exit 0' in owner.hook("prompt", prompt="go").context and owner.hook("turn-end").status == 2
    )
    watcher = arm(owner)
    wipe(world)
    old.open("its own output")
    assert 'Task "make" done: exit 0' in (wake := wake_of(watcher)) and "its own output" in wake and "ended" not in wake


def test_without_the_per_user_record_an_old_run_still_does_not_pass_for_a_new_one(world, owner):
    old = start_task(owner, "make")
    old.reached()
    shutil.rmtree(world.user / ".local/state/fmlock/records")
    wipe(world)
    new = start_task(owner, "make")
    watcher = arm(owner)
    old.open("old output")
    wake = wake_of(watcher)
    assert 'Task "make-2" done' in wake and "old output" in wake
    assert {task["name"]: task["state"] for task in owner.fmlock("tasks", "--json").json} == {
        "make": "running",
        "make-2": "done",
    }
    new.reached()
    assert owner.fmlock("tasks", "log", "make").out == ""


def test_a_task_that_died_with_the_wipe_is_announced(world, owner):
    start_task(owner).reached()
    world.processes("_task")[0].kill()
    wipe(world)
    assert 'Task "job" failed: lost' in owner.hook("prompt", prompt="go").context


@pytest.mark.parametrize("doomed", ["*", ".runs", ".record .finished", ".lock.session", ".record job.status"])
def test_a_result_outlives_the_deletion_of_any_part(world, owner, doomed):
    running, ended = start_task(owner, "running"), start_task(owner)
    ended.open()
    eventually(lambda: has_ended(world, "job"))
    if "finished" in doomed:
        assert owner.hook("turn-end").status == 2  # collects it
    assert world.terminal.run("sh", "-c", f"rm -rf {doomed}", cwd=world.state.root).status == 0
    context = owner.hook("prompt", prompt="go").context
    assert 'Task "job" done: exit 0' in context and "running" not in context and owner.write().silent
    watcher = arm(owner)
    running.open()
    assert 'Task "running" done: exit 0' in wake_of(watcher)


@pytest.mark.parametrize("same_path", [True, False])
def test_a_result_from_before_a_wipe_between_sessions_is_told_as_such_and_only_in_its_own_place(
    world, owner, same_path
):
    start_task(owner).open()
    eventually(lambda: has_ended(world, "job"))
    newcomer = world.claude()
    owner.kill()
    eventually(lambda: not world.processes("_keeper"))
    wipe(world)
    if not same_path:  # as another project that is given the deleted one's inode
        world.home = world.home.rename(world.root / "unrelated")
    (world.home / ".fmlock").mkdir()
    context = newcomer.at(world.home).begin().context
    assert ("before this folder's state was deleted" in context) == ("job" in context) == same_path


def test_a_result_is_told_once_though_the_shell_and_the_hooks_keep_different_ledgers(world, owner):
    for command, said in ("true", "done"), ("false", "failed"), ("true", "done"):
        owner.fmlock("run", "--name", "t", "--", command, env={"XDG_STATE_HOME": world.root / "state"})
        eventually(lambda: not world.processes("_task"))
        context = owner.hook("prompt", prompt="go").context
        assert context.count("- Task") == 1 and f'Task "t" {said}' in context and owner.hook("turn-end").silent


def adds_all(world, cwd=None):
    added = world.terminal.run("sh", "-c", "git add -A && git status --porcelain", cwd=cwd)
    return added.status == 0 and "fmlock" not in added.out


@pytest.mark.parametrize("when", ["before", "while it is owned"])
@pytest.mark.parametrize("text", [b"*\n!*/\n!*.py\n", b"\xef\xbb\xbf!**/state/ \r\n"])
def test_git_add_works_where_an_ignore_file_takes_folders_back_in(world, when, text):
    make_repository(world)
    ignore = world.home / ".gitignore"
    if when == "before":
        ignore.write_bytes(text)
    world.owner()
    keeper_of(world)
    ignore.write_bytes(text)
    eventually(lambda: adds_all(world))
    assert "git stash -u" in world.terminal.fmlock("doctor").out


def test_git_add_works_in_a_new_repository_and_in_a_copy_within_another(world, owner):
    keeper_of(world)
    make_repository(world, outer := world.root / "outer")
    world.terminal.run("sh", "-c", "cp -a . ../outer/live; rm -rf ../outer/live/.git ../outer/live/.claude")
    assert "Run `fmlock init`" in world.terminal.fmlock("doctor", cwd=outer / "live").out
    assert world.terminal.fmlock("init", cwd=outer / "live").status == 0 and adds_all(world, outer)
    world.terminal.run("sh", "-c", "rm -rf .git; git init -q")
    eventually(lambda: adds_all(world))


def test_a_project_that_is_not_in_use_holds_nothing_that_git_would_stumble_over(world, owner):
    owner.hook("session-end", reason="other")
    eventually(lambda: not world.processes("_keeper"))
    world.terminal.run("sh", "-c", "rm -rf .git; git init -q")
    assert adds_all(world)


def test_a_result_survives_a_cleaning_between_sessions(world, owner):
    latch = start_task(owner)
    owner.hook("session-end", reason="other")
    latch.open("its output")
    eventually(lambda: not (world.processes("_keeper") or world.processes("_task")))
    git(world, "clean", "-xfd")
    assert "| its output" in world.claude().begin().context


def test_stashed_hooks_are_named_by_status_and_the_stash_pops_after_a_clear(world, owner):
    keeper_of(world)
    git(world, "stash", "-a")
    eventually(lambda: "new sessions are not guarded" in world.terminal.fmlock("status").out)
    owner.use_session("cleared")
    owner.begin("clear")
    git(world, "stash", "pop")
    eventually(lambda: "is back" in world.terminal.fmlock("status").out)


def test_a_folder_that_is_moved_to_the_trash_comes_back_and_no_unrelated_rm_delays_that(world, owner):
    keeper_of(world)
    (world.root / "junk").touch()
    asking = world.terminal.start("sh", "-c", "sleep 600 | rm -i junk", cwd=world.root)
    eventually(lambda: "remove" in asking.output)
    for name in (".fmlock", ".claude"):
        (world.home / name).rename(world.root / f"trash{name}")
    eventually(lambda: world.lock_pid == owner.pid and (world.home / LOCAL).exists())
    eventually(lambda: "put back" in world.terminal.fmlock("status").out)


def test_a_copy_in_the_originals_place_stays_its_owners_and_cannot_end_the_originals_task(world, owner):
    start_task(owner).reached()
    world.terminal.run("sh", "-c", "cp -a project new && mv project old && mv new project", cwd=world.root)
    refused = world.terminal.fmlock("tasks", "cancel", "job")
    assert refused.status == 4 and "copied from" in refused.err and world.processes("cat")
    assert world.claude().write().decision == "deny"  # the owner's agent still writes to this path


def test_a_task_that_is_started_just_before_a_rename_runs(world, owner):
    (world.home / "input").write_text("found")
    assert owner.run("sh", "-c", "fmlock run --name job -- cat input && mv ../project ../renamed").status == 0
    assert "| found" in wake_of(owner.at(world.root / "renamed").start_hook("auto-arm"))


def test_a_project_that_is_wiped_and_renamed_at_once_is_still_its_owners(world, owner):
    other = world.claude()
    keeper_of(world).suspend()
    wipe(world)
    world.home = world.home.rename(world.root / "renamed")
    assert other.at(world.home).write().decision == "deny"


def test_removing_the_whole_project_under_its_owner_works_and_stays_done(world, owner):
    keeper = keeper_of(world)
    for number in range(3000):
        (world.home / f"{number}.txt").touch()
    assert world.terminal.run("rm", "-rf", world.home, cwd=world.root).status == 0
    eventually(lambda: is_gone(keeper.pid))
    assert not world.home.exists()


def test_one_command_takes_fmlock_out_of_a_project_in_use(world, owner):
    exclude = world.home / ".git/info/exclude"
    world.settings("wakes_per_hour = 5")
    start_task(owner).reached()
    planned = world.terminal.fmlock("init", "--uninstall", "--force", "--dry-run").out
    assert f"pid {owner.pid}: would be put out" in planned and "would be cancelled" in planned and owner.owns
    said = world.terminal.fmlock("init", "--uninstall", "--force").out
    eventually(lambda: not (world.processes("_keeper") or world.processes("_task")))
    assert (
        "task job: cancelled" in said and world.status()["state"] == "no home" and "fmlock" not in exclude.read_text()
    )
    assert sorted(path.name for path in world.home.iterdir()) == [".fmlock.removed", ".git"]
    assert (world.home / ".fmlock.removed/config.toml").exists() and world.claude().write().silent


@pytest.mark.parametrize("watched", [True, False])
def test_a_renamed_project_has_one_writer_and_its_result_arrives(world, owner, watched):
    latch = start_task(owner)
    latch.reached()
    keeper_of(world)
    watcher = arm(owner) if watched else None
    old, other = world.home, world.claude()
    world.home = old.rename(world.root / "renamed")
    stale = {"env": {"CLAUDE_PROJECT_DIR": old}, "cwd": str(old)}  # as its agent goes on saying
    assert owner.at(world.home).write(**stale).silent and other.at(world.home).write().decision == "deny"
    watcher = watcher or owner.start_hook("auto-arm", **stale)
    latch.open("built")
    wake = wake_of(watcher)
    assert "done: exit 0" in wake and "| built" in wake and not old.exists()
    take_turn(owner, wake)
    assert owner.python("import fmlock; print(fmlock.find_project().current_session().id)").out == f"{owner.session}\n"


@pytest.mark.parametrize("where", ["beside", "a worktree", "another file system"])
def test_a_copy_is_free_and_nothing_done_there_reaches_the_original(world, owner, where, request):
    start_task(owner).reached()
    world.terminal.fmlock("note", "for the original")
    copy = world.root / "copy"
    if where == "another file system":
        copy = type(copy)(f"/dev/shm/fmlock-test-{os.getpid()}")
        request.addfinalizer(lambda: shutil.rmtree(copy, ignore_errors=True))  # its keeper tidies up meanwhile
    if where == "a worktree":
        git(world, "worktree", "add", "-q", copy)
    world.terminal.run("cp", "-a", world.home / ".fmlock" if where == "a worktree" else world.home, copy)
    status = world.status(copy)
    assert (status["state"], status["tasks_in_flight"], status["wakes_waiting"]) == ("free", 0, 0)
    assert world.terminal.fmlock("tasks", "cancel", "job", cwd=copy).status == 2
    context = world.claude().at(copy).begin().context
    assert "for the original" not in context and "owns" in context
    assert owner.owns and world.status()["tasks_in_flight"] == 1 and len(world.processes("cat")) > 0


def test_a_bind_mount_is_the_same_home(world, owner):
    start_task(owner).reached()
    (mount := world.root / "mount").mkdir()
    script = f"mount --bind {world.home} {mount} && cd {mount} && {QUOTED_FMLOCK} status --json"
    status = json.loads(world.terminal.run("env", *own_mounts(), "sh", "-c", script).out)
    assert (status["owner"]["pid"], status["tasks_in_flight"]) == (owner.pid, 1)


def test_a_keeper_that_is_killed_while_a_watcher_waits_is_started_again_and_is_not_missed_meanwhile(world, owner):
    start_task(owner)
    watcher, keeper, stranger = arm(owner), keeper_of(world), world.claude(through=own_namespace(world))
    with world.open_home().mutex():
        keeper.kill()
        eventually(lambda: is_gone(keeper.pid))
        assert stranger.fmlock("status", "--json").json["owner"]["liveness"] == "alive"
    eventually(lambda: world.processes("_keeper"))
    assert stranger.fmlock("acquire").status == 1 and not watcher.done


@pytest.mark.parametrize("options", [["--force"], []], ids=["forced", "after a release"])
def test_a_slow_keeper_does_not_take_an_uninstall_for_an_accident(world, owner, options):
    (keeper,) = eventually(lambda: world.processes("_keeper"))
    keeper.suspend()
    assert options or owner.fmlock("release").status == 0
    uninstall = world.terminal.start(FMLOCK, "init", "--uninstall", *options)
    eventually(lambda: world.lock_pid is None and not (world.home / ".claude").exists())
    time.sleep(1)  # for an uninstall that does not wait to finish first
    keeper.resume()
    assert uninstall.result().status == 0
    eventually(lambda: not world.processes("_keeper"))
    assert not (world.home / ".fmlock").exists()
