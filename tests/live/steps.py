"""What the mock model can answer. A step is a reply, or a function from the request to a step."""

import shlex
import time

import attrs


@attrs.frozen
class Say:
    text: str


@attrs.frozen
class Call:
    name: str
    arguments: dict | str  # A string is the input of a free-form tool.
    namespace: str | None = None


@attrs.frozen
class ApiError:
    status: int


SHELL_TOOLS = {
    "claude": ("Bash", "command", {"description": "a scripted step"}),
    "codex": ("exec_command", "cmd", {"yield_time_ms": 30_000}),
    "copilot": ("bash", "command", {"description": "a scripted step"}),
    "gemini": ("run_shell_command", "command", {}),
    "opencode": ("bash", "command", {"description": "a scripted step"}),
    "pi": ("bash", "command", {}),
}
WRITE_TOOLS = {
    "claude": ("Write", "file_path"),
    "gemini": ("write_file", "file_path"),
    "opencode": ("write", "filePath"),
    "pi": ("write", "path"),
}
READ_TOOLS = {"claude": ("Read", "file_path"), "opencode": ("read", "filePath"), "pi": ("read", "path")}


def say(text):
    """End the turn with this text."""
    return Say(text)


def api_error(status=402):
    """Fail the request, and its retries, which take no step.

    On 429 and 5xx the CLIs retry for minutes. On 400 and 422 Claude rewrites the request until it
    counts as a new one, so the turn does not fail.
    """
    return ApiError(status)


def call(name, /, **arguments):
    """Call the offered tool of this name. For an MCP tool, the name without the CLI's prefix will do."""
    return lambda request: _offered(request, name, arguments)


def patch(body):
    """Codex's apply_patch. `body` is what stands between the Begin Patch and End Patch lines."""
    text = f"*** Begin Patch\n{body.rstrip()}\n*** End Patch\n"
    return lambda request: _offered(request, "apply_patch", text)


def shell(command, **extra):
    """Run a command with the harness's own shell tool."""

    def step(request):
        name, field, usual = SHELL_TOOLS[request.harness]
        return call(name, **{field: command, **usual, **extra})

    return step


def write(path, content):
    """Create a file with the harness's own edit tool."""

    def step(request):
        if request.harness == "codex":
            return patch("\n".join([f"*** Add File: {path}", *(f"+{x}" for x in content.splitlines())]))
        if request.harness == "copilot":
            return call("create", path=str(path), file_text=content)
        name, field = WRITE_TOOLS[request.harness]
        return call(name, **{field: str(path), "content": content})

    return step


def read(path):
    """Read a file, as Claude and OpenCode must before they replace it. The others use their shell."""

    def step(request):
        if request.harness not in READ_TOOLS:
            return shell(f"cat {shlex.quote(str(path))}")
        name, field = READ_TOOLS[request.harness]
        return call(name, **{field: str(path)})

    return step


def slow(step, until):
    """Hold a reply back until a `threading.Event` is set, or for a number of seconds."""

    def held(_request):
        if isinstance(until, int | float):
            time.sleep(until)
        else:
            until.wait()
        return step

    return held


def _offered(request, name, arguments):
    found = [name] if name in request.tools else [x for x in request.tools if x.endswith((f"_{name}", f"-{name}"))]
    if len(found) != 1:
        raise LookupError(f"{request.harness} offers no single tool {name!r} among {list(request.tools)}")
    return Call(found[0], arguments, request.tools[found[0]])
