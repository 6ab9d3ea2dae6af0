"""`fmlock land`, by real processes. test_killed.py has the landings that are cut short."""

import os
import shlex
import signal

import pytest

from tests.hooks.turns import IN_TURNS, idle_owner, reader, rest, work
from tests.support import eventually
from tests.support.commands import add_worktree
from tests.worktrees.shop import LINES, says


def test_the_tree_that_is_checked_is_the_tree_that_lands(shop):
    first, second = shop.worktree("first", a="first\n"), shop.worktree("second", b="second\n")
    head = shop.git("rev-parse", "first")
    assert "Landed first on main: 1 commit, 1 file" in shop.land(first).out and shop.git("rev-parse", "main") == head
    landed = shop.land(shop.main, "second", "--json").json
    assert (landed["old"], landed["files"], landed["refreshed"]) == (head, ["b"], ["a"])
    assert shop.checked == [shop.git("rev-parse", f"{name}^{{tree}}") for name in ("main~", "main")]
    for folder in shop.main, second:
        assert (folder / "a").read_text() + (folder / "b").read_text() == "first\nsecond\n"
        assert (shop.git("rev-parse", "HEAD", at=folder), shop.git("status", "-s", at=folder)) == (landed["new"], "")
    assert "fmlock-landing" not in shop.git("worktree", "list")
    again = shop.land(second)
    assert (again.status, again.out, len(shop.checked)) == (0, "second has already landed on main.\n", 2)


@pytest.mark.real
def test_a_conflict_changes_nothing_and_its_advice_leads_to_a_landing(shop):
    late = shop.worktree("late", a="late\n", b="fine\n")
    shop.commit(shop.main, a="early\n")
    result = shop.refused(late, "--json")
    assert (result.json["error"], result.json["files"], shop.checked) == ("Conflict", ["a"], [])
    assert shop.follow(result, "git rebase", late).status == 1
    assert "`git rebase` is under way" in shop.refused(late).err
    (late / "a").write_text("early\nlate\n")
    shop.git("add", "a", at=late)
    assert shop.follow(result, "GIT_EDITOR", late).status == shop.follow(result, "fmlock land", late).status == 0
    assert (shop.main / "a").read_text() == "early\nlate\n"


def test_work_that_passes_alone_and_fails_together_does_not_land(shop):
    shop.check('test ! -e x -o ! -e y || { echo "$PWD/y: both"; exit 7; }')
    one, other = shop.worktree("one", x=""), shop.worktree("other", y="")
    assert shop.land(one).status == 0
    result = shop.refused(other)
    assert "| y: both\n" in result.err and "exit 7" in result.err


@pytest.mark.real
@pytest.mark.parametrize(
    ("check", "more", "said"),
    [("echo more >> a", "", "the check changed a"), ("sleep 600", "timeout = 0.2", "sleep 600` failed")],
)
def test_a_check_that_rewrites_files_or_never_ends_fails(shop, check, more, said):
    shop.world.settings(f"[land]\ncheck = '{check}'\n{more}")
    assert said in shop.refused(shop.worktree("w", b="new\n")).err and not shop.world.processes("600")


def test_the_check_has_the_included_files_and_none_of_a_worktrees_other_ignored_ones(shop):
    shop.commit(shop.main, **{".worktreeinclude": ".env\n"})
    (shop.main / ".env").write_text("KEY=1\n")
    shop.check("test -s .env -a -e made -a ! -e cache", "[worktree]\nsetup = 'touch made'")
    shop.commit(shop.main, **{".gitignore": ".env\n/.fmlock/\ncache\nmade\n"})
    (tree := shop.worktree("w", a="new\n")).joinpath("cache").touch()
    assert shop.land(tree).status == 0


def test_only_what_the_settings_keep_lasts_to_the_next_check(shop):
    shop.check("test ! -e .env && touch .env && echo >> cache && wc -l < cache > $HOME/../runs", "keep = ['cache']")
    for name in "ab":
        assert shop.land(shop.worktree(name, **{name: "new\n"})).status == 0
    assert (shop.world.root / "runs").read_text() == "2\n" and shop.git("status", "-s") == ""


def test_no_setting_lets_a_branch_land_unchecked(shop):
    tree = shop.worktree("w", bad="")
    (tree / ".fmlock").mkdir(exist_ok=True)
    (tree / ".fmlock/config.toml").write_text("")
    assert shop.refused(tree, "--json").json["error"] == "CheckFailed"
    shop.check("touch ran", trust=False)
    assert "fmlock trust" in shop.refused(tree).err
    for broken in "[land\ncheck = 'false'", "[land]\nchek = 'false'":
        shop.world.settings(broken)
        assert "may hide the check" in shop.refused(tree).err
    assert len(shop.checked) == 1
    shop.world.settings("")
    assert "no `[land] check` is set" in shop.land(tree).out


@pytest.mark.real
def test_a_worktree_that_is_not_ready_is_told_why(shop):
    tree = shop.worktree("w")
    assert "no commit that main lacks" in shop.refused(tree).err
    shop.commit(tree, a="new\n")
    (tree / "draft").touch()
    assert "has uncommitted work, so nothing landed: draft" in shop.refused(tree).err
    (tree / "draft").unlink()
    shop.git("switch", "-q", "--detach", at=tree)
    assert "detached head" in shop.refused(tree).err
    shop.git("switch", "-qc", "other", at=tree)
    shop.git("branch", "-M", "trunk")
    assert "there is no branch 'main'" in shop.refused(tree).err
    assert "main checkout" in shop.refused(shop.main, status=2).err
    assert "no worktree called 'nope'" in shop.refused(tree, "nope", status=2).err
    assert shop.land(tree, "--onto", "trunk").status == 0 and (shop.main / "a").read_text() == "new\n"


def test_it_lands_where_it_came_from_whatever_the_main_checkout_is_on(shop):
    shop.git("branch", "release")
    ours, plain = shop.worktree("w", "--from", "release", a="fix\n"), add_worktree(shop.world, "../plain")
    shop.commit(plain, b="plain\n")
    assert shop.land(plain).status == 0
    before = shop.everything(shop.main)
    assert shop.land(ours).status == 0 and shop.everything(shop.main) == before
    assert (shop.git("show", "release:a"), shop.git("show", "main:b")) == ("fix", "plain")


def test_a_branch_with_a_merge_keeps_its_resolution(shop):
    tree = shop.worktree("w", a="mine\n")
    shop.commit(shop.main, a="theirs\n")
    shop.git("merge", "-q", "-s", "ours", "--no-commit", "main", at=tree)
    shop.commit(tree, a="both\n")
    shop.commit(shop.main, b="later\n")
    assert shop.land(tree).status == 0
    assert [(shop.main / name).read_text() for name in "ab"] == ["both\n", "later\n"]


@pytest.mark.real
def test_a_target_that_moves_during_the_check_is_checked_again(shop):
    go = shop.world.root / "go"
    shop.check(f"until test -e {go}; do sleep 0.02; done")
    landing = shop.start(tree := shop.worktree("w", a="new\n"))
    eventually(lambda: shop.checked)
    shop.commit(shop.main, b="meanwhile\n")
    shop.commit(tree, later="not checked\n")
    go.touch()
    assert "was not moved on" in landing.result().out
    assert shop.checked[1:] == [shop.git("rev-parse", "main^{tree}")] and not (shop.main / "later").exists()
    assert shop.land(tree, "--json").json["files"] == ["later"]
    assert shop.git("log", "--format=%s", "-3", "main").split("\n") == ["change later", "change a", "change b"]


def test_an_idle_owner_keeps_its_work_and_is_told_once(shop):
    owner = idle_owner(shop.world)
    (shop.main / "b").write_text("staged\n")
    shop.git("add", "b")
    (shop.main / "b").write_text("unsaved\n")
    (shop.main / "draft").write_text("draft\n")
    for name in "a", "c":
        assert shop.land(shop.worktree(f"new-{name}", **{name: "new\n"})).status == 0
    assert owner.owns and shop.git("status", "-s").split("\n") == ["MM b", "?? draft"]
    told = work(owner)
    assert told.notice == "fmlock: new-a, new-c landed on main: 2 commits, 2 files."
    assert "change a" in told.context and "before you edit:\n| a\n| c\n" in told.context
    assert owner.write().silent and work(rest(owner)).silent


def test_an_owner_that_goes_on_without_a_prompt_is_told_at_its_first_write(shop):
    owner = idle_owner(shop.world)
    assert shop.land(shop.worktree("w", a="new\n")).status == 0
    assert "w landed on main" in owner.write().context and owner.write().silent


@pytest.mark.parametrize("name", ["a", "new", ".env", "deleted", "folder/file"])
def test_a_file_with_unsaved_changes_stops_it_before_the_check(shop, name):
    shop.commit(shop.main, deleted="old\n")
    tree = shop.worktree("w", **{name.partition("/")[0]: "landed\n"})
    idle_owner(shop.world)
    (path := shop.main / name).parent.mkdir(exist_ok=True)
    path.unlink() if name == "deleted" else path.write_text("unsaved\n")
    result = shop.refused(tree, "--json")
    assert result.json["files"] == [name] and name in result.err and shop.checked == []


@pytest.mark.real
def test_it_waits_for_a_working_owner_and_looks_at_its_files_afterwards(shop):
    work(owner := shop.world.owner())
    tree = shop.worktree("w", a="new\n")
    assert "still working" in shop.refused(tree, "--wait", "0.2", status=4).err
    says(landing := shop.start(tree), "waiting up to 1m")
    (shop.main / "a").write_text("unsaved\n")
    rest(owner)
    assert landing.result().status == 1 and (shop.main / "a").read_text() == "unsaved\n"
    work(owner)
    says(landing := shop.start(tree), "waiting up to")
    (shop.main / "a").write_text(LINES)
    rest(owner)
    assert landing.result().status == 0 and (shop.main / "a").read_text() == "new\n"


@pytest.mark.real
def test_the_owner_cannot_start_a_write_in_the_middle_of_the_update(shop):
    owner, tree = idle_owner(shop.world), shop.worktree("w", a="new\n")
    began, go, hook = shop.world.root / "began", shop.world.root / "go", shop.main / ".git/hooks/post-merge"
    hook.write_text(f"#!/bin/sh\ntouch {began}; until test -e {go}; do sleep 0.02; done\n")
    hook.chmod(0o755)
    landing = shop.start(tree)
    eventually(began.exists)
    write = owner.start_hook("pre-tool", tool_name="Write", tool_input={"file_path": str(shop.main / "a")})
    eventually(lambda: shop.world.status()["owner"]["activity"] == "working")
    assert not write.done
    go.touch()
    assert "w landed on main" in write.result().context and landing.result().status == 0


@pytest.mark.real
def test_a_reader_lands_through_the_gate_and_as_a_task_that_wakes_it(shop):
    work(owner := shop.world.owner())
    session, tree = reader(shop.world), shop.worktree("w", a="new\n")
    work(session)
    assert not session.bash("fmlock land", cwd=str(tree)).decision
    command = session.fmlock("land", "--wait", "0", cwd=tree).err.partition("end your turn: ")[2].strip()
    assert not session.bash(command).decision and session.run("sh", "-c", command).status == 0
    watcher = session.start_hook("auto-arm")
    rest(session)
    rest(owner)
    assert "Landed w on main" in watcher.result().err and owner.owns


@pytest.mark.real
def test_two_that_wait_for_each_other_both_land(shop):
    work(owner := shop.world.owner())
    theirs, own = shop.worktree("theirs", a="theirs\n"), shop.worktree("own", b="own\n")
    says(waiting := shop.start(theirs), "waiting up to")
    assert shop.start(own, by=owner).result().status == 0
    rest(owner)
    assert waiting.result().status == 0 and [(shop.main / name).read_text() for name in "ab"] == ["theirs\n", "own\n"]


def test_a_session_cannot_land_the_worktree_of_another(shop):
    tree = shop.worktree("w", a="new\n")
    shop.world.owner(tree)
    result = shop.world.owner().fmlock("land", "w")
    assert result.status == 1 and "is owned by" in result.err and shop.checked == []


def test_names_stay_text(shop):
    name = "a;touch$(id)'x"
    shop.commit(tree := shop.worktree(name), a="new\n", **{"-odd\n*": ""})
    shop.commit(shop.main, a="early\n")
    assert f"land {shlex.quote(name)}`" in shop.land(shop.main, name).err
    shop.git("reset", "-q", "--hard", "HEAD~")
    assert shop.land(tree, "--json").json["files"] == ["-odd\n*", "a"]


def test_a_session_cannot_land_what_another_has_left_between_its_turns_and_that_one_is_told_if_you_do(shop):
    idle_owner(shop.world)
    first, second = reader(shop.world), reader(shop.world)
    first.fmlock("worktree", "w")
    shop.commit(tree := shop.worktrees / "w", a="half done\n")
    shop.commit(shop.main, b="meanwhile\n")
    refusal = second.fmlock("land", "w")
    assert refusal.status == 1 and f"(pid {first.pid}) asked for" in refusal.err and shop.checked == []
    assert shop.world.terminal.run("sh", "-c", refusal.err.partition("user to run: ")[2]).status == 0
    work(first)
    assert "before you edit:\n| b\n" in first.write(tree / "b").context


@pytest.mark.real
def test_a_session_that_goes_on_working_is_told_what_its_task_has_changed(shop):
    work(owner := shop.world.owner())
    shop.worktree("w", a="new\n")
    assert owner.fmlock("run", "--name", "land", "--", "fmlock", "land", "w").status == 0
    eventually(lambda: (shop.main / "a").exists() and (shop.main / "a").read_text() == "new\n")
    assert "before you edit:\n| a\n" in owner.write("a").context


def test_where_sessions_take_turns_both_hear_of_a_landing(shop):
    shop.world.settings(IN_TURNS)
    first, second = idle_owner(shop.world), reader(shop.world)
    assert shop.land(shop.worktree("w", a="new\n")).status == 0
    work(second)
    assert "w landed on main" in second.write("b").context
    rest(second)
    work(first)
    assert "read before you edit:\n| a" in first.write("b").context


@pytest.mark.real
def test_an_owners_server_that_is_ready_holds_no_landing_up(shop):
    work(owner := shop.world.owner())
    owner.fmlock("run", "--name", "dev", "--until", "ready", "--", "sh", "-c", "echo ready; sleep 600")
    work(owner, owner.hook("auto-arm").err)
    rest(owner)
    assert shop.land(shop.worktree("w", a="new\n"), "--wait", "5").status == 0


def test_where_only_a_write_takes_the_project_sessions_that_work_apart_wait_for_nobody(shop):
    shop.world.settings('acquire = "first-write"')
    sessions = {name: shop.world.claude() for name in "ab"}
    for name, session in sessions.items():
        session.begin()
        work(session)
        assert session.bash(f"fmlock worktree {name}").silent and session.fmlock("worktree", name).status == 0
        assert not session.write(shop.worktrees / name / name).decision
        shop.commit(shop.worktrees / name, **{name: "new\n"})
    for name, session in sessions.items():
        assert session.bash(f"fmlock land {name}").silent and session.fmlock("land", name, "--wait", "0").status == 0
    assert shop.world.lock_pid is None


@pytest.mark.real
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_landing_ends_its_check_and_leaves_nothing(shop, number):
    shop.check("sleep 600")
    landing = shop.start(shop.worktree("w", a="new\n"))
    eventually(lambda: shop.world.processes("600"))
    os.kill(landing.pid, number)
    assert landing.result().status != 0 and "Traceback" not in landing.result().err
    assert not shop.world.processes("600") and os.listdir(shop.worktrees) == ["w"]
    assert (shop.main / "a").read_text() == LINES
