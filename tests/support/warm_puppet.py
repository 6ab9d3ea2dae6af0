"""A puppet that has fmlock loaded, and forks to run it or another puppet. Linux only.

Importing is nine tenths of what a short fmlock process costs, and the suite starts thousands. A fork is still a
process of its own, with the name, arguments, variables and streams that it was asked for. It cannot show a fault in
importing, so `bin/test --cold`, which CI runs, starts every process afresh.

    warm_puppet.py CHECKOUT PADDING      PADDING is room for the arguments of its forks
"""

import ctypes
import gc
import importlib
import os
import pkgutil
import signal
import sys
import traceback
from pathlib import Path

sys.path.insert(0, sys.argv[1])

import puppet

import fmlock
from fmlock import launch
from fmlock.core import structured
from fmlock.system.own_command import own_command

SCRIPT = str(Path(sys.executable).with_name("fmlock"))
# Fields 48 and 49 of /proc/self/stat: where the kernel reads this process's command line from.
START, END = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:47])


def take_on(request, interpreter):
    """What starting the program would have done."""
    argv = request["argv"]
    line = b"\0".join(map(os.fsencode, [*interpreter, *argv]))
    ctypes.memmove(START, line.ljust(END - START, b"\0"), END - START)
    Path("/proc/self/comm").write_bytes(os.fsencode(os.path.basename(argv[0])))
    os.environ.clear()
    os.environ.update(request["env"])
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    os.closerange(3, 256)  # which tells the parent that the program runs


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


def spawn(request):
    argv, env = request["argv"], request["env"]
    # These change how Python starts.
    unusual = env.get("LANG") != "C.UTF-8" or any(name.startswith(("PYTHON", "LC_")) for name in env)
    if not unusual and len(os.fsencode(" ".join(argv))) < (END - START) // 2:
        if argv[0] == SCRIPT or argv[: len(own_command())] == own_command():
            return puppet.fork(request, run_fmlock)
        if "PUPPET_SOCKET" in env and argv[0].startswith(os.path.dirname(env["PUPPET_SOCKET"])):
            return puppet.fork(request, run_puppet)
    return puppet.spawn(request)


for module in pkgutil.walk_packages(fmlock.__path__, "fmlock."):
    if module.name not in ("fmlock.__main__", "fmlock.mcp.server"):
        importlib.import_module(module.name)
structured.dumps({})
gc.freeze()
puppet.main(spawn)
