"""Running every check. A check that cannot read what it needs becomes a finding, and the others still run."""

from collections.abc import Iterator

from attrs import frozen

from fmlock.core.findings import PROBLEM, Finding
from fmlock.core.identity import Caller
from fmlock.doctor import checks, cleaning, git, ownership, storage, versions, worktrees
from fmlock.errors import FmlockError, NoHome
from fmlock.firstmate import doctor as firstmate
from fmlock.home import Home
from fmlock.home.locate import Homes

CHECKS = (
    ("hooks", checks.registration),
    ("hooks", checks.firing),
    ("hooks", versions.check),
    ("firstmate", firstmate.check),
    ("settings", checks.settings),
    ("git", git.version),
    ("worktrees", worktrees.check),
    ("landing", git.litter),
    ("storage", ownership.check),
    ("storage", storage.check),
    ("storage", cleaning.check),
    ("lock", checks.lock),
    ("keeper", checks.keeper),
    ("work", checks.work),
    ("notify", checks.notify),
    ("named locks", checks.named_locks),
)


@frozen(slots=False)
class Diagnosis:
    """The result of `fmlock doctor`. `healthy` means that no finding is a problem; warnings do not count."""

    home: str
    healthy: bool
    findings: list[Finding]


def without_home(error: NoHome) -> Diagnosis:
    """The diagnosis to show outside any project."""
    return Diagnosis(error.start, False, [Finding(PROBLEM, "home", error.fact, error.hint)])


def examine(home: Home, caller: Caller) -> Diagnosis:
    """Run every check on the home, dropping duplicate findings."""
    # `--home` can name any folder, so first check that this one is a project.
    found = Homes(home.system, None).around(real := home.files.real_path(home.path))
    if not ((found and found.path == real) or home.files.info(home.state.root, follow=True)):
        return without_home(NoHome(home.path))
    findings = list(dict.fromkeys(_findings(home, caller)))
    return Diagnosis(home.path, all(finding.level != PROBLEM for finding in findings), findings)


def _findings(home: Home, caller: Caller) -> Iterator[Finding]:
    for subject, check in CHECKS:
        try:
            yield from check(home, caller)
        except FmlockError as error:
            yield Finding(PROBLEM, subject, error.fact, error.hint or "Run `fmlock doctor` again.")
