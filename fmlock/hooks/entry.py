"""The hooks' entry point and error boundary.

Exit status 2 on a Stop event starts another turn and spends the user's tokens, so no failure may cause it.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

from attrs import evolve

from fmlock import agents
from fmlock.agents.base import Harness, Payload, text_in
from fmlock.agents.hooks import AUTO_ARM_SECONDS, HOOKS, PRE_TOOL, Reply
from fmlock.core.codec import parse_object
from fmlock.core.text import harmless, one_line
from fmlock.errors import FmlockError, NoHome
from fmlock.fastpath.payload import Input
from fmlock.firstmate import crew
from fmlock.home import Home
from fmlock.hooks import crash
from fmlock.hooks.call import Firing
from fmlock.state import hook_log
from fmlock.system.files import is_disk_failure
from fmlock.system.machine import System

_TEXT_FIELDS = ("context", "notice", "deny", "ask", "block", "wake", "failure")
_TAKES_VALUE = ("--agent", "--timeout", "--checkout", "--source", "--scope")
SCOPE_OPTIONS = ("--user", "--scope=team", "--scope=plugin")  # those that registrations have
USAGE = f"""\
Usage: fmlock hook {{{"|".join(HOOKS)}}} [--agent NAME] [--user] [--timeout SECONDS]

  Answer an agent's hook, whose JSON payload is on standard input. `fmlock init` registers these.

  Example: echo '{{"session_id": "a1"}}' | fmlock hook prompt
"""


class Options:
    """A hook's parsed arguments.

    `fault` says what is wrong with them. Click is not used, since on a bad argument it exits 2, which means "block".
    """

    def __init__(self, arguments: list[str]) -> None:
        self.hook = next((word for word in arguments if word in HOOKS), "")
        self.agent: Harness = agents.DEFAULT
        self.scope, self.timeout = "project", float(AUTO_ARM_SECONDS)
        self.checkout = ""  # firstmate's checkout, if one of the launchers in its bin/ is calling
        self.given: dict[str, str] = {}  # payload fields that were given as arguments
        self.fault = "" if self.hook else f"name one of the hooks: {', '.join(HOOKS)}"
        words = iter(arguments)
        for word in words:
            name, sign, value = word.partition("=")
            value = value if sign or name not in _TAKES_VALUE else next(words, "")
            if word == "--user":
                self.scope = "user"
            elif name == "--scope" and value:
                self.scope = value
            elif name == "--agent" and any(each.name == value for each in agents.every()):
                self.agent = agents.by_name(value)
            elif name == "--timeout" and value.isascii() and value.replace(".", "", 1).isdigit():
                # Under a second, auto-arm would renew itself in a loop.
                self.timeout = max(1.0, float(value))
            elif name == "--checkout":
                self.checkout = value
            elif name == "--source":
                self.given["source"] = "resume" if value == "reload" else value
            elif word == "--stop-failure":
                self.given["hook_event_name"] = "StopFailure"
            elif word not in (self.hook, "--claude", "--cursor"):  # ignored: the process tree shows the agent
                self.fault = self.fault or f"cannot understand the argument {f'{name} {value}'.strip()!a}"


def run_hook(arguments: list[str], places: dict[str, str], system: System | None, stdin: Input) -> int:
    """Run `fmlock hook`: answer the payload, print the reply in the agent's format, and return the exit status."""
    if "--help" in arguments or "-h" in arguments:
        print(USAGE, end="")
        return 0
    options = Options(arguments)
    receipts: list[tuple[str, str]] = []

    def make_system() -> System:
        made = system or System()
        made.after_output = receipts
        return made

    reply = answer(options, places, make_system, lambda: parse_object(stdin.read()))
    output = options.agent.render(options.hook, reply := _harmless(reply))
    if "source" in options.given:  # such a caller shows the model whatever is printed
        output = evolve(output, stdout=(text := reply.context or reply.failure) and text + "\n")
    for text, stream in (output.stdout, sys.stdout), (output.stderr, sys.stderr):
        try:
            if text:
                stream.write(text)
                stream.flush()
        except (OSError, AttributeError):
            receipts.clear()  # the harness is no longer listening
    # Give the receipts last, so that only a kill within this one system call can lose the news that they vouch for.
    for rename in [] if reply.failure else receipts:
        try:
            os.replace(*rename)
        except OSError:
            continue  # without its receipt, the news is told again
    return output.status


def _harmless(reply: Reply) -> Reply:
    """Sanitize each text of the reply, since the paths, reasons and commands in it come from other people."""
    texts: dict[str, Any] = {name: harmless(getattr(reply, name)) for name in _TEXT_FIELDS}
    return evolve(reply, **texts)


def answer(
    options: Options,
    places: dict[str, str],
    make_system: Callable[[], System],
    read: Callable[[], Payload],
) -> Reply:
    """Find the session's home, run the hook's module and log the outcome. Never raises: an error becomes a reply."""
    home: Home | None = None
    start, fault = "", options.fault
    payload: Payload = {}
    try:
        try:
            payload = (dict(read()) if options.hook and "source" not in options.given else {}) | options.given
            payload = options.agent.translate(payload)
            start = text_in(payload, "cwd")
        except ValueError as error:
            payload = {}
            fault = fault or f"its payload is malformed: {error}"
        system = make_system()
        # Firstmate's scripts are registered in Claude's settings, for every agent that loads those.
        host = options.agent.other_host(system.environ, payload)
        if host and not options.checkout and agents.current_caller(system).harness != options.agent.name:
            return Reply(f"not for {host}")
        try:
            home = crew.own_home(system, places, options.agent.session_directory(system, payload), options.checkout)
        except NoHome:
            if options.checkout or (fault and options.hook):
                return Reply("outside a project")
        if fault:
            raise FmlockError(fault)
        hook, agent = options.hook, options.agent
        firing = Firing(hook, system, agent, payload, origin=home, scope=options.scope, timeout=options.timeout)
        home = firing.own
        reply: Reply = __import__("fmlock.hooks." + options.hook.replace("-", "_"), fromlist=["run"]).run(firing)
        home = firing.own
    except BaseException as error:
        if isinstance(error, ImportError) and options.hook == PRE_TOOL and crash.is_repair(payload):
            return Reply("a repair of the broken installation")
        # With the disk failing, we cannot be sure that there is no project.
        is_in_doubt = options.hook == PRE_TOOL and is_disk_failure(error)
        if options.hook and not (home or is_in_doubt or crash.may_be_in_a_project(places, start)):
            return Reply("outside a project")
        cause = one_line(str(error) if isinstance(error, FmlockError | ValueError) else repr(error), 600)
        cure = f". {crash.CURE}" if isinstance(error, ImportError) else ""
        reply = Reply(cause, failure=f"fmlock: the {options.hook or 'unnamed'} hook failed: {cause}{cure}")
        if is_in_doubt and options.agent.can_ask:  # in every permission mode, since nothing more is known
            reply = Reply(cause, ask=f"fmlock cannot tell whether this call writes in another's project: {cause}")
    if home and options.hook:
        hook_log.write(home, options.hook, reply.reason, hook_log.FAILED if reply.failure else hook_log.OK)
    return reply
