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


def _nudge_key(caller: Caller) -> str:
    """The key of the notice which records that firstmate's hook asked this session to run its startup."""
    return f"nudged {caller.life and caller.life.key} {caller.session}"


def at_start(home: Home, caller: Caller, *, nudged: bool) -> Reply:
    """At session start, warn if git has put firstmate's own scripts back.

    `nudged` says that firstmate's hook asks the session to run its startup, which is recorded so that fmlock does not
    ask again.
    """
    if not home.layout.is_beside:
        return Reply("")
    if nudged:
        notices.is_first_time(home, _nudge_key(caller))
    paths = (os.path.join(home.path, "bin", name) for name in layout.SCRIPTS)
    are_ours = (BOOTSTRAP.encode() in (home.files.read_part(path, 0, 8192, follow=True) or b"") for path in paths)
    if not home.files.exists(os.path.join(home.path, layout.RECEIPT)) or all(are_ours):
        return Reply("")
    repair = f"`{typed_command(home.system.environ)} init --firstmate` repairs that"
    return Reply("", notice=f"fmlock: firstmate's own lock scripts are back in bin/, as after `git reset`. {repair}.")


def for_new_owner(home: Home, caller: Caller, snapshot: Snapshot, *, is_starting: bool) -> Reply:
    """Tell a new owner to run firstmate's startup, unless it has run or firstmate's own hook sees to it.

    On a shared server that hook cannot tell which session it runs for.
    """
    if not home.layout.is_beside:
        return Reply("")
    completed = parse_lock((home.files.read_part(home.state.firstmate_complete, 0, 32) or b"").decode("latin-1"))
    started = not caller.shared and (is_starting or completed == snapshot.anchor.pid)
    return Reply("", "" if started or _nudge_key(caller) in store.read(home).told else START_UP)
