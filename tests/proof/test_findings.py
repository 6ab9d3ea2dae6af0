"""Minimal histories: faults that the simulation found, and the limits that it leaves out."""

import pytest

from tests.proof.actors import STATE, World, acquire, arrive, check, takeover, write


def kill_when(world, session, action, condition):
    job = world.start(session, action)
    while not condition(job):
        world.advance(job, 1)
    world.kill_job(job)
    return job.process.pid


def die_with_the_claim(world, session):
    return kill_when(world, session, acquire, lambda _: world.content(STATE.firstmate_claim))


def test_a_dead_claim_of_ours_is_cleared_though_its_pid_is_reused():
    world = World(firstmate=True)
    world.machine.spawn(pid=die_with_the_claim(world, world.session()))
    assert world.do(world.session(), acquire) == "yes"


def test_a_claim_without_a_pid_is_cleared_though_the_clock_stepped_back():
    world = World(firstmate=True)
    die_with_the_claim(world, world.session())
    world.machine.spawn().system.files.remove(STATE.firstmate_claim + "/pid")
    world.machine.advance(-86400, wall_only=True)
    assert world.do(world.session(), acquire) == "yes"


@pytest.mark.parametrize("cut_before", [STATE.lock, STATE.sidecar])
def test_a_cut_short_takeover_from_a_script_never_leaves_two_owners(cut_before):
    world = World(firstmate=True)
    script, successor, newcomer = world.session(bash="old"), world.session(), world.session()
    world.do(script, acquire)
    kill_when(world, successor, takeover, lambda job: job.next == ("rename", cut_before))
    world.kill(successor)
    assert [world.do(script, acquire), world.do(newcomer, acquire)] == ["yes", "no"]


def test_limit_a_bash_session_with_the_recorded_pid_is_taken_for_the_dead_owner():
    world = World(firstmate=True)
    old = world.session()
    world.do(old, acquire)
    world.kill(old)
    assert world.do(world.session(bash="old", pid=old.pid), acquire) == "yes"
    assert world.do(world.session(), acquire) == "yes"


def test_limit_a_dead_scripts_claim_holds_while_a_stranger_has_its_pid():
    world = World(firstmate=True)
    stranger = world.machine.spawn(pid=die_with_the_claim(world, world.session(bash="old")))
    newcomer = world.session()
    assert world.do(newcomer, acquire) == "Busy"
    stranger.kill()
    assert world.do(newcomer, acquire) == "yes"


def test_limit_a_lock_that_a_script_left_empty_needs_a_takeover():
    world = World(firstmate=True)
    kill_when(world, world.session(bash="old"), acquire, lambda job: job.next == ("write", STATE.lock))
    newcomer = world.session()
    assert [world.do(newcomer, action) for action in (acquire, takeover)] == ["no", "yes"]


def test_limit_a_scripts_lock_that_a_power_failure_emptied_needs_a_takeover():
    world = World(firstmate=True)
    world.do(script := world.session(bash="old"), acquire)
    world.kill(script)
    files = world.machine.spawn().system.files
    for folder in ("/", "/project", "/project/.fmlock", STATE.root):
        files.sync_directory(folder)  # the file's name is on disk, and its pid is not
    kill_when(world, world.session(), acquire, lambda job: job.next == ("sync_directory", STATE.root))
    world.reboot("all")
    world.conclude()
    assert world.counts["needed a takeover: the script was cut short after emptying .lock"] == 1


def test_limit_an_owner_in_another_namespace_without_a_keeper_needs_a_takeover():
    world = World()
    owner, newcomer = world.session(contained=True), world.session()
    kill_when(world, owner, acquire, lambda job: job.next == ("spawn", "_keeper"))
    world.kill(owner)
    assert [world.do(newcomer, action) for action in (acquire, takeover)] == ["no", "yes"]


@pytest.mark.parametrize(("restored", "outcomes"), [(False, ["yes", "no", "Fenced"]), (True, ["no", "yes", "done"])])
def test_limit_a_killed_keeper_reads_as_a_dead_owner_until_the_owners_next_hook(restored, outcomes):
    world = World()
    owner, outsider = world.session(contained=True), world.session()
    world.do(owner, arrive)
    next(each for each in world.machine.processes if "_keeper" in each.argv).kill()
    if restored:
        world.do(owner, arrive)
    assert [world.do(outsider, acquire), world.do(owner, check), world.do(owner, write)] == outcomes
