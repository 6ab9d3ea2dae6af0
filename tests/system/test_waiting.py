"""Waiting for changes: one contract for this platform's waiter and the library's. tests/macos runs it on a Mac's."""

import ctypes
import errno
import math
import sys
from contextlib import closing
from functools import partial
from unittest import mock

import pytest
import watchfiles

from fmlock.system.library_waiting import LibraryWaiter
from fmlock.system.waiting import open_waiter
from tests.support import eventually
from tests.system import waiter_contract


@pytest.mark.parametrize("check", waiter_contract.CHECKS)
@pytest.mark.parametrize("opener", [open_waiter, partial(LibraryWaiter, is_urgent=True)], ids=["native", "library"])
def test_each_waiter_keeps_the_contract(tmp_path, opener, check):
    waiter_contract.run(check, opener, tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="inotify")
def test_on_linux_it_polls_when_the_kernel_refuses_a_watch_or_a_process(tmp_path):
    with closing(open_waiter([str(tmp_path / "missing")])) as waiter:
        assert waiter.wait(math.inf) is False
    with closing(open_waiter([str(tmp_path)])) as waiter:
        with mock.patch.object(ctypes, "get_errno", return_value=errno.ENOSYS):
            waiter.watch_process(-1)
        assert waiter.wait(math.inf) is False


@pytest.mark.skipif(sys.platform != "linux", reason="only there is ctypes needed")
def test_a_python_without_ctypes_gets_the_librarys_waiter(tmp_path):
    with mock.patch.dict(sys.modules, {"ctypes": None}):
        sys.modules.pop("fmlock.system.linux_waiting", None)
        with closing(open_waiter([str(tmp_path)])) as waiter:
            assert isinstance(waiter, LibraryWaiter)


def test_the_library_polls_only_once_the_kernel_has_refused_to_tell(tmp_path):
    with mock.patch.object(watchfiles, "watch", side_effect=OSError) as watch:
        waiter = LibraryWaiter([str(tmp_path)], bool, is_urgent=True)
        waiter.wait(0)
        eventually(lambda: watch.call_count >= 2)
        waiter.close()
    assert [call.kwargs["force_polling"] for call in watch.call_args_list[:2]] == [False, True]
