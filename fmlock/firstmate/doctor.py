"""`doctor`'s check that `init --firstmate` is still in effect, since git may have undone part of it."""

import os
import shlex
from collections.abc import Iterator

from fmlock.core.findings import OK, PROBLEM, WARNING, Finding
from fmlock.core.identity import Caller
from fmlock.firstmate import layout
from fmlock.firstmate.install import is_set_up
from fmlock.firstmate.scripts import Scripts, ours
from fmlock.home import Home
from fmlock.home.locate import own_state

SUBJECT = "firstmate"


def check(home: Home, caller: Caller) -> Iterator[Finding]:
    """Findings on a firstmate checkout's set-up, and on an update that the set-up blocks. Elsewhere, nothing."""
    scripts, project = Scripts(home.system, home.path), shlex.quote(home.path)
    init = f"fmlock init {project} --firstmate"
    if not os.path.isfile(scripts.path("fm-session-start.sh")):
        return
    if not is_set_up(home):
        if not home.shares_state:
            yield Finding(PROBLEM, SUBJECT, "its scripts and fmlock keep two separate locks", f"Run `{init}`.")
        return
    if unfit := scripts.why_unfit():
        yield Finding(PROBLEM, SUBJECT, *unfit)
    elif faults := list(_faults(home, scripts)):
        yield Finding(PROBLEM, SUBJECT, f"the set-up no longer stands: {'; '.join(faults)}", f"Run `{init}`.")
    else:
        yield Finding(OK, SUBJECT, "the set-up stands: its scripts ask fmlock, and share one state directory")
    if blocked := [path for path in scripts.changed_upstream() if scripts.is_installed(os.path.basename(path))]:
        fact = f"its update changes {', '.join(blocked)}, and git will not overwrite fmlock's"
        update = f"git -C {project} checkout {shlex.join(blocked)} && git -C {project} pull --ff-only; {init}"
        yield Finding(WARNING, SUBJECT, fact, f"Update with `{update}`.")


def _faults(home: Home, scripts: Scripts) -> Iterator[str]:
    """A description of each part of the set-up that is missing or outdated."""
    hidden = scripts.hidden()
    for name in layout.SCRIPTS:
        if not scripts.is_installed(name):
            yield f"bin/{name} is not fmlock's"
        elif scripts.text(name) != ours(name):
            yield f"bin/{name} is from another version or installation of fmlock"
        elif not hidden.get(name, True):
            yield f"git sees bin/{name} as changed, so firstmate does not update itself"
    if os.path.realpath(own_state(home.path).root) != os.path.realpath(os.path.join(home.path, layout.STATE)):
        yield ".fmlock/state is no link to state/"
    if scripts.receipt is None:
        yield f"{layout.RECEIPT} is gone"
