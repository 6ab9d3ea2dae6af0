"""The table of what an event does about ownership, for every combination of facts."""

import itertools

import pytest

from fmlock.core import policy
from fmlock.core.literals import values_of
from fmlock.core.policy import FACTS, RELEASE, TABLE, TAKE, respond
from tests.core.tables import PAGE, with_tables


def situations(event):
    """Each set of the facts that this event asks about, with the row that answers."""
    facts = sorted({fact for row in TABLE if row.event == event for fact in row.facts.split()})
    for size in range(len(facts) + 1):
        for holding in map(set, itertools.combinations(facts, size)):
            yield holding, respond(event, holding.__contains__)


@pytest.mark.parametrize("event", values_of(policy.Event))
def test_every_situation_has_an_answer_and_every_row_is_one(event):
    assert {row for _, row in situations(event)} == {row for row in TABLE if row.event == event} != set()


def test_every_fact_is_described_and_asked_about():
    assert {fact for row in TABLE for fact in row.facts.split()} == set(FACTS)


@pytest.mark.parametrize("event", [policy.READ, policy.MCP_WATCH, policy.TURN_END, policy.WORK_ENDED, policy.END])
def test_these_never_take_the_project(event):
    assert all(row.action not in (TAKE, policy.VISIT) for _, row in situations(event))


def test_a_session_that_was_put_out_comes_back_only_at_the_users_prompt():
    for event in (policy.PROMPT, policy.WRITE):
        taken = [holding for holding, row in situations(event) if row.action == TAKE and "put_out" in holding]
        taken = [holding for holding in taken if "unbound_owner" not in holding]  # which has the lock already
        taken = [holding for holding in taken if "may_acquire" in holding]  # it is put out only of a free home
        assert all("typed" in holding for holding in taken) and bool(taken) == (event == policy.PROMPT)


def test_a_session_keeps_its_own_home_until_its_final_end_unless_its_server_is_silent():
    for event in set(values_of(policy.Event)) - {policy.LEAVE, policy.AT_REST}:
        for holding, row in situations(event):
            if row.action == RELEASE and "outside" not in holding:
                assert "lasts_one_turn" in holding or (event, holding) == (policy.END, {"own_process"})


def test_a_live_owner_loses_its_home_only_to_the_user_or_while_it_is_idle_and_takes_turns():
    moves = (TAKE, policy.VISIT, policy.TAKE_OVER, policy.PASS_ON)
    for event in (policy.PROMPT, policy.WRITE, policy.QUEUED):
        for holding, row in situations(event):
            if row.action in moves and holding.isdisjoint({"vacant", "may_acquire", "unbound_owner"}):
                assert "takeover" in holding or {"takes_turns", "movable", "idle"} <= holding


def test_a_call_in_plan_mode_takes_nothing():
    actions = {row.action for holding, row in situations(policy.WRITE) if "planning" in holding}
    assert actions == {policy.READ_ONLY, policy.ASK_USER}


def test_a_write_from_outside_never_takes_a_home_for_good():
    for event in (policy.PROMPT, policy.WRITE):
        assert all(row.action != TAKE for holding, row in situations(event) if "outside" in holding)


def test_a_fact_is_asked_for_only_when_its_row_gets_to_it():
    asked = []
    respond(policy.TURN_END, asked.append)
    assert set(asked) == {"outside", "lasts_one_turn"}


def test_the_manual_shows_the_tables_that_run():
    assert PAGE.read_text() == with_tables(PAGE.read_text()), "run python -m tests.core.tables"
