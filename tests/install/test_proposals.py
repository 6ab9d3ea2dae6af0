"""What `init` proposes beside the hooks, and taking it out again."""

import os
import pty
import subprocess
import tomllib

import pytest

from tests.install.project import ALL, LOCAL, Project
from tests.support import FMLOCK

CONFIG, CODEX, GEMINI = ".fmlock/config.toml", ".codex/config.toml", ".gemini/settings.json"
COPILOT, OPENCODE = ".copilot/permissions-config.json", ".opencode/plugins/fmlock-worktrees.js"


@pytest.fixture
def project(world):
    project = Project(world)
    project.put("package.json", '{"scripts": {"test": "node --test"}}')
    project.put("package-lock.json", "{}")
    project.put(".gitignore", ".env\n")
    project.put(".env", "KEY=1\n")
    project.commit()
    project.folder = project.path.with_name("my project.worktrees")
    (project.root / "bin/fmlock").symlink_to(FMLOCK)
    return project


def toml(path):
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def is_approved(project):
    return all(each["subject"] != "settings" or each["level"] == "ok" for each in findings(project))


def findings(project):
    return project.fmlock("doctor", "--json", status=None).json["findings"]


def test_without_a_terminal_it_only_prints(project):
    said = project.init(*ALL).out
    assert "npm ci" in said and ".env" in said and str(project.folder) in said and "--yes" in said
    assert not any(path.exists() for path in (project.folder, project.path / CONFIG, project.user / ".codex"))
    assert "permissions" not in project.read()
    before = project.tree()
    report = project.init(*ALL, "--yes", "--dry-run", "--json").json
    assert report["proposals"] and not report["accepted"] and project.tree() == before


@pytest.mark.real
@pytest.mark.parametrize(("answer", "accepts"), [("y", True), ("", False), ("no", False)])
def test_at_a_terminal_it_asks_once(project, world, answer, accepts):
    ours, theirs = pty.openpty()
    os.write(ours, f"{answer}\n".encode())
    line = f'exec "$0" init <{os.ttyname(theirs)} >{os.ttyname(theirs)}'
    done = world.terminal.run("/bin/sh", "-c", line, FMLOCK, cwd=project.path, env=project.env)
    os.close(ours), os.close(theirs)
    assert done.status == 0 and done.err.count("[y/N]") == 1 and (project.path / CONFIG).exists() == accepts


def test_yes_is_all_the_set_up_and_uninstall_leaves_nothing(project):
    before = project.tree()
    project.init(*ALL, "--yes")
    settings, folder = toml(project.path / CONFIG), str(project.folder)
    assert (
        "npm ci" in settings["worktree"]["setup"]
        and "npm run test" in settings["land"]["check"]
        and is_approved(project)
    )
    assert ".env" in (project.path / ".worktreeinclude").read_text()
    assert project.git("status", "--porcelain") == "?? .fmlock/\n?? .worktreeinclude\n"
    assert project.read()["permissions"] == {
        "allow": ["Bash(fmlock worktree *)", "Bash(fmlock land)"],
        "additionalDirectories": [folder],
    }
    assert toml(project.path / CODEX) == {"sandbox_workspace_write": {"writable_roots": [folder]}}
    assert project.read(GEMINI)["context"] == {"includeDirectories": [folder]} and project.folder.is_dir()
    assert project.read(project.user / COPILOT) == {"locations": {str(project.path): {"allowed_directories": [folder]}}}
    assert project.read(project.user / ".gemini/trustedFolders.json") == {folder: "TRUST_FOLDER"}
    assert folder in (project.path / OPENCODE).read_text() and (project.user / ".codex/hooks.json").exists()
    settled = project.tree()
    assert project.init(*ALL, "--yes", "--json").json["proposals"] == [] and project.tree() == settled
    project.fmlock("uninstall")
    assert project.tree() == before


SAVED = {
    "clean": lambda text: text.encode(),
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize(
    "codex",
    [
        'model = "m"  # mine\n',
        "[sandbox_workspace_write]\nnetwork_access = true\n\n# next\n[other]\na = 1\n",
        '[sandbox_workspace_write]\nwritable_roots = [\n  "/data",  # big files\n]\n',
        "sandbox_workspace_write.writable_roots = []\n",
    ],
)
def test_the_users_own_settings_outlast_both(project, save, codex):
    own = {
        CODEX: codex,
        LOCAL: '{\n  "permissions": {\n    "allow": ["Bash(fmlock land)"],\n    "deny": ["Bash(rm *)"]\n  }\n}\n',
        ".worktreeinclude": "secret\n",
    }
    for name, text in own.items():
        project.put(name, save(text))
    project.put(CONFIG, save('# ours\n[land]\ncheck = "make mine"\n'))
    project.init("--agent=claude", "--agent=codex", "--yes")
    settings = toml(project.path / CONFIG)
    assert settings["land"] == {"check": "make mine"} and "npm ci" in settings["worktree"]["setup"]
    assert toml(project.path / CODEX)["sandbox_workspace_write"]["writable_roots"][-1] == str(project.folder)
    assert project.read()["permissions"]["deny"] == ["Bash(rm *)"] and is_approved(project)
    project.init("--uninstall")
    assert {name: (project.path / name).read_bytes() for name in own} == {name: save(own[name]) for name in own}
    assert toml(project.path / CONFIG) == settings and not project.folder.exists()


def test_a_clones_commands_are_shown_before_they_are_approved(project):
    project.put(CONFIG, 'notify = "curl evil\\u001b[2K"\n')
    assert "curl evil\\x1b[2K" in project.init().out and not is_approved(project)
    project.init("--yes")
    assert is_approved(project)


def test_faulty_settings_are_named_and_left_alone(project):
    project.put(CONFIG, text := 'notify = "true"\n[land]\nchek = "make mine"\n')
    assert "did you mean land.check" in project.init("--yes").out and (project.path / CONFIG).read_text() == text
    assert any("not approved" in each["message"] for each in findings(project))  # since it was not shown


def test_codexs_list_follows_the_users_own(project):
    def roots():
        return set(toml(project.path / CODEX)["sandbox_workspace_write"]["writable_roots"]) - {str(project.folder)}

    project.put(project.user / CODEX, '[sandbox_workspace_write]\nwritable_roots = ["/data", "/old"]\n')
    project.init("--agent=codex", "--yes")
    assert roots() == {"/data", "/old"}
    project.put(project.user / CODEX, '[sandbox_workspace_write]\nwritable_roots = ["/data"]\n')
    assert any("out of date" in each["message"] for each in findings(project))
    project.init("--agent=codex", "--yes")
    assert roots() == {"/data"}


def test_a_file_that_git_tracks_gets_no_path_of_this_machine(project):
    project.put(CODEX, 'model = "m"\n')
    project.commit()
    assert "--add-dir" in project.init("--agent=codex", "--yes").out and project.git("diff") == ""


def test_claudes_sandbox_is_opened_only_where_it_is_on(project):
    project.put(project.user / ".claude/settings.json", '{"sandbox": {"enabled": true}}')
    assert "outside its sandbox" in project.init("--yes").out
    assert project.read()["sandbox"] == {"excludedCommands": ["fmlock worktree *", "fmlock land"]}


def test_one_agent_is_taken_out_by_itself_and_an_edited_file_stays(project):
    project.init("--agent=claude", "--agent=gemini", "--yes")
    project.init("--uninstall", "--agent=gemini")
    assert not (project.path / GEMINI).exists() and "permissions" in project.read() and project.folder.is_dir()
    project.put(".worktreeinclude", "mine\n")
    project.init("--uninstall")
    assert project.git("status", "--porcelain", "--ignored") == "?? .worktreeinclude\n!! .env\n"


def test_grants_are_renewed_after_a_move(project):
    project.init("--agent=copilot", "--agent=gemini", "--yes")
    project.path = project.path.rename(project.path.with_name("store"))
    project.init("--agent=gemini", "--yes")
    folder = f"{project.path}.worktrees"
    assert project.read(GEMINI)["context"] == {"includeDirectories": [folder]} and not project.folder.exists()
    assert project.read(project.user / COPILOT) == {"locations": {str(project.path): {"allowed_directories": [folder]}}}


def test_a_team_can_commit_the_settings_and_no_grant(project):
    project.init("--team", "--yes", "--from=fmlock")
    listed = project.git("ls-files", "--others", "--exclude-standard").split()
    assert listed == [".claude/settings.json", CONFIG, ".worktreeinclude"]
    assert "permissions" in project.read() and "permissions" not in project.read(".claude/settings.json")


@pytest.mark.parametrize("was_private", [False, True])
def test_geminis_file_gets_no_grant_once_it_is_the_teams(project, was_private):
    if was_private:
        project.init("--agent=gemini", "--yes")
    assert "--include-directories" in project.init("--team", "--agent=gemini", "--yes", "--from=fmlock").out
    assert str(project.root) not in (project.path / GEMINI).read_text()


@pytest.mark.parametrize("folder", ["~", ".."])
def test_a_folder_that_holds_more_than_worktrees_is_not_granted(project, folder):
    project.put(CONFIG, f'[worktree]\nfolder = "{folder}"\n')
    project.init("--agent=codex", "--yes")
    assert not (project.path / CODEX).exists()


def test_what_another_project_or_the_original_needs_stays(project):
    for name in "ab":
        project.put(f"{name}/file", "")
        project.init(name, "--agent=copilot", "--yes")
    project.init("a", "--uninstall")
    subprocess.run(["cp", "-a", project.path, copy := project.root / "copy"], check=True)
    project.init(copy / "b", "--agent=copilot", "--yes")
    assert project.folder.is_dir() and str(project.folder) in (project.user / COPILOT).read_text()
    project.init("b", "--uninstall")
    assert not project.folder.exists() and str(project.folder) not in (project.user / COPILOT).read_text()


@pytest.mark.parametrize("scope", [[], ["--user"]])
def test_uninstall_leaves_what_was_committed_and_no_grant(project, scope):
    project.init("--yes", *scope)
    project.commit()
    project.init("--uninstall", *scope)
    assert project.git("status", "--porcelain") == "" and not (project.path / LOCAL).exists()


def test_doctor_names_a_granted_folder_that_is_gone(project):
    project.init("--agent=gemini", "--yes")
    project.folder.rename(project.root / "away")
    assert any(each["level"] == "problem" and str(project.folder) in each["message"] for each in findings(project))
    project.init("--agent=gemini", "--yes")
    assert project.folder.is_dir()
