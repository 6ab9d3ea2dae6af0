"""The per-user index is a hint: whatever happens to it, it admits no writer and blocks none."""

import shutil

import pytest

from fmlock.home import index
from fmlock.lock.reading import read_lock
from fmlock.system.machine import System
from tests.support import eventually
from tests.support.commands import add_project


def corrupt(folder):
    for path in folder.iterdir():
        path.write_bytes(b"\xff{")


def block(folder):
    shutil.rmtree(folder)
    folder.write_text("not a folder")


def empty(folder):
    for path in folder.iterdir():
        path.unlink()


def folder_of(world):
    return world.user / ".local/state/fmlock/homes"


def listed(world):
    return {each.path: each.holder.partition("-")[0] for each in index.every(System({"HOME": str(world.user)}))}


def test_it_lists_each_home_and_its_holder(world):
    owner, other = world.owner(), world.owner(add_project(world))
    other.hook("session-end", reason="other")
    assert listed(world) == {str(world.home): str(owner.pid), str(other.folder): "free"}
    shutil.rmtree(other.folder)
    assert listed(world) == {str(world.home): str(owner.pid)} and len(list(folder_of(world).iterdir())) == 2


@pytest.mark.real
def test_a_keeper_in_the_root_folder_does_not_make_that_a_home(world):
    owner = world.owner()
    world.end_keeper()
    arguments = [*world.open_home().as_arguments(), read_lock(world.open_home()).tenured.snapshot().to_json()]
    world.terminal.start("sh", "-c", "sleep 600; :", index.KEEPER_VERB, *arguments, cwd="/")
    eventually(lambda: world.processes("600"))
    shutil.rmtree(folder_of(world))
    assert listed(world) == {str(world.home): str(owner.pid)}


@pytest.mark.real
@pytest.mark.parametrize("damage", [shutil.rmtree, corrupt, block, empty])
def test_without_it_writes_are_still_refused_and_visitors_still_let_go(world, damage):
    deep = add_project(world, "user/a/b/c/d/deep")
    world.owner(deep)
    session = world.owner(add_project(world))
    assert session.write().silent
    (keeper,) = [each for each in world.processes("_keeper") if str(world.home) in each.cmdline()]
    keeper.suspend()  # which would repair its own entry
    damage(folder_of(world))
    assert session.hook("turn-end").silent and world.lock_pid is None
    assert session.bash(f"rm -rf {world.user}/a").decision == session.bash(f"touch {deep}/x").decision == "deny"
    assert "this session owns" in world.claude().begin().context


def test_an_old_copy_of_it_neither_admits_nor_blocks(world):
    first, other = world.owner(), world.owner(add_project(world))
    old = shutil.copytree(folder_of(world), world.root / "old")
    first.hook("session-end", reason="other")
    third = world.owner(add_project(world, "third"))
    shutil.rmtree(folder_of(world))
    old.rename(folder_of(world))
    assert other.bash(f"touch {third.folder}/x").decision == other.bash(f"rm -rf {world.root}").decision == "deny"
    assert other.write().silent and first.hook("session-end", reason="other").silent and world.lock_pid == other.pid


def test_a_home_has_one_entry_by_whichever_path_it_is_named(world):
    (link := world.root / "link").symlink_to(world.home)
    session = world.claude()
    for path in (link, world.home):
        assert session.fmlock("--home", path, "acquire").status == 0
        assert listed(world) == {str(world.home): str(session.pid)}
        assert session.fmlock("release").status == 0
