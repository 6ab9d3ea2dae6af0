"""What the gate lets through in a firstmate home, and would not elsewhere."""

import os

from fmlock.firstmate.crew import task_at
from fmlock.gate.paths.home_judge import HomeJudge
from fmlock.gate.verdict import NO_OBJECTION, Verdict
from fmlock.home import Home
from fmlock.home.state_dir import STATUS

# Firstmate tells every session to run these, and they change nothing when a read-only session does.
_READERS_SCRIPTS = tuple(
    f"{dot}bin/{name}" for dot in ("", "./") for name in ("fm-session-start.sh", "fm-lock.sh status")
)


def allowed_commands(home: Home) -> tuple[str, ...]:
    """The firstmate commands that a read-only session may run in this home."""
    return _READERS_SCRIPTS if home.layout.is_beside else ()


def judge_for(home: Home, folder: str) -> HomeJudge:
    """The gate's judge of this home for a session in another folder, which may be a crewmate's worktree."""
    task = folder and task_at(home, folder)
    return CrewHomeJudge(home, task) if task else HomeJudge(home)


class CrewHomeJudge(HomeJudge):
    """Judges a firstmate home for a crewmate, which may write its task's files there and run firstmate's scripts."""

    def __init__(self, home: Home, task: str) -> None:
        super().__init__(home)
        self._reports = (task + STATUS, task + ".turn-ended")
        self._data = os.path.join(self.home, "data", os.path.basename(task))

    def judge_path(self, path: str, *, follow: bool = True, tree: bool = False) -> Verdict:
        real = self._written_path(path, follow=follow) or ""
        if real in self._reports or self._holds(self._data, real):
            return NO_OBJECTION
        return super().judge_path(path, follow=follow, tree=tree)

    def counts_as_write(self, cwd: str, words: list[str]) -> bool:
        return False
