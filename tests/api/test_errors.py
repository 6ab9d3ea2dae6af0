"""Exceptions cross process boundaries with their facts."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

import fmlock
from fmlock import errors
from fmlock.testing import FakeMachine, Killed


def write_late():
    project = fmlock.find_project(system=FakeMachine().session().shell())
    snapshot = project.acquire()
    project.release(snapshot)
    with project.fenced(snapshot):
        pass


def every_error():
    snapshot = fmlock.find_project(system=FakeMachine().session().shell()).acquire()
    return [
        fmlock.FmlockError("fact", "hint"),
        fmlock.NotOwner("fact"),
        fmlock.Held("fact", "hint", pid=7, owner=snapshot, liveness="alive"),
        fmlock.Damaged("fact", "hint", pid=7),
        fmlock.Fenced(snapshot, None),
        fmlock.Misuse("fact"),
        fmlock.NoHome("/start"),
        fmlock.Unidentified("reason", harness="claude"),
        fmlock.Unresolved("several", "fact", "hint", pid=7, candidates=(fmlock.Session("a", "pi", 7, "sole"),)),
        fmlock.Busy("fact", pid=7),
        fmlock.StateError("read", "/path", "reason"),
        errors.Leased("fact", pid=7),
        errors.NotRegular("/path"),
        errors.TooLarge("/path", 9),
    ]


def test_every_public_exception_has_a_case():
    public = [getattr(fmlock, name) for name in fmlock.__all__]
    raised = {each for each in public if isinstance(each, type) and issubclass(each, BaseException)}
    assert raised <= set(map(type, every_error()))


@pytest.mark.parametrize("error", every_error(), ids=lambda error: type(error).__name__)
def test_an_exception_pickles_with_its_facts(error):
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        copy = pickle.loads(pickle.dumps(error, protocol))
        assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_the_fake_machines_exception_pickles():
    process = FakeMachine().spawn()
    process.kill()
    with pytest.raises(Killed) as raised:
        process.spawn()
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_pool_worker_that_is_fenced_says_so():
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, pytest.raises(fmlock.Fenced) as raised:
        pool.submit(write_late).result()
    assert (raised.value.snapshot.tenure.generation, raised.value.current) == (1, None)
