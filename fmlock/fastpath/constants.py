"""What the fast path knows of the rest. Do not edit: `python -m tests.fastpath.constants` writes it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOKS = ("session-start", "prompt", "pre-tool", "turn-end", "auto-arm", "session-end", "post-tool", "permission")
SCOPE_OPTIONS = ("--user", "--scope=team", "--scope=plugin")
UNUSUAL_VARIABLES: dict[str, tuple[str, ...]] = {"FM_STATE_OVERRIDE": (), "FMLOCK_PROCESS_TABLE": ("psutil",)}
HOME_VARIABLE = "FM_HOME"
GATE_AGENT_VARIABLE = "NO_MISTAKES_GATE"
OWNS = "owner: this session owns {path} (pid {pid})"
STATUS_LINE = "fmlock: owner"
DEFAULT_AGENT = "claude"
DIALECTS: "dict[str, dict[str, Any]]" = {
    "claude": {
        "name": "claude",
        "pid_variable": "CLAUDE_PID",
        "name_starts": ("claude", "claude-code", "/0.", "/1.", "/2.", "/3.", "/4.", "/5.", "/6.", "/7.", "/8.", "/9."),
        "program_paths": ("/@anthropic-ai/claude-code/cli.",),
        "project_variable": "CLAUDE_PROJECT_DIR",
        "session_variable": "CLAUDE_CODE_SESSION_ID",
        "session_value": "{session}",
        "releases_on_server": False,
        "edits": {"Write": "file_path", "Edit": "file_path", "MultiEdit": "file_path", "NotebookEdit": "notebook_path"},
        "patches": {},
        "shells": {"Bash": ""},
        "mcp_sign": "mcp_",
        "tools_run_in_session": False,
        "session_fields": ("session_id",),
        "subagent_fields": ("agent_id",),
        "tool_fields": ("tool_name",),
        "input_field": "tool_input",
        "input_may_be_text": False,
        "other_hosts_variable": "COPILOT_PROJECT_DIR",
        "other_hosts_field": "",
        "unusual_fields": {"hook_event_name": ("StopFailure",)},
        "unusual_inputs": {"run_in_background": ()},
        "unusual_in_paths": (),
        "unusual_options": ("--parent-session-id",),
    },
    "codex": {
        "name": "codex",
        "pid_variable": "",
        "name_starts": ("codex",),
        "program_paths": (),
        "project_variable": "",
        "session_variable": "CODEX_SESSION_ID",
        "session_value": "{session}",
        "releases_on_server": False,
        "edits": {},
        "patches": {"apply_patch": "command"},
        "shells": {"Bash": "workdir"},
        "mcp_sign": "mcp_",
        "tools_run_in_session": True,
        "session_fields": ("session_id",),
        "subagent_fields": ("agent_id",),
        "tool_fields": ("tool_name",),
        "input_field": "tool_input",
        "input_may_be_text": False,
        "other_hosts_variable": "",
        "other_hosts_field": "",
        "unusual_fields": {"hook_event_name": ("Interrupt",)},
        "unusual_inputs": {},
        "unusual_in_paths": (),
        "unusual_options": (),
    },
    "gemini": {
        "name": "gemini",
        "pid_variable": "",
        "name_starts": ("gemini",),
        "program_paths": ("/@google/gemini-cli/",),
        "project_variable": "",
        "session_variable": "",
        "session_value": "{session}",
        "releases_on_server": True,
        "edits": {"write_file": "file_path", "replace": "file_path"},
        "patches": {},
        "shells": {"run_shell_command": "dir_path"},
        "mcp_sign": "mcp_",
        "tools_run_in_session": False,
        "session_fields": ("session_id",),
        "subagent_fields": ("agent_id",),
        "tool_fields": ("tool_name",),
        "input_field": "tool_input",
        "input_may_be_text": False,
        "other_hosts_variable": "",
        "other_hosts_field": "",
        "unusual_fields": {"mcp_context": ()},
        "unusual_inputs": {},
        "unusual_in_paths": (),
        "unusual_options": (),
    },
    "opencode": {
        "name": "opencode",
        "pid_variable": "",
        "name_starts": ("opencode",),
        "program_paths": (),
        "project_variable": "",
        "session_variable": "FMLOCK_AGENT_SESSION",
        "session_value": "{pid}:{session}",
        "releases_on_server": True,
        "edits": {"write": "filePath", "edit": "filePath", "multiedit": "filePath"},
        "patches": {"apply_patch": "patchText", "patch": "patchText"},
        "shells": {"bash": "workdir"},
        "mcp_sign": "_",
        "tools_run_in_session": False,
        "session_fields": ("session_id",),
        "subagent_fields": ("agent_id",),
        "tool_fields": ("tool_name",),
        "input_field": "tool_input",
        "input_may_be_text": False,
        "other_hosts_variable": "",
        "other_hosts_field": "",
        "unusual_fields": {"cut_short": ()},
        "unusual_inputs": {},
        "unusual_in_paths": (),
        "unusual_options": (),
    },
    "pi": {
        "name": "pi",
        "pid_variable": "",
        "name_starts": ("pi", "pi-signed"),
        "program_paths": ("/pi-coding-agent/dist/",),
        "project_variable": "",
        "session_variable": "FMLOCK_AGENT_SESSION",
        "session_value": "{pid}:{session}",
        "releases_on_server": False,
        "edits": {"write": "path", "edit": "path"},
        "patches": {},
        "shells": {"bash": ""},
        "mcp_sign": "mcp_",
        "tools_run_in_session": False,
        "session_fields": ("session_id",),
        "subagent_fields": ("agent_id",),
        "tool_fields": ("tool_name",),
        "input_field": "tool_input",
        "input_may_be_text": False,
        "other_hosts_variable": "",
        "other_hosts_field": "",
        "unusual_fields": {"cut_short": ()},
        "unusual_inputs": {},
        "unusual_in_paths": (
            "@",
            "file://",
            "~/",
            "\xa0",
            "\u2000",
            "\u2001",
            "\u2002",
            "\u2003",
            "\u2004",
            "\u2005",
            "\u2006",
            "\u2007",
            "\u2008",
            "\u2009",
            "\u200a",
            "\u202f",
            "\u205f",
            "\u3000",
        ),
        "unusual_options": (),
    },
    "copilot": {
        "name": "copilot",
        "pid_variable": "",
        "name_starts": ("copilot",),
        "program_paths": (),
        "project_variable": "",
        "session_variable": "COPILOT_AGENT_SESSION_ID",
        "session_value": "{session}",
        "releases_on_server": True,
        "edits": {"create": "path", "edit": "path"},
        "patches": {"apply_patch": "input"},
        "shells": {"bash": ""},
        "mcp_sign": "-",
        "tools_run_in_session": False,
        "session_fields": ("parentAgentId", "sessionId", "session_id"),
        "subagent_fields": ("agentId", "agent_id"),
        "tool_fields": ("toolName",),
        "input_field": "toolArgs",
        "input_may_be_text": True,
        "other_hosts_variable": "",
        "other_hosts_field": "timestamp",
        "unusual_fields": {},
        "unusual_inputs": {},
        "unusual_in_paths": (),
        "unusual_options": (),
    },
}
AGENT_NAMES = (
    "claude",
    "claude-code",
    "/0.",
    "/1.",
    "/2.",
    "/3.",
    "/4.",
    "/5.",
    "/6.",
    "/7.",
    "/8.",
    "/9.",
    "codex",
    "gemini",
    "opencode",
    "pi",
    "pi-signed",
    "copilot",
    "omp",
    "grok",
    "kimi",
    "kimi-code",
    "cursor-agent",
    "cline",
)
AGENT_PATHS = (
    "/@anthropic-ai/claude-code/cli.",
    "/@google/gemini-cli/",
    "/pi-coding-agent/dist/",
    "/cursor-agent/versions/",
)
JOBS_FIELD = "background_tasks"
PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
PROMPT_WORDS = ("fmlock wake", "takeover")
COMMAND_WORDS = (("stash", "-a"),)
MCP_WORDS = ("takeover", "file:")
FOLDER = ".fmlock"
STATE = "/.fmlock/state"
FIRSTMATE_STATE = "/state"
FIRSTMATE_SIGNS = (".fmlock/firstmate.json", ".git/fmlock-firstmate", "state/.fmlock-own")
FILES = {
    "binding": "/.lock.binding",
    "lock": "/.lock",
    "sidecar": "/.lock.session",
    "keeper": "/.lock.keeper",
    "turns": "/.turns",
    "landings": "/.landings",
    "hook_traces": "/.hooks",
    "startup_complete": "/.session-start-complete",
    "away": "/.afk",
    "record": "/.record",
    "receipts": "/.receipts",
    "tasks": "",
    "firstmate_session": "/.lock-session",
    "network_worker": "/.network/owner.worker",
}
FILES_BESIDE_FIRSTMATE = {
    "startup_complete": "/.fmlock-own/.session-start-complete",
    "away": "/.fmlock-own/.afk",
    "tasks": "/.fmlock-own",
}
FORMAT = 1
RECORD_FORMAT = 1
MIRRORS = {
    "claude": ("{pid}\n", "format=1\nkind=claude\npid={pid}\nsession={session}\n", "{session}\n"),
    "codex": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "gemini": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "opencode": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "pi": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "copilot": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "omp": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "grok": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "kimi": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "cursor": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
    "cline": ("{pid}\n", "format=1\nkind=ancestry\npid={pid}\nsession={pid}\n", ""),
}
WORKER_VERSION = 3
TRACES = {
    "pre-tool": b'{"reason": "owner", "state": "ok", "since": 0.0}\n',
    "prompt": b'{"reason": "owner", "state": "ok", "since": 0.0}\n',
    "turn-end": b'{"reason": "nothing is in flight", "state": "ok", "since": 0.0}\n',
    "auto-arm": b'{"reason": "nothing is in flight", "state": "ok", "since": 0.0}\n',
}
WORKING = ".working"
IDLE = ".idle"
MOVING = ".moving"
JOB = ".job."
MOVABLE = ".movable"
META = ".meta"
STATUS = ".status"
SHOWN = "shown"
STATE_FOLDERS = {"XDG_STATE_HOME": "fmlock", "LOCALAPPDATA": "fmlock", "HOME": ".local/state/fmlock"}
LATE_NAMES = (".handoffs", ".wakes")
INDEX = "homes"
INDEX_COMPLETE = "complete"
INDEX_FREE = "free"
SEARCHED_ENTRIES = 200
SEARCHED_LEVELS = 3
SHARING = ("stash", "worktree", "update-ref", "symbolic-ref", "reflog")
SHARING_IF_FORCED = ("branch", "checkout", "switch", "fetch")
FORCING_OPTIONS = (
    "-B",
    "--ignore-other-worktrees",
    "-C",
    "--force-create",
    "-m",
    "-M",
    "--move",
    "-u",
    "--update-head-ok",
    "-f",
    "--force",
)
GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
VENV_VARIABLE = "VIRTUAL_ENV"
VENVS = (".venv", "venv")
INSTALLED_IN = {
    "npm": ("node_modules",),
    "pnpm": ("node_modules",),
    "yarn": ("node_modules",),
    "bun": ("node_modules",),
    "pip": (".venv", "venv"),
    "uv": (".venv", "venv"),
    "poetry": (".venv", "venv"),
    "pdm": (".venv", "venv"),
    "pipenv": (".venv", "venv"),
    "bundle": ("vendor", "vendor/bundle", "vendor/cache"),
    "composer": ("vendor",),
    "go": ("vendor",),
}
NODE_MODULES = ("node_modules",)
NODE_INSTALLS = (
    "install",
    "i",
    "in",
    "isntall",
    "ci",
    "ic",
    "clean-install",
    "install-clean",
    "install-test",
    "it",
    "install-ci-test",
    "cit",
    "add",
    "a",
    "remove",
    "rm",
    "r",
    "uninstall",
    "un",
    "update",
    "up",
    "upgrade",
    "upgrade-interactive",
    "dedupe",
    "ddp",
    "prune",
    "link",
    "ln",
    "unlink",
    "rebuild",
    "rb",
    "focus",
    "fix",
)
