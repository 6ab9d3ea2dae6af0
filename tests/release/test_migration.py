"""Each family of files that 2bb3fca stored goes into the record, wherever the migration is cut short."""

import errno
import os
import re
from contextlib import suppress
from itertools import count

import pytest

from fmlock.errors import StateError
from fmlock.home.locate import locate
from fmlock.home.state_dir import OLD_NAMES
from fmlock.state import backup, store, wakes
from fmlock.testing import FakeMachine, Killed
from tests.release import frozen

FILES = frozen.load("2bb3fca")["files"]
OWNER = "3db6600a26b9f2f5"  # the nonce of the project's last tenure


def open_home(machine, process=None):
    return locate((process or machine.spawn()).system, {"home": machine.home})


def thawed(checkout="project"):
    """A fake machine whose project has that checkout's state."""
    home = open_home(machine := FakeMachine())
    files, results = home.files, os.path.join(os.path.dirname(backup.folder(home.system)), "tasks")
    files.make_directory(home.state.root)
    places = {
        f"{checkout}/.fmlock/state/": home.state.root + "/",
        f"user/.local/state/fmlock/tasks/@ledger {checkout}@": f"{results}/{os.path.basename(backup.path_of(home))}",
    }
    for name, entry in FILES.items():
        for prefix, place in places.items():
            if name.startswith(prefix) and "text" in entry:
                files.make_directory(os.path.dirname(path := place + name.removeprefix(prefix)))
                text = entry["text"].replace(f"@root@/{checkout}", home.path)
                files.draft(path, re.sub("@identity [^@]*@", files.identity(home.state.root), text).encode(), sync=True)
    return machine


def migrated(machine, process=None):
    with (home := open_home(machine, process)).mutex() as held:
        store.write_out(held)
    return store.read(home)


def old_files(machine):
    files, state = (home := open_home(machine)).files, home.state
    inner = [name for folder in (state.turns, state.finished, state.network) for name in files.names(folder)]
    left = [name for name in inner if re.search(r"\.(started|arrival|cursor|report)", name)]
    return left + [name for name in files.names(state.root) if name in OLD_NAMES]


def test_a_reader_sees_all_of_it_and_changes_nothing_and_the_first_transaction_keeps_just_that():
    machine = thawed()
    before, seen = old_files(machine), store.read(open_home(machine))
    assert old_files(machine) == before != []
    record = migrated(machine)
    seen.path, seen.folder, seen.origins = record.path, record.folder, record.origins
    assert seen == record and old_files(machine) == []


def test_work_is_kept():
    record = migrated(machine := thawed())
    states = {each.wake.subject: each.state for each in wakes.pending(open_home(machine), OWNER)}
    assert len(states) == 5 and [states[task] for task in ("built", "sent", "twice")] == ["queued", "sent", "resent"]
    assert {task: each.vanished for task, each in record.cursors.items()} == {
        "running": False,
        "theirs": False,
        "gone": True,
    }
    results = {owed.name: backup.result_of(open_home(machine), run).result for run, owed in record.runs.items()}
    verbs = {name: result.split(" ")[0] for name, result in results.items()}
    assert verbs == {"built": "failed", "sent": "done", "twice": "done", "running": ""}
    assert [(each.note.detail, each.nonce) for each in record.handoffs] == [("for my successor", OWNER)]
    assert set(record.network) == {"owner", "645", "680", "843", "956"} and len(record.sent_at) == 4


def test_who_waits_and_who_left_is_kept():
    record = migrated(thawed())
    assert [(each.harness, each.session, each.waiting) for each in record.queue] == [("codex", "queued", True)]
    assert [(each.name, each.paths) for each in record.history.authors] == [("claude (pid 543)", ("a.txt", "new.sh"))]
    assert [(key, started) for key, _, started in record.history.left] == [("543-468379", "543-468379 first")]
    assert [(each.process.pid, each.to) for each in record.moves] == [(843, "/project/.worktrees/entered")]


def test_a_tenures_facts_are_kept():
    record = migrated(thawed())
    facts = record.tenures[OWNER]
    assert facts.arrival is None  # it has been told
    assert [each.process.pid for each in facts.delegates] == [878, 946]
    assert "hello from startup" in record.startup_output[0][1] and record.told
    (heir,) = migrated(thawed("project/.worktrees/broken")).tenures.values()
    assert (heir.arrival.cause, heir.arrival.secured) == ("takeover", True)
    (visit,) = migrated(thawed("project/.worktrees/search")).tenures.values()
    assert visit.commands
    (briefed,) = migrated(thawed("cut/.worktrees/whole")).tenures.values()
    assert briefed.started


@pytest.mark.parametrize(("has_receipt", "state"), [(True, "briefed"), (False, "queued")])
def test_a_wake_that_was_told_stays_told_if_its_hook_ran_to_the_end(has_receipt, state):
    home = open_home(machine := thawed("cut/.worktrees/whole"))
    if not has_receipt:
        home.files.remove(f"{home.state.root}/.wakes/1799028397572.receipt")
    (nonce,) = migrated(machine).tenures
    (entry,) = wakes.pending(home, nonce)
    assert entry.state == state and wakes.has_receipt(home, entry)


def test_the_counts_that_keep_wakes_from_looping_are_kept():
    home = open_home(machine := thawed())
    said = rb"""{"ceiling": 5.5, "troubled tasks": "aa bb", "outside watcher n": true, "prompt sees wakes 7-8": true,
        "outside streak": "{\"statuses\": 1, \"reports\": [2, 3], \"before\": 4}", "prompt 7 s": ["project", 1.0]}"""
    home.files.publish(f"{home.state.root}/.said", said)
    home.files.publish(f"{home.state.root}/.guard", b'{"nonce": "n", "count": 3}')
    record = migrated(machine)
    assert (record.ceiling_told_at, record.troubled, record.sees_wakes) == (5.5, ["aa", "bb"], ["7-8"])
    assert (record.streak.reports, record.streak.before, record.told) == ((2, 3), 4, [])
    assert (record.tenures["n"].blocks, record.tenures["n"].outside_failed) == (3, True)


def test_an_old_watcher_is_dismissed_and_a_new_one_called():
    files, state = (home := open_home(machine := thawed())).files, home.state
    rung = files.read(state.doorbell, 99)
    assert files.info(state.watcher)
    migrated(machine)
    assert not files.info(state.watcher) and files.read(state.doorbell, 99) != rung


def test_an_old_folder_that_cannot_be_removed_stops_only_what_would_repeat_its_wakes():
    home = open_home(machine := thawed())

    def refuse(_, operation, path):
        if operation.startswith("remove") and "/.wakes" in path:
            raise OSError(errno.EACCES, "Permission denied")

    machine.on_step = refuse
    assert len(migrated(machine).wakes) == 5
    with pytest.raises(StateError, match="Permission denied"), home.mutex() as held:
        wakes.move(held, wakes.pending(held), "sent", "another")


def test_a_note_that_an_old_server_leaves_afterwards_is_told_once():
    home = open_home(machine := thawed())
    note = home.files.read(path := f"{home.state.root}/.wakes/17c81e942ddaa574.queued", 9999)
    migrated(machine)
    home.files.make_directory(os.path.dirname(path))
    home.files.publish(f"{home.state.root}/.wakes/late.queued", note)
    assert len(wakes.pending(home)) == 6
    with home.mutex() as held:
        wakes.remove(held, wakes.pending(held))
    assert wakes.pending(home) == [] and old_files(machine) == []


@pytest.mark.parametrize("content", [b"", b"[]", b'{"nonce": 1, "count": "x", "steps": [1], "number": 1}', b"\xff nan"])
def test_files_that_the_release_could_not_read_cost_only_themselves(content):
    home = open_home(machine := thawed())
    for name in (".said", ".guard", ".wake-times", ".lock.hold", ".session-start-output", ".handovers"):
        home.files.publish(f"{home.state.root}/{name}", content)
    for name in (".delegates/1", ".line/1.ticket", ".moves/1", ".cursors/t.json", ".wakes/w.queued", ".handoffs/x"):
        home.files.publish(f"{home.state.root}/{name}", content)
    record = migrated(machine)
    assert (len(record.wakes), len(record.queue), len(record.runs), old_files(machine)) == (6, 1, 4, [])
    assert "could not be read" in record.wakes[-1].headline


@pytest.mark.parametrize("stride", [23, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("fault", ["a kill", "an I/O error"])
def test_a_fault_at_any_operation_loses_nothing(fault, stride):
    def content(machine):
        record = migrated(machine).copy()
        record.origins.clear()
        record.wakes.sort(key=lambda each: each.id)
        return record, {run: backup.result_of(open_home(machine), run) for run in record.runs}

    whole = content(thawed())
    for operation in count(0, stride):
        process, steps = (machine := thawed()).spawn(), count()

        def on_step(*_, process=process, steps=steps, operation=operation):
            if next(steps) == operation:
                if fault != "a kill":
                    raise OSError(errno.EIO, "Input/output error")
                process.kill()

        machine.on_step = on_step
        with suppress(Killed, StateError):
            migrated(machine, process)
        machine.on_step = None
        assert content(machine) == whole and old_files(machine) == [], operation
        if next(steps) <= operation:
            break
    assert operation > 100
