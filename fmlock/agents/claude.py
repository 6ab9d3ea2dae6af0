"""The adapter for Claude Code."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Mapping, Sequence

from attrs import evolve

from fmlock.agents import claude_grants, setup, skills
from fmlock.agents.base import Dialect, Harness, Payload, object_in, text_in
from fmlock.agents.hooks import (
    AUTO_ARM,
    AUTO_ARM_SECONDS,
    BY_EXIT,
    BY_HOLDING,
    PERMISSION,
    POST_TOOL,
    PRE_TOOL,
    PROMPT,
    SESSION_END,
    SESSION_START,
    SHELL,
    SKILL,
    TURN_END,
    SessionStart,
    ToolCall,
    Waking,
)
from fmlock.agents.plugin_agent import script
from fmlock.core.codec import dumps, parse_object
from fmlock.core.findings import Finding
from fmlock.core.identity import DAEMON, POOL, SESSION, Caller, Program, Role, is_version
from fmlock.core.values import Process, ProcessRef
from fmlock.errors import StateError
from fmlock.system import quoting
from fmlock.system.machine import System
from fmlock.system.own_command import own_command
from fmlock.system.user_folders import profile_folder

# The first version that knows `onFailure`.
FAILS_CLOSED_SINCE = (2, 1, 295)
PLUGIN = "fmlock@fmlock"  # the plugin and its marketplace
_COPILOTS_VARIABLE = "COPILOT_PROJECT_DIR"
_TRANSCRIPT_BYTES = 256 << 20
_PROJECT_SETTINGS = ("settings.local.json", "settings.json")


def _is_pty_host(process: Process) -> bool:
    """Is this the Claude process that hosts a background session's terminal?"""
    return Program(process).arguments[:1] in (("bg-pty-host",), ("--bg-pty-host",))


def _config_folder(system: System) -> str:
    return system.environ.get("CLAUDE_CONFIG_DIR") or os.path.join(profile_folder(system.environ), ".claude")


def _read_internal_file(system: System, *parts: str) -> Payload | None:
    """Read one of Claude's internal JSON files. They are no promised interface, so any surprise gives None."""
    try:
        return parse_object(system.files.read(os.path.join(*parts), 1 << 20) or b"")
    except (StateError, ValueError):
        return None


def _matches_start_token(recorded: object, token: int) -> bool:
    """Does the start time that Claude recorded match a process's start token?

    On macOS Claude records what `ps -o lstart=` prints in UTC, and the token is milliseconds, perhaps rounded up.
    """
    if isinstance(recorded, str) and ":" in recorded:
        return any(recorded.split() == time.asctime(time.gmtime(each // 1000)).split() for each in (token, token - 1))
    return recorded == str(token)


class Claude(Harness):
    """Claude Code, which is registered through hooks in its settings files."""

    title, tested_version = "Claude Code", "2.1.358"
    edit_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")
    shell_tools, powershell_tools = ("Bash", "Monitor", "PowerShell"), ("PowerShell",)
    joins_adjacent = True
    needs_session = True
    pid_variable, session_variable = "CLAUDE_PID", "CLAUDE_CODE_SESSION_ID"
    project_variable = "CLAUDE_PROJECT_DIR"
    can_ask = can_be_woken = True
    finds_main_hooks = True
    hears_doorbell = True
    enters_worktrees = follows_worktrees = True
    reports_background_jobs = True

    def runs(self, program: Program) -> bool:
        # The native installer names the binary after its version.
        places = (path.rpartition("/") for path in program.paths)
        versioned = any(is_version(name) and top.endswith(("/versions", "/bin", "/claude")) for top, _, name in places)
        return versioned or super().runs(program)

    def name_starts(self) -> tuple[str, ...]:
        return (*self.program_names, *(f"/{major}." for major in range(10)))

    def dialect(self) -> Dialect:
        return evolve(
            super().dialect(),
            shells={"Bash": ""},
            other_hosts_variable=_COPILOTS_VARIABLE,
            unusual_fields={"hook_event_name": ("StopFailure",)},
            unusual_inputs={"run_in_background": ()},
            unusual_options=("--parent-session-id",),
        )

    def role(self, process: Process) -> Role:
        words = Program(process).arguments
        if words[:2] == ("daemon", "run"):
            return DAEMON
        return POOL if words and words[0].removeprefix("--") in ("bg-spare", "bg-pty-host") else SESSION

    def hides_itself(self, environ: Mapping[str, str]) -> bool:
        return bool(environ.get("SANDBOX_RUNTIME") and environ.get(self.pid_variable))

    def other_host(self, environ: Mapping[str, str], payload: Payload) -> str:
        """Detect Copilot, which loads a project's Claude settings although it has hooks of its own.

        Only Copilot's hooks get this variable.
        """
        return "Copilot" if _COPILOTS_VARIABLE in environ else ""

    def how_to_enter(self, folder: str) -> str:
        # Only EnterWorktree opens the sandbox to the worktree's index. Without the grant that tool asks the user, and
        # fails if there is none.
        otherwise = f"Failing that, `cd {folder}` and edit below it; a sandbox then lets you commit nothing."
        return f"To work there, call EnterWorktree with that `path`. {otherwise}"

    def hook_session(self, payload: Payload) -> str | None:
        return text_in(payload, "session_id") or None

    def registry_entry(self, system: System, pid: int) -> Payload | None:
        """What Claude itself has on record for a session process."""
        return _read_internal_file(system, _config_folder(system), "sessions", f"{pid}.json")

    def _registry_field(self, system: System, process: Process | ProcessRef, key: str) -> str:
        """A text field of the process's registry entry, or "" if it has no entry."""
        entry = self.registry_entry(system, process.pid) or {}
        value = entry.get(key)
        # An entry survives SIGKILL, so it may be that of an earlier process with this pid.
        return value if isinstance(value, str) and _matches_start_token(entry.get("procStart"), process.start) else ""

    def recorded_session(self, system: System, process: Process) -> str:
        return self._registry_field(system, process, "sessionId")

    def is_idle(self, system: System, process: ProcessRef) -> bool:
        return self._registry_field(system, process, "status") == "idle"

    def is_busy(self, system: System, process: ProcessRef, session: str) -> bool:
        # Another Stop hook may have sent it back to work after ours.
        return self._registry_field(system, process, "status") == "busy"

    def was_scheduled(self, system: System, payload: Payload) -> bool:
        """Search the transcript and the stored schedule for a call that scheduled this prompt.

        The payload cannot tell: a scheduled prompt fires the hook just as a typed one does.
        """
        stored = os.path.join(self.session_directory(system, payload), ".claude", "scheduled_tasks.json")
        paths = filter(None, (text_in(payload, "transcript_path"), stored))
        text = b"".join(system.files.read_end(path, _TRANSCRIPT_BYTES) for path in paths)
        return any(f'"prompt":{gap}{dumps(self.prompt(payload))}'.encode() in text for gap in ("", " "))

    def lead_session(self, process: Process) -> str:
        # Look only at the options before `--`, since a prompt may quote this one.
        words = (
            "\0".join(process.argv).partition("\0--\0")[0].replace("\0--parent-session-id=", "\0--parent-session-id\0")
        )
        return words.partition("\0--parent-session-id\0")[2].partition("\0")[0]

    def start(self, system: System, caller: Caller, payload: Payload) -> SessionStart:
        """Also find out whether the session is a spare, and which sessions a background one continues."""
        source = text_in(payload, "source") or "startup"
        session = caller.process
        # Go by the process tree, since an agent nested in a background session inherits that session's variables.
        hosted = session and any(each.pid == session.parent and _is_pty_host(each) for each in caller.run)
        if not (session and hosted and caller.proven):
            # A teammate must not take a free home before its lead, which would then be read-only.
            return SessionStart(source, spare=bool(session and self.lead_session(session)))
        job_directory = system.environ.get("CLAUDE_JOB_DIR")
        job = _read_internal_file(system, job_directory, "state.json") if job_directory else None
        if source == "startup":
            entry = self.registry_entry(system, session.pid)
            spare = entry.get("spare") is True if entry else payload.get("agent_type") == "claude" and not job
            return SessionStart(source, spare, (caller.session,))
        # The job keeps `movedFromSessionId` for ever, so the field counts only at the move itself.
        moved_from = job.get("movedFromSessionId") if job and source == "fork" else None
        if isinstance(moved_from, str):
            return SessionStart(source, inherits=(caller.session, moved_from))
        return SessionStart(source, inherits=(caller.session,) if source in ("resume", "fork") else ())

    def tool_call(self, payload: Payload) -> ToolCall:
        call = super().tool_call(payload)
        if call.name == "ExitWorktree" and object_in(payload, "tool_input").get("action") == "remove":
            return evolve(call, kind=SHELL, command='git worktree remove --force "$(git rev-parse --show-toplevel)"')
        return evolve(call, kind=SKILL) if call.name == "Skill" else call

    def skill_script(self, system: System, payload: Payload) -> str:
        folders = [text_in(payload, "cwd") or system.working_directory(), self.project_directory(system.environ)]
        return skills.inline_shell(system.files, payload, folders, _config_folder(system))

    def outlasts_turn(self, payload: Payload) -> bool:
        given = payload.get("tool_input")
        in_background = isinstance(given, dict) and given.get("run_in_background") is True
        return in_background or payload.get("tool_name") == "Monitor" or self.is_subagent(payload)

    def jobs(self, payload: Payload) -> list[str] | None:
        if (listed := self.listed_jobs(payload)) is None:
            return None
        return [str(each.get("command", "")) if isinstance(each, dict) else "" for each in listed]

    def path_field(self, tool: str) -> str:
        return "notebook_path" if tool == "NotebookEdit" else "file_path"

    def is_typed(self, payload: Payload) -> bool:
        return not self.prompt(payload).startswith("<task-notification>")

    def was_cut_short(self, payload: Payload) -> bool:
        return payload.get("hook_event_name") == "StopFailure"

    def waking(self, caller: Caller, payload: Payload) -> Waking:
        argv = caller.process.argv if caller.process else ()
        streaming = "\0--input-format\0stream-json" in "\0".join(argv).replace("=", "\0")
        # Plain print mode runs an async hook synchronously.
        printing = any(word in ("-p", "--print", "-cp", "-pc") for word in argv)
        return BY_HOLDING if printing and not streaming else BY_EXIT

    def _settings_file(self, site: setup.Site) -> str:
        """The settings file to write to: the user's, or the project's local one unless git tracks only that."""
        if site.user:
            return os.path.join(site.user_folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
        local, team = (site.in_project(".claude", name) for name in _PROJECT_SETTINGS)
        return team if site.is_tracked(local) and not (site.is_tracked(team) or site.shared) else local

    def events(self, site: setup.Site) -> dict[str, list[setup.Json]]:
        """The groups of hooks by event, for both `init` and the marketplace plugin."""

        def hook(name: str, timeout: int, **more: object) -> setup.Json:
            # One line, since other agents load these settings too and drop `args`.
            command: setup.Json = {"command": site.sh_hook(name, self)}
            if sys.platform == "win32" and not site.shared:
                program, *arguments = site.hook_command(name)
                command = {"command": program, "args": arguments}
            return {"type": "command", **command, "timeout": timeout, **more}

        # On Windows there is no shell to let a call through if the launcher cannot start, so a user-wide hook that
        # blocked on failure would block in every folder.
        on_failure = {} if sys.platform == "win32" and site.user and not site.shared else {"onFailure": "block"}
        tools = self.tool_pattern("Skill", "ExitWorktree", "mcp__.*")
        # Without the two texts, a successful result would be announced as a "Stop hook blocking error".
        labels = {"rewakeSummary": "fmlock: background work has news", "rewakeMessage": "From a background hook:"}
        auto_arm = hook(AUTO_ARM, AUTO_ARM_SECONDS, asyncRewake=True, **labels)
        return {
            "SessionStart": [
                {"hooks": [hook(SESSION_START, 60)]},
                # A session that is moved to the background, or restarted there, ends no turn until it is prompted.
                {"matcher": "fork|resume", "hooks": [auto_arm]},
            ],
            "UserPromptSubmit": [{"hooks": [hook(PROMPT, 60)]}],
            "PreToolUse": [{"matcher": tools, "hooks": [hook(PRE_TOOL, 60, **on_failure)]}],
            "PostToolUse": [{"matcher": "^(EnterWorktree|ExitWorktree)$", "hooks": [hook(POST_TOOL, 60)]}],
            "PermissionRequest": [{"matcher": "^EnterWorktree$", "hooks": [hook(PERMISSION, 60)]}],
            "Stop": [{"hooks": [hook(TURN_END, 30), auto_arm]}],
            "StopFailure": [{"hooks": [auto_arm]}],
            # The first matcher names a file to watch; the second is compared with the name of the one that changed.
            "FileChanged": [
                {"matcher": matcher, "hooks": [auto_arm]}
                for matcher in (site.doorbell, os.path.basename(site.doorbell))
            ],
            "SessionEnd": [{"hooks": [hook(SESSION_END, 10)]}],
        }

    def _private_file(self, site: setup.Site) -> str:
        """The path of .claude.json, where Claude keeps its list of projects and the user's MCP servers."""
        return os.path.join(site.user_folder("CLAUDE_CONFIG_DIR"), ".claude.json")

    def entries(self, site: setup.Site) -> list[setup.Registration]:
        settings, shared, private = self._settings_file(site), site.in_project(".mcp.json"), self._private_file(site)
        file = site.in_project(".claude", "settings.json") if site.shared else settings
        hooks = setup.Hooks(file, self.events(site), optional=("PostToolUse", "PermissionRequest"))
        if site.user:
            return [hooks, setup.Server(private, ("mcpServers",), site.server)]
        # A tracked .mcp.json is the team's; the server then goes in what Claude calls the local scope.
        tracked = site.is_tracked(shared)
        return [
            hooks,
            *([setup.Hooks(settings)] if site.shared else []),
            setup.Server(shared, ("mcpServers",), None if tracked else site.server),
            setup.Approval(settings, ("enabledMcpjsonServers",), site.mcp and not tracked),
            setup.Server(private, ("projects", site.repository, "mcpServers"), site.server if tracked else None),
        ]

    def _loaded_files(self, site: setup.Site) -> list[str]:
        """The settings files that Claude loads, in order of precedence."""
        user = os.path.join(site.user_folder("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
        return [*(site.in_project(".claude", name) for name in _PROJECT_SETTINGS), user]

    def grants(self, site: setup.Site, folders: Sequence[str], probe: setup.Probe) -> list[setup.Grant]:
        return claude_grants.proposed(self._settings_file(site), self._loaded_files(site), folders, probe, site.environ)

    def worktree_to_allow(self, site: setup.Site, probe: setup.Probe, caller: Caller, payload: Payload) -> str:
        argv = caller.process.argv if caller.process else ()
        if text_in(payload, "tool_name") != "EnterWorktree":
            return ""
        is_granted = claude_grants.allows_entering(self._loaded_files(site), argv, probe)
        return text_in(object_in(payload, "tool_input"), "path") if is_granted else ""

    def follow_worktrees(self, system: System) -> None:
        """Add a script to CLAUDE_ENV_FILE, which Claude runs before each command, in the command's folder."""
        if path := system.environ.get("CLAUDE_ENV_FILE"):
            command = quoting.join(own_command("env", "--undoable"))
            text = os.fsencode(f"\n_fmlock_env() {{ {command}; }}\n{script('claude_env.sh')}")
            if text not in (system.files.read(path, 1 << 20) or b""):
                system.files.append(path, text)

    def plugin_removal_command(self, site: setup.Site, probe: setup.Probe) -> str:
        enabled, _ = setup.first_setting(probe, self._loaded_files(site), "enabledPlugins", PLUGIN)
        return f"claude plugin uninstall {PLUGIN}" if enabled is True else ""

    def known_folders(self, site: setup.Site, probe: setup.Probe) -> object:
        return probe.settings(self._private_file(site)).get("projects")

    def advice(self, site: setup.Site, probe: setup.Probe) -> setup.Advice:
        findings = []
        version = probe.version("claude")
        if version and version < FAILS_CLOSED_SINCE:
            found, needed = (".".join(map(str, each)) for each in (version, FAILS_CLOSED_SINCE))
            message = f"version {found} is older than {needed}, so a pre-tool hook that crashes lets the write through"
            findings.append(Finding("warning", self.title, message, "Run `claude update`."))
        return findings + setup.hooks_turned_off(probe, self._loaded_files(site), self.title)


CLAUDE = Claude("claude", ("claude", "claude-code"), ("/@anthropic-ai/claude-code/cli.",))
