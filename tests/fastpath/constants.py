"""Writes fmlock/fastpath/constants.py from the ordinary code: `python -m tests.fastpath.constants`."""

import subprocess
import sys
from types import SimpleNamespace

from attrs import asdict

from fmlock import agents, home
from fmlock.agents import hooks, patches
from fmlock.cli import quick, statusline
from fmlock.core import lockfiles
from fmlock.core.ownership import Acquisition
from fmlock.core.values import Binding, PidScope, ProcessRef, Tenure
from fmlock.firstmate import crew, layout
from fmlock.gate.programs import effects, installs, sharing
from fmlock.gate.rules import program_rules
from fmlock.home import index, locate, nested, state_dir
from fmlock.hooks import entry, mcp_paths, pre_tool, prompt
from fmlock.state import hook_log, pid_files, record, turns
from fmlock.state.record import SHOWN
from fmlock.system import tables, user_folders
from tests.support.world import CHECKOUT

PATH = CHECKOUT / "fmlock/fastpath/constants.py"
HEADER = '''"""What the fast path knows of the rest. Do not edit: `python -m tests.fastpath.constants` writes it."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

'''
FILES = "binding lock sidecar keeper turns landings hook_traces startup_complete away record"
FILES += " receipts tasks firstmate_session"
TYPES = {"DIALECTS": '"dict[str, dict[str, Any]]"', "UNUSUAL_VARIABLES": "dict[str, tuple[str, ...]]"}


def mirror_forms(harness):
    anchor = ProcessRef("{pid}", 0, PidScope("", "", ""))
    binding = Binding(harness, anchor, "{session}", Tenure(0, ""), declared=anchor)
    mirrors = lockfiles.mirrors_of(binding)
    return mirrors.pid, mirrors.sidecar, (lockfiles.trusted_session(binding) or b"").decode()


def files_of(state):
    paths = {name: getattr(state, name) for name in FILES.split()}
    paths["network_worker"] = state.network_worker(state_dir.OWNER_WORKER)
    return {name: path.removeprefix(state.root) for name, path in paths.items()}


def constants():
    state, known = locate.own_state("/"), list(agents.every())
    files, beside = files_of(state), files_of(state_dir.StateDir(state.root, layout=layout.BESIDE))
    reasons = {
        **dict.fromkeys((hooks.PRE_TOOL, hooks.PROMPT), hook_log.OWNER),
        **dict.fromkeys((hooks.TURN_END, hooks.AUTO_ARM), hook_log.NO_WORK),
    }
    return {
        "HOOKS": hooks.HOOKS,
        "SCOPE_OPTIONS": entry.SCOPE_OPTIONS,
        "UNUSUAL_VARIABLES": {layout.STATE_VARIABLE: (), tables.TABLE_VARIABLE: (tables.PSUTIL,)},
        "HOME_VARIABLE": layout.HOME_VARIABLE,
        "GATE_AGENT_VARIABLE": crew.GATE_AGENT_VARIABLE,
        "OWNS": quick.describe(SimpleNamespace(path="{path}"), Acquisition("{pid}", snapshot=True)),
        "STATUS_LINE": statusline.PREFIX + statusline.OWNER,
        "DEFAULT_AGENT": agents.DEFAULT.name,
        "DIALECTS": {each.name: asdict(each.dialect()) for each in agents.supported()},
        "AGENT_NAMES": tuple(name for each in known for name in each.name_starts()),
        "AGENT_PATHS": tuple(path for each in known for path in each.program_paths),
        "JOBS_FIELD": hooks.JOBS_FIELD,
        "PATCH_HEADERS": patches.HEADERS,
        "PROMPT_WORDS": prompt.WORDS,
        "COMMAND_WORDS": pre_tool.WARNED_OF,
        "MCP_WORDS": mcp_paths.WORDS,
        "FOLDER": home.FOLDER,
        "STATE": state.root,
        "FIRSTMATE_STATE": "/" + layout.STATE,
        "FIRSTMATE_SIGNS": layout.SIGNS,
        "FILES": files,
        "FILES_BESIDE_FIRSTMATE": {name: path for name, path in beside.items() if path != files[name]},
        "FORMAT": lockfiles.FORMAT,
        "RECORD_FORMAT": record.FORMAT,
        "MIRRORS": {each.name: mirror_forms(each.name) for each in known},
        "WORKER_VERSION": pid_files.WORKER_VERSION,
        "TRACES": {hook: hook_log.encoded(reason) for hook, reason in reasons.items()},
        **{name: getattr(turns, name) for name in ("WORKING", "IDLE", "MOVING", "JOB", "MOVABLE")},
        "META": state_dir.META,
        "STATUS": state_dir.STATUS,
        "SHOWN": SHOWN,
        "STATE_FOLDERS": user_folders.STATE_FOLDERS,
        "LATE_NAMES": state_dir.LATE_NAMES,
        "INDEX": index.FOLDER,
        "INDEX_COMPLETE": index.COMPLETE,
        "INDEX_FREE": index.FREE,
        "SEARCHED_ENTRIES": nested.SEARCHED_ENTRIES,
        "SEARCHED_LEVELS": nested.SEARCHED_LEVELS,
        "SHARING": sharing.VERBS,
        "SHARING_IF_FORCED": sharing.VERBS_IF_FORCED,
        "FORCING_OPTIONS": tuple(dict.fromkeys(" ".join(sharing.FORCING_OPTIONS.values()).split())),
        "GIT_LOCATIONS": program_rules.GIT_LOCATIONS,
        "VENV_VARIABLE": effects.VENV_VARIABLE,
        "VENVS": installs.VENVS,
        "INSTALLED_IN": installs.INSTALLED_IN,
        "NODE_MODULES": installs.NODE_MODULES,
        "NODE_INSTALLS": tuple(installs.NODE_INSTALLS.split()),
    }


def write():
    lines = [
        f"{name}{f': {TYPES[name]}' if name in TYPES else ''} = {value!r}\n" for name, value in constants().items()
    ]
    PATH.write_text(HEADER + "".join(lines))
    subprocess.run([sys.executable, "-m", "ruff", "format", "-q", PATH], check=True)


if __name__ == "__main__":
    write()
