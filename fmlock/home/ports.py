"""Gives each linked worktree and scratch checkout a block of ten ports, which no other checkout of this user's has.

One file in the user's state folder lists the blocks. It is replaced whole, under a lock, so reading takes none.
Nothing here raises: a port is a convenience, and no command should fail for want of the list.
"""

import errno
import os
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fmlock.core.codec import dumps, parse_object, short_hash
from fmlock.errors import Busy, FmlockError, NotRegular, TooLarge
from fmlock.git.checkout import Checkout
from fmlock.home import Home
from fmlock.home.checkouts import has_worktrees
from fmlock.system.kernel_locks import HeldLock
from fmlock.system.machine import System
from fmlock.system.user_folders import user_state_folder

VARIABLE, USUAL_VARIABLE = "FMLOCK_PORT", "PORT"
BLOCK_SIZE = 10
FIRST_PORTS = range(20000, 30000, BLOCK_SIZE)  # below the ports that kernels give to outgoing connections
_LIST, _LOCK = "ports.json", "ports.lock"
_LIST_BYTES = 1 << 23
_WAIT_SECONDS = 5.0

# Maps a block's first port to the path and the identity of its checkout's git folder.
_Blocks = dict[int, tuple[str, str]]


def of(system: System, git_dir: str) -> int:
    """The first port of this checkout's block, which is claimed on first use."""
    blocks: _Blocks = {}
    port = None
    try:
        holder, blocks = _checkout_key(system, git_dir), _read(system)
        port = _find(system, blocks, holder)
        if port and blocks[port] == holder:
            return port
        system.files.make_directory(folder := user_state_folder(system.environ))
        if system.files.is_writable(folder):
            return _claim(system, holder)
    except FmlockError:
        pass
    # The claim could not be recorded. Skip the bind test, or the checkout's own server would push it to another block.
    order = _search_order(git_dir)
    return port or next((each for each in order if each not in blocks), order[0])


def release(system: System, git_dir: str) -> None:
    """Frees this checkout's block, if it has one. Its git folder may be gone already."""
    try:
        holder = _checkout_key(system, git_dir)
        if _find(system, _read(system), holder):
            with _editing_blocks(system) as blocks:
                blocks.pop(_find(system, blocks, holder) or 0, None)
    except FmlockError:
        pass  # the block is used again once no other is free


def with_port(environ: Mapping[str, str], port: int | None) -> dict[str, str]:
    """A copy of `environ` with FMLOCK_PORT set to `port`, or removed for None. A PORT that fmlock set follows it."""
    is_ours = VARIABLE in environ and environ.get(USUAL_VARIABLE) == environ[VARIABLE]
    names = [VARIABLE, USUAL_VARIABLE] if is_ours else [VARIABLE]
    others = {name: value for name, value in environ.items() if name not in names}
    return others | dict.fromkeys(names, str(port)) if port else others


def task_variables(home: Home) -> Mapping[str, str]:
    """The environment for a command that fmlock runs in this home: the caller's, with this checkout's ports."""
    system, environ = home.system, home.system.environ
    try:
        if not (has_worktrees(home) and (checkout := Checkout.around(home.files, home.path))):
            return environ
        if checkout.is_linked:
            found = with_port(environ, port := of(system, checkout.git_dir))
            return found | {USUAL_VARIABLE: found.get(USUAL_VARIABLE) or str(port)}
        if VARIABLE not in environ:
            return environ
        # A scratch checkout is no linked worktree, and has a block all the same.
        return with_port(environ, _find(system, _read(system), _checkout_key(system, checkout.git_dir)))
    except FmlockError:
        return environ


def _checkout_key(system: System, git_dir: str) -> tuple[str, str]:
    """The real path and the identity of a git folder, by which the list names a block's checkout."""
    return system.files.real_path(git_dir), system.files.identity(git_dir)


def _find(system: System, blocks: _Blocks, holder: tuple[str, str]) -> int | None:
    """The first port of this checkout's block, if it has one.

    It is matched by path, which outlasts being made anew, or else by identity, which outlasts a rename of the project.
    """
    path, identity = holder
    if port := next((port for port, (listed, _) in blocks.items() if listed == path), None):
        return port
    for port, (listed, listed_identity) in blocks.items():
        # A new folder may get the inode of a deleted one, so the identity alone proves too little.
        is_alike = identity and identity == listed_identity and os.path.basename(listed) == os.path.basename(path)
        if is_alike and not system.files.exists(listed):
            return port
    return None


def _claim(system: System, holder: tuple[str, str]) -> int:
    """Record a block for this checkout, its existing one or else a free one, and return the block's first port."""
    with _editing_blocks(system) as blocks:
        port = _find(system, blocks, holder) or next(filter(_is_free, _unclaimed(system, blocks, holder[0])), None)
        if port is None:
            raise Busy("every block of ports is in use")
        blocks[port] = holder
        return port


def _search_order(git_dir: str) -> list[int]:
    """Every block's first port, in the order to try them.

    The order starts at a hash of the path, so that two users, who cannot see each other's list, rarely collide.
    """
    start = int(short_hash(git_dir), 16) % len(FIRST_PORTS)
    return [*FIRST_PORTS[start:], *FIRST_PORTS[:start]]


def _unclaimed(system: System, blocks: _Blocks, git_dir: str) -> Iterator[int]:
    """The first ports of the blocks that may be claimed.

    Blocks of checkouts that are gone come last: such a checkout may only be renamed, or on an unmounted disk.
    """
    order = _search_order(git_dir)
    yield from (each for each in order if each not in blocks)
    yield from (each for each in order if each in blocks and not system.files.exists(blocks[each][0]))


def _is_free(first: int) -> bool:
    """Is no port of the block that begins at `first` in use? Each is tested by binding it."""
    # Windows refuses the ports that it has reserved. Any other error means no IPv6, or a sandbox with no network.
    in_use = (errno.EADDRINUSE, errno.EACCES) if sys.platform == "win32" else (errno.EADDRINUSE,)
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET, "0.0.0.0"), (socket.AF_INET6, "::1")):
        for port in range(first, first + BLOCK_SIZE):
            try:
                with socket.socket(family) as probe:
                    probe.bind((address, port))
            except OSError as error:
                if error.errno in in_use:
                    return False
    return True


def _read(system: System) -> _Blocks:
    """Read the list of blocks. Damaged rows are left out, and so are gone after the next change."""
    try:
        rows = parse_object(system.files.read(_path(system, _LIST), _LIST_BYTES) or b"{}")
    except (ValueError, NotRegular, TooLarge):
        return {}
    blocks = {}
    for port in FIRST_PORTS:
        match rows.get(str(port)):
            case {"git_dir": str(path), "identity": str(identity)}:
                blocks[port] = (path, identity)
    return blocks


def _path(system: System, name: str) -> str:
    return os.path.join(user_state_folder(system.environ), name)


@contextmanager
def _editing_blocks(system: System) -> Iterator[_Blocks]:
    """Yield the blocks under the lock, then write them back. If none is left, remove the list and the lock file."""
    files, held = system.files, _take_lock(system)
    try:
        yield (blocks := _read(system))
        if blocks:
            rows = {str(port): {"git_dir": path, "identity": identity} for port, (path, identity) in blocks.items()}
            files.publish(_path(system, _LIST), dumps(rows).encode() + b"\n")
            return
        files.remove(_path(system, _LIST))
        if sys.platform != "win32":
            files.remove(_path(system, _LOCK))
    finally:
        held.release()
    if sys.platform == "win32":  # Windows removes no open file, so none that someone else has locked since
        files.remove(_path(system, _LOCK))


def _take_lock(system: System) -> HeldLock:
    path = _path(system, _LOCK)
    for _ in system.tries(_WAIT_SECONDS, 0.016, first_pause=0.001):
        if held := system.locks.try_lock(path):
            # Whoever released the last block may have removed the file between our opening and locking it.
            if held.guards(path):
                return held
            held.release()
    raise Busy(f"another process holds {path}")
