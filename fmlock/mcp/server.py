"""The MCP tools as the SDK sees them: their descriptions and arguments, and the conversion of their errors."""

from collections.abc import Callable, Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from fmlock.core import codec
from fmlock.core.values import MAX_PID
from fmlock.errors import FmlockError, NoHome
from fmlock.mcp.tools import Request
from fmlock.sessions.resolution import Unresolved
from fmlock.system.machine import System
from fmlock.wakes.notes import MAX_NOTE_CHARACTERS

Answer = dict[str, Any]

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


def _version() -> str:
    try:
        return version("fmlock")
    except PackageNotFoundError:  # run from a checkout
        return ""


def build_server(system: System, places: Mapping[str, str]) -> MCPServer:
    """Build the MCP server with all of its tools.

    `places` are `--home` and `--state-dir`. The home is found at each call, so there need be none yet.
    """
    server = MCPServer("fmlock", version=_version(), log_level="WARNING")

    def answer(context: Context, tool: Callable[[Request], object], if_unresolved: str = "") -> Answer:
        """Run a tool, turning an FmlockError into a ToolError. `if_unresolved` is an extra hint for Unresolved."""
        try:
            data: Answer = codec.plain(tool(Request(system, places, context.request_context.meta)))
        except FmlockError as error:  # the SDK hides the text of any other exception from the model
            hint = "The user can run `fmlock init` there." if isinstance(error, NoHome) else error.hint
            extra = if_unresolved if isinstance(error, Unresolved) else ""
            raise ToolError(_encodable(f"{error.fact}. {hint} {extra}".strip())) from error
        return _encodable(data)  # type: ignore[no-any-return]

    @server.tool(annotations=_READS)
    def whoami(context: Context) -> Answer:
        """Which agent session is calling, and whether it owns the project."""
        return answer(context, Request.whoami)

    @server.tool(annotations=_READS)
    def status(context: Context) -> Answer:
        """Who owns the project, whether its background work is watched, and the next step."""
        return answer(context, Request.status)

    @server.tool(annotations=_READS)
    def sessions(context: Context) -> Answer:
        """The agent sessions in the project, and which one owns it."""
        return answer(context, Request.sessions)

    @server.tool(annotations=_READS)
    def tasks(context: Context) -> Answer:
        """The background tasks in flight, and the last ten that finished."""
        return answer(context, Request.tasks)

    @server.tool(annotations=_ADDS)
    def watch(
        context: Context,
        pid: Annotated[int | None, Field(strict=True, ge=1, le=MAX_PID, description="Wake when it ends.")] = None,
        file: Annotated[
            str | None, Field(description="Wake when it appears or changes. From the project root.")
        ] = None,
        name: Annotated[str | None, Field(description="The task's name.")] = None,
        timeout: Annotated[float | None, Field(strict=True, description="Seconds until it counts as failed.")] = None,
    ) -> Answer:
        """Be woken by a process or a file; give one of them, then end your turn. Only for the project's owner."""
        return answer(context, lambda request: request.watch(pid, file, name, timeout))

    @server.tool(annotations=_ADDS)
    def note(
        context: Context,
        text: Annotated[str, Field(description=f"Up to {MAX_NOTE_CHARACTERS} characters.")],
        session_id: Annotated[str | None, Field(description="The author. Omit it unless you were told to.")] = None,
        project: Annotated[str | None, Field(description="Another project's directory. Needs session_id.")] = None,
    ) -> Answer:
        """Leave a signed note for the project's owner or, if this session is the owner, for the next one."""
        way_out = "If you know this session's id, pass it as session_id."
        return answer(context, lambda request: request.note(text, session_id, project), way_out)

    return server


def _encodable(value: Any) -> Any:
    """Escape lone surrogates throughout `value`. A path that is not UTF-8 has them, and the SDK cannot send them."""
    if isinstance(value, dict):
        return {key: _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value.encode("utf-8", "backslashreplace").decode() if isinstance(value, str) else value
