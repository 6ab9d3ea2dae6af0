"""`fmlock init`."""

import difflib
import os

import click
from attrs import frozen

from fmlock import harnesses
from fmlock.cli.layout import table, tinted
from fmlock.cli.options import Invocation, common, examples
from fmlock.core.findings import Finding
from fmlock.errors import Misuse, StateError
from fmlock.home import FIRSTMATE_SCRIPTS, FOLDER, SETTINGS_FILE, Home, index, is_beside_firstmate, shelter
from fmlock.home.locate import own_state
from fmlock.home.mutex import make_root
from fmlock.install import home_folder, installation, survey
from fmlock.install.changes import UNTOUCHED, Edit, FileAction
from fmlock.install.firstmate import BesideFirstmate, is_set_up
from fmlock.install.plan import Plan
from fmlock.system.own_command import typed_command

_DONE = {"create": "created", "update": "updated", "remove": "removed"}


@frozen
class FileChange:
    path: str
    action: FileAction


@frozen
class InitReport:
    home: str
    scope: str
    agents: list[str]  # those that are set up afterwards
    dry_run: bool
    files: list[FileChange]
    findings: list[Finding]


@click.command(
    "init",
    epilog=examples(
        "fmlock init .",
        "fmlock init . --agent claude --agent codex --mcp",
        "fmlock init --firstmate",
        "fmlock init . --uninstall",
    ),
)
@click.argument("path", required=False)
@click.option(
    "--agent",
    "names",
    multiple=True,
    type=click.Choice([each.name for each in survey.supported()], case_sensitive=False),
    help=f"The agent to set up; repeatable. Default: {harnesses.DEFAULT.name}, or with --uninstall all.",
)
@click.option("--user", is_flag=True, help="Register in your own settings, once for all projects.")
@click.option("--mcp", is_flag=True, help="Also register the MCP server. With --uninstall, remove only that.")
@click.option(
    "--firstmate", is_flag=True, help="In a firstmate checkout: also share its state and answer for its lock."
)
@click.option("--dry-run", is_flag=True, help="Show the changes and make none.")
@click.option("--uninstall", is_flag=True, help="Take out what init put in.")
@click.option("--force", is_flag=True, help="With --uninstall: also end the ownership and tasks of every checkout.")
@common
def init_command(
    invocation: Invocation,
    path: str | None,
    names: tuple[str, ...],
    user: bool,
    mcp: bool,
    firstmate: bool,
    dry_run: bool,
    uninstall: bool,
    force: bool,
) -> None:
    """Set up the project at PATH, and register the hooks.

    Your other settings are kept, and git is told to ignore the files. Run it again after moving or upgrading fmlock.
    """
    if force and (names or mcp or user or not uninstall):
        raise Misuse("--force goes with --uninstall alone")
    if uninstall and firstmate and mcp:
        raise Misuse("--uninstall takes --firstmate or --mcp, not both")
    system, project = invocation.system, _project(invocation, path)
    home, folder = Home(project, own_state(project), system), os.path.join(project, FOLDER)
    plan = Plan(system, project, user=user)
    action: FileAction = "unchanged"
    findings, is_last = plan.findings, False
    beside = BesideFirstmate(home, plan) if (firstmate and not uninstall) or is_set_up(home) else None
    if uninstall and (beside or not firstmate):
        # With --firstmate, the agents that were set up before it stay.
        leaving = names or (beside.added_agents if beside and firstmate else [])
        if leaving or not firstmate:
            plan.uninstall(leaving, only_mcp=mcp)
        in_project = Plan(system, project, user=False).agents if user else plan.agents
        is_last = not (plan.agents or in_project or mcp)
        if beside := beside if is_last or firstmate else None:
            beside.uninstall(force=force, dry_run=dry_run)
        if is_last and os.path.isdir(folder):
            kept = "" if force else _why_kept(home)
            cure = "`fmlock init --uninstall --force` takes fmlock out all the same."
            findings += [Finding("ok", folder, f"kept: {kept}", cure)] if kept else []
            action = "unchanged" if kept else "remove"
    elif not uninstall:
        if os.path.lexists(folder) and not os.path.isdir(folder):
            raise StateError("create", folder, "something else has that name", f"{UNTOUCHED} Move it away.")
        agents = names or [harnesses.DEFAULT.name]
        if beside:
            beside.install(agents)
        plan.install(agents, mcp=mcp)
        # Every folder below the user's own would become part of that one home.
        by_accident = user and not path and project == os.path.realpath(plan.site.user_folder(""))
        action = "unchanged" if by_accident or os.path.isdir(folder) else "create"

    if not dry_run:
        if beside:
            beside.carry_out(stays=action != "remove" and os.path.isdir(folder))
        else:
            plan.carry_out()
        home = Home(project, own_state(project), system)  # its state may be elsewhere now
    findings += home_folder.evict(home, dry_run=dry_run) if force and is_last else []
    if not dry_run:
        if action == "create" or (not uninstall and os.path.isdir(folder)):
            make_root(home)  # a harness watches the doorbell only if its folder is there at launch
            index.introduce(home)
            if shelter.is_in_gits_way(home):
                shelter.provide(home)
        elif action == "remove":
            home_folder.remove(home)
            findings += home_folder.remove_from_other_checkouts(home)
            home_folder.stop_hiding(home)
            action = "unchanged" if os.path.exists(folder) else action
    if not uninstall:
        findings += [] if dry_run else installation.compile_bytecode()
        findings += installation.shortcomings(mcp=any(site.mcp for site in plan.agents.values()))
        probe = survey.probe(system)
        findings += [each for harness, site in plan.agents.items() for each in harness.advice(site, probe)]

    files = [FileChange(folder, action)] if action != "unchanged" else []
    files += [FileChange(*each) for each in beside.other_changes] if beside else []
    files += [FileChange(edit.path, edit.action) for edit in plan.changes.edits]
    report = InitReport(project, "user" if user else "project", [x.name for x in plan.agents], dry_run, files, findings)
    invocation.show(report, "\n".join(filter(None, _describe(invocation, report, plan, uninstall))))


def _why_kept(home: Home) -> str:
    in_use = "" if home.state.beside_firstmate else home_folder.why_in_use(home)  # that owner stays, without fmlock
    return in_use or "it holds your config.toml" * os.path.lexists(os.path.join(home.path, SETTINGS_FILE))


def _project(invocation: Invocation, path: str | None) -> str:
    if "state_dir" in invocation.places:
        raise Misuse("init takes no --state-dir", "The hooks find the state from the project.")
    if path == "":
        raise Misuse("the path is empty", "Use . for this directory.")
    named = os.path.join(invocation.system.working_directory(), path or invocation.places.get("home", ""))
    if not os.path.isdir(named):
        raise Misuse(f"{named} is not a directory", "Name the project's directory.")
    return os.path.realpath(named)


def _describe(invocation: Invocation, report: InitReport, plan: Plan, uninstall: bool) -> list[str]:
    changed = [each for each in report.files if each.action != "unchanged"]
    verbs = [f"would {each.action}" if report.dry_run else _DONE[each.action] for each in changed]
    names = [click.format_filename(each.path.removeprefix(os.path.join(report.home, ""))) for each in changed]
    lines = [table(list(zip(verbs, names, strict=True)))]
    in_part = [edit for edit in plan.changes.edits if os.path.basename(edit.path) not in FIRSTMATE_SCRIPTS]
    lines += map(_difference, in_part if report.dry_run else [])
    for finding in report.findings:
        lines.append(f"{tinted(finding.level)}: {finding.subject}: {finding.message}. {finding.fix}".rstrip())
    if report.dry_run or uninstall:
        return [*lines, "" if changed else "Nothing to remove." if uninstall else "Nothing to change."]
    titles = ", ".join(harness.title for harness in plan.agents)
    where = "every project" if report.scope == "user" else click.format_filename(report.home)
    fmlock = typed_command(invocation.system.environ)
    state = "is set up" if changed else "was already set up"
    step = "Start a new session"
    if is_beside_firstmate(invocation.system.files, report.home):
        where, step = f"{where}, beside firstmate", "A session that is open keeps its lock"
    return [*lines, f"fmlock {state} for {titles} in {where}. {step}; `{fmlock} status` shows the owner."]


def _difference(edit: Edit) -> str:
    """Without context lines, which could show the user's secrets."""
    before, after = ((text or "").splitlines() for text in (edit.before, edit.after))
    return click.format_filename("\n".join(difflib.unified_diff(before, after, edit.path, edit.path, n=0, lineterm="")))
