"""`fmlock uninstall`, and the repair of registrations that name one installation."""

import json
import shutil
import sys

import pytest

from fmlock.core.registration import LAUNCHER
from fmlock.firstmate.layout import SCRIPTS
from fmlock.install import everywhere, launcher
from fmlock.system.machine import System
from tests.install.project import ALL, LOCAL, Project
from tests.support.firstmate import make_checkout


@pytest.fixture
def project(world):
    return Project(world)


@pytest.fixture
def other(project):
    project.git("init", "-q", path := project.root / "other")
    return path


def as_released(project, *arguments, python=sys.executable):
    """Registers this installation by its path, and leaves no record, as 0.1.0 did."""
    user = project.env["HOME"]
    project.env["HOME"] = "/dev/null"
    project.init(*arguments)
    project.env["HOME"] = user
    for path, (_, content) in project.tree().items():
        if content and sys.executable.encode() in content:
            path.write_bytes(content.replace(sys.executable.encode(), python.encode()))


def test_one_command_takes_it_out_of_every_project_and_agent(project, other):
    project.put(project.user / ".claude/settings.json", '{"model": "opus"}\n')
    before = project.tree()
    project.init(*ALL, "--mcp")
    project.init(other, *ALL)
    project.init(*ALL, "--user", "--mcp")
    project.env["CLAUDE_CONFIG_DIR"] = str(project.user / "work")
    project.init("--user")
    del project.env["CLAUDE_CONFIG_DIR"]
    installed = project.tree()
    assert "would remove" in project.fmlock("uninstall", "--dry-run", cwd=project.root).out
    assert project.tree() == installed
    assert "No hook runs fmlock any more" in project.fmlock("uninstall", cwd=project.root).out
    assert project.tree() == before
    assert project.fmlock("uninstall").out == "Nothing to remove.\n"


def test_a_file_that_cannot_be_edited_stops_no_other_project_and_the_launcher_stays(project, other):
    before = project.tree()
    project.init()
    project.init(other)
    text = (project.path / LOCAL).read_text()
    project.put(LOCAL, text[:-3])
    assert "not valid JSON" in project.fmlock("uninstall", status=1).out
    assert not (other / LOCAL).exists() and (project.user / LAUNCHER).exists()
    project.put(LOCAL, text)
    project.fmlock("uninstall")
    assert project.tree() == before


def test_hooks_are_found_after_their_folder_is_deleted_and_a_project_that_is_gone_is_named(project, other):
    project.init()
    project.init(other)
    shutil.rmtree(project.path / ".fmlock")
    shutil.rmtree(other)
    assert f"{other}: not found" in project.fmlock("uninstall", cwd=project.root).out
    assert not (project.path / LOCAL).exists() and list(project.user.iterdir()) == []


@pytest.mark.real
def test_an_owner_and_its_task_outlast_it_unless_it_is_forced(world):
    world.terminal.fmlock("init")
    owner = world.owner()
    assert owner.fmlock("run", "--name", "build", "--", "sleep", "600").status == 0
    assert f"kept: pid {owner.pid} owns" in world.terminal.fmlock("uninstall", cwd=world.root).out
    assert owner.owns and not (world.home / LOCAL).exists()
    assert "task build: cancelled" in world.terminal.fmlock("uninstall", "--force", cwd=world.root).out
    assert not (world.home / ".fmlock").exists() and list(world.user.iterdir()) == []


def test_a_dry_run_lists_the_launcher_only_with_the_last_project(project, other):
    def listed(*args):
        return {each["path"] for each in project.init(*args, "--uninstall", "--json").json["files"]}

    launcher = project.user / LAUNCHER
    project.init()
    project.init(other)
    assert str(launcher) not in listed("--dry-run") | listed()
    foretold = listed(other, "--dry-run")
    assert str(launcher) in foretold and launcher.exists()
    assert listed(other) == foretold


def test_the_launcher_goes_with_the_last_project_but_not_from_under_the_plugin(project, other):
    project.init()
    project.init(other)
    project.init("--uninstall")
    assert (project.user / LAUNCHER).exists()
    project.put(project.user / ".claude/settings.json", '{"enabledPlugins": {"fmlock@fmlock": true}}')
    project.init(other, "--uninstall")
    assert (project.user / LAUNCHER).exists()
    assert project.faults() == []
    assert "claude plugin uninstall fmlock@fmlock" in project.fmlock("uninstall").out
    assert not (project.user / LAUNCHER).exists()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".claude.json", '{"projects": {PATH: {}}}'),
        (".codex/config.toml", "[projects.PATH]\n"),
        (".gemini/trustedFolders.json", '{PATH: "TRUST_FOLDER"}'),
    ],
)
def test_a_released_project_that_only_its_agent_knows_of_is_repaired_and_removed(project, other, file, text):
    project.put(project.user / file, text.replace("PATH", json.dumps(str(project.path))))
    before = project.tree()
    as_released(project, *ALL, "--mcp", python="/moved/python")
    assert sum("points at /moved/python" in message for _, message in project.faults()) >= 9
    assert str(project.path / LOCAL) in project.init(other).out
    assert not any(b"/moved" in (content or b"") for _, content in project.tree().values())
    assert [fault for fault in project.faults() if fault[0] == "problem"] == []
    project.fmlock("uninstall", cwd=project.root)
    assert project.tree() == before


def test_a_released_registration_that_works_is_left_alone_until_asked(project, other):
    shutil.copy(sys.executable, second := project.root / "bin/python")
    as_released(project, "--agent=codex", python=str(second))
    project.put(project.user / ".claude.json", json.dumps({"projects": {str(project.path): {}}}))
    hooks = project.path / ".codex/hooks.json"
    project.init(other)
    assert str(second) in hooks.read_text()
    assert "Hooks need review" in project.init("--repair", cwd=project.root).out
    assert LAUNCHER in hooks.read_text() and not (project.path / LOCAL).exists()
    assert not (project.root / ".fmlock").exists()


@pytest.mark.parametrize("junk", ["", "[]", '{"project": 1}', '{"project": "a\\u0000", "variables": {}}'])
def test_a_damaged_record_is_passed_over(project, junk):
    project.init()
    project.put((project.user / LAUNCHER).with_name("places") / "junk.json", junk)
    project.init()
    project.fmlock("uninstall")
    assert list(project.user.iterdir()) == []


def test_the_scripts_in_a_firstmate_checkout_are_repaired_and_put_back(world):
    checkout = make_checkout(world, world.root / "firstmate")
    scripts = [checkout / "bin" / name for name in SCRIPTS]
    theirs = [each.read_text() for each in scripts]
    assert world.terminal.fmlock("init", checkout, "--firstmate").status == 0
    ours = [each.read_text() for each in scripts]
    for script, text in zip(scripts, ours, strict=True):
        script.write_text(text.replace(sys.executable, "/moved/python"))
        assert world.terminal.fmlock("init").status == 0
        assert script.read_text() == text
    assert world.terminal.fmlock("uninstall").status == 0
    assert [each.read_text() for each in scripts] == theirs


@pytest.mark.parametrize("command", [["uninstall"], ["init", "--uninstall"]])
def test_what_else_is_in_the_launchers_folder_stays(project, command):
    project.put((project.user / LAUNCHER).with_name("README.md"), "A clone of fmlock.\n")
    before = project.tree()
    project.init()
    project.fmlock(*command)
    assert project.tree() == before


def test_the_launcher_and_the_state_go_from_behind_links(project):
    for name in ("share", "state"):
        (project.user / ".local" / name).mkdir(parents=True)
        (dotfiles := project.root / name).mkdir()
        (project.user / ".local" / name / "fmlock").symlink_to(dotfiles)
    before = project.tree()
    project.init()
    project.fmlock("uninstall")
    assert project.tree() == before


@pytest.mark.parametrize("command", [["uninstall"], ["uninstall", "--force"], ["init"], ["init", "--repair"]])
def test_a_dry_run_leaves_even_the_entry_of_a_project_that_is_gone(project, other, command):
    project.init()
    project.init(other)
    shutil.rmtree(other)
    before = project.tree()
    project.fmlock(*command, "--dry-run")
    assert project.tree() == before


def test_a_repair_says_when_it_has_changed_a_tracked_file_of_another_project(project, other):
    as_released(project, "--agent=codex", python="/moved/python")
    project.git("add", "-f", ".codex/hooks.json")
    project.put(project.user / ".claude.json", json.dumps({"projects": {str(project.path): {}}}))
    assert f"{project.path}/.codex/hooks.json: git tracks this file" in project.init(other).out


def test_a_repair_that_cannot_write_the_launcher_fails(project, monkeypatch):
    project.init()
    project.move_installation(sys.executable)
    monkeypatch.setattr(launcher, "is_unwritable", lambda _: True)  # to root no folder is
    (finding,) = everywhere.repair(System(project.env), only_broken=False, dry_run=False).findings
    assert finding.level == "problem" and "cannot be written" in finding.message


def test_the_advice_for_a_folder_that_is_kept_names_its_project(project):
    project.init()
    project.put(".fmlock/config.toml", "")
    assert f"`fmlock init '{project.path}' --uninstall --force`" in project.fmlock("uninstall", cwd=project.root).out
