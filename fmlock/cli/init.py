"""`fmlock init` and `fmlock uninstall`."""

import difflib
import os
from contextlib import suppress

import click
from attrs import evolve, field, frozen

from fmlock import agents
from fmlock.cli.checkouts import repair_worktrees
from fmlock.cli.layout import table, tinted
from fmlock.cli.options import Invocation, common, examples
from fmlock.cli.proposals import is_accepted
from fmlock.core.findings import PROBLEM, Finding
from fmlock.errors import FmlockError, GitRefused, Misuse
from fmlock.firstmate.layout import SCRIPTS, has_signs
from fmlock.install import everywhere, installation, survey
from fmlock.install import team as teams
from fmlock.install.changes import Edit
from fmlock.install.plan import Plan
from fmlock.install.proposals import Proposal, Proposals
from fmlock.install.setting_up import FileChange, SetUp, SetUpOutcome
from fmlock.system.files import real_path
from fmlock.system.own_command import typed_command

_DONE = {"create": "created", "update": "updated", "remove": "removed"}
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the changes and make none.")


@frozen(slots=False)
class InitReport:
    """The result of `init` or `uninstall`, as `--json` prints it."""

    home: str
    scope: str
    agents: list[str]  # those that are set up afterwards
    dry_run: bool
    files: list[FileChange]
    findings: list[Finding]
    proposals: list[Proposal] = field(factory=list)
    accepted: bool = False


@click.command(
    "init",
    epilog=examples(
        "fmlock init .",
        "fmlock init . --yes",
        "fmlock init . --agent claude --agent codex --mcp",
        "fmlock init . --team",
        "fmlock init --firstmate",
        "fmlock init . --uninstall",
    ),
)
@click.argument("path", required=False)
@click.option(
    "--agent",
    "names",
    multiple=True,
    type=click.Choice([each.name for each in agents.supported()], case_sensitive=False),
    help=f"The agent to set up; repeatable. Default: {agents.DEFAULT.name}, or with --uninstall all.",
)
@click.option("--user", is_flag=True, help="Register in your own settings, once for all projects.")
@click.option("--team", is_flag=True, help="Register in files to commit, with no path of this machine.")
@click.option("--from", "source", metavar="SOURCE", default="", help="With --team: where colleagues get fmlock.")
@click.option("--mcp", is_flag=True, help="Also register the MCP server. With --uninstall, remove only that.")
@click.option(
    "--firstmate", is_flag=True, help="In a firstmate checkout: also share its state and answer for its lock."
)
@click.option("--repair", is_flag=True, help="Make every project run this installation, and set up nothing new.")
@click.option("--yes", "-y", is_flag=True, help="Accept what it proposes, and approve the commands that it shows.")
@dry_run_option
@click.option("--uninstall", is_flag=True, help="Take out what init put in.")
@click.option("--force", is_flag=True, help="With --uninstall: also end the ownership and tasks of every checkout.")
@common
def init_command(
    invocation: Invocation,
    path: str | None,
    names: tuple[str, ...],
    user: bool,
    team: bool,
    source: str,
    mcp: bool,
    firstmate: bool,
    repair: bool,
    yes: bool,
    dry_run: bool,
    uninstall: bool,
    force: bool,
) -> int:
    """Set up the project at PATH, and register the hooks.

    It then proposes a set-up, a check, files to copy into worktrees and the agents' permissions there, and asks.
    Your other settings are kept, and git is told to ignore the files. After moving fmlock, one run repairs every
    project.
    """
    if force and (names or mcp or user or not uninstall):
        raise Misuse("--force goes with --uninstall alone")
    if uninstall and firstmate and mcp:
        raise Misuse("--uninstall takes --firstmate or --mcp, not both")
    if team and (user or mcp or firstmate):
        raise Misuse("--team does not go with --user, --mcp or --firstmate", "Each person adds those afterwards.")
    if source and (uninstall or not team):
        raise Misuse("--from goes with --team")
    if repair and (names or user or team or mcp or firstmate or uninstall or yes):
        raise Misuse("--repair sets up nothing, so it takes no other option than --dry-run")
    system, project = invocation.system, _project(invocation, path)
    if repair:
        return _repair(invocation, project, dry_run=dry_run)
    if not (dry_run or uninstall):
        with suppress(GitRefused):  # git's failure is reported among the findings
            repair_worktrees(invocation, project, insist=True)
    set_up = SetUp(system, project, user=user, team=team, dry_run=dry_run)
    plan = set_up.plan
    at_top = project == real_path(plan.site.user_folder(""))
    if team and at_top and not uninstall:
        raise Misuse("the settings in your home folder are your own, not a team's", "Name the project's directory.")
    proposals: Proposals | None = None
    if uninstall:
        outcome = set_up.uninstall(names, only_mcp=mcp, firstmate=firstmate, force=force)
        if not plan.agents:
            outcome.add(everywhere.remove_unused_launcher(system, project, plan.changes.edits, dry_run=dry_run))
    else:
        # Make no project of the user's home folder unless it is named: every folder below would belong to it.
        by_accident = user and not path and at_top
        shared = [harness.name for harness, site in plan.agents.items() if site.shared]
        chosen = names or shared or [agents.DEFAULT.name]
        outcome = set_up.install(
            chosen, mcp=mcp, firstmate=firstmate, source=teams.checked(source), make=not by_accident
        )
        outcome.findings += _installation_findings(dry_run=dry_run, mcp=any(site.mcp for site in plan.agents.values()))
        outcome.findings += survey.advice(system, plan.agents)
        outcome.add(everywhere.repair(system, only_broken=True, dry_run=dry_run))
        if not by_accident:
            proposals = Proposals(system, project, plan.agents)
            outcome.findings += proposals.findings
    edits = [edit for edit in plan.changes.edits if dry_run and FileChange(edit.path, edit.action) in outcome.files]
    answered = [each for each in outcome.findings if proposals and proposals.answers(each)]
    outcome.findings = [each for each in outcome.findings if each not in answered]
    invocation.say(_join_lines(*_outcome_lines(outcome, project, edits, dry_run=dry_run)))
    listed = proposals.listed if proposals else []
    accepted = bool(listed) and is_accepted(invocation, listed, project, yes=yes, dry_run=dry_run)
    outcome.add(more := proposals.accept() if proposals and accepted else SetUpOutcome([], answered))
    done = "All of that is set up. `fmlock init --uninstall` takes the permissions out again." if accepted else ""
    invocation.say(_join_lines(done, *_outcome_lines(evolve(more, files=[]), project, [], dry_run=False)))
    scope, names = "user" if user else "team" if team else "project", tuple(each.name for each in plan.agents)
    report = InitReport(project, scope, list(names), dry_run, outcome.files, outcome.findings, listed, accepted)
    invocation.show(report, _last_line(invocation, report, plan, outcome, uninstall=uninstall))
    return 0


def _installation_findings(*, dry_run: bool, mcp: bool) -> list[Finding]:
    """Findings about this installation of fmlock itself. Also compiles its bytecode, except in a dry run."""
    return ([] if dry_run else installation.compile_bytecode()) + installation.shortcomings(mcp=mcp)


def _repair(invocation: Invocation, project: str, *, dry_run: bool) -> int:
    """Run `init --repair`, which points every project at this installation. Returns the exit status."""
    outcome = everywhere.repair(
        invocation.system, *_current_folders(invocation, project), only_broken=False, dry_run=dry_run
    )
    outcome.findings += _installation_findings(dry_run=dry_run, mcp=False)
    failed = any(each.level == PROBLEM for each in outcome.findings)
    last = "Every project runs this installation."
    if dry_run:
        last = "" if outcome.changed else "Nothing to change."
    report = InitReport(project, "all", [], dry_run, outcome.files, outcome.findings)
    invocation.show(report, _join_lines(*_outcome_lines(outcome, "", [], dry_run=dry_run), "" if failed else last))
    return int(failed)


@click.command("uninstall", epilog=examples("fmlock uninstall --dry-run", "fmlock uninstall && pipx uninstall fmlock"))
@dry_run_option
@click.option("--force", is_flag=True, help="Also end every ownership and task, and set your settings aside.")
@common
def uninstall_command(invocation: Invocation, dry_run: bool, force: bool) -> int:
    """Take fmlock out of every project and agent.

    Hooks that a team has committed stay, and do nothing for you. `fmlock init --uninstall` is for one project.
    """
    here = _current_folders(invocation, invocation.system.working_directory())
    outcome = everywhere.uninstall(invocation.system, *here, force=force, dry_run=dry_run)
    failed = any(each.level == PROBLEM for each in outcome.findings)
    last = "" if dry_run else "No hook runs fmlock any more. Remove the program itself as you installed it."
    last = "fmlock is not out of everything. Run this again afterwards." if failed else last
    report = InitReport("", "all", [], dry_run, outcome.files, outcome.findings)
    lines = _outcome_lines(outcome, "", [], dry_run=dry_run)
    invocation.show(report, _join_lines(*lines, last if outcome.changed or failed else "Nothing to remove."))
    return int(failed)


def _current_folders(invocation: Invocation, folder: str) -> list[str]:
    """`folder`, and the path of the current project if there is one. The index may list neither."""
    with suppress(FmlockError):
        return [folder, invocation.home.path]
    return [folder]


def _project(invocation: Invocation, path: str | None) -> str:
    """The real path of the directory to set up: PATH, else `--home`, else the working directory."""
    if "state_dir" in invocation.places:
        raise Misuse("init takes no --state-dir", "The hooks find the state from the project.")
    if path == "":
        raise Misuse("the path is empty", "Use . for this directory.")
    named = os.path.join(invocation.system.working_directory(), path or invocation.places.get("home", ""))
    if not os.path.isdir(named):
        raise Misuse(f"{named} is not a directory", "Name the project's directory.")
    return real_path(named)


def _join_lines(*lines: str) -> str:
    """Join the lines that are not empty."""
    return "\n".join(filter(None, lines))


def _outcome_lines(outcome: SetUpOutcome, project: str, edits: list[Edit], *, dry_run: bool) -> list[str]:
    """The text of an outcome: a table of changed files, diffs of `edits` other than programs, and the findings."""
    verbs = [f"would {each.action}" if dry_run else _DONE[each.action] for each in outcome.changed]
    names = [click.format_filename(each.path.removeprefix(os.path.join(project, ""))) for each in outcome.changed]
    diffed = [edit for edit in edits if not (edit.is_program or os.path.basename(edit.path) in SCRIPTS)]
    findings = [f"{tinted(x.level)}: {x.subject}: {x.message}. {x.fix}".rstrip() for x in outcome.findings]
    return [table(list(zip(verbs, names, strict=True))), *map(_diff, diffed), *findings]


def _last_line(
    invocation: Invocation, report: InitReport, plan: Plan, outcome: SetUpOutcome, *, uninstall: bool
) -> str:
    """The sentence that ends the output of `init`: what is set up, and what to do next."""
    if report.dry_run or uninstall:
        return (
            "" if outcome.changed or report.proposals else "Nothing to remove." if uninstall else "Nothing to change."
        )
    titles = ", ".join(harness.title for harness in plan.agents)
    where = "every project" if report.scope == "user" else click.format_filename(report.home)
    fmlock = typed_command(invocation.system.environ)
    state = "is set up" if outcome.changed else "was already set up"
    step = "Start a new session"
    if has_signs(invocation.system.files, report.home):
        where, step = f"{where}, beside firstmate", "A session that is open keeps its lock"
    return f"fmlock {state} for {titles} in {where}. {step}; `{fmlock} status` shows the owner."


def _diff(edit: Edit) -> str:
    """A unified diff of the edit. It has no context lines, which could show the user's secrets."""
    before, after = ((text or "").splitlines() for text in (edit.before, edit.after))
    return click.format_filename("\n".join(difflib.unified_diff(before, after, edit.path, edit.path, n=0, lineterm="")))
