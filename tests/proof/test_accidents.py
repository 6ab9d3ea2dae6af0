"""The quick forms of the two suites of accidents, and proof that their checks can fail."""

import random
import sys
from collections import Counter
from itertools import count
from types import SimpleNamespace

import pytest

from fmlock.agents.hooks import BY_EXIT
from fmlock.home import copies, index
from fmlock.home.locate import locate
from fmlock.lock.lock import Lock
from fmlock.state import ledger, wakes
from fmlock.tasks import collector, listing, runs
from fmlock.wakes import watcher
from fmlock.wakes.watch_values import WakeTarget
from tests.proof import accidents, actors
from tests.proof.accident_stress import misreported
from tests.proof.accidents import History
from tests.proof.actors import remembering_parses
from tests.proof.oracle import Violation
from tests.proof.simulation import run_history
from tests.support.supervision import own_mounts
from tests.support.world import CHECKOUT, PATIENCE_FOR_A_SUITE


@pytest.fixture(autouse=True)
def quickly():
    with remembering_parses():
        yield


def wipe(world):
    world.finish(world.start(world.person, accidents.wipe, order=random.Random(0)))


def hear(world):
    world.finish(world.start(world.writer, accidents.prompt, heard=True))


def test_seeded_histories_hold_and_meet_every_accident():
    counts = Counter()
    for seed in range(200):
        run_history(seed, counts, History)
    assert len([what for what in counts if what.startswith("fault: ")]) == 8


@pytest.mark.parametrize(("killed", "doomed"), [(False, ".runs/make.runner"), (True, "make.status")])
def test_a_file_that_goes_in_the_middle_of_a_look_makes_no_result_false_or_silent(killed, doomed):
    for operations in count(1):
        world = History(0).world
        (task,) = world.tasks
        if killed:
            task.killed = True
            task.process.kill()
        world.advance(job := world.start(world.writer, accidents.prompt, heard=True), operations)
        if job.outcome:
            break
        world.disk.remove(f"/project/.fmlock/state/{doomed}", directory=False)
        world.conclude()
        assert task.told
    assert operations > 50


@pytest.mark.parametrize("doomed", ["make.meta", ".runs/make.runner"])
def test_a_file_that_goes_as_a_turn_ends_leaves_its_task_waited_for(doomed):
    def end_turn(job):
        with accidents._home(job).mutex() as held:
            return "waits" if collector.Outstanding(held, "", None).needs_watcher else "idle"

    for operations in count(1):
        world = History(0).world
        world.advance(job := world.start(world.writer, end_turn), operations)
        if job.outcome:
            break
        world.disk.remove(f"/project/.fmlock/state/{doomed}", directory=False)
        world.finish(job)
        assert job.outcome == "waits", operations
    assert operations > 30


def begin_watching(home, session):
    snapshot = Lock(home).require(session.caller).snapshot
    return watcher.begin(home, WakeTarget(snapshot, "claude", snapshot.life, BY_EXIT))


def test_a_watcher_whose_look_meets_a_wipe_and_then_a_new_mutex_does_not_leave_its_task_unwatched():
    def look(job):
        home = accidents._home(job)
        with job.world.quietly():
            watch = begin_watching(home, job.session)
        ending = watch.look(SimpleNamespace(watch_process=lambda _: None))
        return "leaves" if ending and not ending.wake else "wakes or waits"

    def start(world, operations):
        job = world.start(world.writer, look)
        while job.next != ("lock", actors.STATE.mutex):
            world.advance(job, 1)
        world.advance(job, operations)
        return job

    for operations in count(1):
        job = start(world := History(0).world, operations)
        if job.outcome:
            break
        wipe(world)
        with world.quietly(), locate(world.machine.spawn().system, {"home": "/project"}).mutex():
            pass  # as a runner does before it puts its task back
        world.finish(job)
        assert job.outcome == "wakes or waits", operations
    assert operations > 30


@pytest.mark.parametrize("first_to_go", [actors.STATE.record, actors.STATE.task_runner("make"), actors.STATE.keeper])
def test_a_watcher_does_not_make_again_what_a_removal_has_just_taken(first_to_go):
    world = History(0).world
    with world.quietly():
        home = locate(world.writer.process.shell())
        watch, waiter = begin_watching(home, world.writer), SimpleNamespace(watch_process=lambda _: None)
        assert watch.look(waiter) is None and home.files.info(first_to_go)
        home.files.remove(first_to_go)
        assert watch.look(waiter) is None and not home.files.info(first_to_go)
        world.machine.advance(1)  # nothing else went, so it was no removal
        assert watch.look(waiter) is None and home.files.info(first_to_go)


def test_a_runner_whose_mutex_was_wiped_never_reports_as_the_next_run_of_its_name():
    for operations in count(1):
        world = History(0).world
        (task,) = world.tasks
        world.advance(old := world.start(world.person, accidents.finish, task.process, task=task), operations)
        if old.outcome:
            break
        wipe(world)
        hear(world)
        world.do(world.writer, accidents.run)
        world.finish(old)
        hear(world)
        world.conclude()
    assert operations > 15


def recover(world):
    world.finish(world.start(world.person, accidents.recover, keeper=world.keepers()[-1]))


def start_a_recovery(world):
    wipe(world)
    return world.start(world.person, accidents.recover, keeper=world.keepers()[-1])


def start_a_clear(world):
    return world.start(world.writer, actors.clear)


@pytest.mark.slow
@pytest.mark.parametrize("rival_tries", ["at once", "afterwards", "after a slow wipe"])
@pytest.mark.parametrize("start", [start_a_recovery, start_a_clear])
def test_a_wipe_while_the_index_is_brought_up_to_date_leaves_the_project_its_owners(start, rival_tries):
    for operations in count(1):
        world = History(0).world
        world.advance(job := start(world), operations)
        if job.outcome:
            break
        if rival_tries == "after a slow wipe":
            world.machine.spawn().system.files.remove(actors.STATE.keeper)
            world.finish(job)
            for keeper in world.keepers()[:-1]:
                keeper.kill()  # one that has started its successor leaves
        wipe(world)
        if rival_tries == "afterwards":
            world.finish(job)
        assert world.do(world.sessions[1], accidents.write) == "no", operations
        world.conclude()
    assert operations > 50


def finish(world):
    world.finish(world.start(world.person, accidents.finish, (task := world.tasks[-1]).process, task=task))


@pytest.mark.slow
@pytest.mark.parametrize("before", ["nothing", "a wipe", "a kill"])
def test_a_hook_whose_mutex_was_wiped_harms_neither_a_told_result_nor_the_next_run(before):
    for operations in count(1):
        world = History(0).world
        (task,) = world.tasks
        if before == "a wipe":
            wipe(world)
        elif before == "a kill":
            task.killed = True
            task.process.kill()
        world.advance(old := world.start(world.writer, accidents.prompt, heard=True), operations)
        if old.outcome:
            break
        if not world.disk.find("/project/.fmlock/state/.lock.mutex"):
            world.abandon()
            continue
        wipe(world)
        recover(world)
        if not task.killed:
            finish(world)
        hear(world)
        world.do(world.writer, accidents.run)
        finish(world)
        world.finish(old)
        world.conclude()
        assert [each.told for each in world.tasks] == [True, True]
    assert operations > 50


def test_a_recovery_does_not_put_back_a_result_that_is_being_told_so_it_is_never_lost_afterwards():
    for operations in count(1):
        world = History(0).world
        files = world.machine.spawn().system.files
        finish(world)
        world.advance(job := world.start(world.writer, accidents.prompt, heard=True), operations)
        if job.outcome:
            break
        files.remove(actors.STATE.binding)  # a slow `rm` takes this, and the status only after the turn
        world.finish(job)
        files.remove(actors.STATE.task_status("make"))
        hear(world)
        world.conclude()
    assert operations > 50


@pytest.mark.parametrize("is_wiped", [False, True])
def test_a_result_that_waits_to_be_told_stays_one_wake_and_its_task_stays_listed(is_wiped):
    finish(world := History(0).world)
    home = locate(world.writer.process.shell())
    for _ in range(2):
        with home.mutex() as held:
            collector.collect(held)
        world.machine.advance(1)
        if is_wiped:
            wipe(world)
            recover(world)
    assert len(wakes.pending(home)) == 1
    assert [(each.name, each.state) for each in listing.every(home)] == [("make", "failed")]


def test_a_hook_that_notes_a_rename_in_the_record_keeps_a_result_that_came_meanwhile():
    for operations in count(1):
        (history := History(0)).rename()
        world = history.world
        world.advance(job := world.start(world.writer, accidents.prompt, heard=False), operations)
        if job.outcome:
            break
        world.machine.spawn().system.files.remove(f"{world.path}/.fmlock/state/.lock.mutex")  # as a wipe begins
        finish(world)
        world.finish(job)
        wipe(world)
        world.conclude()
    assert operations > 50


def test_a_task_that_said_it_was_blocked_is_still_announced_as_lost_after_a_wipe():
    world = History(0).world
    (task,) = world.tasks
    world.machine.spawn().system.files.append("/project/.fmlock/state/make.status", b"blocked: on a lock\n")
    hear(world)
    assert not task.told
    task.killed = True
    task.process.kill()
    wipe(world)
    world.conclude()
    assert task.told


def test_a_runner_does_not_take_a_rename_for_the_end_of_its_project():
    for operations in count(1):
        history = History(0)
        world, (task,) = history.world, history.world.tasks
        wipe(world)
        world.advance(job := world.start(world.person, accidents.finish, task.process, task=task), operations)
        if job.next[0] == "sleep":
            break
        history.rename()
        world.advance(job, 10**9)
        assert job.next[0] == "sleep" and not job.outcome
        world.abandon()
    world.abandon()


def test_a_result_that_met_a_full_disk_and_then_a_rename_outlasts_a_wipe():
    history = History(0)
    world, (task,) = history.world, history.world.tasks
    job, world.is_full = world.start(world.person, accidents.finish, task.process, task=task), True
    while job.next != ("write", "/project/.fmlock/state/make.status"):
        world.advance(job, 1)
    world.is_full = False
    history.rename()
    world.finish(job)
    wipe(world)
    world.conclude()
    assert task.told


def by_name_alone(home, owed):
    return owed.name if home.files.info(home.state.task_meta(owed.name)) else ""


PLANTED = {
    "nothing vouches for a wiped owner": ("two writers", [(index, "find_live_owner", lambda *_: None)]),
    "no task is put back": ("silently lost", [(ledger, "replay", lambda *_: None)]),
    "a run is known by its name": (
        "false result|silently lost",
        [(ledger, "replay", lambda *_: None), (ledger, "_in_flight", by_name_alone)],
    ),
    "a copy passes for the original": ("a copy", [(copies, "is_copy", lambda *_: False)]),
    "a run does not follow a rename": (
        "false result|silently lost",
        [(runs.Run, "home", property(lambda run: run._home))],
    ),
    "a wake needs no receipt": ("silently lost", [(wakes, "has_receipt", lambda *_: True)]),
    "a run does not outwait a full disk": ("false result", [(runs, "_FULL_DISK_SECONDS", 0)]),
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", PLANTED)
def test_the_histories_catch_a_planted_fault(monkeypatch, fault):
    complaint, patches = PLANTED[fault]
    run_history(0, kind=History)  # the common beginning is made without the fault
    for patch in patches:
        monkeypatch.setattr(*patch)
    with pytest.raises(Violation, match=rf"(?s)({complaint}).*--accidents --seed \d+"):
        for seed in range(5000):
            run_history(seed, kind=History)


@pytest.mark.slow
@pytest.mark.real
def test_real_accidents_leave_one_writer_and_true_results(world):
    own_mounts()
    suite = world.terminal.start(sys.executable, "-m", "tests.proof.accident_stress", "--rounds", "12", cwd=CHECKOUT)
    result = suite.result(PATIENCE_FOR_A_SUITE)
    assert result.status == 0 and "12 rounds; 0 violations" in result.out, result


@pytest.mark.parametrize(
    ("told", "is_false"),
    [
        ("failed: exit 11 after 1s.\n| output of 11", False),
        ("failed: exit 10 after 1s.", False),
        ("failed: exit 9 after 1s.", True),
        ("failed: exit 11 after 1s.\n| output of 10", True),
        ("failed: lost: its process vanished", True),
    ],
)
def test_the_checker_knows_a_false_result(told, is_false):
    assert bool(list(misreported(f'fmlock wake\n- Task "make" {told}', 11, 10))) == is_false
