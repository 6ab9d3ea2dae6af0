"""Values to and from JSON."""

import json

from fmlock.core.value import Value, is_literal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self


def parse_object(data: bytes | str) -> "dict[str, Any]":
    """The JSON object in `data`. Raises ValueError for anything else."""
    text = (data if isinstance(data, str) else data.decode("utf-8", "replace")).lstrip("\ufeff").strip(" \t\r\n")
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("not valid JSON") from None
    if not isinstance(value, dict):
        raise ValueError("not one JSON object")
    return value


def short_hash(text: str) -> str:
    """Eight hexadecimal digits that stand for `text` in a name or an id. They are stored, so they must not change."""
    from zlib import crc32

    return f"{crc32(text.encode('utf-8', 'backslashreplace')):08x}"


def to_json(value: object) -> str:
    if isinstance(value, Value):
        value = {name: getattr(value, name) for name in value.field_types}
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_json(key)}: {to_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(to_json, value)) + "]"
    if isinstance(value, str):
        return json.dumps(value)
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(value)


def _structure(kind: "Any", data: object, name: str) -> object:
    """Types are exact, so that `true` never becomes pid 1. Unknown keys and states are left for later versions."""
    kind = str if is_literal(kind) else kind
    if type(data) is kind and (kind is not float or data - data == 0):  # type: ignore[operator]
        return data
    if hasattr(kind, "__args__"):  # X | None
        return None if data is None else _structure(kind.__args__[0], data, name)
    if isinstance(data, dict) and issubclass(kind, Value):
        fields = {key: _structure(of, data[key], key) for key, of in kind.field_types.items() if key in data}
        try:
            return kind(**fields)
        except TypeError:
            raise ValueError(f"{name} lacks a field") from None
    raise ValueError(f"{name} has the wrong type")


class Stored(Value):
    """A value that is kept as JSON. Its fields are scalars, values, or either of them `| None`."""

    def to_json(self) -> str:
        return to_json(self)

    def to_bytes(self) -> bytes:
        return to_json(self).encode() + b"\n"

    @classmethod
    def from_json(cls, data: bytes | str) -> "Self":
        """Raises ValueError if `data` is not such a value."""
        return _structure(cls, parse_object(data), "the record")  # type: ignore[return-value]
