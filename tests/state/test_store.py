"""The record: its transactions, its backup, and what becomes of a damaged one."""

import errno
import json
import os
import random
import stat
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path
from unittest import mock

import pytest

from fmlock.errors import StateError
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.state import activity, backup, store, wakes
from fmlock.state.record import QUEUED
from fmlock.system.files import Files, failure
from fmlock.tasks import listing
from fmlock.testing import FakeMachine
from fmlock.wakes import delivery
from tests.hooks.turns import IN_TURNS, doing, idle_owner, reader, work
from tests.proof import accidents, actors
from tests.proof.test_accidents import finish, hear, recover, wipe
from tests.support.fake_world import FakeWorld
from tests.support.supervision import undelivered


def open_home(machine):
    return locate(machine.spawn().system, {"home": machine.home})


def tell(home, key):
    with home.mutex() as held, store.transaction(held) as record:
        record.told.append(key)


def test_a_transaction_is_one_rename_or_none():
    home, renamed = open_home(machine := FakeMachine()), []
    tell(home, "before")
    machine.on_step = lambda _, *step: renamed.append(1) if step == ("rename", home.state.record) else None
    with home.mutex() as held:
        with pytest.raises(KeyError), store.transaction(held) as record:
            record.told.clear()
            raise KeyError
        with store.transaction(held):
            pass
        assert not renamed and store.read(held).told == ["before"]
        with store.transaction(held) as outer:
            with store.transaction(held) as inner:
                inner.told.append("inner")
            outer.told.append("outer")
            assert (store.read(home).told, len(store.read(held).told)) == (["before"], 3)
    assert len(renamed) == 1 and store.read(home).told == ["before", "inner", "outer"]


def telling(key):
    def action(job):
        tell(locate(job.process.system, {"home": "/project"}), key)

    return action


@pytest.mark.slow
@pytest.mark.parametrize("doomed", ["everything", "the mutex"])
def test_a_holder_that_lost_its_mutex_undoes_nothing_of_the_next_holders(doomed):
    """The first is paused at each operation, then the second is, and then each ends. A wipe tests the backup too."""
    for first in count(1):
        for second in count(1):
            world = accidents.History(0).world
            world.advance(old := world.start(world.person, telling("old")), first)
            if old.outcome:
                assert first > 15
                return
            if doomed == "the mutex":
                world.machine.spawn().system.files.remove(actors.STATE.mutex)
            else:
                world.finish(world.start(world.person, accidents.wipe, order=random.Random(0)))
            world.advance(new := world.start(world.person, telling("new")), second)
            was_over = bool(new.outcome)
            world.advance(old, 10**9)
            world.drain()
            committed = {key for key, job in (("old", old), ("new", new)) if job.outcome == "done"}
            for _ in range(2):
                assert committed <= set(store.read(open_home(world.machine)).told), (first, second)
                world.finish(world.start(world.person, accidents.wipe, order=random.Random(0)))
            assert "new" in committed
            if was_over:
                break


def test_on_a_full_disk_a_prompt_still_tells_the_wakes_and_a_watcher_sends_none():
    world = accidents.History(0).world
    home, snapshot = open_home(world.machine), Lock(open_home(world.machine)).require(world.writer.caller).snapshot
    with home.mutex() as held:
        wakes.enqueue(held, wakes.new(home, "note", "", "A note.", "<news>"))

    def refuse(_, operation, path):
        if operation == "write":
            raise OSError(errno.ENOSPC, "No space left on device")

    world.machine.on_step = refuse
    assert "<news>" in delivery.at_prompt(home, snapshot, "go", 9000)
    assert "<news>" in delivery.at_start(home, snapshot, 9000)
    delivery.confirm(home, snapshot)
    with pytest.raises(StateError, match="No space"), home.mutex() as held:
        delivery.send(held, snapshot, wakes.pending(home), 9000)
    assert [each.state for each in wakes.pending(home, snapshot.tenure.nonce)] == [QUEUED]


def rewriting(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "cut short": rewriting(lambda data: data[:100]),
    "a wrong type": rewriting(lambda data: data.replace(b'"blocks": 0', b'"blocks": true')),
    "no format": rewriting(lambda _: b"{}"),
    "a folder": lambda path: (path.unlink(), path.mkdir()),
    "a link": lambda path: (path.unlink(), path.symlink_to("/dev/zero")),
}


@pytest.mark.parametrize(("damage", "has_backup"), list(product(DAMAGE, [True, False])))
def test_a_damaged_record_is_set_aside_and_its_wakes_are_told_or_said_to_be_lost(world, damage, has_backup):
    owner = world.owner()
    assert world.terminal.fmlock("note", "mind the tests").status == 0
    DAMAGE[damage](Path(world.state.record))
    if not has_backup:
        backup.remove(world.open_home())
    assert world.status()["wakes_waiting"] == 1 and world.claude().write().decision == "deny"
    told = owner.hook("prompt", prompt="go").context
    assert ("mind the tests" in told, "could not be read" in told) == (has_backup, not has_backup)
    assert owner.write().silent and not undelivered(world) and len(os.listdir(world.state.damaged)) == 1


@pytest.mark.parametrize("left", [b"", b"\0" * 700])
def test_what_a_power_failure_leaves_of_a_record_with_nothing_at_stake_wakes_nobody(world, left):
    world.owner().kill()
    Path(world.state.record).write_bytes(left)
    backup.remove(world.open_home())
    assert "fmlock wake" not in world.claude().begin().context


def test_a_record_of_a_later_format_is_left_alone_until_a_person_overrides_the_lock(world):
    world.owner()
    Path(world.state.record).write_text(later := json.dumps({"format": 2}))
    refused = world.terminal.fmlock("note", "hello")
    assert refused.status and "a newer fmlock wrote it" in refused.err and "Upgrade fmlock" in refused.err
    assert Path(world.state.record).read_text() == later
    assert world.terminal.fmlock("release", "--force", "--yes").status == 0 and world.owner()
    assert [path.read_text() for path in Path(world.state.damaged).iterdir()] == [later]


@pytest.mark.real
@pytest.mark.parametrize("is_owned", [True, False])
def test_notes_outlast_a_wipe_only_under_a_live_owner(world, is_owned):
    owner = world.owner()
    assert world.terminal.fmlock("note", "mind the tests").status == 0
    if not is_owned:
        assert owner.fmlock("release").status == 0
    assert world.terminal.run("rm", "-r", world.state.root).status == 0
    assert ("mind the tests" in owner.hook("prompt", prompt="go").context) == is_owned


@contextmanager
def full_disk():
    write = Files._write

    def refuse(files, path, flag, data, **options):
        if data:
            raise failure("write", path, error := OSError(errno.ENOSPC, "No space left on device")) from error
        write(files, path, flag, data, **options)

    with mock.patch.object(Files, "_write", refuse):
        yield


def test_on_a_full_disk_a_sub_agent_and_a_plain_acquire_still_keep_the_project(world):
    if not isinstance(world, FakeWorld):
        pytest.skip("fills the disk for this process")
    world.settings(IN_TURNS)
    owner, other = idle_owner(world), reader(world)
    work(owner)
    with full_disk():
        assert owner.write(agent_id="sub").silent
    assert owner.hook("turn-end").silent and other.write().decision == "deny"
    with full_disk():
        assert owner.fmlock("acquire").status == 0 and owner.hook("turn-end", agent_id="sub").silent
    assert doing(world) == "idle" and other.write().decision == "deny"


def test_a_damaged_record_keeps_its_notes_though_the_first_repair_fails():
    home = open_home(machine := FakeMachine())
    with home.mutex() as held:
        wakes.enqueue(held, wakes.new(home, "note", "", "A note."))
    home.files.overwrite(home.state.record, b"{torn")

    def refuse(_, operation, path):
        if operation == "write" and path.startswith(home.state.record):
            raise OSError(errno.ENOSPC, "No space left on device")

    machine.on_step = refuse
    with pytest.raises(StateError):
        tell(home, "anything")
    assert [each.wake.headline for each in wakes.pending(home)] == ["A note."]


@pytest.mark.real
def test_a_wipe_does_not_repeat_the_news_of_a_hand_over(world):
    world.settings(IN_TURNS)
    idle_owner(world)
    heir = reader(world)
    assert "since claude" in heir.write().notice
    assert world.terminal.run("rm", "-r", world.state.root).status == 0
    assert heir.write().silent and heir.owns


def as_another_user(world):
    return locate(world.writer.process.spawn(environ={"HOME": "/elsewhere"}).system, {"home": "/project"})


def test_a_note_outlasts_a_wipe_though_the_first_to_write_restores_an_older_backup():
    home = open_home((world := accidents.History(0).world).machine)
    tell(as_another_user(world), "before the note")
    with home.mutex() as held:
        wakes.enqueue(held, wakes.new(home, "note", "", "A note."))
    home.files.remove(home.state.record)
    tell(as_another_user(world), "first")
    tell(home, "second")
    assert [each.wake.headline for each in wakes.pending(home)] == ["A note."]


@pytest.mark.parametrize("is_collected", [False, True])
def test_a_result_is_told_once_though_the_first_to_write_after_a_wipe_cannot_see_the_backup(is_collected):
    finish(world := accidents.History(0).world)
    if is_collected:
        world.finish(world.start(world.writer, accidents.prompt, heard=False))
    saved = world.content(path := backup.path_of(home := open_home(world.machine)))
    wipe(world)
    tell(as_another_user(world), "first")
    recover(world)
    hear(world)
    assert world.tasks[0].told and not activity.any_work(home)
    home.files.overwrite(path, saved)  # as if it could not be written since
    tell(home, "later")
    assert not activity.any_work(home)


def test_a_backup_that_is_out_of_date_does_not_tell_a_delivered_result_as_lost():
    home = open_home((world := accidents.History(0).world).machine)
    saved = world.content(path := backup.path_of(home))
    finish(world)
    hear(world)
    home.files.overwrite(path, saved)
    wipe(world)
    recover(world)
    hear(world)
    assert not activity.any_work(home) and listing.every(home) == []


def test_nor_is_a_task_that_could_leave_no_result_in_the_users_folder():
    home = open_home((world := accidents.History(0).world).machine)
    (marker,) = backup.results(home).values()
    home.files.remove(marker)  # a sandbox makes none
    finish(world)
    wipe(world)
    recover(world)
    hear(world)
    assert not activity.any_work(home) and listing.every(home) == []


def test_the_last_uninstall_takes_the_backups_of_projects_that_were_deleted(world):
    assert world.terminal.fmlock("init", "--agent", "claude").status == 0
    (folder := Path(backup.folder(world.open_home().system))).mkdir(exist_ok=True)
    (folder / "1-2").write_text("a note")
    assert world.terminal.fmlock("init", "--uninstall").status == 0 and not folder.exists()


def test_a_backup_is_private_and_those_of_long_ago_go_when_a_project_gets_its_first(world):
    folder = Path(backup.folder(world.open_home().system))
    folder.mkdir(parents=True)
    for name, days in ("old", 31), ("recent", 29):
        (folder / name).touch()
        os.utime(folder / name, ((folder / name).stat().st_mtime - days * 86400,) * 2)
    world.owner()
    own = Path(backup.path_of(world.open_home()))
    assert set(folder.iterdir()) == {own, folder / "recent"} and stat.S_IMODE(own.stat().st_mode) == 0o600
