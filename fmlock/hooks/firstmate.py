"""What the hooks add after `init --firstmate`, where firstmate's own hooks run beside them."""

import os

from fmlock.core.lockfiles import parse_lock
from fmlock.core.values import Snapshot
from fmlock.harnesses.hooks import SESSION_START, Reply
from fmlock.home import FIRSTMATE_RECEIPT, FIRSTMATE_SCRIPTS, notices, store
from fmlock.hooks.call import HookCall
from fmlock.system.own_command import BOOTSTRAP, typed_command

START_UP = "Firstmate's startup has not run for this session as the owner. Run `bin/fm-session-start.sh` first."


def _nudged(call: HookCall) -> str:
    return f"nudged {call.caller.life and call.caller.life.key} {call.caller.session}"


def at_start(call: HookCall, *, nudged: bool) -> Reply:
    """`nudged` says that firstmate's own hook is asking the session to start up."""
    home = call.home
    if nudged:
        notices.is_first_time(home, _nudged(call))
    scripts = (
        home.files.read_part(os.path.join(home.path, "bin", name), 0, 8192, follow=True) for name in FIRSTMATE_SCRIPTS
    )
    if not home.files.exists(os.path.join(home.path, FIRSTMATE_RECEIPT)) or all(
        BOOTSTRAP.encode() in (each or b"") for each in scripts
    ):
        return Reply("")
    repair = f"`{typed_command(call.system.environ)} init --firstmate` repairs that"
    return Reply("", notice=f"fmlock: firstmate's own lock scripts are back in bin/, as after `git reset`. {repair}.")


def for_new_owner(call: HookCall, snapshot: Snapshot) -> Reply:
    """Firstmate starts a session up from its own hook, which on a shared server cannot tell whose it is."""
    home, shared = call.home, call.caller.shared
    completed = parse_lock((home.files.read_part(home.state.firstmate_complete, 0, 32) or b"").decode("latin-1"))
    started = not shared and (call.hook == SESSION_START or completed == snapshot.anchor.pid)
    return Reply("", "" if started or _nudged(call) in store.read(home).told else START_UP)
