"""However Windows lets a path be spelt, a write is judged where it lands."""

import sys
from types import SimpleNamespace

import pytest

# {plain} is C:\...\café app, {slashed} C:/.../café app, and {bash} /c/.../café app.
SPELLINGS = [
    r"{plain}\src\a.txt",
    r"{upper}\SRC\new.txt",
    r"{slashed}/src/a.txt",
    r"{bash}/src/a.txt",
    r"/cygdrive{bash}/new.txt",
    r"\\?\{plain}\src\a.txt",
    r"//?/{slashed}/new.txt",
    r"\\.\{plain}\new.txt",
    r"\\localhost\{share}\new.txt",
    r"{plain}.\new.txt",
    r"{plain}::$INDEX_ALLOCATION\new.txt",
    r"{bash}/what?.txt",
]
COMMANDS = [
    ("rm -rf '{bash}/src'", "deny"),
    ("rm -rf '{plain}\\src'", "deny"),
    ("rm -rf ..\\user\\caf*\\src ..\\caf*\\src", "deny"),
    ("rm '{bash}'/src/*.txt", "deny"),
    ("rm -rf '{bash_above}'/caf*", "deny"),
    ("cd '{bash}' && echo x > b.txt", "deny"),
    ("cp x '{slashed}/src'", "deny"),
    ("find '{bash}/src' -name '*.txt' -delete", "deny"),
    ("find '{bash}/src' -type f | xargs rm", "deny"),
    ("rm -rf ~/'café app'/src", "deny"),
    ('rm -rf "$USERPROFILE/café app/src"', "deny"),
    ("rm -rf '/tmp/../user/café app/src'", "deny"),
    ("RM.exe -rf '//?/{slashed}/src'", "deny"),
    ("unheard-of '{bash}/src'", "ask"),
    ("unheard-of '{plain}\\src'", "ask"),
    ("cat '{bash}/src/a.txt' > /dev/null", "pass"),
    ("cp '{bash}/src/a.txt' '{slashed}2' && echo x > /tmp/x", "pass"),
    ("cd '{bash}' && git.exe status", "pass"),
]
# One process answers for many calls. A hook's own start is covered by the tests that use `ask`.
MANY = """if True:
    import json, sys
    from fmlock.hooks.entry import Options, answer
    from fmlock.system.machine import System
    options = Options(["pre-tool", "--user"])
    replies = [answer(options, {}, System, lambda: each) for each in json.load(sys.stdin.buffer)]
    print(json.dumps([each.failure or ("deny" if each.deny else "ask" if each.ask else "pass") for each in replies]))
"""


@pytest.fixture(scope="module")
def scene(shared_desk):
    project, other = shared_desk.project(), shared_desk.project("other")
    (nowhere := shared_desk.root / "nowhere").mkdir()
    slashed = project.as_posix()
    bash = f"/{slashed[0].lower()}{slashed[2:]}"
    names = {"plain": project, "upper": str(project).upper(), "slashed": slashed, "bash": bash}
    names |= {"share": str(project).replace(":", "$"), "bash_above": bash.rpartition("/")[0]}
    sessions = {"owner": shared_desk.owner(project), "reader": shared_desk.session(project)}
    sessions |= {"neighbour": shared_desk.owner(other), "stranger": shared_desk.session(nowhere)}
    return SimpleNamespace(project=project, names=names, desk=shared_desk, **sessions)


def answers(session, tool, field, texts, names):
    calls = [{"tool_name": tool, "tool_input": {field: text.format(**names)}} for text in texts]
    payloads = ",".join(session.payload("pre-tool", **call) for call in calls)
    return dict(zip(texts, session.run([sys.executable, "-c", MANY], text=f"[{payloads}]").json, strict=True))


@pytest.mark.parametrize("who", ["reader", "neighbour", "stranger", "owner"])
def test_an_edit_is_the_owners_alone_in_every_spelling(scene, who):
    expected = dict.fromkeys(SPELLINGS, "pass" if who == "owner" else "deny") | {r"\\?\{plain}2\a.txt": "pass"}
    assert answers(getattr(scene, who), "Write", "file_path", list(expected), scene.names) == expected


@pytest.mark.parametrize("who", ["reader", "neighbour", "stranger", "owner"])
def test_a_git_bash_command_is_judged_where_it_lands(scene, who):
    expected = {command: "pass" if who == "owner" else answer for command, answer in COMMANDS}
    assert answers(getattr(scene, who), "Bash", "command", list(expected), scene.names) == expected


def test_powershell_and_mcp_tools_are_judged_too(scene):
    expected = {
        r"echo x > '{plain}\b.txt'": "deny",
        r"Remove-Item '\\?\{plain}\src'": "ask",
        r"Get-Content '{plain}\src\a.txt'": "pass",
    }
    assert answers(scene.neighbour, "PowerShell", "command", list(expected), scene.names) == expected
    expected = {"file:///{slashed}/b.txt": "deny", r"{plain}\b.txt": "deny", r"{plain}2\b.txt": "pass"}
    assert answers(scene.neighbour, "mcp__disk__write_file", "target", list(expected), scene.names) == expected


@pytest.mark.parametrize("folder", [r"\\?\{plain}\src", "{bash}/src"])
def test_the_working_directory_may_be_spelt_so_too(scene, folder):
    assert scene.neighbour.ask("Bash", folder.format(**scene.names), command="touch b.txt")[0] == "deny"


def test_a_worktree_inside_the_project_is_its_own_owners(desk):
    """Its files are as Git for Windows writes them, with forward slashes."""
    project = desk.user / "app"
    data, worktree = project / ".git" / "worktrees" / "one", project / ".worktrees" / "one"
    texts = {data / "gitdir": f"{worktree.as_posix()}/.git", data / "commondir": "../.."}
    for path, text in (texts | {worktree / ".git": f"gitdir: {data.as_posix()}"}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    owner = desk.owner(desk.project("app"))
    assert desk.session(worktree).fmlock("acquire").ok
    denied = ["rm -rf .worktrees", "cd .WORKTREES && rm -rf ONE", "git worktree remove one", "touch .worktrees/one/a"]
    expected = dict.fromkeys(denied, "deny") | {"touch a": "pass"}
    assert answers(owner, "Bash", "command", list(expected), {}) == expected
