"""What the hooks say after `init --firstmate`, where firstmate's own hooks run beside them. Elsewhere, nothing."""

import os

from fmlock.agents.hooks import Reply
from fmlock.core.identity import Caller
from fmlock.core.lockfiles import parse_lock
from fmlock.core.values import Snapshot
from fmlock.firstmate import layout
from fmlock.home import Home
from fmlock.state import notices, store
from fmlock.system.own_command import BOOTSTRAP, typed_command

START_UP = "Firstmate's startup has not run for this session as the owner. Run `bin/fm-session-start.sh` first."


def _nudged(caller: Caller) -> str:
    return f"nudged {caller.life and caller.life.key} {caller.session}"


def at_start(home: Home, caller: Caller, *, nudged: bool) -> Reply:
    """Warn if git has put firstmate's scripts back. `nudged` says that its hook asks the session to start up."""
    if not home.layout.is_beside:
        return Reply("")
    if nudged:
        notices.is_first_time(home, _nudged(caller))
    paths = (os.path.join(home.path, "bin", name) for name in layout.SCRIPTS)
    are_ours = (BOOTSTRAP.encode() in (home.files.read_part(path, 0, 8192, follow=True) or b"") for path in paths)
    if not home.files.exists(os.path.join(home.path, layout.RECEIPT)) or all(are_ours):
        return Reply("")
    repair = f"`{typed_command(home.system.environ)} init --firstmate` repairs that"
    return Reply("", notice=f"fmlock: firstmate's own lock scripts are back in bin/, as after `git reset`. {repair}.")


def for_new_owner(home: Home, caller: Caller, snapshot: Snapshot, *, is_starting: bool) -> Reply:
    """Ask for firstmate's startup unless its own hook sees to that. On a shared server that cannot tell whose it is."""
    if not home.layout.is_beside:
        return Reply("")
    completed = parse_lock((home.files.read_part(home.state.firstmate_complete, 0, 32) or b"").decode("latin-1"))
    started = not caller.shared and (is_starting or completed == snapshot.anchor.pid)
    return Reply("", "" if started or _nudged(caller) in store.read(home).told else START_UP)
