"""The per-user launcher, through the registrations that `init` writes: with its installation, and without."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from fmlock.core.registration import LAUNCHER
from fmlock.system.own_command import PACKAGE_PARENT
from tests.install.project import ALL, LOCAL, Project

STOPS = ("turn-end", "auto-arm")
REPAIRS = [
    "fmlock init",
    "fmlock init --repair 2>&1",
    "/opt/new/bin/fmlock init /src/shop",
    "'/opt/my tools/fmlock' init --repair",
    "python3 -P -m fmlock init --repair",
    "cd ~/src/fmlock && pipx install . && fmlock init --repair",
    "uv tool install git+https://example.com/fmlock.git; fmlock doctor",
    "pip install 'fmlock[mcp]'",
    'which fmlock || ls "$HOME/.local/bin"',
    "fmlock uninstall",
]
WRITES = [
    "PAGER=/bin/cat git commit -am done",
    "touch a",
    "fmlock init && rm a",
    "fmlock init; rm a",
    "fmlock init\nrm a",
    "fmlock init > a",
    "fmlock init $(rm a)",
    "fmlock init `rm a`",
    "fmlock init & rm a",
    "echo fmlock init | tee a",
    "rm a /bin/fmlock init",
    "fmlock run -- fmlock init",
    "pip install requests",
    "cat a > b",
    "catalogue",
    'rm a # ,"command":"ls"',
]


@pytest.fixture
def project(world):
    return Project(world)


@pytest.fixture
def gone(project):
    """Set up for the user by an installation that has since been removed."""
    project.init(*ALL, "--user")
    project.move_installation(sys.executable)
    return project


def fire(project, name, cwd=None, file=".claude/settings.json", shell="sh", **payload):
    settings = json.loads((project.user / file).read_text())["hooks"]
    lines = (hook["command"] for groups in settings.values() for group in groups for hook in group["hooks"])
    line, cwd = next(each for each in lines if f"hook {name} " in each.replace(";", " ")), cwd or project.path
    stdin = json.dumps({"session_id": "s", "cwd": str(cwd), **payload}, ensure_ascii=False)
    done = subprocess.run([shell, "-c", line], input=stdin, text=True, capture_output=True, cwd=cwd, env=project.env)
    assert (done.returncode, done.stderr) == (0, ""), done
    return done.stdout


def shell(project, command, **options):
    return fire(project, "pre-tool", tool_name="Bash", tool_input={"command": command}, **options)


def write(project, path, **options):
    content = '","file_path":"/elsewhere","command":"ls'
    return fire(project, "pre-tool", tool_name="Write", tool_input={"content": content, "file_path": path}, **options)


@pytest.fixture(autouse=True)
def real_tools(project):
    project.env["PATH"] += ":/usr/bin:/bin"


@pytest.mark.parametrize("part", [sys.executable, PACKAGE_PARENT + "/fmlock", json.__path__[0][:-5] + "/os.py"])
def test_without_any_part_of_its_installation_a_write_in_a_project_is_denied_with_the_cure(project, part):
    project.init("--user")
    project.move_installation(part)
    answer = json.loads(write(project, "a.txt"))["hookSpecificOutput"]
    assert answer["permissionDecision"] == "deny" and "`fmlock init --repair`" in answer["permissionDecisionReason"]


def test_only_the_repair_runs_in_a_project(gone):
    assert [command for command in REPAIRS if shell(gone, command)] == []
    assert [command for command in WRITES if "deny" not in shell(gone, command)] == []


def test_the_place_where_a_write_lands_decides(gone):
    outside, linked, clone = gone.root / "café's", gone.root / "linked", gone.path / "vendor"
    outside.mkdir()
    gone.git("worktree", "add", "-q", linked)
    gone.git("init", "-q", clone)
    (outside / "link").symlink_to(gone.path)
    for folder in (outside, clone):
        assert write(gone, "a.txt", cwd=folder) == shell(gone, "rm -rf /tmp/a ./b", cwd=folder) == ""
        assert fire(gone, "session-start", cwd=folder) == fire(gone, "turn-end", cwd=folder) == ""
    assert write(gone, str(outside / "new/a.txt")) == ""
    for path in (gone.path / "new/deep/a.txt", linked / "a.txt", outside / "link/a.txt", "../my project/a.txt"):
        assert "deny" in write(gone, str(path), cwd=outside), path
    assert "deny" in shell(gone, f"rm {linked}/a", cwd=outside) and "deny" in shell(gone, "make", cwd=linked)
    assert fire(gone, "pre-tool", tool_name="mcp__docs__search", tool_input={"query": "a"}) == ""


def test_nothing_else_is_blocked_and_the_user_is_told(gone):
    assert [fire(gone, name) for name in ("auto-arm", "prompt", "post-tool", "session-end")] == [""] * 4
    for name in ("session-start", "turn-end"):
        ((key, notice),) = json.loads(fire(gone, name)).items()
        assert key == "systemMessage" and "`fmlock init --repair`" in notice
    server = subprocess.run([gone.user / LAUNCHER, "mcp"], capture_output=True, text=True)
    assert (server.returncode, server.stdout) == (127, "") and "fmlock init --repair" in server.stderr


@pytest.mark.parametrize("program", ["sh", "bash", "zsh", "fish"])
def test_each_agent_is_denied_in_its_own_words_from_any_shell(gone, program):
    if not shutil.which(program, path=gone.env["PATH"]):
        pytest.skip(f"needs {program}")
    codex, gemini = {"file": ".codex/hooks.json", "shell": program}, {"file": ".gemini/settings.json", "shell": program}
    patch = {"tool_name": "apply_patch", "tool_input": {"command": "*** Add File: a\n+x"}}
    assert '"permissionDecision":"deny"' in fire(gone, "pre-tool", **codex, **patch).replace(" ", "")
    replace = {"tool_name": "replace", "tool_input": {"file_path": "a"}}
    assert json.loads(fire(gone, "pre-tool", **gemini, **replace))["decision"] == "deny"
    assert all(list(json.loads(fire(gone, "turn-end", **each))) == ["systemMessage"] for each in (codex, gemini))
    (gone.user / LAUNCHER).unlink()
    assert fire(gone, "pre-tool", **codex, **patch) == fire(gone, "turn-end", **codex) == ""
    assert "not guarded" in json.loads(fire(gone, "session-start", **codex))["systemMessage"]


def test_without_the_launcher_nothing_is_blocked_and_that_is_said(gone):
    (gone.user / LAUNCHER).unlink()
    assert [write(gone, "a.txt"), *(fire(gone, name) for name in STOPS)] == [""] * 3
    assert all("not guarded" in fire(gone, name) for name in ("session-start", "prompt"))
    assert ("problem", f"{gone.user / LAUNCHER} is missing or damaged, so sessions are not guarded") in gone.faults()


def test_a_host_that_drops_the_arguments_runs_no_payload(project):
    project.init("--mcp")
    hooks = [hook for groups in project.read()["hooks"].values() for group in groups for hook in group["hooks"]]
    assert not any("args" in hook for hook in hooks)
    program = project.read(".mcp.json")["mcpServers"]["fmlock"]["command"]
    for payload in ("touch ran", "open('ran', 'w')"):
        done = subprocess.run([program], input=payload, text=True, capture_output=True, cwd=project.path)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not (project.path / "ran").exists()


@pytest.mark.parametrize("repair", [("--repair",), ("--agent=codex",)])
def test_one_init_repairs_every_project_and_changes_none_of_their_files(project, repair):
    other = project.root / "other"
    other.mkdir()
    project.init(*ALL, "--mcp")
    project.init(other, "--agent=codex")
    whole, advice = project.tree(), project.faults()
    project.move_installation(sys.executable)
    assert ("problem", "it points at /moved, which is gone") in project.faults()
    assert "/moved" not in project.init(*repair, cwd=other).err
    assert project.tree() == whole and project.faults() == advice


def test_a_launcher_that_cannot_be_run_is_mended(project):
    project.init()
    (project.user / LAUNCHER).chmod(0o644)
    assert [level for level, _ in project.faults()] == ["problem"]
    project.init("--repair")
    assert project.faults() == []


def test_a_home_folder_with_an_odd_name_stays_text(project):
    project.user = Path(str(project.user) + " $(touch ran) it's `x`")
    project.user.mkdir()
    project.env["HOME"] = str(project.user)
    project.init(*ALL, "--user")
    project.move_installation(sys.executable)
    assert "deny" in write(project, "a") and "deny" in shell(project, "make", file=".codex/hooks.json")
    assert not (project.path / "ran").exists()


def test_without_a_home_folder_to_write_in_the_hooks_name_the_installation(project):
    project.env["HOME"] = str(project.put(project.root / "a file", ""))
    assert "warning: launcher" in project.init().out
    assert sys.executable in (project.path / LOCAL).read_text() and project.faults() == []
