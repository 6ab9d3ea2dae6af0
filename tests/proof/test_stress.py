import re
import sys

import pytest

from tests.proof.landing_stress import FAULTS, content_violations, history_violations
from tests.proof.safeguards import without
from tests.proof.stress import violations
from tests.support.world import CHECKOUT, PATIENCE_FOR_A_SUITE


@pytest.mark.slow
@pytest.mark.real
def test_real_processes_under_signals_never_overlap_or_lose_an_update(world):
    arguments = ["--sessions", "16", "--hand-overs", "150", "--seed", "1"]
    suite = world.terminal.start(sys.executable, "-m", "tests.proof.stress", *arguments, cwd=CHECKOUT)
    result = suite.result(PATIENCE_FOR_A_SUITE)
    assert result.status == 0 and "; 0 violations" in result.out, result
    assert re.search(r"[1-9]\d* SIGKILL, [1-9]\d* SIGSTOP", result.out)


@pytest.mark.parametrize(
    ("history", "counter", "verdict"),
    [
        ("enter 1 1 0, leave 1 1 0, enter 2 2 0, kill 2 0 0, enter 3 3 0, takeover 3 3 0, enter 1 4 0", 0, []),
        ("enter 1 1 0, enter 2 1 0", 0, ["tenure 1 has two owners"]),
        ("enter 1 1 0, enter 2 2 0", 0, ["tenure 2 began during tenure 1"]),
        ("enter 1 1 0, takeover 1 1 0, enter 2 2 0, writing 1 1 1", 1, ["tenure 1 wrote during tenure 2"]),
        ("enter 1 1 0, writing 1 1 1, wrote 1 1 1, writing 1 1 1, wrote 1 1 1", 1, ["an update was lost at 1"]),
        ("enter 1 1 0, writing 1 1 1, wrote 1 1 1", 0, ["the counter is 0 after 1 writes"]),
    ],
)
def test_the_checker_finds_each_kind_of_violation(history, counter, verdict):
    assert violations(history.split(", "), counter) == verdict


@pytest.mark.slow
@pytest.mark.real
def test_landings_under_kills_lose_nothing_and_land_nothing_unchecked(world):
    arguments = ["--landings", "10", "--worktrees", "3", "--kills", "0.7"]
    suite = world.terminal.start(sys.executable, "-m", "tests.proof.landing_stress", *arguments, cwd=CHECKOUT)
    result = suite.result(PATIENCE_FOR_A_SUITE)
    assert result.status == 0 and re.search(r"\d\d landings, [1-9]\d* kills; 0 violations", result.out), result


@pytest.mark.parametrize("fault", FAULTS, ids=lambda each: each.name)
def test_each_fault_for_landings_can_be_planted(fault):
    assert compile(without(fault), fault.source, "exec")


@pytest.mark.parametrize(
    ("moves", "history", "verdict"),
    [
        ("ab bo oc", "aboc", []),
        ("ac ab", "ab", []),  # killed between the log and the ref
        ("ax", "ax", ["the target moved to x, whose tree no check passed"]),
        ("ab bc", "ac", ["the target lost b"]),
        ("ac cb bc", "abc", ["the target went back from c to b"]),
        ("bc", "abc", ["the target was at b, unlogged"]),
    ],
)
def test_the_checker_of_landings_finds_each_wrong_move(moves, history, verdict):
    facts = {"history": list(history), "trees": {each: each.upper() for each in "abcox"}, "passed": {"B", "C"}}
    assert list(history_violations(list(map(tuple, moves.split())), **facts, owners={"o"})) == verdict


def test_the_checker_of_landings_finds_a_line_that_is_lost_doubled_or_withdrawn():
    verdict = ["b is lost from f", "a is in f twice", "c is in f unasked"]
    assert list(content_violations("aac", "ab", "f")) == verdict
