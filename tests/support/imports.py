"""Which modules a process loads."""

import json
import sys

from fmlock.system.own_command import BOOTSTRAP, PACKAGE_PARENT

LIST_NEW_MODULES_AT_EXIT = """
import posix, sys
bare, leave = set(sys.modules), posix._exit
posix._exit = lambda status: (posix.write(2, " ".join(set(sys.modules) - bare).encode()), leave(status))
"""


def imported(session, *arguments, **payload):
    """What a process that is started as a registered hook imports, beyond a bare interpreter's own modules."""
    command = (sys.executable, "-EPS", "-c", LIST_NEW_MODULES_AT_EXIT + BOOTSTRAP, PACKAGE_PARENT, *arguments)
    stdin = json.dumps({"session_id": session.session, **payload})
    result = session.run(*command, stdin=stdin, env={"FMLOCK_PROCESS_TABLE": None})  # not psutil, even with --psutil
    assert result.status == 0, result
    return set(result.err.split())
