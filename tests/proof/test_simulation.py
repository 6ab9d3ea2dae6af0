"""The quick form of `python -m tests.proof.simulation`, and proof that its checks can fail."""

from collections import Counter
from contextlib import nullcontext

import pytest

from fmlock.core.values import DEAD, Snapshot
from fmlock.firstmate import claim
from fmlock.lock import lease, reading, succession
from fmlock.system.files import Files
from fmlock.system.processes import ProcessTable
from fmlock.testing._files import FakeLocks
from tests.proof import exhaustive
from tests.proof.actors import remembering_parses
from tests.proof.histories import History
from tests.proof.oracle import Violation
from tests.proof.simulation import run_history


@pytest.fixture(autouse=True)
def quickly():
    with remembering_parses():
        yield


@pytest.mark.slow
def test_seeded_histories_hold_and_reach_every_fault():
    counts = Counter()
    for seed in range(600):
        run_history(seed, counts)
    assert len([what for what in counts if what.startswith("fault: ")]) == 8
    assert all(counts[what] for what in ("write: Fenced", "write: done", "acquire: no", "clear: yes", "force: done"))


def test_a_seed_replays_exactly():
    def trace(seed):
        lines = []
        History(seed, trace=lambda *words: lines.append(" ".join(map(str, words)))).run()
        return lines

    assert trace(7) == trace(7) != trace(11)


@pytest.mark.parametrize(
    ("name", "outcomes"),
    [
        ("dead/B.acquire+A.write", {("yes", "done"), ("yes", "Fenced")}),
        ("owned/A.clear+A.check", {("yes", "yes")}),
        ("owned/A.release+A.write", {("done", "done"), ("done", "Fenced")}),
    ],
)
def test_every_interleaving_holds(name, outcomes):
    assert exhaustive.explore(exhaustive.SCENARIOS[name])[1] == outcomes


@pytest.mark.slow
def test_the_reduction_loses_no_outcome():
    scenario = exhaustive.SCENARIOS["owned/A.release+A.write"]
    (fewer, outcomes), (states, expected) = (exhaustive.explore(scenario, reduce=each) for each in (True, False))
    assert outcomes == expected
    assert fewer < states


def _lock_for_anyone(self, path, try_lock=FakeLocks.try_lock):
    while not (held := try_lock(self, path)):
        del self._held[self.disk.find(path)]
    return held


PLANTED = {
    "no mutex": ("two owners|generation|healthy disk|torn|stale", [(FakeLocks, "try_lock", _lock_for_anyone)]),
    "no claim": ("two owners|stale", [(claim, "hold", lambda home: nullcontext())]),
    "no snapshot check": ("stale snapshot|lease", [(Snapshot, "matches", lambda self, binding: True)]),
    "no start token": (
        "two owners|no progress|lost ownership",
        [(ProcessTable, "liveness", lambda self, ref: self.probe(ref.pid)[0])],
    ),
    "other namespaces are dead": ("two owners|lost ownership", [(reading._Evidence, "_keeper", lambda *_: DEAD)]),
    "nobody is ever dead": ("no progress", [(reading._Evidence, "of_binding", lambda *_: "alive")]),
    "generations restart": ("generation", [(succession, "last_generation", lambda *_: 0)]),
    "nothing is synced": (
        "generation|no progress|torn",
        [(Files, "publish", lambda *arguments, publish=Files.publish, **_: publish(*arguments, durable=False))],
    ),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_the_histories_catch_a_planted_fault(monkeypatch, fault):
    complaint, patches = PLANTED[fault]
    for patch in patches:
        monkeypatch.setattr(*patch)
    with pytest.raises(Violation, match=rf"(?s)({complaint}).*--seed \d+"):
        for seed in range(2000):
            run_history(seed)


def test_the_search_catches_an_ignored_lease_and_its_schedule_replays(monkeypatch):
    monkeypatch.setattr(lease, "require_none", lambda home: None)
    scenario = exhaustive.SCENARIOS["dead/B.acquire+A.mutate"]
    with pytest.raises(Violation, match="during a lease") as caught:
        exhaustive.explore(scenario)
    with pytest.raises(Violation, match="during a lease"):
        exhaustive.replay(scenario, str(caught.value).split()[-1], None)
