"""`fmlock _firstmate QUESTION ARGUMENTS`, which fmlock's replacements for firstmate's scripts in bin/ call."""

import os

from fmlock.agents import current_caller
from fmlock.cli import main as cli
from fmlock.cli.quick import print_error
from fmlock.core.values import DEAD, parse_pid
from fmlock.errors import FmlockError, Misuse, StateError
from fmlock.firstmate import fm_lock, layout
from fmlock.firstmate.crew import is_bystander
from fmlock.home import Home
from fmlock.home.locate import locate
from fmlock.home.state_dir import StateDir
from fmlock.lock.lock import Lock
from fmlock.lock.reading import bare_pid_liveness
from fmlock.startup import network
from fmlock.system.machine import System

_NETWORK_USAGE = "Usage: fm-startup-network.sh start|run [--locked 0|1] | harvest | report | wait [SECONDS]"


def main(arguments: list[str]) -> int:
    """Answer one script's question, by printing or by the exit status that is returned."""
    system = System()
    try:
        match arguments:
            case ["lock", checkout, *rest]:
                return fm_lock.run(locate(system), checkout, rest)
            case ["owns", state]:
                return int(not (state and _owns(locate(system, {"state_dir": state}))))
            case ["anchor"]:
                if (anchor := current_caller(system).anchor) is None:
                    return 1
                print(anchor.pid)
            case ["liveness", word]:
                print(bare_pid_liveness(system, pid) if (pid := parse_pid(word)) else DEAD)
            case ["nudge", checkout]:
                print("ask" if _needs_nudge(locate(system), checkout) else "quiet")
            case ["network", checkout, *rest]:
                return 0 if is_bystander(home := locate(system), "", checkout) else _network(home, rest)
            case _:
                raise Misuse("this script is from another version of fmlock", "Run `fmlock init --firstmate`.")
    except FmlockError as error:
        return print_error(error)
    return 0


def _owns(home: Home) -> bool:
    """Does the calling session own this home, and not merely as a delegate?"""
    # However the state directory was named, firstmate's scripts use it, so treat it as shared.
    home = Home(home.path, StateDir(home.state.root, layout=layout.NAMED), home.system)
    try:
        return fm_lock.is_owner_itself(Lock(home).check(current_caller(home.system)))
    except StateError:
        return False


def _needs_nudge(home: Home, checkout: str) -> bool:
    """Should the session be asked to run firstmate's startup? Not if it is a bystander or the owner already."""
    if not all(map(home.files.kind, (os.path.join(checkout, "AGENTS.md"), home.state.root))):
        return False
    return not (is_bystander(home, "", checkout) or _owns(home))


def _network(home: Home, arguments: list[str]) -> int:
    """Run fm-startup-network.sh's arguments as `fmlock startup`.

    `--locked 0` asks for nothing that mutates, so it starts a worker only for a read-only session.
    """
    options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    match arguments:
        case ["harvest", *_]:
            return cli.run_cli(["startup", "report"], home.system)
        case ["wait", seconds] if not seconds.startswith("-"):
            return cli.run_cli(["startup", "wait", "--timeout", seconds], home.system)
        case [verb, *_] if verb == "start" or (verb == "run" and "--locked" in options):
            if (locked := options.get("--locked", "0")) not in ("0", "1"):
                raise Misuse("--locked takes 0 or 1", _NETWORK_USAGE)
            caller = current_caller(home.system)
            decision = (Lock(home).require if locked == "1" else Lock(home).judge)(caller)
            if caller.anchor and (locked == "1" or not decision.is_owner):
                network.launch(home, caller, decision.snapshot, again=verb == "run")
            return cli.run_cli(["startup", "wait"], home.system) if verb == "run" else 0
    return cli.run_cli(["startup", *arguments], home.system)
