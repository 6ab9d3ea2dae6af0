"""Editing JSON in place. Whatever is not edited keeps its bytes, which no parse-and-dump can promise."""

import json
import re
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)", re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_SPACE = " \t\r\n"


class _Child(NamedTuple):
    """A member of an object or an item of a list, with its offsets in the text."""

    key: str | int
    start: int  # of its key, in an object
    value_start: int
    end: int


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def line_end_of(text: str) -> str:
    """The first line ending in the text, or a line feed if it has none."""
    found = re.search(r"\r\n|\n|\r", text)
    return found[0] if found else "\n"


class JsonText:
    """The text of a JSON object, with methods that edit it in place. Raises ValueError for any other text."""

    def __init__(self, text: str, *, comments: bool = False) -> None:
        self._comments = comments
        self._set(text)
        self._line_end = line_end_of(text)
        indented = re.search(r'[\r\n]([ \t]*)"', self._uncommented)
        self._indent_unit = indented[1] if indented else "  "
        self._one_line = bool(self.data) and not indented

    def _set(self, text: str) -> None:
        """Replace the whole text, and parse it again."""
        self.text = self._uncommented = text
        if self._comments:  # blanked rather than cut, so that offsets hold for both
            self._uncommented = _COMMENT.sub(lambda found: re.sub(r"\S", " ", found[0]) if found[1] else found[0], text)
        try:
            self.data = json.loads(self._uncommented, parse_constant=_reject_constant)
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno})") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        if not isinstance(self.data, dict):
            raise ValueError("it is not a JSON object")

    def get(self, keys: Keys, default: Any = None) -> Any:
        value = self.data
        for key in keys:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return default
        return value

    def source(self, keys: Keys) -> str:
        """The text of the value at `keys`, as it is written."""
        start, end = self._span(keys)
        return self.text[start:end]

    def rewrite(self, keys: Keys, source: str) -> None:
        """Replace the text of the value at `keys` with `source`."""
        self._splice(*self._span(keys), source)

    def put(self, keys: Keys, value: Any) -> None:
        """Replace a value, on one line or several as the old one was."""
        start, end = self._span(keys)
        source = json.dumps(value, indent=self._indent_unit if self._line_end in self.text[start:end] else None)
        self._splice(start, end, source.replace("\n", self._line_end + self._indent(start)))

    def add(self, keys: Keys, value: Any, key: str | None = None) -> None:
        """Put `value` last in the list at `keys`, or with `key` in the object there."""
        start, end = self._span(keys)
        children = self._children(start)
        if children:
            indent = self._indent(children[-1].start)
            spread = self._uncommented[: children[-1].start].rstrip(" \t")[-1:] in "\r\n"
        else:
            indent, spread = self._indent(start) + self._indent_unit, not self._one_line
        item = json.dumps(value, indent=self._indent_unit if spread else None)
        item = item if key is None else f"{json.dumps(key)}: {item}"
        if spread:
            item = f"\n{item}".replace("\n", self._line_end + indent)
        elif children:
            item = " " + item
        if children:
            self._splice(children[-1].end, children[-1].end, "," + item)
        elif self.text[start + 1 : end - 1].strip(_SPACE):  # only comments
            self._splice(start + 1, start + 1, item)
        else:
            self._splice(start + 1, end - 1, item + (self._line_end + self._indent(start) if spread else ""))

    def remove(self, keys: Keys) -> None:
        """Remove the value at `keys`, as the inverse of `add`. Comments around the value stay."""
        start, end = self._span(keys[:-1])
        children = self._children(start)
        index = max(number for number, child in enumerate(children) if child.key == keys[-1])
        child = children[index]
        if index == 0 and len(children) > 1:
            comma = self._uncommented.index(",", child.end)
            rest = self.text[child.end : comma] + self.text[comma + 1 : children[1].start]
            return self._splice(child.start, children[1].start, rest.lstrip(_SPACE))
        after = children[index - 1].end if index else start + 1
        comma = self._uncommented.index(",", after) if index else start
        gap = self.text[after:comma] + self.text[comma + 1 : child.start]
        if gap.strip(_SPACE):
            return self._splice(after, child.end, gap)
        alone = not index and not self.text[child.end : end - 1].strip(_SPACE)
        return self._splice(after, end - 1 if alone else child.end, "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self._set(self.text[:start] + text + self.text[end:])

    def _indent(self, position: int) -> str:
        """The indentation of the line that holds this offset."""
        line = self._uncommented[max(self._uncommented.rfind(end, 0, position) for end in "\r\n") + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _span(self, keys: Keys) -> tuple[int, int]:
        """The start and end offsets of the value at `keys`."""
        start, end = self._uncommented.index("{"), self._uncommented.rindex("}") + 1
        for key in keys:
            # Of two equal keys the last counts, as for every JSON reader.
            child = [each for each in self._children(start) if each.key == key][-1]
            start, end = child.value_start, child.end
        return start, end

    def _children(self, start: int) -> list[_Child]:
        """The children of the object or list that opens at offset `start`."""
        decode, children = json.JSONDecoder().raw_decode, list[_Child]()
        position = self._skip(start + 1)
        while self._uncommented[position] not in "]}":
            key: str | int = len(children)
            value_start = position
            if self._uncommented[start] == "{":
                key, key_end = decode(self._uncommented, position)
                value_start = self._skip(key_end)
            end = decode(self._uncommented, value_start)[1]
            children.append(_Child(key, position, value_start, end))
            position = self._skip(end)
        return children

    def _skip(self, position: int) -> int:
        """The next offset that is not white space, a comma or a colon."""
        found = _BETWEEN.match(self._uncommented, position)
        assert found
        return found.end()
