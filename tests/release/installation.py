"""An environment with fmlock in it, made without pip, whose package can be swapped under running processes."""

import compileall
import shutil
import subprocess
import sysconfig
import venv
from pathlib import Path

# The commit of each released format, oldest first.
RELEASES = FIRST, SECOND = "6e1a1335526b47901fa47041015cd179ef2b3999", "2bb3fca5db41d87c1a48e9c29529a477edb6e36c"
CURRENT = "current"
CHECKOUT = Path(__file__).resolve().parents[2]

# Each build is made to record the processes that load it.
_STAMP = """
with open(__path__[0] + ".starts", "a") as _starts:
    _starts.write(f"{{__import__('posix').getpid()}} {build}\\n")
"""
# The release's script. `git pull` does not rewrite it.
_SCRIPT = "import sys; from fmlock.launch import main; sys.exit(main())"


def unpack(release, folder, *paths):
    """Puts these paths of a released commit in `folder`."""
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", release, *paths], capture_output=True)
    assert archive.returncode == 0, (
        f"these tests need the released commit {release} in this repository's history; "
        f"in a shallow clone, run `git fetch --unshallow`. Git said: {archive.stderr.decode().strip()}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def build(folder):
    """Puts each release's package and the checkout's, compiled, at `folder/BUILD/fmlock`."""
    for release in RELEASES:
        unpack(release, folder / release, "fmlock")
    shutil.copytree(CHECKOUT / "fmlock", folder / CURRENT / "fmlock", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (*RELEASES, CURRENT):
        with (folder / name / "fmlock/__init__.py").open("a") as file:
            file.write(_STAMP.format(build=name))
        assert compileall.compile_dir(folder / name, quiet=1)


def _sources(package):
    return [path for path in package.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]


def _content(package):
    return {path.relative_to(package): path.read_bytes() for path in _sources(package)}


class Installation:
    def __init__(self, root, builds, name):
        self._builds = builds
        venv.create(root, symlinks=True)
        (self.packages,) = root.glob("lib/python*/site-packages")
        self.python, self.script = root / "bin/python", root / "bin/fmlock"
        # Python reads no .pth file in a folder that is named like this, so the editable checkout stays out of sight.
        libraries = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
        (self.packages / "libraries.pth").write_text("\n".join(libraries))
        self.script.write_text(f"#!/bin/sh\nexec '{self.python}' -EP -c '{_SCRIPT}' \"$@\"\n")
        self.script.chmod(0o755)
        self._install(name)

    def _install(self, name):
        package, source = self.packages / "fmlock", self._builds / name / "fmlock"
        for path in _sources(package):  # old bytecode stays behind, as after `git pull`
            path.unlink()
        shutil.copytree(source, package, dirs_exist_ok=True)
        assert _content(package) == _content(source)
        self.name = name

    def upgrade(self):
        self._install(CURRENT)

    def build_of(self, pid):
        """Which build that process has loaded from here, if any."""
        starts = self.packages / "fmlock.starts"
        lines = starts.read_text().splitlines() if starts.exists() else []
        return dict(line.split() for line in lines).get(str(pid))

    def start(self, caller, *arguments, **options):
        return caller.start(self.script, *arguments, **options)

    def run(self, caller, *arguments, **options):
        process = self.start(caller, *arguments, **options)
        result = process.result()
        assert self.build_of(process.pid) == self.name, result
        return result

    def json(self, caller, *arguments):
        """The report of a command that must succeed. Its input is empty, so any question makes it fail."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        result = self.run(caller, *arguments[:end], "--json", *arguments[end:])
        assert result.status == 0, result
        return result.json
