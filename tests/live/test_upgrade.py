"""Each release is upgraded in place under real sessions. The first's hooks are then moved to the launcher."""

import json

import pytest

from fmlock.core.registration import LAUNCHER
from tests.live import agents
from tests.live.agents import READS, RESULT, START_TASK
from tests.live.product import journal, open_owner, wait_until_at_rest, wait_until_watched
from tests.live.steps import say, write
from tests.release.background import await_end
from tests.release.installation import FIRST, RELEASES, Installation, build


@pytest.mark.parametrize("release", RELEASES, ids=lambda commit: commit[:7])
def test_an_owner_its_task_and_a_reader_of_another_vendor_go_on(lab, claude, codex, release):
    build(lab.home / "builds")
    installed = Installation(lab.home / "installed", lab.home / "builds", release)
    lab.env["PATH"] = f"{installed.script.parent}:{lab.env['PATH']}"
    lab.fmlock("init", "--agent=claude", "--agent=codex")
    settings = lab.project / ".claude/settings.local.json"
    assert (str(installed.python) in settings.read_text()) == (release == FIRST)
    owner, reader = open_owner(lab, claude), codex.open()
    turn = lab.script(START_TASK, say("waiting."), say("heard."))
    owner.send(turn)
    turn.wait(2)
    wait_until_watched(lab)
    owner.wait_idle()
    old_keeper = json.loads((lab.project / ".fmlock/state/.lock.keeper").read_text())["process"]["pid"]

    installed.upgrade()
    assert READS in reader.play(write(lab.project / "a", "x")).results[0]
    turn = lab.script(say("still waiting."), say("heard."))
    owner.send(turn)
    turn.wait(1)
    wait_until_watched(lab)
    await_end(old_keeper)
    agents.finish_task(lab)
    assert turn.wait_shown(RESULT).shown.count(RESULT) == 1
    wait_until_at_rest(lab)
    owner.wait_idle()

    lab.fmlock("init")
    assert LAUNCHER in settings.read_text() and str(installed.python) not in settings.read_text()
    owner.play(write(lab.project / "b", "x"))
    assert READS in reader.play(write(lab.project / "c", "x")).results[0]
    assert READS in claude.play(write(lab.project / "d", "x")).results[0]
    assert lab.run("git", "status", "--porcelain").stdout == "?? b\n"
    assert journal(lab) == [("acquired", owner.pid)]
