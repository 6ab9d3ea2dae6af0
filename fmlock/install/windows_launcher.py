"""The launcher's form on Windows, where an agent starts nothing but an .exe without a shell.

launcher.exe names only the interpreter, and runs the text beside it, which names the installation. So the .exe,
which Windows lets nobody replace while a hook runs, seldom changes.
"""

import os
import pprint
import re
import shlex
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from fmlock.install import windows_script
from fmlock.system import windows_paths
from fmlock.system.files import Files, failure
from fmlock.system.own_command import interpreter, own_command

# The code in launcher.exe. Without the text beside it, it does nothing, like a hook with no launcher on other systems.
_START = """\
import os, sys
if os.path.isfile(text := os.path.splitext(sys.argv[0])[0]):
    with open(text, "rb") as file:
        code = compile(file.read(), text, "exec")
    exec(code)
"""
# Git Bash runs a team's or a plugin's registration, which sources the text. It reads no further than the third line.
_HEAD = """\
#!/bin/sh
# Written by `fmlock init`, which overwrites any edit. To Python, the next two lines are a string.
'''exec' {program} "$@"
' '''
# It runs: {command}
"""


def text(program: str, facts: windows_script.Facts) -> str:
    """The text that launcher.exe runs: windows_script.py, made self-contained, and a call of its `main`."""
    script, paths = (Path(str(each.__file__)).read_text(encoding="utf-8") for each in (windows_script, windows_paths))
    script = re.sub(r"(?m)^from fmlock\.system\.windows_paths import .*\n", lambda _: paths, script)
    facts = facts | {"COMMAND": own_command(), "PREFIX": sys.prefix, "BASE": windows_script.base_of(sys.prefix)}
    head = _HEAD.format(program=shlex.quote(program), command=shlex.join(own_command()))
    return f"{head}{script}\n\nsys.exit(main({pprint.pformat(facts, width=120)}, sys.argv[1:]))\n"


def is_current(program: str) -> bool:
    """Does this launcher.exe exist, and hold the current interpreter and start-up code?"""
    with suppress(OSError):
        data = Path(program).read_bytes()
        return f'#!"{interpreter()}" -EPS\n'.encode() in data and _START.encode() in data
    return False


def provide(files: Files, program: str) -> None:
    """Create or replace launcher.exe unless it is current.

    It is the same kind of file as pip makes for a command, and is made by the same library.
    """
    if is_current(program):
        return
    from distlib.scripts import ScriptMaker  # noqa: PLC0415 - installed only on Windows

    files.make_directory(folder := os.path.dirname(program))
    try:
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            maker = ScriptMaker(None, drafts)
            maker.executable, maker.script_template, maker.variants = f'"{interpreter()}"', _START, {""}
            (draft,) = maker.make("draft = unused:unused", {"interpreter_args": ["-EPS"]})
            with ExitStack() as undo:
                if os.path.exists(program):  # a running .exe cannot be replaced, but can be renamed
                    os.replace(program, aside := f"{program}.{os.urandom(4).hex()}.old")
                    undo.callback(os.replace, aside, program)  # a virus scanner may hold the draft
                os.replace(draft, program)
                undo.pop_all()
    except OSError as error:
        raise failure("write", program, error) from error
    for old in Path(folder).glob(f"{os.path.basename(program)}.*.old"):
        with suppress(OSError):
            old.unlink()
