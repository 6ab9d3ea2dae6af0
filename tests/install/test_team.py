"""One set-up that a team commits, and the plugin, which is made from the same table."""

import json
import shlex
import subprocess
import sys

import pytest

from fmlock.core.registration import LAUNCHER
from fmlock.system.own_command import PACKAGE_PARENT
from tests.install import plugin
from tests.install.project import ALL, LOCAL, Project

SOURCE = "git+https://example.com/tools/fmlock.git"
TEAMS = ".claude/settings.json"


@pytest.fixture
def project(world):
    return Project(world)


@pytest.fixture
def colleague(project):
    """A clone, under another user's home folder."""
    project.init(*ALL, "--team", "--from", SOURCE)
    project.commit()
    project.git("clone", "-q", project.path, clone := project.root / "clone")
    project.path, project.user = clone, project.root / "colleague"
    project.user.mkdir()
    project.env["HOME"] = str(project.user)
    return project


def fire(project, event, session=None, file=TEAMS, **payload):
    """The first hook's output."""
    line = project.read(file)["hooks"][event][0]["hooks"][0]["command"]
    stdin = json.dumps({"session_id": session.session if session else "s", "cwd": str(project.path), **payload})
    if session:
        return session.run("sh", "-c", line, stdin=stdin, cwd=project.path, env={"HOME": project.user})
    env = {"HOME": str(project.user), "PATH": "/usr/bin:/bin"}
    return subprocess.run(["sh", "-c", line], input=stdin, text=True, capture_output=True, env=env, check=True).stdout


def test_the_plugin_is_what_the_table_gives():
    stale = [path for path, text in plugin.files().items() if path.read_text() != text]
    assert not stale, "run `python -m tests.install.plugin`"


def test_what_is_committed_holds_no_path_of_this_machine_and_replaces_the_private_hooks(project):
    project.init(*ALL)
    said = project.init(*ALL, "--team", "--from", SOURCE).out
    subprocess.run(said.partition("Commit them: `")[2].partition("`")[0], shell=True, cwd=project.path, check=True)
    added = [line[3:] for line in project.git("status", "--porcelain").splitlines() if line.startswith("A ")]
    assert {TEAMS, ".fmlock/config.toml", ".codex/hooks.json"} <= set(added) and len(added) == len(ALL) + 1
    assert "??" not in project.git("status", "--porcelain") and not (project.path / LOCAL).exists()
    for text in ((project.path / name).read_text() for name in added):
        assert not any(path in text for path in (str(project.root), sys.prefix, PACKAGE_PARENT))


def test_a_colleague_without_fmlock_is_told_how_to_get_it_and_is_not_blocked(colleague):
    for file in (TEAMS, ".codex/hooks.json", ".gemini/settings.json"):
        said = {event: fire(colleague, event, file=file) for event in colleague.read(file)["hooks"]}
        assert f"`pipx install {SOURCE}`" in json.loads(said.pop("SessionStart"))["systemMessage"]
        assert set(said.values()) == {""}


@pytest.mark.real
def test_a_colleagues_init_changes_nothing_of_the_teams_and_guards_the_clone(colleague, world):
    colleague.put(TEAMS, (colleague.path / TEAMS).read_text().replace('"timeout": 30', '"timeout": 31'))
    colleague.commit()
    assert len(colleague.init("--json").json["agents"]) == len(ALL)
    assert colleague.git("status", "--porcelain") == "" and not (colleague.path / LOCAL).exists()
    owner, reader = world.claude(), world.claude()
    assert "this session owns" in fire(colleague, "SessionStart", owner).context
    assert fire(colleague, "PreToolUse", reader, tool_name="Write", tool_input={"file_path": "a"}).decision == "deny"
    assert "the team's" in colleague.fmlock("uninstall").out
    assert colleague.git("status", "--porcelain") == ""
    assert fire(colleague, "PreToolUse") == ""


def test_doctor_accepts_it_and_a_later_run_keeps_the_source(colleague):
    colleague.init("--team")
    assert colleague.git("status", "--porcelain") == ""
    assert not [fault for fault in colleague.faults() if fault[0] == "problem" or str(colleague.path) in fault[1]]


def test_it_comes_out_without_a_trace_when_the_team_is_named(project):
    project.put(TEAMS, '{"model": "opus"}\n')
    project.commit()
    before = project.tree()
    project.init(*ALL, "--team")
    assert "--team --uninstall" in project.init("--uninstall").out
    project.init("--team", "--uninstall")
    assert project.tree() == before


@pytest.mark.parametrize(
    "source", ["/home/me/fmlock", "git+file:///srv/fmlock", "git+https://me:pw@example.com/f", "a b", "a';rm x", "-e"]
)
def test_a_source_that_others_cannot_use_or_must_not_see_is_refused(project, source):
    before = project.tree()
    assert "--from takes" in project.init("--team", f"--from={source}", status=2).err
    assert project.tree() == before


@pytest.mark.real
def test_of_the_plugin_and_both_kinds_of_init_only_one_acts(project, world):
    project.init()
    project.init("--user")
    session = world.claude()
    files = (LOCAL, project.user / TEAMS, plugin.CHECKOUT / "claude-plugin/hooks/hooks.json")
    for order in (files, files[::-1], files[1:][::-1]):
        session.use_session(f"session-{next(world.counter)}")
        told = [fire(project, "SessionStart", session, file, source="clear").context for file in order]
        assert "this session owns" in told[0] and not any(told[1:])
        session.hook("session-end", cwd=str(project.path), env={"CLAUDE_PROJECT_DIR": project.path}, reason="clear")


def follow(project, said, lead):
    """Runs the command that comes after `lead`, from a folder that is no project."""
    program, *arguments = shlex.split(said.partition(lead)[2].split("`")[1])
    return (project.git if program == "git" else project.fmlock)(*arguments, cwd=project.root)


def test_the_advice_runs_from_another_folder_and_adds_ignored_files(project):
    project.put(".gitignore", ".claude/\n.fmlock/\n")
    follow(project, project.init(project.path, "--team", cwd=project.root).out, "Commit them")
    assert project.git("ls-files").splitlines() == [TEAMS, ".fmlock/config.toml"]
    follow(project, project.fmlock("uninstall", cwd=project.root).out, "the team's")
    assert not (project.path / TEAMS).exists()


@pytest.mark.parametrize("steps", [("--mcp", "--team"), ("--team", "--mcp")])
def test_an_mcp_server_stays_out_of_the_teams_file(project, steps):
    for step in steps:
        said = project.init(*ALL, step).out
    assert (
        "mcpServers" not in project.read(".gemini/settings.json")
        and "fmlock" in project.read(".mcp.json")["mcpServers"]
    )
    follow(project, said, "has no MCP server")
    assert "fmlock" in project.read(project.user / ".gemini/settings.json")["mcpServers"]


def test_the_teams_hooks_in_a_worktree_are_no_copy_of_the_private_ones(project):
    project.init("--agent=codex")
    project.git("worktree", "add", "-q", other := project.root / "other")
    project.init(other, "--team", "--agent=codex")
    teams = (other / ".codex/hooks.json").read_text()
    for arguments in (["init", "--agent=codex"], ["uninstall"]):
        project.fmlock(*arguments)
        assert (other / ".codex/hooks.json").read_text() == teams


def test_the_users_own_settings_never_become_a_teams(project):
    project.init("--user")
    before = project.tree()
    assert "not a team's" in project.init("--team", cwd=project.user, status=2).err
    assert project.tree() == before


@pytest.mark.real
def test_force_ends_the_ownership_and_the_tasks_and_leaves_the_teams_files(world):
    world.terminal.fmlock("init", "--team")
    owner = world.owner()
    assert owner.fmlock("run", "--name", "build", "--", "sleep", "600").status == 0
    assert "task build: cancelled" in world.terminal.fmlock("uninstall", "--force").out
    assert not owner.owns and (world.home / TEAMS).exists() and (world.home / ".fmlock/config.toml").exists()


def test_a_broken_file_of_the_teams_is_not_called_set_up(colleague):
    colleague.put(TEAMS, (colleague.path / TEAMS).read_text() + "<<<<<<< HEAD\n")
    assert "not valid JSON" in colleague.init(status=4).err


def test_the_launcher_stays_for_a_worktree_that_still_has_the_teams_hooks(project):
    project.init("--team")
    project.commit()
    project.git("worktree", "add", "-q", project.root / "other")
    project.init("--team", "--uninstall")
    assert (project.user / LAUNCHER).exists()
