"""`fmlock doctor`: printing the findings of the `doctor` package."""

import click

from fmlock.cli import layout
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.findings import PROBLEM, WARNING
from fmlock.core.text import count, one_line
from fmlock.doctor.examination import Diagnosis, examine, without_home
from fmlock.errors import NoHome


def render(diagnosis: Diagnosis) -> str:
    rows = []
    for finding in diagnosis.findings:
        rows.append((layout.tinted(finding.level), one_line(finding.subject), one_line(finding.message, 1000)))
        if finding.fix:
            rows.append(("", "", f"{click.style('fix:', bold=True)} {one_line(finding.fix, 1000)}"))
    levels = [finding.level for finding in diagnosis.findings]
    totals = ", ".join(count(levels.count(level), level) for level in (PROBLEM, WARNING))
    return f"{layout.table(rows)}\n\n{one_line(diagnosis.home, 1000)}: {totals}"


@click.command("doctor", epilog=examples("fmlock doctor", "fmlock doctor --json"))
@common
def doctor_command(run: Invocation) -> int:
    """Check for what goes wrong silently, and say how to fix it.

    Exits 1 if it finds a problem. Warnings do not count.
    """
    try:
        diagnosis = examine(run.home, run.caller)
    except NoHome as error:
        diagnosis = without_home(error)
    run.show(diagnosis, render(diagnosis))
    return 0 if diagnosis.healthy else 1
