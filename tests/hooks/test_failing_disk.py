"""A look that fails says nothing of what is there."""

import errno
from itertools import count

import pytest

from tests.proof.checkouts import LINKED, MAIN, OTHER, Checkouts, _shell, prompt, start, write


def remove_from_above(job):
    return "passed" if _shell(job, f"cd {job.homes[0]}/.. && rm -rf {job.homes[0]}", job.homes) else "denied"


@pytest.mark.parametrize("call", [write, remove_from_above])
@pytest.mark.parametrize(("folder", "target"), [(MAIN, MAIN), ("/", MAIN), (OTHER, LINKED), (MAIN, LINKED)])
def test_no_failed_look_lets_a_second_writer_in(call, folder, target):
    world = Checkouts()
    owner, other = world.agent(target), world.agent(folder)
    for agent in (owner, other):
        world.do(agent, start)
        world.do(agent, prompt)
    for operations in count(1):
        (job := world.start(other, call)).homes = [target]
        world.advance(job, operations)
        if job.next == ("info", "/") and operations > 30:  # the hook is over, and the simulation's own look follows
            break
        job.error = errno.EIO
        assert world.finish(job) == "denied", operations
    assert world.finish(job) == "denied" and world.counts["fault: I/O error"] > 25
