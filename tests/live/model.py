"""The mock model: one server on loopback that plays scripts to every CLI and records what it is shown."""

import itertools
import json
import re
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import attrs

from tests.live.protocols import ENDPOINTS, Message, read_messages, read_tools
from tests.live.steps import ApiError, Call, Say
from tests.live.waiting import until

# Only at the start of a line: a notice that quotes another session's command line must not switch scripts.
PROMPT = re.compile(r"^lab-script-\d+\b", re.MULTILINE)


@attrs.define
class Request:
    """One request of the agent loop. Side requests, such as for a title, are not recorded."""

    harness: str
    messages: list[Message] = attrs.field(repr=False)
    tools: dict = attrs.field(repr=False)
    body: dict = attrs.field(repr=False)
    reply: Say | Call | ApiError | None = None

    @property
    def is_agent_loop(self):
        # Codex's request for a title quotes the prompt and offers tools, but asks for structured output.
        return bool(self.tools) and not (self.body.get("text") or {}).get("format")

    @property
    def shown(self):
        return "\n".join(message.text for message in self.messages)

    @property
    def dialogue(self):
        return [message for message in self.messages if message.role != "system"]

    @property
    def news(self):
        """The messages that follow the model's last reply."""
        fresh = itertools.takewhile(lambda message: message.role != "assistant", reversed(self.messages))
        return list(fresh)[::-1]

    def prompts(self):
        """(position, prompt) of each script named in the conversation."""
        users = [(at, message.text) for at, message in enumerate(self.messages) if message.role == "user"]
        return [(at, prompt) for at, text in users for prompt in PROMPT.findall(text)]


class Script(str):
    """A prompt that plays steps, and the record of the requests for which it was the latest prompt."""

    def __new__(cls, number, steps):
        script = super().__new__(cls, f"lab-script-{number}")
        script.steps = list(steps)
        if not steps or not isinstance(steps[-1], Say | ApiError):
            script.steps.append(Say(f"finished-{number}."))
        script.requests = []
        script.played = 0
        return script

    def next_step(self, request):
        previous = self.requests[-1] if self.requests else None
        self.requests.append(request)
        if previous and isinstance(previous.reply, ApiError) and request.dialogue == previous.dialogue:
            return previous.reply
        # Gemini CLI asks again when a reply is held back for a minute.
        is_retry = previous and previous.reply is None and request.dialogue == previous.dialogue
        self.played += not is_retry
        return self.steps[self.played - 1] if self.played <= len(self.steps) else Say("ok")

    @property
    def shown(self):
        """The whole of the latest request as text, the earlier conversation included."""
        return self._latest.shown

    @property
    def after_prompt(self):
        """The messages that follow this prompt in the latest request."""
        position, _ = self._latest.prompts()[-1]
        return self._latest.messages[position + 1 :]

    @property
    def results(self):
        """The text of each tool result, in order."""
        return [message.text for message in self.after_prompt if message.role == "tool"]

    @property
    def _latest(self):
        assert self.requests, f"{self} never reached the model"
        return self.requests[-1]

    def wait(self, count=None):
        """Wait for `count` requests, retries aside; by default, until every step has been asked for."""
        count = count or len(self.steps)
        until(lambda: self.played >= count, f"model request {count} of {self}")
        return self

    def wait_shown(self, text):
        """Wait for the first request that shows this text, and return it."""
        return until(lambda: [r for r in self.requests if text in r.shown], f"{text!r} after {self}")[0]


class Model:
    def __init__(self):
        self.requests = []
        self.faults = []  # What went wrong in the server's threads; the lab fails the test for it.
        self._scripts = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def url(self, harness):
        """Each harness gets a base URL of its own, which is how requests are told apart."""
        return f"http://127.0.0.1:{self._server.server_port}/{harness}"

    def script(self, *steps):
        with self._lock:
            script = Script(len(self._scripts) + 1, steps)
            self._scripts[script] = script
        return script

    def transcript(self):
        lines = []
        for request in self.requests:
            lines += [f"{request.harness} < {role}: {_clipped(text)}" for role, text in request.news if text]
            lines.append(f"{request.harness} > {request.reply}")
        return "\n".join(lines + self.faults)

    def answer(self, path, body):
        """Return the status and the content of the response."""
        encode = next((encoder for end, encoder in ENDPOINTS.items() if path.endswith(end)), None)
        if not encode:
            return 404, {}
        request = Request(path.split("/")[1], read_messages(body), read_tools(body), body)
        reply = self._play(request) if request.is_agent_loop else Say("ok")
        if isinstance(reply, ApiError):
            error = {"type": "invalid_request_error", "code": reply.status, "message": "scripted API error"}
            return reply.status, {"type": "error", "error": error}
        return 200, encode(reply, next(self._numbers), body)

    def _play(self, request):
        step = Say("ok")
        with self._lock:
            self.requests.append(request)
            if prompts := request.prompts():
                step = self._scripts[prompts[-1][1]].next_step(request)
        while callable(step):
            step = step(request)
        request.reply = step
        return step


def _clipped(text):
    return repr(text if len(text) <= 700 else f"{text[:350]} [...] {text[-350:]}")


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, content = model.answer(self.path.partition("?")[0], json.loads(data or "{}"))
        except Exception:
            model.faults.append(traceback.format_exc(limit=-1))
            status, content = 400, {"error": {"message": "the mock model failed"}}
        streamed = isinstance(content, str)
        data = (content if streamed else json.dumps(content)).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # Tests interrupt and kill sessions in the middle of a request.

    do_GET = do_POST

    def log_message(self, *_):
        pass
