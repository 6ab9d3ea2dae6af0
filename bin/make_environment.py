"""Make a virtual environment with this checkout installed in it: make_environment.py DIR EXTRAS."""

import fcntl
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def build(target: Path, extras: str) -> None:
    target.mkdir(parents=True, exist_ok=True)
    with (target / "building").open("a") as mutex:
        # Hooks start together, and the second must not install over the first.
        fcntl.flock(mutex, fcntl.LOCK_EX)
        python, ready = target / "bin/python", target / "ready"
        changed = (CHECKOUT / "pyproject.toml").stat().st_mtime
        if python.exists() and ready.exists() and ready.stat().st_mtime >= changed:
            return
        print(f"fmlock: setting up {target} (first run only)", flush=True)
        if not (python.exists() and ready.exists()):
            for link in target.glob("bin/python*"):
                link.unlink()
            subprocess.run([sys.executable, "-I", "-m", "venv", target], check=True)
        install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable"]
        subprocess.run([python, "-I", *install, f".[{extras}]" if extras else "."], cwd=CHECKOUT, check=True)
        # pip compiles no editable package, and a hook that cannot write its cache would compile at every call.
        subprocess.run([python, "-I", "-m", "compileall", "-q", CHECKOUT / "fmlock"], check=False)
        ready.touch()


if __name__ == "__main__":
    try:
        build(Path(sys.argv[1]), sys.argv[2])
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"fmlock: could not set up {sys.argv[1]}: {error}")
