"""The hooks, and what goes in and out of one, in no agent's dialect."""

from typing import Literal

from attrs import evolve, frozen

from fmlock.core.literals import values_of

Hook = Literal["session-start", "prompt", "pre-tool", "turn-end", "auto-arm", "session-end", "post-tool", "permission"]
SESSION_START, PROMPT, PRE_TOOL, TURN_END, AUTO_ARM, SESSION_END, POST_TOOL, PERMISSION = HOOKS = values_of(Hook)

# How long the harness is told to let auto-arm run.
AUTO_ARM_SECONDS = 28800

JOBS_FIELD = "background_tasks"  # at the end of a turn

ToolKind = Literal["edit", "shell", "powershell", "skill", "mcp", "other"]
EDIT, SHELL, POWERSHELL, SKILL, MCP, OTHER = values_of(ToolKind)

# How an idle session can be woken. BY_EXIT: auto-arm runs beside it, and its exit starts a turn. BY_HOLDING: the
# harness waits for auto-arm, so the turn stays open. BY_COMMAND: a detached watcher runs `wake_command`.
Waking = Literal["exit", "holding", "command", "never"]
BY_EXIT, BY_HOLDING, BY_COMMAND, NEVER = values_of(Waking)


@frozen(slots=False)
class ToolCall:
    kind: ToolKind
    name: str = ""
    paths: tuple[str, ...] = ()
    command: str = ""
    cwd: str = ""  # where the call says that it runs, if it does
    doubtful: bool = False  # its paths may only be read


@frozen(slots=False)
class SessionStart:
    source: str  # startup, resume, fork, clear or compact
    spare: bool = False  # started ahead of need, with no conversation yet
    inherits: tuple[str, ...] = ()  # see ownership.Claim


@frozen(slots=False)
class Reply:
    """A hook's answer. At most one of `deny`, `ask`, `block`, `wake` and `failure` is set."""

    reason: str  # what was decided and why, kept for `status` and `doctor`
    context: str = ""  # for the model
    notice: str = ""  # for the user
    deny: str = ""
    ask: str = ""
    block: str = ""
    wake: str = ""
    failure: str = ""
    doorbell: str = ""  # a file whose changes the harness is to report
    permits: bool = False  # the agent need not ask the user what it was about to
    is_welcome: bool = False  # it says that the session now owns the home

    def joined(self, other: "Reply") -> "Reply":
        """With the answer for another home. The reason stays, and so does the first objection or failure."""
        taken = self.deny or self.ask or self.block or self.wake or self.failure
        return evolve(
            self if taken else other,
            reason=self.reason,
            context=f"{self.context}\n{other.context}".strip(),
            notice=f"{self.notice}\n{other.notice}".strip(),
            is_welcome=self.is_welcome or other.is_welcome,
        )


@frozen(slots=False)
class Output:
    status: int = 0
    stdout: str = ""
    stderr: str = ""
