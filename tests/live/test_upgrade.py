"""The first release is upgraded in place under real sessions, and its hooks are then moved to the launcher."""

from fmlock.core.registration import LAUNCHER
from tests.live import agents
from tests.live.agents import READS, RESULT, START_TASK
from tests.live.product import journal, open_owner, wait_until_at_rest, wait_until_watched
from tests.live.steps import say, write
from tests.release.installation import RELEASED, Installation, build


def test_an_owner_its_task_and_a_reader_of_another_vendor_go_on(lab, claude, codex):
    build(lab.home / "builds")
    installed = Installation(lab.home / "installed", lab.home / "builds", RELEASED)
    lab.env["PATH"] = f"{installed.script.parent}:{lab.env['PATH']}"
    lab.fmlock("init", "--agent=claude", "--agent=codex")
    settings = lab.project / ".claude/settings.local.json"
    assert str(installed.python) in settings.read_text()
    owner, reader = open_owner(lab, claude), codex.open()
    turn = lab.script(START_TASK, say("waiting."), say("heard."))
    owner.send(turn)
    turn.wait(2)
    wait_until_watched(lab)

    installed.upgrade()
    assert READS in reader.play(write(lab.project / "a", "x")).results[0]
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
