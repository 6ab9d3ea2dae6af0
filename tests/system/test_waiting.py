"""The watcher's wait for changes."""

from unittest import mock

import watchfiles

from fmlock.system.waiting import Waiter
from tests.support import eventually


def test_it_polls_only_once_the_kernel_has_refused_to_tell(tmp_path):
    with mock.patch.object(watchfiles, "watch", side_effect=OSError) as watch:
        waiter = Waiter([str(tmp_path)])
        waiter.wait(0)
        eventually(lambda: watch.call_count >= 2)
        waiter.close()
    assert [call.kwargs["force_polling"] for call in watch.call_args_list[:2]] == [False, True]
