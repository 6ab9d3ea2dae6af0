"""attrs classes to and from JSON."""

import json
import math
from typing import Any, Literal, Self, TypeVar, get_origin
from zlib import crc32

import cattrs

T = TypeVar("T")


def _exact(value: object, kind: type) -> object:
    """Takes a value only if it has that type. cattrs would make pid 1 of `true`, and the text "None" of `null`."""
    if kind is float and isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    if type(value) is not kind or kind is float:
        raise ValueError(f"expected {kind.__name__}")
    return value


def _is_literal(kind: object) -> bool:
    return get_origin(kind) is Literal


# The base converter compiles no code for a class, which a process that reads each record once would never win back.
_converter = cattrs.BaseConverter(detailed_validation=False)
for _kind in (int, float, str, bool):
    _converter.register_structure_hook(_kind, _exact)
# A state that a later version has added is kept as it is.
_converter.register_structure_hook_func(_is_literal, lambda value, _: _exact(value, str))


def plain(value: object) -> Any:
    """The value as dicts, lists and scalars."""
    return _converter.unstructure(value)


def dumps(value: object, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent)


def loads(data: bytes | str, kind: type[T]) -> T:
    """Reads a record of that class, ignoring unknown keys. Raises ValueError if `data` is no such record."""
    return structure(parse_object(data), kind)


def structure(fields: dict[str, Any], kind: type[T]) -> T:
    """Like `loads`, for a JSON object that is parsed already."""
    try:
        return _converter.structure(fields, kind)
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        raise ValueError("a field is missing or has the wrong type") from error


def parse_object(data: bytes | str) -> dict[str, Any]:
    """The JSON object in `data`. Raises ValueError for anything else."""
    text = data if isinstance(data, str) else data.decode("utf-8", "replace")
    try:
        value = json.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError):
        raise ValueError("not valid JSON") from None
    if not isinstance(value, dict):
        raise ValueError("not one JSON object")
    return value


def short_hash(text: str) -> str:
    """Eight hexadecimal digits that stand for `text` in a name or an id. They are stored, so they must not change."""
    return f"{crc32(text.encode('utf-8', 'backslashreplace')):08x}"


class Stored:
    """Gives an attrs class the methods by which it is kept in a file or passed to another process."""

    def to_json(self) -> str:
        return dumps(self)

    def to_bytes(self) -> bytes:
        return dumps(self).encode() + b"\n"

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        """Raises ValueError if `data` is not such a value."""
        return loads(data, cls)
