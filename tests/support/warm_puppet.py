"""A puppet that has fmlock loaded, and forks to run it or another puppet. Linux only.

Importing is nine tenths of what a short fmlock process costs, and the suite starts thousands. A fork is still a
process of its own, with the name, arguments, variables and streams that it was asked for. It cannot show a fault in
importing, so `bin/test --cold`, which CI runs, starts every process afresh.

    warm_puppet.py CHECKOUT PADDING      PADDING is room for its forks' arguments, and $PADDING for their variables
"""

import ctypes
import gc
import importlib
import itertools
import os
import pkgutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path

sys.path.insert(0, sys.argv[1])

import puppet

import fmlock
from fmlock import launch
from fmlock.install import installation
from fmlock.system import spawn as spawning
from fmlock.system.own_command import own_command

SCRIPT = str(Path(sys.executable).with_name("fmlock"))
# Fields 48 to 51 of /proc/self/stat: where the kernel reads this process's command line and variables from.
BOUNDS = list(map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:49]))
ARGUMENTS, VARIABLES = range(*BOUNDS[:2]), range(*BOUNDS[2:])
# What fmlock or a library imports only when it is needed.
LATE_IMPORTS = ["encodings.utf_16_le", "encodings.utf_8_sig", "portalocker", "prettytable.prettytable", "wcwidth"]


def block(words):
    return b"\0".join(map(os.fsencode, words))


def assignments(env):
    return [f"{name}={value}" for name, value in env.items()]


def take_on(request, interpreter):
    """What starting the program would have done. Of the open files it keeps the streams, and any in `keep`."""
    argv = request["argv"]
    os.environ.clear()
    os.environ.update(request["env"])
    for area, words in (ARGUMENTS, [*interpreter, *argv]), (VARIABLES, assignments(request["env"])):
        ctypes.memmove(area.start, block(words).ljust(len(area), b"\0"), len(area))
    Path("/proc/self/comm").write_bytes(os.fsencode(os.path.basename(argv[0])))
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    for below, above in itertools.pairwise([2, *sorted(request.get("keep", ())), 256]):
        os.closerange(below + 1, above)  # which tells the parent that the program runs


def run_puppet(request):
    take_on(request, [sys.executable, "-IS"])
    puppet.main(spawn)


def run_fmlock(request):
    argv = request["argv"]
    take_on(request, [sys.executable] if argv[0] == SCRIPT else [])
    sys.argv = argv if argv[0] == SCRIPT else ["-c", *argv[len(own_command()) :]]
    streams = (open(number, mode, closefd=False) for number, mode in enumerate("rww"))  # noqa: SIM115
    sys.stdin, sys.stdout, sys.stderr = streams
    sys.stderr.reconfigure(line_buffering=True)
    try:
        launch.main()
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def can_fork(argv, env):
    # These change how Python starts.
    unusual = env.get("LANG") != "C.UTF-8" or any(name.startswith(("PYTHON", "LC_")) for name in env)
    return not unusual and len(block(argv)) < len(ARGUMENTS) // 2 and len(block(assignments(env))) < len(VARIABLES)


def is_fmlock(argv):
    return argv[0] == SCRIPT or argv[: len(own_command())] == own_command()


class ForkingPopen(subprocess.Popen):
    """For the keepers, runners and supervisors that fmlock starts: the child runs fmlock in place of its exec."""

    def __init__(self, argv, **options):
        def become():
            # The parent's files are kept from being collected: their numbers will soon be those of other files.
            inherited, spawning._children = spawning._children, []  # noqa: F841
            gc.freeze()
            run_fmlock({"argv": argv, "env": options["env"], "keep": options["pass_fds"]})

        if "pass_fds" in options and is_fmlock(argv) and can_fork(argv, options["env"]):
            options["preexec_fn"] = become
        super().__init__(argv, **options)


def spawn(request):
    argv, env = request["argv"], request["env"]
    if can_fork(argv, env):
        if is_fmlock(argv):
            return puppet.fork(request, run_fmlock)
        if "PUPPET_SOCKET" in env and argv[0].startswith(os.path.dirname(env["PUPPET_SOCKET"])):
            return puppet.fork(request, run_puppet)
    return puppet.spawn(request)


for module in pkgutil.walk_packages(fmlock.__path__, "fmlock."):
    if module.name not in ("fmlock.__main__", "fmlock.mcp.server"):
        importlib.import_module(module.name)
for name in LATE_IMPORTS:
    importlib.import_module(name)
subprocess.Popen = ForkingPopen
installation.compile_bytecode = list  # it would start a Python to find nothing to do
gc.freeze()
puppet.main(spawn)
