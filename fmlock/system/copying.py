"""Copying files with their permissions and times: by reflink where the file system can, and never by hard link.

Not `shutil.copy2`, which makes no reflink, takes twice the system calls, and opens a secret to another group.
"""

import ctypes
import errno
import os
import shutil
import stat
import sys
from contextlib import suppress

from fmlock.system.files import lineage

if sys.platform != "win32":
    import fcntl

_FICLONE = 0x40049409  # <linux/fs.h>; `fcntl` has it from Python 3.12
_CLONE_NOFOLLOW, _CLONE_ACL = 1, 4  # <sys/clonefile.h>
_CHUNK_BYTES = 1 << 30
_NO_REFLINKS = (errno.EOPNOTSUPP, errno.ENOTSUP, errno.EXDEV, errno.ENOTTY, errno.ENOSYS)


class Copier:
    """Copies files to one file system, into a place that nobody else can read yet. Every method raises OSError."""

    def __init__(self) -> None:
        self._without_reflinks: set[int] = set()  # the devices from which one was refused

    def copy_file(self, old: str, new: str) -> bool:
        """Copy a file with its permissions and times. False if `old` has gone, or is not a plain file."""
        try:
            if sys.platform == "linux":
                return self._copy_on_linux(old, new)
            if not stat.S_ISREG((model := os.lstat(old)).st_mode):
                return False
            if not self._clone_on_macos(old, new, model.st_dev):
                shutil.copy2(old, new)
            _give_permissions(old, new, model, model.st_mode)
        except FileNotFoundError:
            if os.path.lexists(old):
                raise
            return False
        return True

    def make_folder(self, old: str, new: str) -> None:
        """Make an empty folder with the permissions of `old`.

        Its owner may always write in it, or git could not remove it.
        """
        os.mkdir(new)
        try:
            model = os.stat(old)
        except FileNotFoundError:
            os.chmod(new, stat.S_IRWXU)
        else:
            _give_permissions(old, new, model, model.st_mode | stat.S_IRWXU)

    def _copy_on_linux(self, old: str, new: str) -> bool:
        if sys.platform != "linux":
            raise NotImplementedError
        try:
            source = os.open(old, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)  # a FIFO must not hold us up
        except OSError as error:
            if error.errno in (errno.ELOOP, errno.ENXIO):  # a link, or a socket
                return False
            raise
        try:
            if not stat.S_ISREG((model := os.fstat(source)).st_mode):
                return False
            target = os.open(new, os.O_WRONLY | os.O_CREAT | os.O_EXCL, model.st_mode & 0o777 | 0o600)
            try:
                if model.st_size and not self._clone_on_linux(source, target, model.st_dev):
                    _copy_bytes(source, target, model.st_size)
                _give_permissions(source, target, model, model.st_mode)
                os.utime(target, ns=(model.st_atime_ns, model.st_mtime_ns))
            finally:
                os.close(target)
        finally:
            os.close(source)
        return True

    def _clone_on_linux(self, source: int, target: int, device: int) -> bool:
        if device in self._without_reflinks:
            return False
        try:
            fcntl.ioctl(target, _FICLONE, source)
        except OSError as error:
            self._note_refusal(device, error.errno)
            return False
        return True

    def _clone_on_macos(self, old: str, new: str, device: int) -> bool:
        if sys.platform != "darwin" or device in self._without_reflinks:
            return False
        clonefile = ctypes.CDLL(None, use_errno=True).clonefile
        # An older macOS does not know the second flag.
        for flags in (_CLONE_NOFOLLOW | _CLONE_ACL, _CLONE_NOFOLLOW):
            if clonefile(os.fsencode(old), os.fsencode(new), flags) == 0:
                return True
        self._note_refusal(device, ctypes.get_errno())
        return False

    def _note_refusal(self, device: int, code: int | None) -> None:
        """Remember the device if the error means that it has no reflinks.

        Any other error may be of that file alone, and the ordinary copy reports it if it matters.
        """
        if code in _NO_REFLINKS:
            self._without_reflinks.add(device)


def _copy_bytes(source: int, target: int, size: int) -> None:
    """Copy a file's bytes between descriptors, by sendfile where that works."""
    if sys.platform != "linux":
        raise NotImplementedError
    try:
        while size > 0 and (sent := os.sendfile(target, source, None, _CHUNK_BYTES)):
            size -= sent
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOSYS):  # some file systems have no sendfile
            raise
        with open(source, "rb", closefd=False) as reader, open(target, "wb", closefd=False) as writer:
            shutil.copyfileobj(reader, writer)


def _give_permissions(old: str | int, new: str | int, model: os.stat_result, mode: int) -> None:
    """Give `new` the group and extended attributes of `old`, and `mode`. As root, give it the same owner too.

    The group's permissions hold only for that group and under that access list, so they are cut if either is lost.
    """
    if sys.platform == "win32":
        return
    now, mode = os.stat(new), stat.S_IMODE(mode)
    if (now.st_uid, now.st_gid) != (model.st_uid, model.st_gid):
        if stat.S_ISREG(now.st_mode):
            mode &= ~(stat.S_ISUID | stat.S_ISGID)
        try:
            os.chown(new, model.st_uid if os.geteuid() == 0 else -1, model.st_gid)  # under sudo it stays the user's
        except OSError:
            mode = _without_group(mode)
    if names := _attribute_names(old):
        mode = mode if _copy_attributes(old, new, names) else mode & stat.S_IRWXU
    if names or stat.S_IMODE(now.st_mode) != mode:
        with suppress(PermissionError):  # as on FAT, which has no modes
            os.chmod(new, mode)


def _without_group(mode: int) -> int:
    """The mode with the group's permissions cut down to those that everyone has."""
    return mode & ~stat.S_IRWXG | mode & (mode & stat.S_IRWXO) << 3


def _attribute_names(path: str | int) -> list[str]:
    if sys.platform != "linux":
        return []
    try:
        return os.listxattr(path)
    except OSError:
        return []


def _copy_attributes(old: str | int, new: str | int, names: list[str]) -> bool:
    """Copy these extended attributes. False if an access list could not be copied."""
    if sys.platform != "linux":
        return True
    is_kept = True
    for name in names:
        try:
            os.setxattr(new, name, os.getxattr(old, name))
        except OSError:
            is_kept = is_kept and "acl" not in name
    return is_kept


def denied_permission_bits(folder: str) -> int:
    """The permission bits of the group, the others or both, if this folder or one above it denies them entry."""
    bits = 0
    for each in lineage(folder):
        with suppress(OSError):
            mode = os.stat(each).st_mode
            if not mode & stat.S_IXGRP:
                bits |= stat.S_IRWXG
            if not mode & stat.S_IXOTH:
                bits |= stat.S_IRWXO
    return bits
