"""attrs classes to and from JSON, for everything off the common path."""

import json
import math
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from fmlock.core.value import Value, is_literal

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")


def _exact(value: object, kind: type) -> object:
    """cattrs would make pid 1 of `true`, and the text "None" of `null`."""
    if kind is float and isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    if type(value) is not kind or kind is float:
        raise ValueError(f"expected {kind.__name__}")
    return value


@cache
def _converter() -> "cattrs.Converter":
    import cattrs  # a third of a command's start, which many commands do without

    converter = cattrs.Converter()
    for kind in (int, float, str, bool):
        converter.register_structure_hook(kind, _exact)
    converter.register_structure_hook_func(is_literal, lambda value, _: _exact(value, str))
    converter.register_unstructure_hook_func(is_literal, str)
    converter.register_unstructure_hook(Value, lambda value: {k: plain(getattr(value, k)) for k in value.field_types})
    return converter


def plain(value: object) -> Any:
    return _converter().unstructure(value)


def dumps(value: object, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent)


def loads(data: bytes | str, kind: type[T]) -> T:
    """Raises ValueError if `data` is not such a record."""
    try:
        return _converter().structure(json.loads(data), kind)
    except (ExceptionGroup, TypeError, RecursionError, OverflowError) as error:  # cattrs raises groups
        raise ValueError(f"not a {kind.__name__}") from error
