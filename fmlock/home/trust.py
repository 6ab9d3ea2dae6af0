"""Approval of the commands in a home's settings.

The file comes with a clone and an agent can edit it, while hooks run outside the agent's sandbox. So the
approval is a hash in the user's own state folder. It covers the commands alone: a new comment needs none,
and nor do the same commands in another checkout of the project.
"""

import os
import shlex

from fmlock.core.codec import dumps
from fmlock.errors import Misuse, StateError
from fmlock.git.checkout import Checkout
from fmlock.home import Home
from fmlock.settings.values import Settings
from fmlock.system.user_folders import user_state_folder

_MAX_KEPT_LINES = 100
_NO_CHECK = b"no-check "  # in place of a hash: that checkout's approved settings had no `land.check`


def commands(settings: Settings) -> list[tuple[str, tuple[str, ...]]]:
    """Everything that the settings would run, each with what it is for."""
    listed: list[tuple[str, tuple[str, ...]]] = [("startup", step.command) for step in settings.startup]
    listed += [("network, mutating" if step.mutates else "network", step.command) for step in settings.network]
    single = [("watcher", settings.watcher), ("notify", settings.notify)]
    single += [("worktree setup", settings.worktree_setup), ("land check", settings.land_check)]
    single += [("worktree teardown", settings.worktree_teardown)]
    return listed + [entry for entry in single if entry[1]]


def visible(command: tuple[str, ...]) -> str:
    """The whole command as text, with unprintable characters escaped, since they could hide a part of it."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in shlex.join(command))


def is_approved(home: Home) -> bool:
    """Has the user approved the commands in the home's settings? True as well when there is nothing to run."""
    try:
        if not commands(home.settings):
            return True
        return any(line.startswith(_digest(home)) for path in _approval_files(home) for line in _lines(home, path))
    except (StateError, Misuse):
        return False


def approve(home: Home) -> None:
    """Approves the settings as `home` has read them, and so as they were shown."""
    path, *older = _approval_files(home)
    source = os.fsencode(home.files.real_path(os.path.dirname(os.path.dirname(home.settings_file))))
    kept = [line for line in _lines(home, path) if line.partition(b" ")[2] != source][-_MAX_KEPT_LINES:]
    home.files.make_directory(os.path.dirname(path))
    kept += [] if home.settings.land_check else [_NO_CHECK + source]
    home.files.publish(path, b"\n".join([*kept, _digest(home) + source, b""]))
    for each in older:
        home.files.remove(each)


def has_lost_its_check(home: Home) -> bool:
    """Do the settings lack a `land.check`, while those last approved had one?

    An approval without the `_NO_CHECK` line counts as having had one, as an older approval may have.
    """
    lines = _lines(home, _approval_files(home)[0])
    own = [line for line in lines if line.partition(b" ")[2] == os.fsencode(home.files.real_path(home.path))]
    lines = own or lines
    if not lines or home.settings.land_check or any(line.startswith(_digest(home)) for line in lines):
        return False
    return any(_NO_CHECK + line.partition(b" ")[2] not in lines for line in lines)


def revoke(home: Home) -> None:
    for path in _approval_files(home):
        home.files.remove(path)


def _hash(data: bytes) -> str:
    import hashlib  # noqa: PLC0415 - loads OpenSSL, and most projects have no command to approve

    return hashlib.sha256(data).hexdigest()


def _digest(home: Home) -> bytes:
    """The start of an approval's line for the home's present commands: their hash and a space."""
    return _hash(dumps(commands(home.settings)).encode()).encode() + b" "


def _lines(home: Home, path: str) -> list[bytes]:
    """The lines of an approval file. Each holds the commands' hash, or `_NO_CHECK`, and the approved checkout."""
    return (home.files.read_part(path, 0, 1 << 20) or b"").splitlines()


def _approval_files(home: Home) -> list[str]:
    """The project's approval file, then those in which earlier versions kept a worktree's approval."""
    folder = os.path.join(user_state_folder(home.system.environ), "trusted")
    paths = list(map(home.files.real_path, (home.main, home.path)))
    if paths[0] != paths[1] and (checkout := Checkout.around(home.files, home.path)):
        paths.append(checkout.common_dir + paths[1].removeprefix(checkout.root))  # a submodule's worktree
    return [os.path.join(folder, _hash(os.fsencode(path))) for path in dict.fromkeys(paths)]
