"""The real agents' payloads and process trees are ones that the fast path answers."""

import pytest

from fmlock.core.registration import LAUNCHER
from tests.live import agents
from tests.live.product import running_hooks
from tests.live.steps import shell, write
from tests.live.waiting import until


def log_imports(lab):
    """From now on each hook leaves its arguments and its imports in the returned folder."""
    (folder := lab.home / "imports").mkdir()
    launcher = lab.home / LAUNCHER
    start, rest = launcher.read_text().split("  exec ", 1)
    command, _, rest = rest.partition("\n")
    logged = command.replace(" -EPS ", " -X importtime -EPS ")
    launcher.write_text(f'{start}  echo "$*" >{folder}/$$; exec {logged} 2>>{folder}/$$\n{rest}')
    return folder


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "gemini", "opencode", "pi"], indirect=True)
def test_an_owners_everyday_turn_loads_none_of_the_ordinary_code(lab, agent):
    agents.set_up(lab, agent)
    session = agents.open_unsandboxed(agent)

    def play(name):
        session.play(write(lab.project / name, "x\n"), shell("git status --short | head"))
        until(lambda: not running_hooks(), "the turn's last hooks")

    play("first.txt")
    folder = log_imports(lab)
    play("second.txt")
    until(lambda: any("turn-end" in path.read_text() for path in folder.iterdir()), "the turn's end")
    until(lambda: not running_hooks(), "the turn's last hooks")
    logs = [path.read_text().partition("\n") for path in folder.iterdir()]
    hooks = [
        (arguments, "fmlock.loading" not in imports) for arguments, _, imports in logs if arguments.startswith("hook")
    ]
    assert [arguments for arguments, is_fast in hooks if not is_fast] == []
    assert [sum(hook in arguments for arguments, _ in hooks) for hook in ("prompt", "pre-tool")] == [1, 2]
    assert (lab.project / "second.txt").exists()
