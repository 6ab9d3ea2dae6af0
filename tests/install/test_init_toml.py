"""The MCP server in Codex's config.toml, a file that Codex and the user write too."""

import json
import tomllib

import pytest
import tomlkit

from fmlock.agents.setup import TomlServer
from fmlock.core.registration import DIRECT_MARK
from fmlock.install.merging import merge
from fmlock.system.own_command import own_command
from tests.install.project import Project
from tests.support.imports import imported

CONFIG = ".codex/config.toml"
OPEN, CLOSE = "# >>> fmlock: MCP server\n", "# <<< fmlock: MCP server\n"
COMMAND, ARGS = f"command = {json.dumps(own_command()[0])}", f"args = {json.dumps(own_command('mcp')[1:])}"
OURS = f"[mcp_servers.fmlock]\n{COMMAND}\n{ARGS}\n"
THEIRS = '\n[mcp_servers.mine]\ncommand = "true"\n\n[hooks.state."a:stop:0:0"]\ntrusted_hash = "sha256:0"\n'
OLD, NEW = (TomlServer("", "mcp_servers", {"command": name, "args": [DIRECT_MARK, name]}) for name in ("old", "n\\é"))
GONE = TomlServer("", "mcp_servers")

FORMS = {
    "empty": "",
    "blank": " \n\n",
    "comment": "# mine",
    "plain": 'model = "a"\n\n[tui]\nx = nan # so\nsince = 2025-01-01\n\n# the end\n',
    "no last line end": "[tui]\nx = 1",
    "empty table": "[mcp_servers]\n",
    "empty inline table": "mcp_servers = {}\n",
    "spaced inline table": "mcp_servers = { } # none\n",
    "inline table": 'mcp_servers = { a = { command = "a" } }\n\n[tui]\n',
    "inline table with dotted keys": 'mcp_servers = {a.command="a", b.command="b"}',
    "inline server": '[mcp_servers]\na = { command = "a" }\n',
    "dotted keys": 'mcp_servers.a.command = "a"\nmodel = "a"\nmcp_servers.a.args = []\n[tui]\n',
    "out of order": '[mcp_servers.a]\n# why\n\n[tui]\n  [ "mcp_servers" . b ]\n[mcp_servers.a.env]\n[mcp_servers]\n',
    "scattered arrays": "[[hooks.Stop]]\n[tui]\n[[hooks.Stop.hooks]]\n[mcp_servers.a]\n[[hooks.Stop]]\n",
    "lookalikes": f"a = '''\n{OPEN}{OURS}{CLOSE}'''\nb = [\n[1],\n]\n",
    "string that ends like a comment": '[mcp_servers.a]\nb = """\n# c"""\n',
    "our command under another name": OURS.replace("mcp_servers.fmlock", "mcp_servers.copy"),
}


@pytest.fixture
def project(world):
    return Project(world)


def server_faults(project):
    return [fault for fault in project.faults() if CONFIG in fault[1]]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_any_form_gets_the_server_and_its_bytes_back(text, end):
    text, empties = text.replace("\n", end), {}
    merged = merge(merge(text, OLD, empties), NEW, empties)
    assert tomllib.loads(merged)["mcp_servers"]["fmlock"] == NEW.value
    assert merged.count("\r\n") == (merged.count("\n") if "\r" in text else 0)
    assert merge(merged, NEW, empties) == merged
    assert merge(merged, GONE, empties) == text


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b"\xef\xbb\xbfa = 1\r\n[mcp_servers.a] # \xe9"])
def test_uninstall_restores_the_file(project, content):
    project.put(CONFIG, content)
    before = project.tree()
    project.init("--agent=codex", "--mcp")
    assert server_faults(project) == []
    project.init("--uninstall")
    assert project.tree() == before


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"{OURS}enabled = false\n\n# mine\n[tui]\n", "\n# mine\n[tui]\n"),
        (f"# a\n{OURS}# b\n[tui]\n[mcp_servers.fmlock.tools.x]\nat = 2025-01-01\n# c", "# a\n# b\n[tui]\n# c"),
        (f"[mcp_servers.fmlock.env]\nA = 'a'\n{THEIRS}{OURS}", THEIRS),
        (f"[mcp_servers]\n# a\nfmlock = {{ {COMMAND}, {ARGS}, env.A = 'a' }}\n# b\n", "[mcp_servers]\n# a\n# b\n"),
        (f"[mcp_servers]\nfmlock.{COMMAND}\n# a\na.b = 1\nfmlock.{ARGS}\n", "[mcp_servers]\n# a\na.b = 1\n"),
        (f"mcp_servers.fmlock.{COMMAND}\n# a\na = 1\nmcp_servers.fmlock.{ARGS}\n", "# a\na = 1\n"),
        (f"[mcp_servers.fmlock]\n{ARGS}\n# a\n", "# a\n"),
    ],
    ids=["key", "table", "table first", "inline", "dotted", "dotted at the top", "no command"],
)
def test_what_was_added_to_our_table_outlives_an_update_and_what_is_around_it_an_uninstall(text, left):
    expected = tomllib.loads(text)
    expected["mcp_servers"]["fmlock"] |= NEW.value
    merged = merge(text, NEW, {})
    assert tomllib.loads(merged) == expected
    assert merge(merged, GONE, {}) == merge(text, GONE, {}) == left


@pytest.mark.parametrize(
    "text",
    [OPEN + OURS + THEIRS + CLOSE, CLOSE + OURS + OPEN + THEIRS, OURS + THEIRS + CLOSE, OPEN + THEIRS + CLOSE],
    ids=["between", "swapped", "one left", "server removed"],
)
@pytest.mark.parametrize("windows", [False, True], ids=["plain", "CRLF and no last line end"])
def test_the_comments_of_the_first_release_go_and_nothing_else(project, text, windows):
    def saved(text):
        return (text.rstrip().replace("\n", "\r\n") if windows else text).encode()

    project.env["HOME"] = "/dev/null"  # so that the server names this installation, as that release's does
    project.init("--agent=codex")
    path = project.put(CONFIG, saved(text))
    assert server_faults(project) == []
    project.init("--agent=codex")
    assert path.read_bytes() == saved(text.replace(OPEN, "").replace(CLOSE, ""))
    project.put(CONFIG, saved(text))
    project.init("--uninstall")
    assert path.read_bytes() == saved(THEIRS)


def test_a_server_of_that_name_that_is_not_ours_is_left_alone(project):
    text = '[mcp_servers.fmlock]\ncommand = "theirs"\n' + FORMS["our command under another name"]
    path = project.put(CONFIG, text)
    project.init("--agent=codex")
    assert server_faults(project) == []
    assert "did not register" in project.init("--agent=codex", "--mcp", status=4).err
    project.init("--uninstall")
    assert path.read_text() == text


def test_a_file_that_broke_after_init_is_reported_and_not_changed(project):
    project.init("--agent=codex", "--mcp")
    project.put(CONFIG, OURS + "[tui\n")
    before = project.tree()
    ((level, message),) = server_faults(project)
    assert level == "problem" and "not valid TOML" in message
    assert "line 4" in project.init("--uninstall", status=4).err
    assert project.tree() == before


def test_an_edit_that_would_change_other_data_is_refused(monkeypatch):
    monkeypatch.setattr(tomlkit.TOMLDocument, "as_string", lambda _: "")
    with pytest.raises(ValueError, match="would not survive"):
        merge(f"a = 1\nmcp_servers.fmlock.{ARGS}\n", GONE, {})


@pytest.mark.real
def test_a_hook_does_not_load_tomlkit(world):
    names = imported(world.claude(), "hook", "session-start")
    assert "fmlock.home" in names and "tomlkit" not in names
