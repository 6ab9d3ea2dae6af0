"""The copy of one file: by reflink or not, it is no more open than its original."""

import errno
import os
import stat
import sys

import pytest

from fmlock.system.copying import Copier

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="of Linux's system calls")


def refusing(code, calls):
    def refuse(*arguments):
        calls.append(arguments)
        raise OSError(code, os.strerror(code))

    return refuse


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old").write_text("secret")
    path.chmod(0o640)
    os.utime(path, ns=(1, 10**9))
    return path


@pytest.mark.parametrize("platform", [sys.platform, "freebsd"])
def test_a_copy_has_the_content_the_mode_and_the_time_and_is_a_file_of_its_own(old, monkeypatch, platform):
    new = old.with_name("new")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert Copier().copy_file(str(old), str(new))
    found = new.stat()
    assert (new.read_text(), stat.S_IMODE(found.st_mode), found.st_mtime, found.st_nlink) == ("secret", 0o640, 1, 1)


def test_what_has_gone_or_is_no_plain_file_is_skipped(old):
    os.mkfifo(old.with_name("pipe"))
    old.with_name("link").symlink_to(old)
    new = old.with_name("new")
    assert not any(Copier().copy_file(str(old.with_name(name)), str(new)) for name in ("gone", "pipe", "link"))
    assert not new.exists()


@on_linux
def test_a_file_system_without_reflinks_or_sendfile_is_asked_for_a_reflink_once(old, monkeypatch):
    copier, asked = Copier(), []
    monkeypatch.setattr("fcntl.ioctl", refusing(errno.EOPNOTSUPP, asked))
    monkeypatch.setattr(os, "sendfile", refusing(errno.EINVAL, []))
    for new in map(old.with_name, "ab"):
        assert copier.copy_file(str(old), str(new)) and new.read_text() == "secret"
    assert len(asked) == 1


@on_linux
@pytest.mark.skipif(sys.platform == "linux" and os.geteuid() != 0, reason="only root can give a file to any group")
def test_the_groups_permissions_go_to_no_other_group(old, monkeypatch):
    os.chown(old, -1, 4242)
    Copier().copy_file(str(old), str(kept := old.with_name("kept")))
    monkeypatch.setattr(os, "chown", refusing(errno.EPERM, []))
    Copier().copy_file(str(old), str(closed := old.with_name("closed")))
    assert kept.stat().st_gid == 4242
    assert [stat.S_IMODE(each.stat().st_mode) for each in (kept, closed)] == [0o640, 0o600]
