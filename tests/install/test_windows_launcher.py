"""The text of Windows's launcher, as far as any system can run it. tests/windows has the rest."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fmlock.errors import FmlockError
from fmlock.install import launcher, windows_launcher
from fmlock.install.installation import THIS, named_in
from fmlock.system import quoting
from fmlock.system.machine import System


@pytest.fixture
def text(tmp_path):
    (path := tmp_path / "launcher").write_text(launcher.text_for_windows(str(tmp_path / "it's launcher.exe")))
    return path


def test_it_names_this_installation(text):
    assert named_in(text.read_text()) == {THIS}


@pytest.mark.parametrize("made_again", [False, True])
def test_the_bare_interpreter_runs_it_with_the_environments_libraries(text, made_again):
    if made_again:
        text.write_text(text.read_text().replace("{'BASE': ", "{'BASE': 'another' + "))
    argv = [os.path.realpath(sys.executable), "-EPS", text, "run", "--help"]
    assert subprocess.check_output(argv, text=True).startswith("Usage: fmlock run")


def test_a_shell_that_sources_it_becomes_the_program(text):
    (program := text.with_name("it's launcher.exe")).write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    program.chmod(0o755)
    assert subprocess.check_output(["sh", "-c", f"set -- hook 'a b'; . {text}"], text=True) == "hook|a b|"


@pytest.mark.parametrize(
    ("command", "is_denied"),
    [
        (r"C:\Users\José\new\Scripts\fmlock.exe init --repair", False),
        (r'cd "C:\Users\田中\my project"; fmlock init --repair', False),
        (r"C:\Users\José\new\Scripts\fmlock.exe init --repair > é.txt", True),
        (r'& "C:\My Tools\fmlock.exe" init --repair', False),
        (r"cd shop; & 'C:\My Tools\python.exe' -m fmlock init", False),
        (quoting.command_for_windows([r"C:\My Tools\fmlock.exe", "init", "--repair"]), False),
        (r'& "C:\My Tools\rm.exe" a', True),
        ("fmlock init & rm a", True),
    ],
)
def test_once_the_installation_is_gone_a_repair_may_name_any_folder_as_windows_spells_it(text, command, is_denied):
    text.write_text(text.read_text().replace("'ENTRY': ", "'ENTRY': '/moved' + "))
    (text.parent / ".fmlock").mkdir()
    payload = json.dumps({"tool_name": "PowerShell", "tool_input": {"command": command}})
    argv = [sys.executable, "-EPS", text, "hook", "pre-tool"]
    assert ("deny" in subprocess.check_output(argv, input=payload, cwd=text.parent, text=True)) == is_denied


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The launcher's, with an outdated program."""

    class ScriptMaker:  # distlib is installed only on Windows
        def __init__(self, _, folder):
            self._draft = Path(folder, "draft.exe")

        def make(self, *_):
            self._draft.write_text("new")
            return [self._draft]

    monkeypatch.setitem(sys.modules, "distlib.scripts", SimpleNamespace(ScriptMaker=ScriptMaker))
    (folder := tmp_path / "fmlock").mkdir()
    for name in ("launcher.exe", "launcher.exe.0a1b2c3d.old", "notes.old"):
        (folder / name).write_text("old")
    return folder


def test_a_program_that_cannot_be_put_in_place_leaves_the_old_one(folder, monkeypatch):
    def refuse_the_draft(source, target, replace=os.replace):
        if Path(source).name == "draft.exe":
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", refuse_the_draft)
    with pytest.raises(FmlockError, match=r"launcher\.exe"):
        windows_launcher.provide(System().files, str(folder / "launcher.exe"))
    assert (folder / "launcher.exe").read_text() == "old"


def test_a_new_program_clears_away_only_its_own_predecessors(folder):
    windows_launcher.provide(System().files, str(folder / "launcher.exe"))
    assert {each.name: each.read_text() for each in folder.iterdir()} == {"launcher.exe": "new", "notes.old": "old"}
