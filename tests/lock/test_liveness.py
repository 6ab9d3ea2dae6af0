"""When an owner counts as dead, and the mutex around taking its place."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from fmlock.agents import caller_at
from fmlock.errors import Busy, Held
from fmlock.lock import journal
from fmlock.lock.lock import Lock
from fmlock.system import logs
from fmlock.system.kernel_locks import KernelLocks
from tests.support import FMLOCK, eventually, is_gone, slow_cases

pytestmark = pytest.mark.real


@pytest.fixture(params=["proc", *slow_cases("psutil")])
def table(request):
    return request.param


def edit_record(world, edit):
    record = json.loads(Path(world.state.binding).read_text())
    edit(record["current"])
    Path(world.state.binding).write_text(json.dumps(record))


def test_a_dead_owner_is_replaced_at_once(world):
    owner, newcomer = world.owner(), world.claude()
    assert newcomer.fmlock("acquire").status == 1
    owner.kill()
    assert world.status()["state"] == "stale"
    assert newcomer.fmlock("check").status == 1
    assert newcomer.fmlock("acquire").status == 0
    assert world.lock_pid == newcomer.pid


@pytest.mark.parametrize(
    "age",
    [lambda anchor: anchor.update(start=anchor["start"] - 1), lambda anchor: anchor["place"].update(boot="earlier")],
    ids=["pid reuse", "earlier boot"],
)
def test_a_newcomer_with_the_dead_owners_pid_and_id_inherits_nothing(world, age):
    session = world.claude()
    old = session.fmlock("acquire", "--json").json["snapshot"]["tenure"]
    edit_record(world, lambda binding: age(binding["anchor"]))
    assert not session.owns
    new = session.fmlock("acquire", "--json").json["snapshot"]["tenure"]
    assert new["generation"] == old["generation"] + 1 and new["nonce"] != old["nonce"]


def test_a_zombie_is_dead(world):
    parent = world.agent("shell")
    owner, newcomer = parent.claude(), world.claude()
    assert owner.fmlock("acquire").status == 0
    parent.suspend()
    owner.kill()
    os.kill(owner.pid, 0)  # still in the table
    assert newcomer.fmlock("acquire").status == 0


def test_a_suspended_owner_holds_the_home_and_resumes_fenced_after_a_takeover(world):
    owner, other = world.owner(), world.claude()
    owner.suspend()
    refused = other.fmlock("acquire")
    assert refused.status == 1 and "suspended" in refused.err
    assert world.status()["owner"]["liveness"] == "suspended"
    assert other.fmlock("takeover", "--yes").status == 0
    owner.signal(signal.SIGCONT)
    assert f"pid {other.pid}" in owner.write().reason


@pytest.mark.parametrize("since", [1.0, 4e9])
def test_age_proves_nothing(world, since):
    owner, other = world.owner(), world.claude()
    edit_record(world, lambda binding: binding.update(since=since))
    for path in Path(world.state.root).iterdir():
        os.utime(path, (since, since))
    assert other.fmlock("acquire").status == 1
    assert owner.owns


def test_an_owner_on_another_host_is_unknown_and_the_refusal_names_the_way_out(world):
    owner, other = world.owner(), world.claude()
    owner.kill()
    edit_record(world, lambda binding: binding["anchor"]["place"].update(host="far/0", boot="theirs"))
    refused = other.fmlock("acquire")
    assert refused.status == 1 and "another host (far)" in refused.err and "fmlock takeover" in refused.err


def test_of_many_who_find_a_stale_lock_one_wins(world):
    world.owner().kill()
    rivals = [world.claude() for _ in range(8)]
    attempts = [rival.start(FMLOCK, "acquire") for rival in rivals]
    winners = [rival.pid for rival, attempt in zip(rivals, attempts, strict=True) if attempt.result().status == 0]
    assert winners == [world.lock_pid]


HOLD_MUTEX = """
import sys, time
from fmlock.home.locate import locate
from fmlock.system.machine import System
with locate(System()).mutex():
    print("held", flush=True)
    time.sleep(600)
"""


def test_sigkill_inside_the_critical_section_frees_it(world):
    holder = world.terminal.start(sys.executable, "-c", HOLD_MUTEX)
    eventually(lambda: "held" in holder.output)
    os.kill(holder.pid, signal.SIGKILL)
    eventually(lambda: is_gone(holder.pid))
    assert world.claude().fmlock("acquire").status == 0


@pytest.mark.parametrize("table", ["proc"])
def test_a_stuck_mutex_delays_no_reader_and_no_writer_for_ever(world):
    world.set_timeouts(mutex=0.2)
    owner, other = world.owner(), world.claude()
    holder = world.terminal.start(sys.executable, "-c", HOLD_MUTEX)
    eventually(lambda: "held" in holder.output)
    assert owner.owns and owner.fmlock("acquire").status == 0 and owner.write().silent
    assert other.write().decision == "deny" and world.status()["state"] == "held"
    busy = owner.fmlock("release")
    assert busy.status == 4 and f"pid {holder.pid}" in busy.err


@pytest.mark.parametrize("table", ["proc"])
def test_a_mutex_file_replaced_while_being_locked_excludes_nobody_and_is_retaken(world, monkeypatch):
    home, real, swaps = world.open_home(), KernelLocks.try_lock, [None]

    def lock_then_lose_the_file(self, path):
        held = real(self, path)
        if swaps:
            swaps.pop()
            os.unlink(path)
        return held

    monkeypatch.setattr(KernelLocks, "try_lock", lock_then_lose_the_file)
    with home.mutex():
        assert KernelLocks().try_lock(world.state.mutex) is None


@pytest.mark.parametrize("table", ["proc"])
@pytest.mark.parametrize("moment", ["as the hand-over begins", "just before its commit"])
def test_nothing_is_committed_under_a_mutex_whose_file_was_removed(world, monkeypatch, moment):
    home, session = world.open_home(), world.claude()
    part, step = (home.system, "nonce") if "begins" in moment else (home.files, "sync_directory")
    monkeypatch.setattr(part, step, lambda *_: Path(world.state.mutex).unlink(missing_ok=True) or "00")
    with pytest.raises(Busy):
        Lock(home).acquire(caller_at(home.system, session.pid, session.session))
    assert world.lock_pid is None and not os.path.exists(world.state.binding)


def test_acquire_waits_for_a_release_and_gives_up_at_its_deadline(world):
    owner, other = world.owner(), world.claude()
    assert other.fmlock("acquire", "--wait", "0.3").status == 1
    waiting = other.start(FMLOCK, "acquire", "--wait", "60")
    assert owner.fmlock("release").status == 0
    assert waiting.result().status == 0 and world.lock_pid == other.pid
    events = [(entry["event"], entry["generation"]) for entry in world.journal()]
    assert events == [("acquired", 1), ("refused", 0), ("released", 1), ("acquired", 2)]


@pytest.mark.parametrize("table", ["proc"])
def test_a_refusal_parses_only_the_journal_lines_that_name_the_caller(world, monkeypatch):
    world.owner()
    home, other, parsed = world.open_home(), world.claude(), []
    for pid in (other.pid, other.pid * 10, 1):
        journal.write(home, journal.JournalEntry(0.0, "refused", pid=pid))
    monkeypatch.setattr(
        journal.JournalEntry, "from_json", lambda line: parsed.append(line) or journal.JournalEntry(0.0, "")
    )
    with pytest.raises(Held):
        Lock(home).acquire(caller_at(home.system, other.pid, other.session))
    assert len(parsed) == 1


def test_only_the_owner_releases(world):
    owner, other = world.owner(), world.claude()
    assert other.fmlock("release").status == 1
    assert world.terminal.fmlock("release").status == 3
    assert world.lock_pid == owner.pid


@pytest.mark.parametrize("table", ["proc"])
def test_the_journal_is_bounded_and_keeps_the_newest_past_a_torn_line(world):
    home = world.open_home()
    os.mkdir(world.state.root)
    for number in range(3000):
        journal.write(home, journal.JournalEntry(0.0, "refused", detail=f"{number:0>200}"))
    with open(world.state.journal, "a") as file:
        file.write('{"at": 1')
    journal.write(home, journal.JournalEntry(0.0, "last"))
    assert sum(map(len, world.files().values())) < 2 * logs.PART_BYTES + 2000
    assert [(entry.event, entry.detail[-4:]) for entry in journal.read(home)[-2:]] == [
        ("refused", "2999"),
        ("last", ""),
    ]
