"""Which modules a process loads."""

import json
import sys

from fmlock.system.own_command import BOOTSTRAP, PACKAGE_PARENT

LIST_NEW_MODULES_AT_EXIT = """
import posix, sys
bare, leave = set(sys.modules), posix._exit
posix._exit = lambda status: (posix.write(2, b"\\n" + " ".join(set(sys.modules) - bare).encode()), leave(status))
"""


def imported(session, *arguments, through=(), env=None, **payload):
    """What a process that is started as a registered hook imports, beyond a bare interpreter's own modules."""
    command = (sys.executable, "-EPS", "-c", LIST_NEW_MODULES_AT_EXIT + BOOTSTRAP, PACKAGE_PARENT, *arguments)
    stdin = json.dumps({"session_id": session.session, **payload})
    env = {"FMLOCK_PROCESS_TABLE": None, **(env or {})}  # not psutil, even with --psutil
    result = session.run(*through, *command, stdin=stdin, env=env)
    assert result.status in (0, 1, 2, 3), result
    return set(result.err.splitlines()[-1].split())
