"""The launcher: one .exe that every registration calls, and that outlives the installation."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

import fmlock
from tests.windows.desk import PYTHON


def launcher_of(desk):
    return desk.user / ".local" / "share" / "fmlock" / "launcher.exe"


@pytest.fixture
def second(desk):
    """The command of another installation, in a virtual environment that borrows this one's libraries."""
    folder = desk.root / "second venv"
    assert desk.run([PYTHON, "-m", "venv", "--without-pip", str(folder)], cwd=desk.root).status == 0
    shutil.copytree(Path(fmlock.__file__).parent, folder / "Lib" / "site-packages" / "fmlock")
    (folder / "Lib" / "site-packages" / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return [str(folder / "Scripts" / "python.exe"), "-P", "-m", "fmlock"]


def test_an_installation_that_is_gone_blocks_only_writes_in_a_project_until_any_init(desk, second):
    project, outside = desk.project(), desk.temp
    registered = (project / ".claude" / "settings.local.json").read_bytes()
    session = desk.session(project)
    assert session.registered("pre-tool")[0] == launcher_of(desk).as_posix()
    # A host that drops `args` starts the program alone, with the payload as its input.
    assert session.run(session.registered("pre-tool")[:1], text="open('ran', 'w')") == (0, "", "")
    assert not (project / "ran").exists()

    (other := desk.user / "other").mkdir()
    assert "every project now runs this" in desk.run([*second, "init", "--agent", "claude"], cwd=other).ok
    shutil.rmtree(Path(second[0]).parents[1])
    answer, reason = session.ask("Write", file_path=str(project / "b.txt"))
    assert answer == "deny" and "installation is gone" in reason
    in_bash = f"/{project.drive[0].lower()}{project.as_posix()[2:]}"
    assert session.ask("Bash", outside, command=f"rm -r '{in_bash}/src'")[0] == "deny"
    assert session.ask("Write", outside, file_path=str(outside / "b.txt"))[0] == "pass"
    assert session.ask("Bash", outside, command="make")[0] == "pass"
    assert session.ask("PowerShell", command=r"C:\new\Scripts\fmlock.exe init --repair")[0] == "pass"
    assert "is gone" in session.hook("turn-end").json["systemMessage"]
    assert session.hook("auto-arm") == (0, "", "")

    assert desk.fmlock("init", "--agent", "claude", cwd=other).ok
    assert session.ask("Write", file_path=str(project / "b.txt"))[0] == "pass"
    assert (project / ".claude" / "settings.local.json").read_bytes() == registered


def test_without_its_python_it_blocks_no_stop_and_no_folder_of_the_users(desk):
    assert desk.fmlock("init", "--user", "--agent", "claude", cwd=desk.temp).ok
    settings = (desk.user / ".claude" / "settings.json").read_text(encoding="utf-8")
    assert "launcher.exe" in settings and "onFailure" not in settings
    program = launcher_of(desk)
    program.write_bytes(program.read_bytes().replace(b'.exe" -EPS', b'.xxx" -EPS'))
    assert desk.run([program, "hook", "turn-end", "--user"], cwd=desk.temp, text="{}").status == 1
    assert desk.fmlock("init", "--repair", cwd=desk.temp).ok
    assert desk.run([program, "hook", "turn-end", "--user"], cwd=desk.temp, text="{}").status == 0
    assert desk.fmlock("uninstall", cwd=desk.temp).ok
    assert not program.parent.exists()


def test_it_is_replaced_while_a_hook_runs(desk):
    project, program = desk.project(), launcher_of(desk)
    program.write_bytes(program.read_bytes().replace(b'" -EPS', b'" -SEP'))  # as if for another Python
    waiting = desk.start([program, "hook", "prompt"], cwd=project)
    assert desk.fmlock("init", cwd=project).ok
    assert waiting.poll() is None and b'" -EPS' in program.read_bytes()


def test_a_hook_that_is_a_shell_line_runs_in_cmd(desk):
    owner = desk.owner(project := desk.project())
    assert desk.fmlock("init", "--agent", "codex", cwd=project).ok
    (group,) = json.loads((project / ".codex" / "hooks.json").read_bytes())["hooks"]["PreToolUse"]
    shutil.copy(PYTHON, codex := desk.root / "codex.exe")
    payload = owner.payload("pre-tool", session_id="c1", tool_name="Bash", tool_input={"command": "rm -r src"})
    script = "import os, subprocess, sys; del os.environ['PYTHONHOME']; subprocess.run(sys.argv[1], shell=True)"
    agent = desk.start([codex, "-c", script, group["hooks"][0]["command"]], cwd=project, PYTHONHOME=sys.base_prefix)
    answer = json.loads(agent.communicate(payload.encode(), 120)[0])["hookSpecificOutput"]
    assert answer["permissionDecision"] == "deny" and f"pid {owner.pid}" in answer["permissionDecisionReason"]
