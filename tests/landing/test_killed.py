"""`fmlock land` is killed at one point after another. Then come the owner's next hook and the next `land`."""

import json
from pathlib import Path

import psutil
import pytest

from tests.hooks.turns import idle_owner, rest, work
from tests.proof.landing_stress import freeze, kill
from tests.support.commands import add_project, git
from tests.support.world import FMLOCK, eventually, is_gone

pytestmark = [pytest.mark.real, pytest.mark.slow]

# `gate POINT` waits there once, if the test has armed that point.
GATE = """#!/bin/sh
at="$(dirname "$0")/$1"
mv "$at.armed" "$at.reached" 2>/dev/null || exit 0
until [ -e "$at.open" ]; do sleep 0.02; done
"""
SMUDGE = 'case $PWD in */fmlock-landing-*) at=scratch;; *) at=${PWD##*/};; esac; "$GATE" "smudge-$at"; cat'
REF_HOOK = """#!/bin/sh
while read -r old new name; do
  case $name in refs/heads/*) "$GATE" "$1-${name##*/}";; esac
done
"""
SCRATCH = "smudge-scratch"
CHECK, REBASE, FILES, CATCH_UP = "check", "merge", "smudge-project", "smudge-feature"
BEFORE_REF, AFTER_REF = "prepared-main", "committed-main"
# Git removes what goes, and then writes in this order. It can be held at m.slow.
OLD = {"a.txt": "old", "file": "old", "folder/in": "old", "gone": "old", "m.slow": "old", "z.txt": "old"}
NEW = {"a.txt": "new", "b/added": "new", "file/in": "new", "folder": "new", "m.slow": "new", "z.txt": "new"}


def make(world, name):
    return Path(world.terminal.fmlock("worktree", name, "--json").json["path"])


class Scene:
    """A worktree that changes OLD to NEW, a target that has moved on since, and an idle owner with an unsaved file."""

    def __init__(self, world, *, old=OLD, new=NEW, check=""):
        self.world, self.home, self.old, self.new = world, world.home, old, new
        self.gates, self.git_dir = world.root / "gates", world.home / ".git"
        self.gates.mkdir()
        gate = self.gates / "gate"
        git(world, "init", "-qb", "main")
        for path, text in {gate: GATE, self.git_dir / "hooks/reference-transaction": REF_HOOK}.items():
            world.terminal.run("sh", "-c", 'cat > "$0"; chmod +x "$0"', path, stdin=text.replace("$GATE", str(gate)))
        git(world, "config", "filter.slow.smudge", SMUDGE.replace("$GATE", str(gate)))
        git(world, "config", "merge.slow.driver", f"{gate} merge; git merge-file %A %O %B")
        command = ["sh", "-c", check] if check else [str(gate), "check"]
        world.settings(f"[land]\ncheck = {json.dumps(command)}\n")
        self.commit(self.home, "first", old | {"both": "1\n2\n3\n4\n5\n", "draft": "saved"})
        self.commit(self.home, "rules", {".gitattributes": "*.slow filter=slow\nboth merge=slow\n"})
        self.worktree = make(world, "feature")
        git(world, "rm", "-qf", *old, cwd=self.worktree)
        (self.worktree / ".gitattributes").unlink()  # so that these bytes are what is committed
        self.commit(self.worktree, "feature", new | {"both": "one\n2\n3\n4\n5\n"})
        git(world, "checkout", "-q", ".gitattributes", cwd=self.worktree)
        self.commit(self.home, "meanwhile", {"both": "1\n2\n3\n4\nfive\n", "other.slow": "other"})
        self.before, self.owner = self.tip, idle_owner(world)
        (self.home / "draft").write_text("unsaved")

    def commit(self, folder, subject, files):
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        git(self.world, "add", *files, ".fmlock/config.toml", cwd=folder)
        git(self.world, "commit", "-qm", subject, cwd=folder)

    @property
    def tip(self):
        return git(self.world, "rev-parse", "main").out

    def changed(self, folder):
        return git(self.world, "--no-optional-locks", "status", "--porcelain", "-uall", cwd=folder).out.splitlines()

    def held(self, point, start=None):
        """A landing, or what `start` starts, once it waits at that point."""
        (self.gates / f"{point}.reached").unlink(missing_ok=True)
        (self.gates / f"{point}.armed").touch()
        running = start() if start else self.world.terminal.start(FMLOCK, "land", cwd=self.worktree)
        eventually(lambda: (self.gates / f"{point}.reached").exists() or running.done, point)
        assert not running.done, running.result()
        return running

    def kill_at(self, point, start=None, *, whole=True):
        kill(freeze(psutil.Process(self.held(point, start).pid), whole=whole))

    def open(self, point):
        (self.gates / f"{point}.open").touch()

    def assert_whole(self, *, landed):
        files = self.new if landed else self.old
        assert {path: (self.home / path).read_bytes().decode() for path in files} == files
        assert self.changed(self.home) == [" M draft"] and (self.home / "draft").read_text() == "unsaved"
        assert (self.tip != self.before) == landed
        assert not list(self.git_dir.glob("*.lock")) + list(self.git_dir.glob("refs/heads/main.lock"))

    def owners_turn(self, *, landed):
        told = work(self.owner).context
        assert ("feature landed on main" in told) == landed and "cut short" not in told, told
        assert self.owner.write().silent and self.owner.owns
        self.assert_whole(landed=landed)
        rest(self.owner)

    def land(self):
        """It must end with the commit on the target once, and nothing left over."""
        result = self.world.terminal.fmlock("land", cwd=self.worktree)
        assert result.status == 0, result
        self.assert_whole(landed=True)
        assert git(self.world, "log", "--format=%s").out.split() == ["feature", "meanwhile", "rules", "first"]
        assert git(self.world, "rev-parse", "feature").out == self.tip and self.changed(self.worktree) == []
        assert "fmlock-landing" not in git(self.world, "worktree", "list").out
        return result


@pytest.mark.parametrize("first", ["owner", "land"])
@pytest.mark.parametrize("point", [REBASE, CHECK, FILES, BEFORE_REF])
def test_killed_with_its_git_before_the_ref_moves_nothing_has_landed(world, point, first):
    (scene := Scene(world)).kill_at(point)
    assert scene.tip == scene.before
    assert (scene.changed(scene.home) != [" M draft"]) == (point in (FILES, BEFORE_REF))
    if first == "owner":
        scene.owners_turn(landed=False)
    assert "Landed feature on main" in scene.land().out
    scene.owners_turn(landed=True)


@pytest.mark.parametrize("point", [AFTER_REF, CATCH_UP, "prepared-feature"])
def test_killed_with_its_git_after_the_ref_has_moved_it_lands_once(world, point):
    (scene := Scene(world)).kill_at(point)
    scene.owners_turn(landed=True)
    assert "already landed" in scene.land().out


@pytest.mark.parametrize("point", [REBASE, CHECK])
def test_killed_alone_what_it_had_started_does_not_outlast_the_next_landing(world, point):
    scene = Scene(world)
    running = scene.held(point)
    gates = world.processes(point)
    kill(freeze(psutil.Process(running.pid), whole=False))
    scene.owners_turn(landed=False)
    scene.land()
    assert gates and all(is_gone(each.pid) for each in gates)


@pytest.mark.parametrize("point", [FILES, BEFORE_REF])
def test_killed_alone_its_git_finishes_and_the_owner_waits_for_that(world, point):
    (scene := Scene(world)).kill_at(point, whole=False)
    hook = scene.owner.start_hook("prompt", prompt="go")
    eventually(lambda: world.status()["owner"]["activity"] == "working")
    assert not hook.done
    scene.open(point)
    assert "feature landed on main" in hook.result().context
    scene.assert_whole(landed=True)
    assert "already landed" in scene.land().out


def test_if_only_its_git_is_killed_it_puts_the_files_back_itself(world):
    scene = Scene(world)
    running = scene.held(FILES)
    kill([each for child in psutil.Process(running.pid).children() for each in freeze(child, whole=True)])
    assert running.result().status == 1 and "did not land" in running.result().err
    scene.assert_whole(landed=False)
    scene.land()


def test_an_undoing_that_is_killed_is_done_again(world):
    (scene := Scene(world)).kill_at(BEFORE_REF)
    scene.kill_at(FILES, lambda: scene.owner.start_hook("prompt", prompt="go"))
    scene.owners_turn(landed=False)
    scene.land()


def test_a_new_owner_finds_the_files_put_back(world):
    (scene := Scene(world)).kill_at(FILES)
    scene.owner.kill()
    scene.owner = idle_owner(world)
    scene.assert_whole(landed=False)
    scene.land()


def test_what_a_person_edits_after_the_kill_is_not_undone(world):
    (scene := Scene(world)).kill_at(FILES)
    (world.home / "a.txt").write_text("new, and more")
    work(scene.owner)
    assert (world.home / "a.txt").read_text() == "new, and more"
    assert scene.changed(world.home) == [" M a.txt", " M draft"]


@pytest.mark.parametrize("size", [0, 4096])
def test_a_file_that_was_cut_short_is_put_back(world, size):
    (scene := Scene(world, new=NEW | {"a.txt": "new\n" * 3000})).kill_at(FILES)
    with (world.home / "a.txt").open("r+") as file:
        file.truncate(size)
    scene.owners_turn(landed=False)


def test_a_file_is_put_back_where_git_had_only_made_a_folder_in_its_place(world):
    (scene := Scene(world)).kill_at(FILES)
    (world.home / "file/in").unlink()
    scene.owners_turn(landed=False)


def test_a_folder_that_was_there_before_is_never_removed(world):
    """A shell may be in it."""
    (scene := Scene(world, old=OLD | {"c/only": "old"}, new=NEW | {"c/only": "new"})).kill_at(FILES)
    shell = world.terminal.start("sleep", "600", cwd=world.home / "c")
    scene.owners_turn(landed=False)
    assert Path(f"/proc/{shell.pid}/cwd").samefile(world.home / "c")


def test_a_file_that_git_would_store_otherwise_today_is_put_back(world):
    scene = Scene(world, new=NEW | {"a.txt": "new\r\n"})
    (scene.git_dir / "info/attributes").write_text("a.txt text=auto\n")
    scene.kill_at(FILES)
    scene.owners_turn(landed=False)


def test_an_older_lock_is_left_alone_and_nobody_is_told_that_files_may_be_half_updated(world):
    scene = Scene(world)
    (lock := scene.git_dir / "index.lock").touch()
    result = world.terminal.fmlock("land", cwd=scene.worktree)
    assert result.status == 1 and "index.lock" in result.err and lock.exists(), result
    lock.unlink()
    scene.owners_turn(landed=False)


def test_the_lock_on_all_refs_that_a_killed_rebase_held_is_removed(world):
    """Git takes it for a moment at each commit that it picks, where nothing can hold it still."""
    (scene := Scene(world)).kill_at(REBASE)
    (scene.git_dir / "packed-refs.lock").touch()
    scene.land()


@pytest.mark.parametrize("whole", [True, False])
def test_killed_as_it_moves_a_target_that_is_not_checked_out(world, whole):
    scene = Scene(world)
    git(world, "switch", "-qc", "aside")
    scene.kill_at(BEFORE_REF, whole=whole)
    again = world.terminal.start(FMLOCK, "land", cwd=scene.worktree)
    scene.open(BEFORE_REF)
    assert again.result().status == 0, again.result()
    git(world, "switch", "-q", "main")
    assert "already landed" in scene.land().out


@pytest.mark.parametrize("whole", [True, False])
def test_killed_while_the_warm_checkout_is_updated_the_next_check_sees_the_right_files(world, whole):
    scene = Scene(world, check="test $(cat a.txt m.slow z.txt) = newnewnew -a ! -e gone")
    scene.commit(other := make(world, "other"), "other", {"m.slow": "other"})
    assert world.terminal.fmlock("land", cwd=other).status == 1
    scene.kill_at(SCRATCH, whole=whole)
    scene.owners_turn(landed=False)
    scene.land()


def test_another_repository_with_the_same_folder_for_worktrees_does_not_clear_our_stage(world):
    folder = f'[worktree]\nfolder = "{world.root}/trees"\n'
    scene, other = Scene(world), add_project(world)
    world.settings(f'{folder}[land]\ncheck = "{scene.gates}/gate check && test -e $PWD/a.txt"\n')
    (other / ".fmlock/config.toml").write_text(folder)
    git(world, "init", "-q", other)
    scene.commit(other, "first", {})
    theirs = Path(world.terminal.fmlock("worktree", "theirs", "--json", cwd=other).json["path"])
    scene.commit(other, "one", {"one": ""})
    scene.commit(theirs, "two", {"two": ""})
    ours = scene.held(CHECK)
    assert world.terminal.fmlock("land", cwd=theirs).status == 0
    scene.open(CHECK)
    assert ours.result().status == 0, ours.result()
    assert list((world.root / "trees").iterdir()) == [theirs]
