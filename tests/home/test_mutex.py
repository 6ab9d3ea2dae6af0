"""A holder whose mutex was deleted changes nothing more in the state directory, whichever way it writes."""

import pytest

from fmlock.errors import StateError
from fmlock.home.locate import locate
from fmlock.testing import FakeMachine

CHANGES = {
    "append": lambda files, path: files.append(path, b"more"),
    "overwrite": lambda files, path: files.overwrite(path, b"new"),
    "draft": lambda files, path: files.draft(path, b"new", sync=False),
    "publish": lambda files, path: files.publish(path, b"new"),
    "rename": lambda files, path: files.rename(path, path + "2"),
    "touch": lambda files, path: files.touch(path),
    "remove": lambda files, path: files.remove(path),
    "link": lambda files, path: files.link(path, path + "2"),
    "make_directory": lambda files, path: files.make_directory(path + "2"),
    "remove_directory": lambda files, path: files.remove_directory(path + "-folder"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_a_wipe_is_refused_even_through_the_home_that_is_not_the_held_one(change):
    machine = FakeMachine()
    home = locate(machine.spawn().system, {"home": machine.home})
    files, path = home.system.files, home.state.away
    with home.mutex():
        files.overwrite(path, b"old")
        files.make_directory(path + "-folder")
        files.remove(home.state.mutex)
        before = sorted(files.names(home.state.root))
        with pytest.raises(StateError, match="deleted or moved meanwhile"):
            CHANGES[change](files, path)
        assert (sorted(files.names(home.state.root)), files.read(path, 9)) == (before, b"old")
        files.overwrite(f"{home.path}/elsewhere", b"")
    CHANGES[change](files, path)
