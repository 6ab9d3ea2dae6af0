"""The base class of the adapters. Its defaults are Claude Code's hook dialect, which other agents follow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from attrs import frozen

from fmlock.agents import setup
from fmlock.agents.hooks import (
    EDIT,
    JOBS_FIELD,
    MCP,
    NEVER,
    OTHER,
    PERMISSION,
    POST_TOOL,
    POWERSHELL,
    PRE_TOOL,
    PROMPT,
    SESSION_END,
    SESSION_START,
    SHELL,
    TURN_END,
    Output,
    Reply,
    SessionStart,
    ToolCall,
    Waking,
)
from fmlock.agents.patches import patched_paths
from fmlock.agents.versions import version_at
from fmlock.core.codec import dumps
from fmlock.core.identity import Caller, Program, Traits
from fmlock.core.values import Process, ProcessRef
from fmlock.system.machine import System

Payload = Mapping[str, Any]


@frozen(slots=False, kw_only=True)
class Dialect:
    """A description of an adapter's everyday payloads, as plain data for the fast path.

    The ordinary code answers whatever this leaves out. After a change, run `python -m tests.fastpath.constants` to copy
    it to fastpath/constants.py.
    """

    name: str
    pid_variable: str
    name_starts: tuple[str, ...]
    program_paths: tuple[str, ...]
    project_variable: str
    session_variable: str
    session_value: str  # that variable's value in a shell command, as a format with `pid` and `session`
    releases_on_server: bool  # on a server of many sessions, the end of a turn may release the home
    # Each tool, and the field of its input that holds the path, the patch and the working directory.
    edits: Mapping[str, str]
    patches: Mapping[str, str]
    shells: Mapping[str, str]
    mcp_sign: str = "mcp_"  # any other tool with this in its name is an MCP server's
    tools_run_in_session: bool = False  # before a tool, the hook's working directory is the session's
    # In each of these tuples, the first field that has a value counts.
    session_fields: tuple[str, ...] = ("session_id",)
    subagent_fields: tuple[str, ...] = ("agent_id",)
    tool_fields: tuple[str, ...] = ("tool_name",)
    input_field: str = "tool_input"
    input_may_be_text: bool = False  # JSON in a string, or a bare patch
    # With this variable set, or text in this field, another program may have fired the hook: see `other_host`.
    other_hosts_variable: str = ""
    other_hosts_field: str = ""
    # Fields of the payload and of a tool's input, each with the values that are unusual. An empty tuple means any.
    unusual_fields: Mapping[str, tuple[str, ...]] = {}
    unusual_inputs: Mapping[str, tuple[str, ...]] = {}
    unusual_in_paths: tuple[str, ...] = ()
    unusual_options: tuple[str, ...] = ()  # of the agent's process


def text_in(payload: Payload, key: str) -> str:
    """The string in a payload's field, or "" if it is missing or null. Raises ValueError for any other type."""
    value = payload.get(key)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{key} is not text")
    return value or ""


def object_in(payload: Payload, key: str) -> Payload:
    """The JSON object in a payload's field. Raises ValueError if it is missing or of another type."""
    value = payload.get(key)
    if not isinstance(value, dict):
        raise ValueError(f"{key} is not an object")
    return value


def subcommand(arguments: tuple[str, ...], takes_value: tuple[str, ...]) -> str:
    """The first argument that is neither an option nor the value of one."""
    words = iter(arguments)
    for word in words:
        if word in takes_value:
            next(words, "")
        elif not word.startswith("-"):
            return word
    return ""


_EVENTS: dict[str, str] = {
    SESSION_START: "SessionStart",
    PROMPT: "UserPromptSubmit",
    PRE_TOOL: "PreToolUse",
    PERMISSION: "PermissionRequest",
    POST_TOOL: "PostToolUse",
}


class Harness(Traits):
    """An adapter: how to recognise one agent CLI, register with it, read its payloads and answer its hooks.

    Methods that read a payload raise ValueError when it is malformed. In the comments below, "it" is the agent.
    """

    title = ""  # its name for people; empty if `init` has no hooks for it
    tested_version = ""  # the version that the live tests run
    no_launcher_note = ""  # another reason why its hooks may not find fmlock, for the user
    # The tools that can write, and the fields of their input that hold a path, a patch and a working directory.
    edit_tools: tuple[str, ...] = ()
    patch_tools: tuple[str, ...] = ()
    shell_tools: tuple[str, ...] = ()
    powershell_tools: tuple[str, ...] = ()  # the shell tools that run PowerShell
    edit_field = patch_field = shell_directory = ""
    project_variable = ""  # the variable that tells its hooks where the session was started
    shell_mark = ""  # a variable that only its shell commands have, if they can outlast a turn and no hook says so
    mcp_session_key = ""  # the key in an MCP request's `_meta` that names the calling session, if it sends one
    context_limit = 10_000
    misses_start_after_clear = False  # it ignores that session start's output, so the next prompt must carry it
    hears_doorbell = False  # it fires auto-arm when the state directory's doorbell changes
    finds_main_hooks = False  # in a linked worktree it loads the hooks of the main checkout
    can_be_woken = False  # in some of its modes: see `waking`
    can_ask = False  # in all its modes, pre-tool can put a question to the user: see `asks_about`
    keeps_old_sessions = False  # a replaced session of the same process may end long after
    server_reports_no_end = False  # as a server of many sessions, it never says that one has ended
    enters_worktrees = False  # it has a tool for that, after which it needs no grant to work there
    follows_worktrees = False  # its shell commands get a worktree's variables, wherever the session started
    reports_background_jobs = False  # it tells the model itself when a background command ends

    def __init__(self, name: str, programs: tuple[str, ...] = (), paths: tuple[str, ...] = ()) -> None:
        self.name, self.program_names, self.program_paths = name, programs, paths

    def dialect(self) -> Dialect:
        """Describe for the fast path what the methods below do in the everyday case.

        An adapter that overrides one of them may need to override this too.
        """
        return Dialect(
            name=self.name,
            pid_variable=self.pid_variable,
            project_variable=self.project_variable,
            name_starts=self.name_starts(),
            program_paths=self.program_paths,
            session_variable=self.session_variable,
            session_value=self.session_form,
            releases_on_server=self.server_reports_no_end,
            edits={tool: self.path_field(tool) for tool in self.edit_tools},
            patches=dict.fromkeys(self.patch_tools, self.patch_field),
            shells={tool: self.shell_directory for tool in self.shell_tools if tool not in self.powershell_tools},
        )

    def name_starts(self) -> tuple[str, ...]:
        """Prefixes of the agent's program names. A prefix with a leading slash counts only at the end of a path."""
        return self.program_names

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        """The entries that `init` registers for this agent: hooks or a plugin, and the MCP server."""
        return []

    def advice(self, site: setup.Site, probe: setup.Probe) -> setup.Advice:
        """Findings on what keeps registered hooks from running, and what the user must do about it."""
        return []

    def grants(self, site: setup.Site, folders: Sequence[str], probe: setup.Probe) -> list[setup.Grant]:
        """The permissions that let the agent work, without asking, in a project's worktrees in these `folders`."""
        return []

    def worktree_to_allow(self, site: setup.Site, probe: setup.Probe, caller: Caller, payload: Payload) -> str:
        """The worktree that this permission request asks to enter, if the user's settings let fmlock allow it."""
        return ""

    def follow_worktrees(self, system: System) -> None:
        """At session start, arrange for each shell command to get the variables of the worktree that it runs in."""

    def plugin_removal_command(self, site: setup.Site, probe: setup.Probe) -> str:
        """The command that removes fmlock's marketplace plugin. Empty if the plugin is not turned on at this site."""
        return ""

    def known_folders(self, site: setup.Site, probe: setup.Probe) -> object:
        """The part of the agent's settings whose keys are the folders that it was used in."""
        return None

    def other_host(self, environ: Mapping[str, str], payload: Payload) -> str:
        """The name of another program that seems to have fired this agent's hook, or "".

        The hook was not made for that program, and must do nothing.
        """
        return ""

    def translate(self, payload: Payload) -> Payload:
        """The payload with its fields under the usual names."""
        return payload

    def program_file(self, system: System, process: Process, payload: Payload) -> str:
        """The script or executable that the harness's process runs. For use in a hook."""
        script = Program(process).paths[-1]
        named = (word for word in process.argv[1:] if word.replace("\\", "/").lower() == script)
        return next(named, process.executable)

    def version_of(self, system: System, process: Process, payload: Payload) -> str:
        """The version of the harness's process, or "" if its files do not say. For use in a hook."""
        program = self.program_file(system, process, payload)
        return version_at(system.files, self.name, program) if program else ""

    def asks_about(self, system: System, caller: Caller, payload: Payload) -> bool:
        """Would a question about this tool call reach the user, or else stop the call?"""
        return self.can_ask

    def project_directory(self, environ: Mapping[str, str]) -> str:
        """Where the search for the home starts, if not in the payload's directory, which may follow a `cd`."""
        return environ.get(self.project_variable, "")

    def session_directory(self, system: System, payload: Payload) -> str:
        """Where the search for a session's own home starts."""
        return self.project_directory(system.environ) or text_in(payload, "cwd")

    def how_to_enter(self, folder: str) -> str:
        """Instructions for the model on how to work in another folder. `folder` is already quoted for a shell."""
        commands = f"give it as `{self.shell_directory}`" if self.shell_directory else f"start with `cd {folder} &&`"
        return f"To work there, use that path in every edit, and in every shell command {commands}."

    def lead_session(self, process: Process) -> str:
        """The session whose teammate this process is, if any."""
        return ""

    def is_idle(self, system: System, process: ProcessRef) -> bool:
        """Do the harness's own records show the process as idle?

        They also know of a turn that was interrupted. False if in doubt.
        """
        return False

    def is_busy(self, system: System, process: ProcessRef, session: str) -> bool:
        """Is there a sign of work that no hook reports, such as a shell command that its turn left running?"""
        processes = system.processes
        if not self.shell_mark:
            return False
        ours = {each.pid for each in processes.ancestry(system.own_pid())}
        for pid in processes.children()(process.pid):
            variables = processes.environ(pid)
            if self.is_command(variables, session):
                return True
            # macOS hides the variables of its own shells, and doubt counts as working.
            if not variables and processes.place.machine and pid not in ours and processes.live_process(pid):
                return True
        return False

    def is_command(self, environ: Mapping[str, str], session: str) -> bool:
        """Is a child of the harness that has these variables a shell command of this session?"""
        wanted = session if self.shell_mark == self.session_variable else ""
        return bool(mark := environ.get(self.shell_mark)) and wanted in ("", mark)

    def listed_jobs(self, payload: Payload) -> list[object] | None:
        """The background jobs and sub-agents in a turn-end payload. None unless the payload lists them all."""
        return listed if isinstance(listed := payload.get(JOBS_FIELD), list) else None

    def is_planning(self, payload: Payload) -> bool:
        return payload.get("permission_mode") == "plan"

    def was_scheduled(self, system: System, payload: Payload) -> bool:
        """Could the model have scheduled this prompt, which looks like the user's? Finding out can be slow."""
        return False

    def outlasts_turn(self, payload: Payload) -> bool:
        """May this tool call go on writing after the turn has ended?"""
        return False

    def jobs(self, payload: Payload) -> list[str] | None:
        """The command, or "", of each running call that outlasts its turn. None if this payload does not say."""
        return []

    def skill_script(self, system: System, payload: Payload) -> str:
        """The shell commands that loading a skill runs."""
        raise NotImplementedError

    def hook_session(self, payload: Payload) -> str | None:
        """The session id in a hook's payload. None means that `shell_session` is to supply it."""
        return text_in(payload, "session_id")

    def recorded_session(self, system: System, process: Process) -> str:
        """The session that `process` is running now, by the harness's own bookkeeping. Empty if that does not say."""
        return ""

    def start(self, system: System, caller: Caller, payload: Payload) -> SessionStart:
        """How the session started, according to a session-start payload."""
        source = text_in(payload, "source") or "startup"
        # If the agent ignores this hook after /clear, treat the session as a spare, which begins at its first prompt.
        # A wake delivered any sooner would be lost.
        return SessionStart(source, spare=self.misses_start_after_clear and source == "clear")

    def prompt(self, payload: Payload) -> str:
        return text_in(payload, "prompt")

    def is_typed(self, payload: Payload) -> bool:
        """Did the user type this prompt? False for a prompt that the harness itself made."""
        return True

    def tool_call(self, payload: Payload) -> ToolCall:
        """Parse a pre-tool payload into the kind of call and its paths or command."""
        name = text_in(payload, "tool_name")
        if not name:
            raise ValueError("tool_name is missing")
        if name not in (*self.edit_tools, *self.patch_tools, *self.shell_tools):
            return ToolCall(MCP if name.startswith("mcp__") else OTHER, name)
        given = object_in(payload, "tool_input")
        if name in self.powershell_tools:
            return ToolCall(POWERSHELL, name, command=text_in(given, "command").replace("\\", "/"))
        if name in self.shell_tools:
            return ToolCall(SHELL, name, command=text_in(given, "command"), cwd=text_in(given, self.shell_directory))
        if name in self.patch_tools:
            return ToolCall(EDIT, name, paths=patched_paths(text_in(given, self.patch_field)))
        path = text_in(given, self.path_field(name))
        if not path:
            raise ValueError(f"{self.path_field(name)} is missing")
        return ToolCall(EDIT, name, paths=(path,))

    def path_field(self, tool: str) -> str:
        """The field of an edit tool's input that holds the path."""
        return self.edit_field

    def tool_pattern(self, *others: str) -> str:
        """A regular expression for the tools that pre-tool must see."""
        return "^(" + "|".join([*self.edit_tools, *self.patch_tools, *self.shell_tools, *others]) + ")$"

    def is_subagent(self, payload: Payload) -> bool:
        return bool(payload.get("agent_id"))

    def was_continued(self, payload: Payload) -> bool:
        """Did a hook, not the user, start or prolong the turn that is ending?"""
        return payload.get("stop_hook_active") is True

    def is_start(self, payload: Payload) -> bool:
        """Is auto-arm running beside session start, rather than at the end of a turn?"""
        return payload.get("hook_event_name") == _EVENTS[SESSION_START]

    def is_doorbell(self, payload: Payload) -> bool:
        """Did a change to the doorbell file fire this hook?"""
        return payload.get("hook_event_name") == "FileChanged"

    def was_cut_short(self, payload: Payload) -> bool:
        """Did an error or the user end the turn, so that the model may not have read its input?"""
        return False

    def is_final(self, payload: Payload) -> bool:
        """Is the session over, rather than giving way to another in the same process?"""
        return text_in(payload, "reason") not in ("clear", "resume")

    def waking(self, caller: Caller, payload: Payload) -> Waking:
        """How this session can be woken while it is idle."""
        return NEVER

    def wake_command(self, executable: str, session: str, text: str) -> list[str]:
        """The command line that sends `text` to an idle session. Needed only if `waking` returns BY_COMMAND."""
        raise NotImplementedError

    def render(self, hook: str, reply: Reply) -> Output:
        """Turn a hook's reply into the exit status and output that this agent understands."""
        if reply.block or reply.wake:
            return Output(2, stderr=(reply.block or reply.wake) + "\n")
        if reply.failure and hook == PRE_TOOL:
            return Output(2, stderr=reply.failure + "\n")
        if reply.failure and hook not in (SESSION_START, PROMPT, TURN_END, POST_TOOL):
            return Output(1, stderr=reply.failure + "\n")
        if reply.notice and hook == SESSION_END:  # by then nothing else is shown
            return Output(1, stderr=reply.notice + "\n")
        answer: dict[str, object] = {}
        specific: dict[str, object] = {"additionalContext": reply.context} if reply.context else {}
        if reply.permits:
            specific["decision"] = {"behavior": "allow"}
        if reply.doorbell:
            specific["watchPaths"] = [reply.doorbell]
        if objection := reply.deny or reply.ask:
            specific["permissionDecision"] = "deny" if reply.deny else "ask"
            specific["permissionDecisionReason"] = objection
        if specific:
            answer["hookSpecificOutput"] = {"hookEventName": _EVENTS[hook], **specific}
        if reply.notice or reply.failure:
            answer["systemMessage"] = reply.notice or reply.failure
        return Output(0, dumps(answer) + "\n" if answer else "", reply.failure and reply.failure + "\n")
