"""How this installation of fmlock is started: by a registered hook, by itself, and by a person."""

import os
import sys
from collections.abc import Mapping, Sequence

from fmlock.system import quoting

# `-c` rather than a script: Python exits 2 when a script is missing, and a harness reads 2 as "block".
# Registrations on users' disks contain this line, so `fmlock.launch.main` must stay where it is.
BOOTSTRAP = "import sys;sys.path.append(sys.argv.pop(1));from fmlock.launch import main;main()"
# In the environment of a user's command and its descendants: how they are found once no supervisor is above them.
MARK = "FMLOCK_COMMAND_ID"
PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def own_command(*arguments: str) -> list[str]:
    """The argv of `fmlock ARGUMENTS`. It ignores PYTHON* variables, the working directory and `site`."""
    return [sys.executable, "-EPS", "-c", BOOTSTRAP, PACKAGE_PARENT, *arguments]


def interpreter() -> str:
    """The path of the real Python interpreter.

    On Windows a virtual environment's python.exe only launches it, as another process.
    """
    return getattr(sys, "_base_executable", sys.executable) if sys.platform == "win32" else sys.executable


def own_process(arguments: Sequence[str], environ: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The argv and environment that run `fmlock ARGUMENTS` in the very process that is started, whose pid we record.

    The variable tells the interpreter its virtual environment, as in `multiprocessing`. No child inherits it.
    """
    program, *rest = own_command(*arguments)
    if interpreter() != program:
        return [interpreter(), *rest], {**environ, "__PYVENV_LAUNCHER__": program}
    return [program, *rest], dict(environ)


def typed_command(environ: Mapping[str, str]) -> str:
    """What to type in a shell with this environment to run fmlock."""
    name = "fmlock.exe" if sys.platform == "win32" else "fmlock"
    folders = environ.get("PATH", "").split(os.pathsep)
    if any(os.path.isfile(os.path.join(folder, name)) for folder in folders if folder):
        return "fmlock"
    script = os.path.join(os.path.dirname(sys.executable), name)
    return quoting.command([script] if os.path.isfile(script) else [sys.executable, "-P", "-m", "fmlock"])
