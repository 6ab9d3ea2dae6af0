"""The hooks' names, inputs and replies, in a form that is the same for every agent."""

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
    """A tool call that an agent is about to make."""

    kind: ToolKind
    name: str = ""
    paths: tuple[str, ...] = ()
    command: str = ""
    cwd: str = ""  # where the call says that it runs, if it does
    may_only_read: bool = False  # so the gate asks where it would deny


@frozen(slots=False)
class SessionStart:
    """How a session started."""

    source: str  # startup, resume, fork, clear or compact
    spare: bool = False  # started ahead of need, with no conversation yet
    inherits: tuple[str, ...] = ()  # see `Claim` in core/ownership.py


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
    permits: bool = False  # grants a permission request, so the agent need not ask the user
    is_welcome: bool = False  # the reply tells the session that it has become the home's owner

    def joined(self, other: "Reply") -> "Reply":
        """Combine this reply with another, such as another home's.

        This reply's reason is kept, and so is the first objection or failure.
        """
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
    """The exit status and output of a hook's process."""

    status: int = 0
    stdout: str = ""
    stderr: str = ""
