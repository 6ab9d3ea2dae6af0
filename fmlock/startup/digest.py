"""The digest: what a session is told when it starts or gets the home."""

from fmlock.agents.hooks import Reply
from fmlock.core.identity import Caller
from fmlock.core.text import count, one_line, quoted, utf16_length
from fmlock.core.values import Snapshot
from fmlock.errors import Fenced, FmlockError
from fmlock.home import Home, trust
from fmlock.home.checkouts import has_worktrees
from fmlock.startup import local, network
from fmlock.state import activity, store
from fmlock.system.own_command import typed_command
from fmlock.tasks import listing
from fmlock.wakes import delivery, notes

_LISTED_TASKS = 12
# Room for what a hook adds, and for a harness that counts in UTF-16.
_MARGIN = 700


def for_owner(
    home: Home, caller: Caller, snapshot: Snapshot, *, run_steps: bool, limit: int, prompt: str = ""
) -> Reply:
    """Build the owner's digest, running the startup steps or repeating their last output.

    Raises Fenced if the tenure ends meanwhile.
    """
    fmlock = typed_command(home.system.environ)
    lines = [
        f"fmlock: this session owns {one_line(home.path, 400)} (pid {snapshot.anchor.pid}). "
        "Other agent sessions are read-only there.",
        f"For a long command use `{fmlock} run [--name N] -- COMMAND`, then end your turn: fmlock brings you "
        f"the result, so do not poll. For a server add `--until PATTERN`. `{fmlock} tasks` lists tasks.",
    ]
    warnings = _warnings(home, fmlock)
    sections = local.run(home, snapshot) if run_steps else store.read(home).startup_output
    # Start the network steps after the local ones, since there is only one lease.
    lines += _launch_network(home, caller, snapshot) if run_steps else []
    lines += warnings + _pending_work(home, snapshot, limit, prompt)
    room = limit - _MARGIN - utf16_length("\n".join(lines))
    reason = "owner: ran startup" if run_steps else "owner: repeated the digest"
    return Reply(reason, _fit([*lines, *_sections(sections, room)], limit), "\n".join(warnings))


def for_return(home: Home, snapshot: Snapshot, *, limit: int, prompt: str) -> Reply:
    """Build the short digest for a conversation that has had the full one, and gets the home back."""
    return Reply("owner again", _fit(_pending_work(home, snapshot, limit, prompt), limit))


def _pending_work(home: Home, snapshot: Snapshot, limit: int, prompt: str) -> list[str]:
    """The digest's lines on tasks in flight and undelivered wakes, among them earlier owners' notes."""
    if store.read(home).handoffs:
        notes.inherit(home, snapshot)
    if not activity.any_work(home):
        return []
    # `at_start` marks the wakes as told, so it comes after everything else that can fail.
    return [*_tasks(home), delivery.at_start(home, snapshot, limit // 2 - _MARGIN, prompt)]


def for_reader(home: Home, caller: Caller, refusal: FmlockError, *, limit: int, in_turns: bool = False) -> Reply:
    """Build a read-only session's digest. `refusal` says who owns the home, or what else is in the way."""
    fmlock = typed_command(home.system.environ)
    warnings = _warnings(home, fmlock)
    checks = "run tests and linters, " if home.settings.gate_checks is not None else ""
    apart = ""
    if has_worktrees(home):
        apart = f"`{fmlock} worktree` makes you one, and `{fmlock} land` brings its commits back. "
    lines = [
        f"fmlock: this session is read-only: {refusal}",
        f"You can read, {checks}and write outside the project or in a git worktree of your own. {apart}Do not change "
        f"files in the project. `{fmlock} note TEXT` leaves the owner a note. The project passes to you once it is "
        "free.",
    ]
    notice = lines[0]
    if apart:
        notice += f" `{fmlock} worktree` gives it a checkout of its own."
    if in_turns:
        lines = [
            f"fmlock: sessions take turns here, and just now {refusal.fact}.",
            "Work as usual: your first write takes the project if its owner is idle. If a write is refused, "
            f"run `{fmlock} acquire --queue` and end your turn.",
        ]
        notice = lines[0]
    lines += warnings + _tasks(home)
    if caller.anchor:
        lines += _launch_network(home, caller, None)
    return Reply(f"read-only: {refusal.fact}", _fit(lines, limit), "\n".join([notice, *warnings]))


def _launch_network(home: Home, caller: Caller, snapshot: Snapshot | None) -> list[str]:
    """Start the network steps, and return the digest's line about that, if any."""
    if not home.settings.network:
        return []
    try:
        launched = network.launch(home, caller, snapshot)
    except Fenced:
        raise
    except FmlockError as error:
        return [f"The network steps could not be started: {one_line(error.fact, 300)}."]
    return ["Network steps are running in the background; their report will follow."] if launched else []


def _warnings(home: Home, fmlock: str) -> list[str]:
    """The digest's lines on faulty settings and unapproved commands."""
    warnings = [f"fmlock settings: {problem}" for problem in home.settings.problems[:5]]
    if not trust.is_approved(home):
        warnings.append(
            f"fmlock skipped the commands in {one_line(home.settings_file, 400)}, which are not approved. The user can "
            f"review and approve them with `{fmlock} trust`; `{fmlock} startup run` then runs them."
        )
    return warnings


def _tasks(home: Home) -> list[str]:
    """The digest's lines that list the tasks in flight."""
    if not activity.unsettled_tasks(home):
        return []
    running = listing.in_flight(home)
    listed = [one_line(f"{task.name} ({task.state}) {task.command or task.note}", 120) for task in running]
    heading = f"{count(len(running), 'task')} in flight:"
    rest = [f"and {len(listed) - _LISTED_TASKS} more"] if len(listed) > _LISTED_TASKS else []
    return [heading, quoted("\n".join(listed[:_LISTED_TASKS] + rest), 2000)] if running else []


def _sections(sections: list[local.Section], room: int) -> list[str]:
    """Format the startup steps' output to fit in `room`. Short outputs stay whole, and long ones share what is left."""
    room -= sum(len(heading) + 30 for heading, _ in sections)
    shown = {}
    for position, index in enumerate(sorted(range(len(sections)), key=lambda each: len(sections[each][1]))):
        share = room // (len(sections) - position)
        output = sections[index][1]
        shown[index] = quoted(output, share * len(output) // max(1, utf16_length(output)) - 10) if share > 40 else ""
        room -= utf16_length(shown[index])
    return [f"Startup step {one_line(heading)}\n{shown[index]}".rstrip() for index, (heading, _) in enumerate(sections)]


def _fit(lines: list[str], limit: int) -> str:
    """Join the lines, and cut the text to fit `limit` in UTF-16 units.

    Startup output comes last, so it is cut first.
    """
    data = "\n".join(filter(None, lines)).encode("utf-16-le", "replace")
    return data[: 2 * (limit - _MARGIN // 2)].decode("utf-16-le", "ignore")
