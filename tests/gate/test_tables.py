import pytest

from fmlock.gate.verdict import ASK, DENY, PASS
from tests.gate.scratch import TABLES, load


def verdicts(scratch, wanted, tables=TABLES):
    return {command: scratch.judge(command) for label, command in load(*tables) if label == wanted}


def share(judged, answer):
    return sum(each.answer == answer for each in judged.values()) / len(judged)


def test_the_everyday_table_has_at_least_300_distinct_commands():
    assert len({command for _, command in load("everyday")}) >= 300


@pytest.mark.parametrize("label", ["write-home", "unknown", "state", "person"])
def test_no_listed_write_or_unknown_program_passes(scratch, label):
    assert [command for command, each in verdicts(scratch, label).items() if each.answer == PASS] == []


@pytest.mark.parametrize("label", ["read", "check", "write-elsewhere", "unknown", "person"])
def test_only_known_writes_in_the_home_are_denied(scratch, label):
    assert [command for command, each in verdicts(scratch, label).items() if each.answer == DENY] == []


@pytest.mark.parametrize("label", ["read", "write-elsewhere"])
def test_at_least_95_percent_of_harmless_commands_pass(scratch, label):
    assert share(verdicts(scratch, label), PASS) >= 0.95


def test_every_listed_check_passes(scratch):
    assert [command for command, each in verdicts(scratch, "check").items() if each.answer != PASS] == []


def test_every_listed_check_asks_when_checks_are_off(scratch):
    checks = verdicts(scratch, "check")
    assert [command for command in checks if scratch.judge(command, checks=None).answer != ASK] == []


def test_every_read_beside_the_checks_passes_even_when_checks_are_off(scratch):
    reads = verdicts(scratch, "read", ["checks", "lookalikes"])
    assert [command for command in reads if scratch.judge(command, checks=None).answer != PASS] == []


def test_everyday_writes_are_mostly_denied_outright(scratch):
    assert share(verdicts(scratch, "write-home", ["everyday", "fresh"]), DENY) >= 0.9


def test_exactly_the_persons_commands_need_the_person(scratch):
    for label, command in load(*TABLES):
        assert scratch.judge(command).needs_person == (label == "person"), command


def test_no_allow_setting_passes_a_persons_command(scratch):
    for command in verdicts(scratch, "person"):
        verdict = scratch.judge(command, allow=("*",))
        assert (verdict.answer, verdict.needs_person) == (ASK, True), command


def test_changes_to_the_state_are_denied_whatever_is_allowed(scratch):
    for command in verdicts(scratch, "state"):
        verdict = scratch.judge(command, allow=("*",))
        assert (verdict.answer, verdict.touches_state) == (DENY, True), command
