"""How Windows starts a user's command. Left to itself it finds no `npm.cmd`, and lets cmd.exe read arguments as code.

Nothing here starts a process, so it is tested on every system.
"""

import errno
import os
import re
from collections.abc import Mapping, Sequence
from subprocess import list2cmdline

SHELL = ("cmd", "/c")
_BATCH = (".bat", ".cmd")
# PATHEXT also lists documents such as .js, which only a shell can open.
_RUNNABLE = (".com", ".exe", *_BATCH)
# No quote or escape stops cmd.exe from expanding %NAME%. But it never looks again at what it has expanded.
_PERCENT = "FMLOCK_PERCENT"


def find(name: str, search_path: str) -> str | None:
    """The absolute path of the program `name`, or None.

    The working directory is searched last, so that no file in a project stands in for an installed program.
    """
    folders = [] if os.path.dirname(name) else [each.strip('"') for each in search_path.split(os.pathsep) if each]
    names = [name] if name.lower().endswith(_RUNNABLE) else [name + suffix for suffix in _RUNNABLE]
    paths = (os.path.join(folder, each) for folder in (*folders, os.curdir) for each in names)
    return next((os.path.abspath(path) for path in paths if name and os.path.isfile(path)), None)


def prepare(argv: Sequence[str], environ: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The command line that gives the program these very words, and its environment. Raises OSError."""
    cmd = list2cmdline([environ.get("COMSPEC", "cmd.exe")])
    if tuple(argv[:-1]) == SHELL:  # a script, in which cmd.exe would not understand an escaped quote
        return f'{cmd} /d /c "{argv[-1]}"', dict(environ)
    if (program := find(argv[0], environ.get("PATH", ""))) is None:
        if os.path.dirname(argv[0]) and os.path.exists(argv[0]):
            raise PermissionError(errno.EACCES, "it is not executable")
        raise FileNotFoundError(errno.ENOENT, "there is no such program")
    if not program.lower().endswith(_BATCH):
        return list2cmdline([program, *argv[1:]]), dict(environ)
    words = " ".join(map(_for_batch_file, [program, *argv[1:]]))
    return f'{cmd} /d /v:off /s /c "{words}"', {**environ, _PERCENT: "%"}


def _for_batch_file(word: str) -> str:
    """Quote a word that is parsed twice: by cmd.exe, and by the program that the batch file hands `%*` to."""
    if "\n" in word or "\r" in word:
        raise OSError(errno.EINVAL, "a batch file cannot be given an argument with a line break")
    if re.fullmatch(r"[\w#$*+./:?@\\-]+", word):
        return word  # a script may compare it with `%1`, quotes and all
    # A doubled quote keeps cmd.exe inside the quotes. Backslashes are special only before a quote.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""')
    return '"' + escaped.replace("%", f"%{_PERCENT}%") + '"'
