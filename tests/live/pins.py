"""The pinned agent CLIs, installed from npm on demand."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import attrs
from filelock import FileLock

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "harnesses"
# A pin's dependencies are those of this day, so that a later release of one changes no test. No pin may be newer.
AS_OF = "2026-12-25"


class Unavailable(Exception):
    """Something that a live test needs is not there."""


@attrs.frozen
class Pin:
    name: str
    package: str
    version: str
    node: str = ""  # the version of Node that it gets from conda-forge, if Debian's is too old for it

    def __str__(self):
        return f"{self.name} {self.version}"

    @property
    def prefix(self):
        return CACHE / f"{self.name}-{self.version}"

    @property
    def program(self):
        return self.prefix / ("bin" if self.node else "node_modules/.bin") / self.name

    def ensure(self):
        """Install the CLI unless it is there, and see that it runs and is this version."""
        CACHE.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.prefix}.lock"):
            if not self.program.exists():
                self._install()
        self._verify()

    def _install(self):
        npm = shutil.which("npm")
        if not npm:
            raise Unavailable(f"{self} is missing, and there is no npm to install it")
        # Moved into place when complete, so an interrupted install is never taken for a finished one.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            staged = Path(scratch, "prefix")
            spec = f"{self.package}@{self.version}"
            problem = "could not be installed"
            options = ["--no-audit", "--ignore-scripts", "--prefix", staged]
            self._run(problem, [npm, "install", *options, spec, f"--before={AS_OF}"])
            # An install script may start the CLI, so it gets no more of this machine than a test does.
            self._run_apart(problem, [npm, "rebuild", "--offline", "--prefix", staged, self.package])
            if self.node:
                self._add_node(staged, scratch)
            shutil.rmtree(self.prefix, ignore_errors=True)
            staged.rename(self.prefix)

    def _add_node(self, staged, scratch):
        """For this CLI alone: the others, and its own commands, keep the Node on PATH."""
        micromamba = shutil.which("micromamba")
        if not micromamba:
            raise Unavailable(f"{self} needs Node {self.node}, and there is no micromamba to fetch it")
        places = ["--root-prefix", Path(scratch, "micromamba"), "--prefix", staged / "node"]
        source = ["--override-channels", "--channel", "conda-forge", f"nodejs={self.node}"]
        self._run(f"could not get Node {self.node}", [micromamba, "create", "--yes", "--quiet", *places, *source])
        launcher = staged / self.program.relative_to(self.prefix)
        launcher.parent.mkdir()
        script = f'"$top/node_modules/.bin/{self.name}"'
        launcher.write_text(f'#!/bin/sh\ntop=${{0%/bin/*}}\nexec "$top/node/bin/node" {script} "$@"\n')
        launcher.chmod(0o755)

    def _verify(self):
        advice = f"Delete {self.prefix} and see that npm may run the install script of {self.package}"
        said = self._run_apart(f"does not run. {advice}", [self.program, "--version"])
        if self.version not in re.findall(r"\d+\.\d+\.\d+(?:\S*\w)?", said):
            raise Unavailable(f"{self} is pinned, but it reports {said.strip()!r}. Delete {self.prefix}")

    def _run_apart(self, problem, argv):
        node = Path(shutil.which("node") or "/usr/bin/node")
        with tempfile.TemporaryDirectory() as home:
            env = {"HOME": home, "TMPDIR": home, "PATH": f"{node.parent}:/usr/bin:/bin"}
            return self._run(problem, argv, env=env, cwd=home, start_new_session=True)

    def _run(self, problem, argv, **options):
        try:
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900, **options
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unavailable(f"{self} {problem}: {error}") from None
        if done.returncode:
            raise Unavailable(f"{self} {problem}:\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr


PINS = {
    pin.name: pin
    for pin in (
        Pin("claude", "@anthropic-ai/claude-code", "2.1.358"),
        Pin("codex", "@openai/codex", "0.177.3"),
        Pin("copilot", "@github/copilot", "1.0.102"),
        Pin("gemini", "@google/gemini-cli", "0.72.0"),
        Pin("opencode", "opencode-ai", "1.19.5"),
        Pin("pi", "@earendil-works/pi-coding-agent", "1.10.0", node="22.22.3"),
    )
}
