"""The launchers in bin/ that bear firstmate's names."""

import json
import shutil

from tests.supervision.helpers import step, wake_of
from tests.support.world import CHECKOUT

BIN = CHECKOUT / "bin"


def test_they_supervise_a_firstmate_home_with_no_other_hook(world):
    world.settings(step("network", "echo fetched", mutates=True))
    session, state = world.claude(), world.home / "state"
    session.env["FM_HOME"] = world.home

    def launch(name, *arguments, **payload):
        return session.start(BIN / name, *arguments, stdin=json.dumps({"session_id": session.session, **payload}))

    assert "this session owns" in launch("fm-sessionstart-run.sh", source="startup").result().context
    assert (state / ".lock").read_text() == f"{session.pid}\n"
    assert "| fetched" in launch("fm-startup-network.sh", "wait").result().out

    (state / "crew.meta").write_text("window=1\n")
    blocked = launch("fm-turnend-guard.sh", "--claude").result()
    assert blocked.status == 2 and "TURN WOULD END BLIND" in blocked.err
    watcher = launch("fm-claude-stop-autoarm.sh", stop_hook_active=True)
    assert launch("fm-turnend-guard.sh", "--claude", stop_hook_active=True).result().silent
    (state / "crew.status").write_text("done [at=1]: shipped\n")
    assert "| done: shipped" in wake_of(watcher)
    assert launch("fm-claude-stop-autoarm.sh", stop_hook_active=True).result().silent
    assert not list((state / ".wakes").iterdir()) and (state / "crew.meta").exists()


def test_a_stop_launcher_whose_program_is_gone_neither_wakes_nor_blocks(world):
    session = world.claude()
    for name in ("fm-claude-stop-autoarm.sh", "fm-turnend-guard.sh"):
        result = session.run(shutil.copy(BIN / name, world.root), stdin="{}", env={"PATH": "/usr/bin:/bin"})
        assert result.status not in (0, 2) and "fmlock" in result.err
