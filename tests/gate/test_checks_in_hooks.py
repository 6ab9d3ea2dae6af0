"""Checks and the lock, through the real hook."""

from tests.hooks.test_gating import assert_answers
from tests.support.commands import make_repository


def test_a_check_takes_no_free_project_from_inside_or_outside(world):
    make_repository(world)
    world.settings('acquire = "first-write"\n[gate]\nchecks = ["bin/qa"]\n')
    inside, outside = world.claude(), world.claude().at(world.root)
    inside.begin()
    assert_answers(inside, {"pytest -q": "pass", "bin/qa": "pass"})
    assert_answers(outside, {f"cd {world.home} && npm test && bin/qa": "pass", f"make -C {world.home} lint": "pass"})
    assert world.lock_pid is None
    assert not inside.bash("npx jest -u").decision and world.lock_pid == inside.pid


def test_a_project_that_turns_checks_off_is_found_from_outside(world):
    make_repository(world)
    world.settings("[gate]\nchecks = false\n")
    world.owner()
    expected = {f"cd {world.home} && pytest": "ask", f"mypy {world.home}": "ask", "pytest": "pass"}
    assert_answers(world.claude().at(world.root), expected)
    assert_answers(world.claude(), {"pytest": "ask", "git log": "pass"})
