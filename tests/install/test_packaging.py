"""fmlock as users get it: from a wheel, from a git URL, and from a fresh clone. These need a package index."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from fmlock.core.registration import LAUNCHER
from tests.support.firstmate import make_checkout
from tests.support.world import CHECKOUT

pytestmark = [pytest.mark.real, pytest.mark.slow]

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
SHIPPED = ("pyproject.toml", "README.md", ".gitignore", "bin", "fmlock")


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def with_scratch_home(folder):
    """The real environment, for its package index, but none of the user's own files."""
    settings = re.findall(
        r"(?m)^(?:global|install)\.([\w-]+)='(.*)'$", run(sys.executable, "-m", "pip", "config", "list")
    )
    pip = {f"PIP_{name.upper().replace('-', '_')}": value.replace("\\n", " ") for name, value in settings}
    kept = {name: value for name, value in os.environ.items() if not name.endswith(("_HOME", "_DIR"))}
    return {**pip, **kept, "HOME": str(folder)}


def install(environment, *what):
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    run(*PIP, "--python", environment / "bin/python", "install", "--no-compile", *what)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with `source`, a repository of the files as they are now, and `env`, which has its wheel installed."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "packaging"
    source = folder / "source"
    with FileLock(f"{folder}.lock"):
        if not (folder / "env/bin/fmlock").exists():
            shutil.rmtree(folder, ignore_errors=True)
            source.mkdir(parents=True)
            run("cp", "-R", *(CHECKOUT / name for name in SHIPPED), source)
            git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
            for step in (("init",), ("add", "-A"), ("commit", "-m", "Start")):
                run(*git, *step, env={"PATH": os.environ["PATH"]})
            run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source)
            install(folder / "env", *folder.glob("*.whl"))
    return folder


def packages(environment):
    (folder,) = environment.glob("lib/python*/site-packages")
    return folder


def registered(world, session, event, **payload):
    """The results of the hooks in Claude's settings for this event."""
    group = json.loads((world.home / ".claude/settings.local.json").read_text())["hooks"][event][0]
    stdin = json.dumps({"session_id": session.session, "cwd": str(world.home), **payload})
    return [session.run("sh", "-c", hook["command"], stdin=stdin) for hook in group["hooks"]]


def assert_hooks_work(world, installed_in):
    assert str(CHECKOUT) not in (text := (world.user / LAUNCHER).read_text())
    assert str(installed_in) in text
    owner, reader = world.claude(), world.claude()
    assert "this session owns" in registered(world, owner, "SessionStart", source="startup")[0].context
    (answer,) = registered(world, reader, "PreToolUse", tool_name="Bash", tool_input={"command": "rm a"})
    assert answer.decision == "deny" and f"pid {owner.pid}" in answer.reason


def test_a_wheel_has_all_that_the_hooks_and_plugins_need(built, world):
    agents = ("--agent=claude", "--agent=opencode", "--agent=pi")
    done = world.terminal.run(built / "env/bin/fmlock", "init", *agents, "--mcp")
    assert done.status == 0 and "fmlock[mcp]" in done.out
    package = packages(built / "env") / "fmlock"
    assert (package / "py.typed").exists()
    assert list(package.glob("hooks/__pycache__/pre_tool.*.pyc"))
    assert "class Conversation" in (world.home / ".pi/extensions/fmlock.js").read_text()
    assert_hooks_work(world, built / "env")


def test_a_wheel_has_the_scripts_for_firstmate(built, world):
    make_checkout(world, world.home)
    assert world.terminal.run(built / "env/bin/fmlock", "init", "--firstmate").status == 0
    assert str(built / "env") in (world.home / "bin/fm-lock.sh").read_text()
    assert "lock acquired" in world.claude().run("bin/fm-lock.sh").out


def test_a_git_url_installs(built, world, tmp_path):
    install(tmp_path / "env", f"git+{(built / 'source').as_uri()}")
    assert world.terminal.run(tmp_path / "env/bin/fmlock", "init").status == 0
    assert_hooks_work(world, tmp_path / "env")


def test_a_fresh_clone_makes_its_own_environment(built, world, tmp_path):
    clone = tmp_path / "a clone"
    run("git", "clone", built / "source", clone)
    env = {**with_scratch_home(world.user), "FMLOCK_PYTHON": sys.executable}
    run(clone / "bin/fmlock", "init", world.home, env=env)
    assert run("git", "-C", clone, "status", "--porcelain") == ""
    assert_hooks_work(world, clone / ".venv")
    assert not {"mcp", "cryptography"} & set(os.listdir(packages(clone / ".venv")))

    assert "fmlock[mcp]" not in run(clone / "bin/fmlock", "init", world.home, "--mcp", env=env)
    assert run(clone / "bin/fmlock", "mcp", env=env) == ""  # it serves until its input ends


def test_no_stop_hook_of_a_half_removed_installation_blocks(built, world, tmp_path):
    environment = Path(shutil.copytree(built / "env", tmp_path / "env", symlinks=True))
    assert world.terminal.run(environment / "bin/python", "-m", "fmlock", "init").status == 0
    owner, reader = world.owner(), world.claude()
    assert owner.fmlock("run", "--", "sleep", "600").status == 0
    for name in (
        "portalocker",
        "fmlock/state/activity.py",
        "fmlock/hooks/entry.py",
        "fmlock/launch.py",
        "fmlock",
    ):
        (packages(environment) / name).rename(tmp_path / "aside")
        for result in registered_quietly(world, owner):
            assert result.startswith("status=") and not result.startswith("status=2"), (name, result)
            is_gone = name in ("fmlock/launch.py", "fmlock")
            assert result.startswith("status=0") if is_gone else re.search("No module named|cannot import", result), (
                name
            )
        call = {"tool_name": "Bash", "tool_input": {"command": "touch a"}}
        (repair,) = registered(world, reader, "PreToolUse", **call | {"tool_input": {"command": "fmlock init"}})
        (write,) = registered(world, reader, "PreToolUse", **call)
        assert write.status == 2 or write.decision == "deny", (name, write)
        assert repair.silent or "read-only" in repair.reason, (name, repair)
        (tmp_path / "aside").rename(packages(environment) / name)


def registered_quietly(world, session):
    """Each Stop hook's status and last line."""
    (group,) = json.loads((world.home / ".claude/settings.local.json").read_text())["hooks"]["Stop"]
    script = 'said=$("$@" 2>&1); echo "status=$? $(echo "$said" | tail -n 1)"'
    stdin = json.dumps({"session_id": session.session})
    return [
        session.run("sh", "-c", script, "sh", "sh", "-c", hook["command"], stdin=stdin).out for hook in group["hooks"]
    ]
