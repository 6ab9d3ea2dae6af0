"""`fmlock init`, and what `doctor` is told about its work."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fmlock.agents.setup import Hooks
from fmlock.core.registration import LAUNCHER
from fmlock.install.excludes import with_block
from fmlock.install.merging import merge
from tests.install.project import ALL, LOCAL, Project

THEIRS = {
    "permissions": {"allow": ["Bash(ls:*)"]},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say déjà"}]}], "Notification": []},
    "model": "opus",
}


@pytest.fixture
def project(world):
    return Project(world)


def test_claude_gets_each_hook_through_the_launcher(project):
    project.init()
    events = project.read()["hooks"]
    found = []
    for event, groups in events.items():
        for hook in (hook for group in groups for hook in group["hooks"]):
            *_, name, dot, launcher = hook["command"].replace(";", "").split()
            assert (dot, launcher) == (".", str(project.user / LAUNCHER))
            found.append((event, name, hook["timeout"], hook.get("onFailure"), hook.get("asyncRewake")))
    assert found == [
        ("SessionStart", "session-start", 60, None, None),
        ("SessionStart", "auto-arm", 28800, None, True),
        ("UserPromptSubmit", "prompt", 60, None, None),
        ("PreToolUse", "pre-tool", 60, "block", None),
        ("PostToolUse", "post-tool", 60, None, None),
        ("PermissionRequest", "permission", 60, None, None),
        ("Stop", "turn-end", 30, None, None),
        ("Stop", "auto-arm", 28800, None, True),
        ("StopFailure", "auto-arm", 28800, None, True),
        *[("FileChanged", "auto-arm", 28800, None, True)] * 2,
        ("SessionEnd", "session-end", 10, None, None),
    ]
    tools = "Write|Edit|MultiEdit|NotebookEdit|Bash|Monitor|PowerShell|Skill|ExitWorktree|mcp__.*"
    assert events["PreToolUse"][0]["matcher"] == f"^({tools})$"
    assert [group["matcher"] for group in events["FileChanged"]] == [
        f"{project.path}/.fmlock/state/.doorbell",
        ".doorbell",
    ]
    assert (project.path / ".fmlock").is_dir()
    assert project.faults() == []


@pytest.mark.parametrize("scope", [(), ("--user",)], ids=["project", "user"])
def test_a_dry_run_and_a_second_run_change_nothing_and_uninstall_leaves_no_trace(project, scope):
    before = project.tree()
    assert "would create" in project.init(*ALL, *scope, "--mcp", "--dry-run").out
    assert project.tree() == before
    project.init(*ALL, *scope, "--mcp")
    installed = project.tree()
    assert project.git("status", "--porcelain") == ""
    again = project.init(*scope, "--json").json
    assert again["agents"] == [each.removeprefix("--agent=") for each in ALL]
    assert {each["action"] for each in again["files"]} == {"unchanged"}
    project.init(*scope, "--uninstall", "--dry-run")
    assert project.tree() == installed
    project.init(*scope, "--uninstall")
    assert project.tree() == before


FORMS = {
    "two spaces": json.dumps(THEIRS, indent=2, ensure_ascii=False) + "\n",
    "tabs and no last line end": json.dumps(THEIRS, indent="\t"),
    "windows": "\ufeff" + json.dumps(THEIRS, indent=4).replace("\n", "\r\n") + "\r\n",
    "one line": json.dumps(THEIRS, separators=(",", ":")),
    "odd numbers and a repeated key": '{\n  "a": 1.50, "hooks": 1,\n  "hooks": {"Stop": [ ]},\n  "b": 1e400\n}\n',
    "empty object": "{ }\n",
    "empty hooks": '{\n  "hooks": {\n  }\n}\n',
    "empty file": "",
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_the_users_settings_keep_their_bytes(project, text):
    path = project.put(LOCAL, text)
    path.chmod(0o640)
    before, theirs = project.tree(), json.loads(text.encode() or "{}")
    project.init("--mcp")
    merged, written = project.read(), path.read_bytes().decode()
    assert list(merged)[: len(theirs)] == list(theirs)
    assert merged["hooks"]["Stop"][:-1] == theirs.get("hooks", {}).get("Stop", [])
    assert written.count("\r\n") == (written.count("\n") if "\r" in text else 0)
    assert written.startswith("\ufeff") == text.startswith("\ufeff")
    assert ('\n\t\t"SessionEnd"' in written) == ("\t" in text)
    assert path.stat().st_mode & 0o777 == 0o640
    project.init("--uninstall")
    assert project.tree() == before


VALUES = st.recursive(
    st.text('"\\/*{}[],: é') | st.none(), lambda each: st.dictionaries(st.text("a}"), each), max_leaves=4
)
THEIR_HOOKS = st.dictionaries(st.sampled_from(["Stop", "Other"]), st.lists(st.just({"hooks": []}), max_size=2))


@settings(deadline=None, database=None)
@given(
    st.fixed_dictionaries({}, optional={"a": VALUES, "hooks": THEIR_HOOKS, "z": VALUES}),
    st.sampled_from([None, 0, 3, "\t"]),
    st.booleans(),
)
def test_any_settings_survive_a_round_trip(data, indent, comments):
    text, empties, group = json.dumps(data, indent=indent), {}, {"hooks": [{"command": LAUNCHER}]}
    text = text.replace("\n", " // c, }\n") if comments else text
    merged = merge(text, Hooks("", {"Stop": [group], "Start": [group]}, comments), empties)
    assert json.loads(merged.replace(" // c, }", ""))["hooks"]["Start"] == [group]
    assert merge(merged, Hooks("", {}, comments), empties) == text


@pytest.mark.parametrize("text", ["", "a", "a\n", "a\n\n", "a\r\nb\r\n", "a\r\nb"])
def test_a_marked_block_comes_out_without_a_trace(text):
    known = ["old", "new"]
    merged = with_block(with_block(text, "x", ["old"], known), "x", ["new"], known)
    assert "new" in merged.splitlines() and "old" not in merged
    assert with_block(merged, "x", [], known) == text


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("again", [False, True], ids=["at once", "after another init"])
@pytest.mark.parametrize(
    ("layout", "left"),
    [
        ("a OPEN b OURS /c #d CLOSE e", "a b /c #d e"),
        ("a OPEN OURS b /.mcp.json", "a b /.mcp.json"),
        ("OPEN OURS b /.mcp.json OPEN OURS CLOSE c", "b /.mcp.json c"),
        ("a CLOSE b OPEN OURS c", "a b c"),
    ],
    ids=["between", "never closed", "closed by a later block", "swapped"],
)
def test_the_lines_of_others_in_the_exclude_file_stay(project, layout, left, again, end):
    path = project.put(".git/info/exclude", "")
    project.init()
    parts = dict(zip(("OPEN", "OURS", "CLOSE"), path.read_text().splitlines(), strict=True))
    project.put(path, "".join(parts.get(word, word) + end for word in layout.split()))
    if again:
        project.init("--agent=codex")
        assert project.git("status", "--porcelain") == ""
        assert path.read_text().count(parts["OURS"]) == 1
    project.init("--uninstall")
    assert path.read_bytes().decode() == end.join([*left.split(), ""])


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        (LOCAL, '{\n "a": 1,\n}', "not valid JSON"),
        (LOCAL, "// mine\n{}", "line 1"),
        (LOCAL, "[]", "not a JSON object"),
        (LOCAL, '{"hooks": null}', '"hooks" is not an object'),
        (LOCAL, '{"hooks": {"Stop": {}}}', '"hooks.Stop" is not a list'),
        (LOCAL, '{"hooks": {"Stop": [{"command": "x"}]}}', '"hooks" list'),
        (LOCAL, '{"enabledMcpjsonServers": true}', "is not a list"),
        (LOCAL, "{}".encode("utf-16"), "UTF-16"),
        pytest.param(LOCAL, "[" * 100_000, "too deeply", id="deep"),
        (f"{LOCAL}/file", "", "not a regular file"),
        (".claude", "", "cannot create"),
        (".fmlock", "", "something else"),
        (".mcp.json", '{"mcpServers": {"fmlock": {"command": "theirs"}}}', "did not register"),
        (".codex/config.toml", "[mcp_servers.fmlock]\n", "did not register"),
        (".codex/config.toml", "[[mcp_servers]]\n", "is not a table"),
        (".codex/config.toml", "a = 1\nb =\n", "not valid TOML: Invalid value (at line 2"),
        (".pi/extensions/fmlock.js", "// mine", "did not write"),
    ],
)
def test_one_unusable_file_leaves_all_untouched(project, name, content, reason):
    project.put(name, content)
    before = project.tree()
    assert reason in project.init(*ALL, "--mcp", status=4).err
    assert project.tree() == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_one_closed_folder_leaves_all_untouched(project):
    (project.path / ".pi").mkdir(0o555)
    before = project.tree()
    assert "Permission denied" in project.init(*ALL, status=4).err
    assert project.tree() == before


def test_a_broken_file_of_an_agent_that_was_not_named_is_no_obstacle(project):
    broken = project.put(".gemini/settings.json", "{")
    project.init()
    project.init("--uninstall")
    assert broken.read_text() == "{"


def test_comments_in_geminis_settings_stay(project):
    text = '{\n  // why\n  "ui": {"url": "http://x"} /* so */\n}\n'
    path = project.put(".gemini/settings.json", text)
    project.init("--agent=gemini")
    assert "// why" in path.read_text() and "BeforeTool" in path.read_text()
    project.init("--uninstall")
    assert path.read_text() == text


@pytest.mark.parametrize("opening", ['"mcpServers": {', '"hooks": {', '"BeforeTool": [', '"hooks": ['])
def test_a_comment_keeps_the_container_that_init_made(project, opening):
    project.init("--agent=gemini", "--mcp")
    path = project.path / ".gemini/settings.json"
    path.write_text(path.read_text().replace(opening, opening + " // mine, for later", 1))
    project.init("--uninstall")
    assert "// mine, for later\n" in path.read_text() and LAUNCHER not in path.read_text()
    project.init("--agent=gemini", "--mcp")
    assert [fault for fault in project.faults() if fault[0] == "problem"] == []


def test_a_symlink_stays_a_symlink(project):
    target = project.user / "dotfile.json"
    target.write_text('{"model": "opus"}\n')
    (project.path / ".claude").mkdir()
    (project.path / LOCAL).symlink_to(target)
    before = project.tree()
    project.init()
    assert (project.path / LOCAL).is_symlink() and "hooks" in json.loads(target.read_text())
    project.init("--uninstall")
    assert project.tree() == before


def test_a_link_in_place_of_inits_own_record_is_not_followed(project):
    (project.path / ".fmlock").mkdir()
    (project.path / ".fmlock/init.json").symlink_to(project.put("precious", "{}"))
    before = project.tree()
    assert "not a regular file" in project.init(status=4).err
    assert project.tree() == before


def test_an_empty_folder_that_was_there_stays(project):
    (project.path / ".claude").mkdir()
    before = project.tree()
    project.init()
    assert project.git("status", "--porcelain") == ""
    project.init("--uninstall")
    assert project.tree() == before


def test_a_hook_that_the_user_put_beside_ours_stays(project):
    project.init()
    changed, theirs = project.read(), {"type": "command", "command": "mine"}
    changed["hooks"]["Stop"][0]["hooks"].insert(1, theirs)
    project.put(LOCAL, json.dumps(changed, indent=2))
    assert project.faults() == []
    project.init("--uninstall")
    assert project.read() == {"hooks": {"Stop": [{"hooks": [theirs]}]}}


def test_subfolders_and_linked_worktrees_stay_clean_and_settings_committable(project):
    linked, sub = project.root / "linked", project.path / "a [b]*"
    project.git("worktree", "add", "-q", linked)
    sub.mkdir()
    for folder in (project.path, linked, sub):
        project.init(folder, "--mcp", "--agent=claude", "--agent=codex")
    project.init("--uninstall")
    assert project.git("status", "--porcelain") == project.git("status", "--porcelain", cwd=linked) == ""
    (linked / ".fmlock/config.toml").touch()
    assert project.git("status", "--porcelain", "-uall", cwd=linked) == "?? .fmlock/config.toml\n"


def test_a_tracked_mcp_file_is_left_for_claudes_local_scope(project):
    project.put(".mcp.json", '{"mcpServers": {}}')
    project.commit()
    before = project.tree()
    project.init("--mcp")
    assert project.git("status", "--porcelain") == ""
    server = project.read(project.user / ".claude.json")["projects"][str(project.path)]["mcpServers"]["fmlock"]
    assert [server["command"], *server["args"]] == [str(project.user / LAUNCHER), "mcp"]
    project.init("--uninstall")
    assert project.tree() == before


def test_one_agent_or_the_server_can_be_taken_out_alone(project):
    project.init()
    alone = project.tree()
    project.init("--agent=claude", "--agent=codex", "--mcp")
    assert project.read()["enabledMcpjsonServers"] == ["fmlock"]
    assert project.init("--uninstall", "--agent=codex", "--json").json["agents"] == ["claude"]
    project.init("--uninstall", "--mcp")
    assert project.tree() == alone


def test_user_hooks_follow_the_config_variable_and_make_no_home_of_the_users_folder(project):
    project.env["CLAUDE_CONFIG_DIR"] = str(project.user / "elsewhere")
    project.init("--user", cwd=project.user)
    (hook,) = project.read(project.user / "elsewhere/settings.json")["hooks"]["SessionEnd"][0]["hooks"]
    assert "hook session-end --user" in hook["command"]
    assert sorted(path.name for path in project.user.iterdir()) == [".local", "elsewhere"]
    assert project.faults() == []


def test_uninstall_keeps_state_in_use_and_the_users_files(world):
    def uninstall():
        world.terminal.fmlock("init")
        return world.terminal.fmlock("init", "--uninstall").out

    owner = world.owner()
    assert f"kept: pid {owner.pid} owns the project" in uninstall()
    assert owner.owns
    owner.hook("session-end", reason="other")
    world.settings("", trust=False)
    assert "config.toml" in uninstall()
    (world.home / ".fmlock/config.toml").unlink()
    Path(world.state.root, "mine.txt").touch()
    uninstall()
    assert [path.name for path in world.home.rglob("*") if path.is_file()] == ["mine.txt"]


@pytest.mark.parametrize(("version", "old"), [("2.1.294", True), ("2.1.295", False), ("10.0.0", False), ("?", False)])
def test_an_old_claude_code_is_warned_of(project, version, old):
    project.put(project.root / "bin/claude", f"#!/bin/sh\necho '{version} (Claude Code)'\n").chmod(0o755)
    assert ("older than 2.1.295" in project.init().out) == old
    assert len(project.faults()) == old


def test_inspection_tells_missing_outdated_broken_and_disabled_hooks_apart(project):
    def fault_after(change):
        project.init()
        changed = project.read()
        change(changed)
        project.put(LOCAL, json.dumps(changed))
        ((level, message),) = project.faults()
        return f"{level}: {message.replace(str(project.path / LOCAL), 'FILE')}"

    assert project.faults() == [("problem", "no agent has fmlock's hooks for this project")]
    assert (
        fault_after(lambda it: it["hooks"]["Stop"][0]["hooks"].pop()) == "problem: FILE lacks fmlock's hooks for Stop"
    )
    assert fault_after(lambda it: it["hooks"]["PreToolUse"][0].update(matcher="Write")).startswith("warning: what FILE")
    assert fault_after(lambda it: it.update(disableAllHooks=True)).startswith("problem: `disableAllHooks` in FILE")
    project.put(LOCAL, (project.path / LOCAL).read_text()[:-1])
    assert "not valid JSON" in project.faults()[0][1]


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing"],
        [""],
        ["--agent=cursor"],
        ["--team", "--user"],
        ["--from=x"],
        ["--repair", "--mcp"],
        ["--state-dir=x"],
    ],
)
def test_misuse_changes_nothing(project, arguments):
    before = project.tree()
    assert project.init(*arguments, status=2).err
    assert project.tree() == before
