"""The many spellings of a path on Windows, as text. Nothing here looks at a disk, so it is tested on every system."""

import ntpath
import re
from collections.abc import Mapping

# \\?\C:\a, \\.\C:\a and \??\C:\a, and the same before UNC\host\share.
_NAMESPACE = re.compile(r"(?i)^(?:\\\\[?.]|\\\?\?)\\(?:(unc\\)|(?=[a-z]:))")
_DRIVE_SHARE = re.compile(r"(?i)\\\\([^\\]+)\\([a-z])\$(?=\\|$)")
_THIS_HOST = ("localhost", "127.0.0.1", ".")
# Git Bash's /c, Cygwin's and WSL's forms of it, and a file URL's /C:.
_MOUNTED_DRIVE = re.compile(r"(?i)(?:/proc/cygdrive|/cygdrive|/mnt)?/([a-z]):?(?=/|$)")
_DRIVE_IN_TEXT = re.compile(r"(?<!\w)([A-Za-z]):/")
_UNQUOTED_PATH = re.compile(r"""(?<![^\s>=])(?:[A-Za-z]:|\.\.)\\[^\s'"]*""")


def _without_namespace(path: str) -> str:
    return _NAMESPACE.sub(lambda found: "\\\\" if found[1] else "", path.replace("/", "\\"))


def plain(path: str, environ: Mapping[str, str]) -> str:
    """The path without a namespace prefix, this machine's share of a drive, or a stream: `realpath` keeps those."""
    share = _DRIVE_SHARE.match(path := _without_namespace(path))
    if share and share[1].lower() in (*_THIS_HOST, environ.get("COMPUTERNAME", "").lower()):
        path = f"{share[2]}:" + (path[share.end() :] or "\\")
    drive, rest = ntpath.splitdrive(path)
    return drive + re.sub(r":[^\\]*", "", rest)


def from_git_bash(path: str, environ: Mapping[str, str]) -> str:
    """The Windows path that Git Bash means by `path`, with forward slashes. A native path means the same there."""
    if drive := _MOUNTED_DRIVE.match(path):
        path = f"{drive[1].upper()}:{path[drive.end() :] or '/'}"
    elif (path == "/tmp" or path.startswith("/tmp/")) and (temporary := environ.get("TEMP")):
        path = temporary + path.removeprefix("/tmp")
    return _without_namespace(path).replace("\\", "/")


def joined(folder: str, path: str, environ: Mapping[str, str]) -> str:
    """Join `path` to `folder` as Git Bash reads them. Each is translated first, or `/c/a` would become `C:/c/a`."""
    if path.startswith("/dev/"):
        return path
    return ntpath.join(from_git_bash(folder, environ), from_git_bash(path, environ)).replace("\\", "/")


def with_slashes(command: str) -> str:
    """The command with forward slashes in its unquoted Windows paths.

    An agent's one shell tool may well be PowerShell, and Bash's grammar would drop the backslashes of its paths.
    """
    return _UNQUOTED_PATH.sub(lambda found: re.sub(r"\\+(?=[^\\])", "/", found[0]), command)


def for_git_bash(text: str) -> str:
    """The text with each `C:/a` spelt `/C/a` and all slashes forward, so that no colon or backslash splits a path."""
    return _DRIVE_IN_TEXT.sub(r"/\1/", re.sub(r"\\+", "/", text))
