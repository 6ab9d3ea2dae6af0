"""The rule table as a whole: no lock has two owners."""

import itertools

from attrs import evolve

from fmlock.core.identity import Caller
from fmlock.core.lockfiles import BOUND, LockView
from fmlock.core.ownership import OWNER, Claim, decide
from fmlock.core.values import ALIVE, DEAD, SUSPENDED, UNKNOWN, Binding, PidScope, ProcessRef, Tenure

A, B, POOL = (ProcessRef(pid, 1, PidScope("host", "boot", "ns")) for pid in (10, 20, 30))


def calls_of(process):
    """Every way in which the session in `process` can arrive, under either of two ids."""
    for session in ("one", "two"):
        yield Caller("claude", process, session, proven=True, declared=process, declared_pid=process.pid)
        yield Caller("claude", POOL, session, pooled=True, declared=process, declared_pid=process.pid)
        yield Caller("claude", None, session, hidden=True, declared_pid=process.pid)


def test_whatever_one_process_acquired_no_call_of_another_owns_or_may_take():
    acquirers = [caller for caller in calls_of(A) if caller.anchor]
    for first, liveness in itertools.product(acquirers, (ALIVE, SUSPENDED, UNKNOWN)):
        binding = Binding("claude", first.anchor, first.session, Tenure(1, "n"), first.proven, first.pooled, A)
        view = LockView(BOUND, first.anchor.pid, liveness, binding)
        assert {decide(view, other, Claim()).rule.outcome for other in calls_of(B)} == {"refused"}
        same = [caller for caller in calls_of(A) if caller.session == first.session]
        assert {decide(view, caller, Claim()).rule.outcome for caller in same} == {OWNER}


def test_being_launched_counts_only_against_a_visitor_and_being_delegated_only_while_the_owner_lives():
    caller, binding = next(calls_of(B)), Binding("claude", A, "one", Tenure(1, "n"))
    for visitor, launched, delegated, liveness in itertools.product(*[(False, True)] * 3, (ALIVE, UNKNOWN, DEAD)):
        view = LockView(BOUND, A.pid, liveness, evolve(binding, visitor=visitor))
        decision = decide(view, caller, Claim(launched=launched, delegated=delegated))
        assert decision.is_owner == (delegated and liveness != DEAD)
        assert decision.may_acquire == (liveness == DEAD or (visitor and launched and not delegated))


def test_a_snapshot_outlasts_a_new_id_and_not_a_new_tenure_or_anchor():
    binding = Binding("claude", A, "one", Tenure(1, "n"))
    snapshot = binding.snapshot()
    assert snapshot.matches(evolve(binding, session="two"))
    others = [evolve(binding, tenure=Tenure(2, "n")), evolve(binding, tenure=Tenure(1, "m")), None]
    others += [evolve(binding, anchor=B), evolve(binding, anchor=evolve(A, start=2))]
    assert [snapshot.matches(other) for other in others] == [False] * 5
