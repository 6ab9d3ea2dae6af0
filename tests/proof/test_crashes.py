"""The quick form of `python -m tests.proof.crashes`: a sample of the operations, different for each sweep."""

import sys
import zlib

import pytest

from fmlock.state.record import Record
from fmlock.system.files import Files
from tests.proof.cases import CASES
from tests.proof.crashes import HOMES, sweep
from tests.proof.oracle import Violation
from tests.proof.stages import ENOSPC, KILL, POWER_ALL, FakeStage, RealStage


def sample(stage, home, case, fault, stride):
    first = zlib.crc32(f"{home} {case} {fault}".encode()) % stride
    return sweep(stage, home, case, fault, first=first, stride=stride, seeds=1)


@pytest.mark.parametrize("case", CASES)
def test_a_fault_on_the_fake_leaves_one_owner_and_every_wake(case):
    stride = 101 if case == "wake-put-away" else 17
    sweeps = [(HOMES[(number + len(case)) % 2], fault) for number, fault in enumerate(FakeStage.faults)]
    assert sum(sample("fake", home, case, fault, stride) for home, fault in sweeps)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks, and starts sessions by their /proc names")
@pytest.mark.parametrize("fault", RealStage.faults)
def test_a_fault_on_the_real_file_system_leaves_one_owner(fault):
    assert sweep("real", "own", "takeover", fault, first=2, stride=19 if fault in (KILL, "EIO") else 7)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks, and starts sessions by their /proc names")
def test_no_failed_system_call_escapes_as_a_raw_error_while_the_keeper_is_started():
    assert sweep("real", "own", "acquire-released", "EIO", first=50)


def test_a_power_failure_just_after_the_first_acquire_keeps_its_generation():
    assert sweep("fake", "own", "acquire-first", POWER_ALL)


@pytest.mark.parametrize(
    ("case", "fault"),
    [("wake-enqueue", POWER_ALL), ("wake-show-then-turn-runs", KILL), ("wake-brief-then-turn-runs", ENOSPC)],
)
def test_a_wake_survives_a_fault_at_every_operation(case, fault):
    assert sweep("fake", "own", case, fault)


@pytest.mark.parametrize("stage", ["fake", "real"] if sys.platform == "linux" else ["fake"])
def test_writing_in_place_is_caught(monkeypatch, stage):
    monkeypatch.setattr(Files, "publish", lambda self, path, data, **options: self.overwrite(path, data))
    with pytest.raises(Violation, match="replay"):
        sweep(stage, "own", "registry-end", "partial write")


def test_a_queue_that_is_not_synced_is_caught(monkeypatch):
    monkeypatch.setattr(Record, "must_be_synced", False)
    with pytest.raises(Violation, match="wakes were lost"):
        sweep("fake", "own", "wake-enqueue", POWER_ALL)
