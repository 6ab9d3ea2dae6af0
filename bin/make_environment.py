"""Make a virtual environment with this checkout installed in it: make_environment.py DIR EXTRAS."""

import fcntl
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PINS = CHECKOUT / "requirements-dev.txt"  # for the `dev` extra alone: users get the newest
PIP = ["-I", "-m", "pip", "--quiet", "--disable-pip-version-check"]
# Large, and never imported by fmlock or its tests.
TOOLS = "/site-packages/(pip|mypy|mypyc)/"


def create(target: Path, pins: list[str]) -> None:
    """With a recent pip, if this Python's own can fetch it: it is up to three times as fast as a bundled one."""
    venv = [sys.executable, "-I", "-m", "venv", target]
    subprocess.run([*venv, "--without-pip"], check=True)
    fetch = [sys.executable, *PIP, "--python", target / "bin/python", "install", "--no-compile", "--retries=0", "pip"]
    if subprocess.run([*fetch, *pins], capture_output=True).returncode:
        subprocess.run(venv, check=True)


def build(target: Path, extras: str) -> None:
    target.mkdir(parents=True, exist_ok=True)
    with (target / "building").open("a") as mutex:
        # Hooks start together, and the second must not install over the first.
        fcntl.flock(mutex, fcntl.LOCK_EX)
        python, ready = target / "bin/python", target / "ready"
        changed, pins = (CHECKOUT / "pyproject.toml").stat().st_mtime, []
        if extras == "dev":
            changed, pins = max(changed, PINS.stat().st_mtime), [f"--constraint={PINS}"]
        is_current = python.exists() and ready.exists() and ready.stat().st_mtime >= changed
        has_mcp = any(target.glob("lib/python*/site-packages/mcp-*.dist-info"))
        if is_current and (has_mcp or extras != "mcp"):
            return
        extras = extras or "mcp" * has_mcp  # a registered server runs from here, so it is kept up to date
        print(
            f"fmlock: {'adding the MCP SDK to' if is_current else 'setting up'} {target} (first run only)", flush=True
        )
        if not (python.exists() and ready.exists()):
            for link in target.glob("bin/python*"):
                link.unlink()
            create(target, pins)
        # An older wheel is better than a build: the newest `cryptography` has none for Intel Macs, and needs Rust.
        install = [*PIP, "install", "--no-compile", "--prefer-binary", *pins, "--editable"]
        subprocess.run([python, *install, f".[{extras}]" if extras else "."], cwd=CHECKOUT, check=True)
        # A hook that cannot write its cache would compile at every call. pip would use one core, and skip the checkout.
        sources = [CHECKOUT / "fmlock", target / "lib"]
        subprocess.run([python, "-I", "-m", "compileall", "-qq", "-j0", "-x", TOOLS, *sources], check=False)
        ready.touch()


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), sys.argv[2])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"fmlock: could not set up {sys.argv[1]}: {error}")
