"""A process of the release starts its workers from whatever is installed by then, with the release's arguments.

`_alarm` and `_warden` are started by old workers, in test_upgrade_running.py.
"""

from tests.release.agents import codex_inbox, started
from tests.release.background import approve, await_end, await_rest, start_task, step, worker
from tests.release.installation import CURRENT
from tests.supervision.helpers import Latch


def test_this_code_does_the_work_that_the_release_asks_for(world, installed, current):
    installed.json(world.terminal, "init", "--agent=codex")
    # Such a launch is too brief to put an upgrade in the middle of, so the release is pointed at the other build.
    with (installed.packages / "fmlock/system/own_command.py").open("a") as file:
        file.write(f"PACKAGE_PARENT = {str(current.packages)!r}\n")
    fetch, awaited, inbox = Latch(world), Latch(world), codex_inbox(world)
    approve(world, installed, step("network", fetch.command))
    owner = started(world, "codex")
    fetch.reached()
    task = start_task(world, installed, owner.process, "command")
    installed.json(owner.process, "watch", "--name=file", "--timeout=600", "--file", "dist.tar")
    installed.json(owner.process, "watch", "--name=pid", "--pid", world.terminal.start(*awaited.command).pid)
    owner.hook("auto-arm")
    keeper, watcher, network = (worker(world, verb) for verb in ("_keeper", "_watcher", "_network"))
    runners = [worker(world, "_task", name) for name in ("command", "file", "pid")]
    await_rest(keeper, watcher, network, *runners)
    assert {current.build_of(pid) for pid in (keeper, watcher, network, *runners)} == {CURRENT}

    task.open("all 12 passed")
    await_end(watcher)
    assert "all 12 passed" in inbox.read_text()
    (world.home / "dist.tar").touch()
    awaited.open()
    fetch.open("fetched 3 refs")
    await_end(network, *runners)
    assert [each["state"] for each in current.json(world.terminal, "tasks")] == ["done"] * 3
    assert [each["output"] for each in current.json(world.terminal, "startup", "report")["steps"]] == ["fetched 3 refs"]
    assert worker(world, "_keeper") == keeper
    owner.end()
    await_end(keeper)
