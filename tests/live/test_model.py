"""How the mock model picks a script's next step."""

import threading

import pytest

from tests.live.model import Model
from tests.live.steps import ApiError, Say, api_error, say, slow
from tests.live.waiting import until


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()


def ask(model, *texts, **fields):
    body = {"messages": [{"role": "user", "content": text} for text in texts], "tools": [{"name": "bash"}]}
    model.answer("/pi/v1/chat/completions", body | fields)


def test_a_quoted_command_line_does_not_switch_scripts(model):
    owners, mine = model.script(), model.script()
    ask(model, mine, f"The owner is claude -p {owners}")
    assert (len(owners.requests), len(mine.requests)) == (0, 1)


@pytest.mark.parametrize("fields", [{"tools": []}, {"text": {"format": {"type": "json_schema"}}}])
def test_a_request_for_a_title_takes_no_step(model, fields):
    script = model.script(say("first"))
    ask(model, script, **fields)
    assert not script.requests
    ask(model, script)
    assert [request.reply for request in model.requests] == [Say("first")]


def test_an_api_error_outlasts_retries_but_not_new_input(model):
    script = model.script(api_error(), say("woken"))
    for texts in ([script], [script], [script, "a wake"]):
        ask(model, *texts)
    assert [request.reply for request in script.requests] == [ApiError(402), ApiError(402), Say("woken")]


def test_a_request_that_is_repeated_while_its_reply_is_held_takes_no_step(model):
    script = model.script(slow(say("held"), go_on := threading.Event()), say("next"))
    askers = [threading.Thread(target=ask, args=[model, script], daemon=True) for _ in range(2)]
    for each in askers:
        each.start()
    until(lambda: len(script.requests) == 2, "both requests")
    go_on.set()
    for each in askers:
        each.join()
    assert [request.reply for request in script.requests] == [Say("held")] * 2
