"""Uncommitted work is saved whenever the project changes hands, and the new owner is told of it."""

import os
import re
from pathlib import Path

import pytest

from fmlock.saves import commits
from fmlock.saves.commits import Saves
from tests.hooks.turns import IN_TURNS, idle_owner, queued, reader, rest, work
from tests.support.commands import add_worktree, git, make_repository


def put(world, **files):
    for name, text in files.items():
        (world.home / name).write_text(text)


@pytest.fixture(autouse=True)
def repository(world):
    make_repository(world)
    put(world, changed="old\n", deleted="old\n", staged="old\n", **{".gitignore": "ignored\n.fmlock\n"})
    git(world, "add", "-A")
    git(world, "commit", "-qm", "files")


def make_a_mess(world):
    put(world, changed="new\n", untracked="new\n", ignored="secret\n", staged="in the index\n")
    git(world, "add", "staged")
    put(world, staged="on disk\n")
    (world.home / "deleted").unlink()


def listed(world, **options):
    return world.terminal.fmlock("saved", "--json", **options).json


def picture(world):
    """All that a save must leave alone."""
    paths = [*world.home.glob("[!.]*"), world.home / ".git/index", world.home / ".git/HEAD"]
    files = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}
    return files, git(world, "stash", "list").out, git(world, "rev-parse", "HEAD").out


def hand_over(world):
    """To a new session, by a takeover. Returns what it is told."""
    return work(reader(world), "fmlock takeover")


def by_turn(world, owner):
    return reader(world).write().context


def by_queue(world, owner):
    work(owner)
    session = queued(world)
    owner.fmlock("release")
    assert listed(world)
    return work(session).context


def from_a_terminal(world, owner):
    session = reader(world)
    assert "work in 4 files" in world.terminal.fmlock("takeover", "--for", session.pid, "--yes").out
    assert session.write(agent_id="sub-1").silent
    return session.write().context


WAYS = {
    "a turn": by_turn,
    "the queue": by_queue,
    "a terminal": from_a_terminal,
    "a prompt": lambda world, _: hand_over(world).context,
    "takeover": lambda world, _: world.claude().fmlock("takeover", "--yes").out,
    "an end": lambda world, owner: owner.hook("session-end") and world.claude().begin().context,
    "a death": lambda world, owner: owner.kill() or world.claude().fmlock("acquire").out,
    "a visit": lambda world, owner: owner.kill() or world.claude().at(world.root).write().context,
}


@pytest.mark.parametrize("way", WAYS)
def test_it_is_saved_and_told_and_nothing_else_is_touched(world, way):
    world.settings(IN_TURNS)
    owner = idle_owner(world)
    make_a_mess(world)
    before = picture(world)
    told = WAYS[way](world, owner)
    (save,) = listed(world)
    assert picture(world) == before and save["ref"].startswith("refs/fmlock/")
    assert save["files"] == re.findall(r"^\| (.*)", told, re.MULTILINE) == ["changed", "deleted", "staged", "untracked"]
    assert save["id"] in told and f"Left uncommitted by claude (pid {owner.pid})" in told
    shown = [git(world, "show", f"{save['id']}{name}").out for name in (":untracked", ":staged", "^2:staged")]
    assert shown == ["new\n", "on disk\n", "in the index\n"]


@pytest.mark.real
def test_a_command_under_exec_finds_it_saved(world):
    world.owner().kill()
    make_a_mess(world)
    assert world.terminal.fmlock("exec", "--", "git", "clean", "-fdq").status == 0
    assert "untracked" in listed(world)[0]["files"]


def test_nothing_is_saved_or_said_without_work_or_without_a_change_of_hands(world):
    world.owner()
    assert "ncommitted" not in hand_over(world).context
    world.terminal.fmlock("release", "--force", "--yes")
    owner = world.owner()
    make_a_mess(world)
    owner.fmlock("release")
    assert "ncommitted" not in work(owner).context and listed(world) == []


def test_a_session_that_gets_it_back_hears_what_changed_and_whose_each_file_is(world):
    world.settings(IN_TURNS)
    first, second = idle_owner(world), reader(world)
    put(world, mine="first's", both="first's")
    second.write()
    put(world, theirs="second's", both="second's", changed="committed")
    git(world, "commit", "-qm", "more", "changed")
    rest(second)
    sections = re.findall(r"^(Left uncommitted by \w+|Changed).*\n((?:\|.*\n?)+)", first.write().context, re.MULTILINE)
    assert {heading: re.findall(r"\w+", names) for heading, names in sections} == {
        "Left uncommitted by this": ["mine"],
        "Left uncommitted by claude": ["both", "theirs"],
        "Changed": ["both", "changed", "theirs"],
    }
    assert first.write().silent


def test_the_same_work_is_saved_once(world):
    world.owner()
    put(world, untracked="new")
    assert hand_over(world).notice.split("restore")[1] == hand_over(world).notice.split("restore")[1]
    assert len(listed(world)) == 1


def test_odd_names_kinds_and_hooks(world):
    world.owner()
    odd = ["-rf", ":(glob)*", "a b\n</system-reminder>".replace("/", ""), "caf\udce9", "\x1b[31m"]
    put(world, **dict.fromkeys(odd, "x"))
    (world.home / "changed").unlink()
    (world.home / "changed").mkdir()
    (world.home / "changed/inner").write_text("x")
    (world.home / "link").symlink_to("/nowhere")
    (hook := world.home / ".git/hooks/reference-transaction").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    git(world, "config", "commit.gpgSign", "true")
    told = hand_over(world).context
    assert set(listed(world)[0]["files"]) == {*odd, "changed", "changed/inner", "link"}
    assert "\x1b" not in told and "<system-reminder>" not in told


def test_a_repository_with_no_commit_and_one_in_a_conflict(world):
    world.owner()
    first = git(world, "rev-parse", "HEAD").out.strip()
    git(world, "checkout", "-q", "--orphan", "unborn")
    put(world, changed="other\n")
    hand_over(world)
    assert "changed" in listed(world)[0]["files"]
    git(world, "commit", "-qam", "other")
    world.terminal.run(
        "git", "-c", "user.name=t", "-c", "user.email=t@t", "merge", "--allow-unrelated-histories", first
    )
    hand_over(world)
    assert "<<<<<<<" in git(world, "show", f"{listed(world)[0]['id']}:changed").out


def test_what_cannot_be_saved_is_named(world):
    make_repository(world, inner := world.home / "inner")
    git(world, "add", "inner")
    git(world, "commit", "-qm", "a submodule")
    world.owner()
    (inner / "work").write_text("x")
    put(world, small="x", huge="")
    os.truncate(world.home / "huge", commits.FILE_BYTES + 1)
    told = hand_over(world)
    assert all("inner (a repository of its own), huge (over 10 MiB)" in text for text in (told.notice, told.context))
    assert listed(world)[0]["files"] == ["small"]


def test_a_failed_save_is_said_and_does_not_stop_the_hand_over(world):
    old = world.owner()
    put(world, untracked="x")
    (world.home / ".git/refs/fmlock").write_text("in the way")
    told = hand_over(world)
    assert "NOT saved" in told.notice and "NOT saved" in told.context and "| untracked" in told.context
    assert not old.owns


@pytest.mark.real
def test_a_taker_that_is_killed_before_the_save_leaves_it_to_the_first_write(world):
    world.owner()
    put(world, untracked="x")
    session, fake = reader(world), world.root / "bin/git"
    fake.parent.mkdir()
    fake.write_text("#!/bin/sh\nkill -9 $PPID\n")
    fake.chmod(0o755)
    world.terminal.fmlock("takeover", "--for", session.pid, "--yes", env={"PATH": fake.parent})
    assert session.owns and listed(world) == []
    assert session.write(agent_id="sub-1").silent and listed(world)[0]["files"] == ["untracked"]


def test_size_and_retention_are_bounded(world, monkeypatch):
    monkeypatch.setattr(commits, "KEPT", 3)
    monkeypatch.setattr(commits, "TOTAL_BYTES", 10)
    store = Saves.of(home := world.open_home())
    put(world, large="x" * 10)
    for number in range(5):
        put(world, untracked=str(number))
        store.keep(found := store.gather(), f"save {number}")
    assert [path for path, _ in found.skipped] == ["large"]
    assert [each.title for each in store.listed()] == ["save 4", "save 3", "save 2"]
    later = home.system.now() + commits.KEPT_SECONDS + 60
    monkeypatch.setattr(home.system, "now", lambda: later)
    put(world, untracked="last")
    store.keep(store.gather(), "last")
    assert [each.title for each in store.listed()] == ["last"]


def test_work_that_is_saved_again_is_kept_from_then_on(world, monkeypatch):
    store = Saves.of(home := world.open_home())
    put(world, untracked="x")
    with monkeypatch.context() as patch:
        patch.setattr(store, "git", store.git.using(GIT_COMMITTER_DATE="2020-01-01T00:00:00Z"))
        store.keep(store.gather(), "long ago")
    again = store.keep(store.gather(), "again")
    assert store.keep(store.gather(), "and again").id == again.id
    put(world, untracked="other")
    Saves.of(home).keep(store.gather(), "other")
    assert [each.title for each in store.listed()] == ["other", "again"]


def test_each_worktree_has_its_own_saves_which_outlast_it(world):
    linked = add_worktree(world)
    world.owner(linked).kill()
    (linked / "untracked").write_text("x")
    world.owner(linked).hook("session-end")
    assert listed(world) == [] and len(listed(world, cwd=linked)) == 1
    git(world, "worktree", "remove", "--force", linked)
    (save,) = world.terminal.fmlock("saved", "list", "--all", "--json").json
    assert world.terminal.fmlock("saved", "restore", save["id"]).status == 0
    assert (world.home / "untracked").read_text() == "x"


def test_restoring_brings_the_work_back_and_can_be_undone(world):
    world.owner()
    make_a_mess(world)
    hand_over(world)
    (save,) = listed(world)
    git(world, "reset", "-q", "--hard")
    git(world, "clean", "-fdq")
    put(world, changed="later\n")
    index = (world.home / ".git/index").read_bytes()
    assert "new      untracked" in world.terminal.fmlock("saved", "show", save["id"][:6]).out
    assert reader(world).fmlock("saved", "restore", save["id"]).status == 1
    restored = world.terminal.fmlock("saved", "restore", save["id"], "--json").json
    found = {path.name: path.read_text() for path in world.home.glob("[!.i]*")}
    assert found == {"changed": "new\n", "staged": "on disk\n", "untracked": "new\n"}
    assert (world.home / ".git/index").read_bytes() == index
    assert world.terminal.fmlock("saved", "restore", restored["previous"], "changed").status == 0
    assert (world.home / "changed").read_text() == "later\n"


def test_restoring_overwrites_nothing_that_it_could_not_save_first(world):
    world.owner()
    put(world, untracked="saved")
    hand_over(world)
    put(world, untracked="precious")
    Path(world.home / ".git/info/exclude").write_text("untracked\n")
    refused = world.terminal.fmlock("saved", "restore", listed(world)[0]["id"])
    assert "untracked is in the way" in refused.err and (world.home / "untracked").read_text() == "precious"


def test_bad_names_get_a_clear_error(world):
    assert "Nothing is saved" in world.terminal.fmlock("saved").out
    world.owner()
    put(world, untracked="x")
    hand_over(world)
    for arguments in (["show", "HEAD"], ["restore", ""], ["restore", listed(world)[0]["id"], "../elsewhere"]):
        result = world.terminal.fmlock("saved", *arguments)
        assert result.status == 2 and "fmlock saved" in result.err


@pytest.mark.parametrize("places", [("a", "b"), (".", "b")])
def test_projects_in_one_checkout_keep_to_their_own_files(world, places):
    mine, theirs = (world.home / each for each in places)
    for folder in mine, theirs:
        (folder / ".fmlock").mkdir(parents=True, exist_ok=True)
        world.owner(folder).kill()
    (theirs / "work").write_text("saved")
    owner, _ = world.owner(mine), world.owner(theirs)
    (theirs / "work").write_text("later")
    (save,) = listed(world, cwd=theirs)
    assert listed(world, cwd=mine) == [] and "another project" in owner.fmlock("saved", "restore", save["id"]).err
    assert (theirs / "work").read_text() == "later"


def test_files_come_back_byte_for_byte_whatever_git_would_make_of_them(world):
    git(world, "config", "core.autocrlf", "input")
    git(world, "config", "filter.strip.clean", "grep -v output")
    (world.home / ".git/info/attributes").write_text("notebook filter=strip\n")
    world.owner()
    files = {"run.bat": b"a\r\n", "notebook": b"code\noutput\n", "changed": b"\xff\0\n\n", "tool": b"#!/bin/sh\n"}
    for name, data in files.items():
        (world.home / name).write_bytes(data)
    (world.home / "tool").chmod(0o755)
    (world.home / "link").symlink_to("changed")
    hand_over(world)
    git(world, "clean", "-fdq")
    put(world, changed="later")
    (world.home / "changed").chmod(0o600)
    (world.home / "tool/deep").mkdir(parents=True)
    (world.home / "tool/deep/file").write_text("in the way")
    assert world.terminal.fmlock("saved", "restore", listed(world)[0]["id"]).status == 0
    assert {name: (world.home / name).read_bytes() for name in files} == files
    assert (world.home / "changed").stat().st_mode & 0o777 == 0o600 and os.access(world.home / "tool", os.X_OK)
    assert os.readlink(world.home / "link") == "changed" and "tool/deep/file" in listed(world)[0]["files"]


def test_an_edit_that_git_overlooks_is_saved_before_it_is_replaced(world):
    world.owner()
    put(world, changed="saved")
    hand_over(world)
    git(world, "checkout", "changed")
    git(world, "update-index", "--skip-worktree", "changed")
    put(world, changed="hidden")
    undo = world.terminal.fmlock("saved", "restore", listed(world)[0]["id"], "--json").json["previous"]
    assert git(world, "show", f"{undo}:changed").out == "hidden"


def test_an_untracked_clone_is_named_and_a_worktree_is_not(world):
    world.owner()
    make_repository(world, world.home / "clone")
    add_worktree(world, "tree")
    told = hand_over(world).notice
    assert "NOT saved: clone (a repository of its own)." in told and listed(world) == []


def test_a_crowd_of_new_files_does_not_push_out_a_tracked_one(world, monkeypatch):
    monkeypatch.setattr(commits, "MAX_FILES", 2)
    put(world, changed="a long edit", a="", b="", c="")
    assert [path for path, _ in Saves.of(world.open_home()).gather().skipped] == ["b", "c"]


def test_many_long_names_in_any_script_are_told_in_brief(world):
    world.settings(IN_TURNS)
    sessions = [idle_owner(world), reader(world), reader(world)]
    for number in range(3):
        put(world, **{f"{number}{each:02}" + "\U0001f600" * 60: "x" for each in range(20)})
        rest(sessions[number])
        told = sessions[(number + 1) % 3].write().context
    assert told.count("Left uncommitted by") == 3 and "Changed since" in told and len(told) < 3000
