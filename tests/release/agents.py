"""Agent sessions that start fmlock by exactly the command lines that `init` wrote into their settings."""

import json
import re

# Each agent's file, its editing tool's call, and its events for the hooks below.
_HOOKS = ("session-start", "prompt", "pre-tool", "turn-end", "auto-arm", "session-end")
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop", "Stop", "SessionEnd")
_GEMINI_EVENTS = ("SessionStart", "BeforeAgent", "BeforeTool", "AfterAgent", None, "SessionEnd")
_PATCH = "*** Begin Patch\n*** Add File: a.txt\n+x\n*** End Patch\n"
AGENTS = {
    "claude": (".claude/settings.local.json", ("Write", {"file_path": "a.txt"}), _EVENTS),
    "codex": (".codex/hooks.json", ("apply_patch", {"command": _PATCH}), _EVENTS),
    "gemini": (".gemini/settings.json", ("replace", {"file_path": "a.txt"}), _GEMINI_EVENTS),
    "opencode": (".opencode/plugins/fmlock.js", ("edit", {"filePath": "a.txt"}), _EVENTS),
    "pi": (".pi/extensions/fmlock.js", ("write", {"path": "a.txt"}), _EVENTS),
}


class Agent:
    """It reads its settings once, as it starts. `process` runs its shell commands."""

    def __init__(self, world, name="claude", session=None, *, folder=None, settings_in=None, arguments=()):
        path, self._edit, events = AGENTS[name]
        self._home, self._user = folder or world.home, world.user
        self._settings = ((settings_in or self._home) / path).read_text()
        self._events = dict(zip(_HOOKS, events, strict=True))
        self.name, self.session = name, session or f"{name}-{next(world.counter)}"
        self.process = world.claude(session=self.session) if name == "claude" else world.agent(name, *arguments)
        self.process.at(self._home)
        if name == "codex":
            self.process.env["CODEX_SESSION_ID"] = self.session

    def _command(self, hook, event):
        if plugin := re.search(r"^const COMMAND = (.*);$", self._settings, re.MULTILINE):
            program, *arguments = json.loads(plugin[1])
            program = re.sub("^~", str(self._user), program)
            return [program, *arguments, hook, *(["--timeout", "315360000"] if hook == "auto-arm" else [])]
        handlers = json.loads(self._settings)["hooks"][event][0]["hooks"]
        lines = [
            [each["command"], *each["args"]] if "args" in each else ["sh", "-c", each["command"]] for each in handlers
        ]
        (command,) = (line for line in lines if f" hook {hook}" in " ".join(line))
        return command

    def start_hook(self, hook, event=None, **payload):
        event = event or self._events[hook]
        payload = {"session_id": self.session, "cwd": str(self._home), "hook_event_name": event, **payload}
        return self.process.start(*self._command(hook, event), stdin=json.dumps(payload))

    def hook(self, hook, **payload):
        result = self.start_hook(hook, **payload).result()
        assert (result.status, result.err) == (0, ""), result
        return result

    def begin(self):
        """What the model is told."""
        return self.hook("session-start", source="startup").context

    def prompt(self, text="go on"):
        return self.hook("prompt", prompt=text).context

    def end_turn(self):
        """For a turn with nothing to wait for."""
        return [self.hook(hook, background_tasks=[]) for hook in ("turn-end", "auto-arm") if self._events[hook]]

    def end(self):
        self.hook("session-end", reason="exit")

    def is_denied(self, **payload):
        tool, arguments = self._edit
        answer = self.hook("pre-tool", **{"tool_name": tool, "tool_input": arguments, **payload})
        decision = answer.json.get("decision", answer.decision) if answer.out else ""
        assert decision in ("deny", ""), answer
        return decision == "deny"

    def take_wake(self, watcher):
        """The text that this auto-arm wakes Claude Code with, after the turn that it starts."""
        wake = watcher.result()
        assert wake.status == 2, wake
        self.prompt(f"<task-notification>{wake.err}")
        assert not self.is_denied()
        return wake.err


def started(world, name="claude", session=None, **places):
    agent = Agent(world, name, session, **places)
    agent.begin()
    return agent


def codex_inbox(world):
    """The file that gets the arguments of `codex queue`. A puppet's executable is Python, which runs this script."""
    inbox = world.user / "inbox"
    inbox.touch()
    (world.home / "queue").write_text(f"import sys; print(*sys.argv[1:], file=open({str(inbox)!r}, 'a'))")
    return inbox
