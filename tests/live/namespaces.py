"""Running a command in throw-away PID, mount and network namespaces. Isolation, not a security boundary.

`command()` builds the command line. Run as a script, this file is the namespaces' first process.
"""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path("/home/fmlock-lab")  # Not under /tmp: Codex refuses a home there, and its sandbox opens /tmp up.
UID = 1000
EMPTIED = ("/tmp", "/var/tmp", "/run", "/dev/shm", "/home", "/root", "/etc/claude-code", "/etc/codex")
TOOLS = ("unshare", "setpriv", "ip", "tmux", "git", "node", "bwrap", "socat")
SYSTEM_PATH = ("/usr/bin", "/bin", "/usr/sbin", "/sbin")
MS_BIND, MS_REC = 0x1000, 0x4000


def find_tools():
    """Map each tool's name to its path, or to None."""
    path = os.pathsep.join([os.environ.get("PATH", ""), *SYSTEM_PATH])
    return {name: shutil.which(name, path=path) for name in TOOLS}


def search_path():
    tools = [os.path.dirname(path) for path in find_tools().values() if path]
    return os.pathsep.join(dict.fromkeys([os.path.dirname(sys.executable), *tools, *SYSTEM_PATH]))


def command(argv, keep):
    """The command that runs `argv` inside. The folders in `keep` stay where they are, even under /tmp."""
    interpreter = [sys.prefix, sys.base_prefix, Path(getattr(sys, "_base_executable", sys.executable)).parent]
    tools = [Path(path) for path in find_tools().values() if path]
    keep = [*keep, *interpreter, *(t.parent for t in tools), *(t.resolve().parent for t in tools)]
    plan = {
        "keep": sorted({str(form) for path in keep for form in (path, Path(path).resolve())}),
        "empty": [*EMPTIED, *(home for home in [os.path.expanduser("~")] if home.count("/") > 1)],
    }
    user = ["--user", "--map-root-user"] if os.geteuid() else []
    unshare = ["unshare", *user, "--pid", "--mount", "--net", "--fork", "--mount-proc", "--kill-child"]
    with_the_caller = ["setpriv", "--pdeathsig", "KILL"]  # `unshare` would outlive a run that got SIGTERM.
    return [*with_the_caller, *unshare, sys.executable, "-I", __file__, json.dumps(plan), *map(str, argv)]


def _mount(source, target, kind=None, flags=0):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}: {os.strerror(ctypes.get_errno())}")


def _make_private(empty, keep):
    # Opened first: a descriptor still reaches a folder after its path has been covered.
    kept = {path: os.open(path, os.O_PATH) for path in keep if os.path.isdir(path)}
    for path in empty:
        if os.path.isdir(path):
            _mount("lab", path, b"tmpfs")
    for path, descriptor in kept.items():
        if not (os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(descriptor))):
            os.makedirs(path, exist_ok=True)
            _mount(f"/proc/self/fd/{descriptor}", path, flags=MS_BIND | MS_REC)
    ROOT.mkdir()
    # Some CLIs ask the password file for the home instead of reading HOME.
    users = [f"{name}:x:{uid}:{uid}::{ROOT}/home:/bin/bash\n" for name, uid in (("root", 0), ("lab", UID))]
    (ROOT / "passwd").write_text("".join(users))
    _mount(ROOT / "passwd", "/etc/passwd", flags=MS_BIND)


def _become_init(plan, *argv):
    # A process group spans PID namespaces, so `kill 0` in here would reach whatever started the tests.
    os.setsid()
    folder = os.getcwd()
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    _make_private(**json.loads(plan))
    os.chdir(folder)
    # The CLIs treat root differently, so shed it wherever the kernel allows a user namespace.
    as_user = ["unshare", f"--map-user={UID}", f"--map-group={UID}"]
    if subprocess.run([*as_user, "true"], stderr=subprocess.DEVNULL).returncode:
        as_user = []
    # The shell stays as pid 1 and reaps orphans. When it exits, the kernel ends all that is left.
    os.execv("/bin/sh", ["init", "-c", '"$@"; exit $?', "init", *as_user, *argv])


if __name__ == "__main__":
    _become_init(*sys.argv[1:])
