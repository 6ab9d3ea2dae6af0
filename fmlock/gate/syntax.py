"""Parses shell text with tree-sitter-bash, within limits on size and time, and corrects for the grammar's quirks."""

import re
import time

import tree_sitter_bash
from attrs import frozen
from tree_sitter import Language, Node, Parser

SIZE_LIMIT = 100_000  # characters
DEPTH_LIMIT = 40  # commands within commands
STEP_LIMIT = 10_000  # commands, words and paths, counting each turn of a loop
TIME_LIMIT = 1.0  # seconds of processor time, so that a busy machine gets the same answers
NESTING_MARK_LIMIT = 1000  # `|` and `=(`, in quotes or not
_CHUNK = 256

_BASH = Language(tree_sitter_bash.language())


class Unreadable(Exception):
    """Raised when the gate cannot follow the command any further. The argument is the reason."""


class Budget:
    """Bounds the work for one verdict. `with budget:` is one level of nesting."""

    def __init__(self) -> None:
        self._steps = self._depth = 0
        self._deadline = time.thread_time() + TIME_LIMIT

    @property
    def is_late(self) -> bool:
        return time.thread_time() > self._deadline

    def spend(self, steps: int = 1) -> None:
        """Counts steps of work, and raises `Unreadable` once the steps or the time run out."""
        self._steps += steps
        if self._steps > STEP_LIMIT:
            raise Unreadable("the command has too many parts to follow")
        if self.is_late:
            raise Unreadable("the command takes too long to follow")

    def __enter__(self) -> None:
        self.spend()
        if self._depth >= DEPTH_LIMIT:
            raise Unreadable("the command is nested too deeply to follow")
        self._depth += 1

    def __exit__(self, *_error: object) -> None:
        self._depth -= 1


def parse(text: str, budget: Budget) -> Node:
    """The root of the text's syntax tree, whose byte offsets are indexes into `text`. Raises `Unreadable`."""
    if len(text) > SIZE_LIMIT:
        raise Unreadable(f"the command is longer than {SIZE_LIMIT:,} characters")
    # After an error, thousands of these take the parser quadratic time and memory, without reading input.
    if text.count("|") + text.count("=(") > NESTING_MARK_LIMIT:
        raise Unreadable("the command has too many parts to follow")
    # The grammar's scanner keeps pending here-documents in a fixed buffer, and overruns it.
    if sum(len(each) + 8 for each in re.findall(r"(?<!<)<<-?[ \t]*([^\s<]\S*)", text)) > 800:
        raise Unreadable("the command has too many here-documents to follow")
    # Replace non-ASCII characters, so that offsets stay indexes. Wide ones would also crash the scanner's isdigit().
    source = (text if text.isascii() else re.sub(r"[^\0-\x7f]", "x", text)).encode() + b"\n"

    def read(offset: int, _point: object) -> bytes:
        # Some inputs take quadratic time. Ending the input early is the one way to stop the parser.
        return b"" if budget.is_late else source[offset : offset + _CHUNK]

    root = Parser(_BASH).parse(read).root_node
    budget.spend()  # raises if the input was cut short
    if root.has_error:
        raise Unreadable("the command could not be parsed")
    return root


@frozen(slots=False)
class PipelinePart:
    """One command of a pipeline, with the redirections that are really its own."""

    node: Node | None
    redirects: list[Node]


@frozen(slots=False)
class Pipeline:
    """Commands joined by `|`, as one item of a list joined by `&&` and `||`."""

    operator: str  # what joins it to the previous pipeline: "&&", "||" or nothing
    negations: list[Node]
    stages: list[PipelinePart]


def pipelines(statement: Node) -> list[Pipeline]:
    """The pipelines of a statement, which `&&` and `||` join, as a flat list in order.

    The grammar hangs the redirection of `a && b > f` on the whole list, and puts the rest of the line
    inside a here-document's node. Reading the leaves from left to right undoes both.
    """
    found = [Pipeline("", [], [])]
    pending = [statement]
    while pending:
        node = pending.pop()
        kind, stages = node.type, found[-1].stages
        if kind in ("list", "pipeline", "negated_command", "redirected_statement"):
            if kind == "redirected_statement" and node.child_by_field_name("body") is None:
                stages.append(PipelinePart(None, []))
            pending += reversed(node.children)
        elif kind in ("&&", "||"):
            found.append(Pipeline(kind, [], []))
        elif kind == "!":
            found[-1].negations.append(node)
        elif kind.endswith("_redirect"):
            if not stages:
                stages.append(PipelinePart(None, []))
            stages[-1].redirects.append(node)
            if kind == "heredoc_redirect":
                right = node.child_by_field_name("right")
                pending += [
                    child
                    for child in reversed(node.children)
                    if child == right or child.type.endswith(("pipeline", "&&", "||", "_redirect"))
                ]
        elif kind not in ("|", "|&", "comment"):
            stages.append(PipelinePart(node, []))
    return found


def word_spans(nodes: list[Node], text: str) -> list[tuple[int, int]]:
    """The start and end of each word. The grammar splits some, such as `$a/$b-c`, so touching nodes are joined."""
    spans: list[tuple[int, int]] = []
    for node in sorted(nodes, key=lambda each: each.start_byte):
        gap = text[spans[-1][1] : node.start_byte].replace("\\\n", "") if spans else " "
        if "\n" in gap:
            raise Unreadable("the command could not be parsed")
        spans.append((node.start_byte if gap else spans.pop()[0], node.end_byte))
    return spans
