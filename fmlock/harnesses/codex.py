"""Codex CLI."""

from fmlock.core.identity import SANDBOX, SERVER, SESSION, Program
from fmlock.core.values import Process
from fmlock.harnesses.base import Harness

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Codex(Harness):
    keeps_old_sessions = True

    def role(self, process: Process) -> str:
        program = Program(process)
        if "codex-linux-sandbox" in program.names:
            return SANDBOX
        return SERVER if "app-server" in program.arguments else SESSION

    def shell_session(self, environ: "Mapping[str, str]", process: Process | None) -> str:
        return environ.get("CODEX_SESSION_ID", "")


CODEX = Codex("codex", ("codex", "codex-linux-sandbox"))
