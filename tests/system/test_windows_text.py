"""Windows's paths, command lines and quoting, as far as they are only text. tests/windows runs them for real."""

import os
import shlex
import sys

import pytest

from fmlock.agents.copilot import COPILOT
from fmlock.agents.setup import Site
from fmlock.system import quoting, windows_paths, windows_programs
from fmlock.system.machine import System

ENVIRON = {"COMPUTERNAME": "DESK", "TEMP": r"C:\Users\me\Temp"}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (r"C:\p\a", r"C:\p\a"),
        (r"\\?\C:\p\a", r"C:\p\a"),
        ("//?/c:/p/a", r"c:\p\a"),
        (r"\\.\C:\p\a", r"C:\p\a"),
        (r"\??\C:\p\a", r"C:\p\a"),
        (r"\\?\UNC\host\share\a", r"\\host\share\a"),
        (r"\\?\unc\localhost\C$\p", r"C:\p"),
        (r"\\desk\d$", "d:\\"),
        (r"\\elsewhere\c$\p", r"\\elsewhere\c$\p"),
        (r"\\localhost\c$x\p", r"\\localhost\c$x\p"),
        (r"C:\p::$INDEX_ALLOCATION\a:note", r"C:\p\a"),
        (r"\\.\NUL", r"\\.\NUL"),
        (r"\\?\Volume{1}\p", r"\\?\Volume{1}\p"),
    ],
)
def test_a_path_has_one_plain_spelling(given, meant):
    assert windows_paths.plain(given, ENVIRON) == meant


@pytest.mark.parametrize(
    ("folder", "word", "meant"),
    [
        (r"D:\w", "/c/p/a", "C:/p/a"),
        (r"D:\w", "/c", "C:/"),
        (r"D:\w", "/cygdrive/c/p", "C:/p"),
        (r"D:\w", "/proc/cygdrive/c/p", "C:/p"),
        (r"D:\w", "/mnt/c/p", "C:/p"),
        (r"D:\w", "/C:/p", "C:/p"),
        (r"D:\w", "//?/C:/p", "C:/p"),
        (r"D:\w", "/tmp/a", "C:/Users/me/Temp/a"),
        (r"D:\w", "/tmpx/a", "D:/tmpx/a"),
        (r"D:\w", "/code/a", "D:/code/a"),
        (r"D:\w", "c/a", "D:/w/c/a"),
        (r"D:\w", r"\c\a", "D:/c/a"),
        (r"D:\w", "/dev/null", "/dev/null"),
        ("/c/p", r"src\a", "C:/p/src/a"),
        (r"\\host\share", "a", "//host/share/a"),
    ],
)
def test_a_word_leads_where_git_bash_would_take_it(folder, word, meant):
    assert windows_paths.joined(folder, word, ENVIRON) == meant


def test_paths_within_a_text_become_whole_words():
    text = r"open('D:\\p\\a') and C:/q but https://host"
    assert windows_paths.for_git_bash(text) == "open('/D/p/a') and /C/q but https://host"


def test_only_a_bare_path_loses_its_backslashes():
    command = r"rm C:\p\a ..\q D:\\r\ s >C:\t; grep 'a\.b' \$x"
    assert windows_paths.with_slashes(command) == r"rm C:/p/a ../q D:/r\ s >C:/t; grep 'a\.b' \$x"


@pytest.fixture
def tools(tmp_path):
    for name in ("npm", "npm.cmd", "npm.js", "both.cmd", "both.exe"):
        (tmp_path / name).touch()
    return tmp_path


def test_a_program_is_found_by_its_extension_and_in_the_working_directory_last(tools):
    for name in ("npm.exe", "local.bat"):
        open(name, "w").close()
    for name, found in {
        "npm": "npm.cmd",
        "both": "both.exe",
        "both.cmd": "both.cmd",
        f"{tools}/npm": "npm.cmd",
    }.items():
        assert windows_programs.find(name, f'"{tools}"') == str(tools / found)
    assert windows_programs.find("local", str(tools)) == os.path.abspath("local.bat")
    assert not any(windows_programs.find(name, str(tools)) for name in ("npm.js", "./both", ""))


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("--watch", "--watch"),
        ("", '""'),
        ("a&b", '"a&b"'),
        ("a=b", '"a=b"'),
        ('"&calc&"', '"""&calc&"""'),
        ("%PATH%", '"%FMLOCK_PERCENT%PATH%FMLOCK_PERCENT%"'),
        ("a b\\", '"a b\\\\"'),
        ('a\\"b', '"a\\\\""b"'),
    ],
)
def test_a_batch_file_gets_each_word_inside_quotes_that_it_cannot_close(tools, word, written):
    line, environ = windows_programs.prepare(["npm", word], {"PATH": str(tools)})
    assert line.startswith('cmd.exe /d /v:off /s /c "') and line.endswith(f' {written}"')
    assert environ["FMLOCK_PERCENT"] == "%"


def test_only_a_batch_file_is_refused_a_line_break(tools):
    with pytest.raises(OSError, match="line break"):
        windows_programs.prepare(["npm", "a\nb"], {"PATH": str(tools)})
    assert windows_programs.prepare(["both", "a\nb"], {"PATH": str(tools)})[0].endswith("both.exe a\nb")


def test_a_line_for_the_shell_is_passed_as_written():
    assert windows_programs.prepare(["cmd", "/c", 'a "b c" && d'], {})[0] == 'cmd.exe /d /c "a "b c" && d"'


@pytest.mark.parametrize(
    ("word", "typed", "read"),
    [
        (r"C:\p\a", "C:/p/a", "C:/p/a"),
        (r"C:\Users\O'Neil B", '"C:/Users/O\'Neil B"', "C:/Users/O'Neil B"),
        (r"\\host\share", "//host/share", "//host/share"),
        (r"\d+", r'"\d+"', r"\d+"),
        ("a,b", '"a,b"', "a,b"),
        ("", '""', ""),
        (r"C:\$x", "'C:/$x'", "C:/$x"),
        ("a\\", "'a\\'", "a\\"),
    ],
)
def test_advice_for_windows_is_one_word_to_git_bash_too(word, typed, read):
    assert quoting.for_windows(word) == typed
    assert shlex.split(typed) == [read]


def test_advice_for_windows_never_starts_with_a_quote():
    assert quoting.command_for_windows([r"C:\My Tools\fmlock.exe", "a b"]) == 'C:/"My Tools/fmlock.exe" "a b"'


@pytest.mark.parametrize("more", [{}, {"HOME": "/network/drive"}], ids=str)
def test_the_agents_own_files_are_in_the_profile_whatever_home_says(tmp_path, monkeypatch, more):
    system = System({"USERPROFILE": str(tmp_path), **more})
    (record := tmp_path / ".copilot/session-state/s1/events.jsonl").parent.mkdir(parents=True)
    record.write_text('{"type":"tool.execution_start","data":{"arguments":{"prompt":"fmlock takeover"}}}\n')
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        was_scheduled = COPILOT.was_scheduled(system, {"session_id": "s1", "prompt": "fmlock takeover"})
        settings = Site("/project", True, system.environ).user_folder("CLAUDE_CONFIG_DIR", ".claude")
    assert (was_scheduled, settings) == (True, str(tmp_path / ".claude"))
