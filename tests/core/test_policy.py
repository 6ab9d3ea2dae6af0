"""What each event does about ownership, for every combination of facts."""

import inspect
import itertools
from functools import cache

import pytest
from attrs import fields_dict

from fmlock.core import facts, policy
from fmlock.core.literals import values_of
from fmlock.core.ownership import Decision
from fmlock.core.policy import RELEASE, TAKE, VISIT
from tests.core.tables import PAGE, with_tables

EVENTS = [function for name, function in vars(policy).items() if name.startswith("at_")]
MOVES = (TAKE, VISIT, policy.TAKE_OVER, policy.PASS_ON)


def names_of(kind):
    return {name for name, value in vars(kind).items() if isinstance(value, property)}


class Situation:
    """Stands for every object that a function reads. A fact is true if it is among `holding`."""

    pid = 7

    def __init__(self, holding):
        self.holding, self.asked = holding, []
        self.lock = self.owner = self.view = self

    def __getattr__(self, fact):
        self.asked.append(fact)
        return fact in self.holding

    def answer(self, event):
        parameters = inspect.signature(event).parameters.values()
        return event(
            **{each.name: getattr(self, each.name) if each.annotation is bool else self for each in parameters}
        )


@cache
def situations(event):
    """Each set of the facts that this event can come to ask about, with its answer."""
    known = set()
    while True:
        sets = (set(each) for size in range(len(known) + 1) for each in itertools.combinations(sorted(known), size))
        answers = [(situation := Situation(holding), situation.answer(event)) for holding in sets]
        if (asked := {fact for situation, _ in answers for fact in situation.asked}) == known:
            return [(situation.holding, answer) for situation, answer in answers]
        known = asked


def test_every_action_is_the_answer_to_some_situation():
    assert {answer.action for event in EVENTS for _, answer in situations(event)} == set(values_of(policy.Action))


def test_every_fact_is_asked_about():
    asked = {fact for event in [*EVENTS, policy.may_wait] for holding, _ in situations(event) for fact in holding}
    offered = set().union(*map(names_of, (facts.Facts, facts.Owner, facts.OtherHomes)), fields_dict(facts.CallFacts))
    assert offered - asked == {"lock", "owner"} and asked & names_of(Decision)


@pytest.mark.parametrize(
    "event", [policy.at_mcp_watch, policy.at_turn_end, policy.at_work_ended, policy.at_end, policy.at_full_disk]
)
def test_these_never_take_the_project(event):
    assert all(answer.action not in MOVES for _, answer in situations(event))


def test_a_call_that_only_reads_moves_nothing_and_is_not_refused():
    actions = {answer.action for holding, answer in situations(policy.at_tool_call) if "only_reads" in holding}
    assert actions == {policy.NOTHING}


def test_a_session_that_was_put_out_comes_back_only_at_the_users_prompt():
    for event in (policy.at_prompt, policy.at_tool_call):
        taken = [
            holding for holding, answer in situations(event) if answer.action == TAKE and "was_forced_out" in holding
        ]
        taken = [holding for holding in taken if "is_unbound_owner" not in holding]  # which has the lock already
        taken = [holding for holding in taken if "may_acquire" in holding]  # it is put out only of a free home
        assert all("is_typed" in holding for holding in taken) and bool(taken) == (event == policy.at_prompt)


def test_a_session_keeps_its_own_home_until_its_final_end_unless_its_server_is_silent():
    for event in set(EVENTS) - {policy.at_leaving, policy.at_idle_visitor, policy.at_prompt_outside}:
        for holding, answer in situations(event):
            if answer.action == RELEASE and "is_outside" not in holding:
                assert "lasts_one_turn" in holding or (event, holding) == (policy.at_end, {"is_own_process"})


def test_a_prompt_releases_another_home_only_for_a_visitor():
    released = [holding for holding, answer in situations(policy.at_prompt_outside) if answer.action == RELEASE]
    assert released and all("is_visitor" in holding for holding in released)


def test_a_live_owner_loses_its_home_only_to_the_user_or_while_it_is_idle_and_takes_turns():
    for event in set(EVENTS) - {policy.at_start}:  # whose request the lock refuses
        for holding, answer in situations(event):
            if answer.action in MOVES and holding.isdisjoint(
                {"is_vacant", "is_gone", "may_acquire", "is_unbound_owner"}
            ):
                assert "is_takeover" in holding or {"takes_turns", "is_movable", "is_idle"} <= holding
    for holding, may_move in situations(policy.may_move):
        assert may_move == ("is_gone" in holding or {"takes_turns", "is_movable", "is_idle"} <= holding)


def test_no_request_gets_past_the_queue():
    actions = {answer.action for holding, answer in situations(policy.at_request) if "has_queue" in holding}
    assert actions == {policy.PASS_ON, policy.NOTHING}


def test_a_call_in_plan_mode_takes_nothing():
    writes = [each for each in situations(policy.at_tool_call) if "only_reads" not in each[0]]
    actions = {answer.action for holding, answer in writes if "is_planning" in holding}
    assert actions == {policy.READ_ONLY, policy.ASK_USER}


def test_a_write_from_outside_never_takes_a_home_for_good():
    assert all(answer.action != TAKE for holding, answer in situations(policy.at_tool_call) if "is_outside" in holding)
    assert all(answer.action not in (TAKE, policy.STAY) for _, answer in situations(policy.at_prompt_outside))


def test_a_fact_is_asked_for_only_when_the_function_gets_to_it():
    (situation := Situation(set())).answer(policy.at_turn_end)
    assert situation.asked == ["is_outside", "lasts_one_turn"]


def test_the_manual_shows_the_rules_that_run():
    assert PAGE.read_text() == with_tables(PAGE.read_text()), "run python -m tests.core.tables"
