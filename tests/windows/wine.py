"""The Wine rig: a Windows Python with this checkout in a virtual environment, cached under .cache/wine.

Wine runs only in throw-away namespaces, with no network and a scratch prefix. Its quirks are handled here, never in
fmlock or its tests.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.live import namespaces

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = CHECKOUT / ".cache" / "wine"
TEMPLATE, SCRATCH = CACHE / "prefix", namespaces.ROOT / "prefix"
PYTHON, VENV = CACHE / "python", CACHE / "venv"
PACKAGES = VENV / "Lib" / "site-packages"
VERSION = "3.11"  # from 3.12, platform.node() asks WMI, which crashes Wine 8
SECONDS = 1200
PIP = [sys.executable, "-I", "-m", "pip", "--quiet", "--disable-pip-version-check"]
PYTEST = ["-m", "pytest", "-o", "addopts=", "--confcutdir=tests/windows", "-p", "no:cacheprovider", "-rfEs"]
PYTEST += ["-n", "2", "--dist", "loadfile"]
# Wine's cmd.exe expands the result of an expansion again, which Windows's does not.
PYTEST += ["--deselect", "tests/windows/test_tasks.py::test_a_batch_file_gets_a_percent_sign_as_text"]

# Wheels that are written in Rust import this library, which Wine 8 lacks.
RANDOM_BYTES = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
# Wine 8 does not answer the system call behind psutil's exe().
EXECUTABLE = """

@memoize_when_activated
def _executable(self):
    import ctypes

    kernel, name, size = ctypes.WinDLL("kernel32"), ctypes.create_unicode_buffer(1024), ctypes.c_ulong(1024)
    handle = kernel.OpenProcess(0x1000, False, self.pid)
    found = handle and kernel.QueryFullProcessImageNameW(handle, 0, name, ctypes.byref(size))
    kernel.CloseHandle(handle)
    if not found:
        raise NoSuchProcess(self.pid)
    return name.value


Process.exe = _executable
"""


def run(*argv):
    subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, timeout=SECONDS)


def isolated(*arguments):
    """Runs this module's `inside` in namespaces, whose end takes every Wine process along."""
    argv = [sys.executable, "-m", "tests.windows.wine", "--inside", *arguments]
    environ = {"PATH": namespaces.search_path(), "HOME": str(namespaces.ROOT), "LANG": "C.UTF-8", "WINEDEBUG": "-all"}
    # No Mono and no Gecko. Wine's own C runtime reports a contended lock as errno 0, so Python's is used.
    environ["WINEDLLOVERRIDES"] = "mscoree,mshtml,winemenubuilder.exe=;ucrtbase=n,b"
    # Through a pipe: Python does not start on every kind of Linux stream that Wine would hand it, such as a file.
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    rig = subprocess.Popen(namespaces.command(argv, [CHECKOUT]), env=environ, **streams)
    with rig, subprocess.Popen(["cat"], stdin=rig.stdout):
        try:
            return rig.wait(SECONDS)
        finally:
            rig.kill()


def fetch():
    """All that needs the network, with Linux's tools."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    source = ["--platform", "win-64", "--override-channels", "--channel", "conda-forge"]
    root = ["--root-prefix", CACHE.parent / "micromamba"]
    run("micromamba", "create", "--yes", "--quiet", *root, "--prefix", PYTHON, *source, f"python={VERSION}")
    # Linked on Linux, pip has landed in lib/, which Wine could take for Lib/.
    for package in (PYTHON / "lib").glob("python*/site-packages/*"):
        shutil.move(package, PYTHON / "Lib" / "site-packages")
    shutil.rmtree(PYTHON / "lib", ignore_errors=True)
    target = ["--target", PACKAGES, "--platform", "win_amd64", "--python-version", VERSION, "--only-binary=:all:"]
    # pip reads environment markers as on Linux, and would leave out what only Windows needs.
    needed = [each.removesuffix("; sys_platform == 'win32'") for each in project["dependencies"]]
    run(*PIP, "install", *target, *needed, "pytest-xdist", "colorama")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", CACHE, CHECKOUT)
    run(sys.executable, "-I", "-m", "compileall", "-qq", "-j0", "-l", PYTHON / "Lib")
    with (PACKAGES / "psutil" / "_pswindows.py").open("a") as module:
        module.write(EXECUTABLE)
    (exports := CACHE / "bcryptprimitives.def").write_text(RANDOM_BYTES)
    run("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", exports.with_suffix(".dll"), exports)


def install():
    os.environ["WINEPREFIX"] = str(TEMPLATE)
    run("wine", "wineboot", "--init")
    run("wine", "winecfg", "-v", "win10")
    shutil.copy(CACHE / "bcryptprimitives.dll", TEMPLATE / "drive_c" / "windows" / "system32")
    for folder in (PYTHON, VENV):
        (TEMPLATE / "drive_c" / folder.name).symlink_to(folder)
    run("wine", r"C:\python\python.exe", "-m", "venv", "--without-pip", r"C:\venv")
    # Only Windows's pip makes fmlock.exe. The package itself is then the checkout's, as it is at each run.
    pip = [r"C:\venv\Scripts\python.exe", r"C:\python\Lib\site-packages\pip", *PIP[4:]]
    (wheel,) = CACHE.glob("*.whl")
    run("wine", *pip, "install", "--no-index", "--no-deps", "--no-compile", f"Z:{wheel}")
    shutil.rmtree(PACKAGES / "fmlock")
    (PACKAGES / "fmlock").symlink_to(CHECKOUT / "fmlock")
    run("wineserver", "--wait")  # it writes the registry as it ends


def run_python(arguments):
    os.environ["WINEPREFIX"] = str(SCRATCH)
    shutil.copytree(TEMPLATE, SCRATCH, symlinks=True, ignore=shutil.ignore_patterns("windows"))
    (SCRATCH / "drive_c" / "windows").symlink_to(TEMPLATE / "drive_c" / "windows")
    return subprocess.call(["wine", r"C:\venv\Scripts\python.exe", "-u", *arguments])


def set_up():
    if missing := [name for name in ("wine", "ld", "micromamba", "unshare", "ip") if not shutil.which(name)]:
        sys.exit(f"bin/wine: needs {', '.join(missing)} on PATH.")
    CACHE.parent.mkdir(exist_ok=True)
    with CACHE.with_suffix(".lock").open("a") as mutex:
        fcntl.flock(mutex, fcntl.LOCK_EX)
        recipe = Path(__file__).read_bytes() + (CHECKOUT / "pyproject.toml").read_bytes() + bytes(CHECKOUT)
        if (ready := CACHE / f"ready-{hashlib.sha256(recipe).hexdigest()[:12]}").exists():
            return
        print(f"bin/wine: setting up {CACHE} (first run only)", flush=True)
        shutil.rmtree(CACHE, ignore_errors=True)
        fetch()
        if isolated("--install"):
            sys.exit("bin/wine: could not install fmlock under Wine.")
        ready.touch()


def main(arguments):
    if arguments == ["--inside", "--install"]:
        return install()
    if arguments[:1] == ["--inside"]:
        return run_python(arguments[1:])
    set_up()
    if arguments[:1] == ["--python"]:
        return isolated(*arguments[1:])
    named = any(word.startswith("tests/") for word in arguments)
    return isolated(*PYTEST, *arguments, *([] if named else ["tests/windows"]))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bin/wine: {error}")
