"""The pinned agent CLIs, installed from npm on demand."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import attrs
from filelock import FileLock

CACHE = Path(__file__).resolve().parents[2] / ".cache" / "harnesses"


class Unavailable(Exception):
    """Something that a live test needs is not there."""


@attrs.frozen
class Pin:
    name: str
    package: str
    version: str

    def __str__(self):
        return f"{self.name} {self.version}"

    @property
    def prefix(self):
        return CACHE / f"{self.name}-{self.version}"

    @property
    def program(self):
        return self.prefix / "node_modules" / ".bin" / self.name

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
            self._run(problem, [npm, "install", "--no-audit", "--ignore-scripts", "--prefix", staged, spec])
            # An install script may start the CLI, so it gets no more of this machine than a test does.
            self._run_apart(problem, [npm, "rebuild", "--offline", "--prefix", staged, self.package])
            shutil.rmtree(self.prefix, ignore_errors=True)
            staged.rename(self.prefix)

    def _verify(self):
        advice = f"Delete {self.prefix} and see that npm may run the install script of {self.package}"
        said = self._run_apart(f"does not run. {advice}", [self.program, "--version"])
        if self.version not in re.findall(r"\d+\.\d+\.\d+\S*", said):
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
        Pin("gemini", "@google/gemini-cli", "0.72.0"),
        Pin("opencode", "opencode-ai", "1.19.5"),
        Pin("pi", "@mariozechner/pi-coding-agent", "0.73.1"),
    )
}
