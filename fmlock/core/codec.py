"""Converts attrs classes to and from JSON."""

import json
import math
from typing import Any, Literal, Self, TypeVar, get_origin
from zlib import crc32

import cattrs

T = TypeVar("T")


def _exact(value: object, kind: type) -> object:
    """Return `value` if it has exactly that type, else raise ValueError. An int may stand for a float.

    By itself cattrs would turn `true` into pid 1, and `null` into the text "None".
    """
    if kind is float and isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    if type(value) is not kind or kind is float:
        raise ValueError(f"expected {kind.__name__}")
    return value


def _is_literal(kind: object) -> bool:
    return get_origin(kind) is Literal


# BaseConverter generates no code for each class. Generating it would not pay off: a process reads most records once.
_converter = cattrs.BaseConverter(detailed_validation=False)
for _kind in (int, float, str, bool):
    _converter.register_structure_hook(_kind, _exact)
# A Literal accepts any string, so that a state added by a later version is kept as it is.
_converter.register_structure_hook_func(_is_literal, lambda value, _: _exact(value, str))


def plain(value: object) -> Any:
    """The value as dicts, lists and scalars."""
    return _converter.unstructure(value)


def dumps(value: object, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent)


def loads(data: bytes | str, kind: type[T]) -> T:
    """Parse JSON into an instance of `kind`, ignoring unknown keys. Raises ValueError if `data` does not fit."""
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
    """A base class that adds JSON methods to an attrs class, for storing it or passing it to another process."""

    def to_json(self) -> str:
        return dumps(self)

    def to_bytes(self) -> bytes:
        return dumps(self).encode() + b"\n"

    @classmethod
    def from_json(cls, data: bytes | str) -> Self:
        """Parse an instance from JSON. Raises ValueError if `data` does not fit the class."""
        return loads(data, cls)
