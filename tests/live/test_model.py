"""How the mock model picks a script's next step."""

import pytest

from tests.live.model import Model
from tests.live.steps import ApiError, Say, api_error, say


@pytest.fixture
def model():
    model = Model()
    yield model
    model.close()


def ask(model, *texts, tools=({"name": "bash"},)):
    body = {"messages": [{"role": "user", "content": text} for text in texts], "tools": tools}
    model.answer("/pi/v1/chat/completions", body)


def test_a_quoted_command_line_does_not_switch_scripts(model):
    owners, mine = model.script(), model.script()
    ask(model, mine, f"The owner is claude -p {owners}")
    assert (len(owners.requests), len(mine.requests)) == (0, 1)


def test_a_request_without_tools_takes_no_step(model):
    script = model.script(say("first"))
    ask(model, script, tools=())
    ask(model, script)
    assert [request.reply for request in model.requests] == [Say("first")]


def test_an_api_error_outlasts_retries_but_not_new_input(model):
    script = model.script(api_error(), say("woken"))
    for texts in ([script], [script], [script, "a wake"]):
        ask(model, *texts)
    assert [request.reply for request in script.requests] == [ApiError(422), ApiError(422), Say("woken")]
