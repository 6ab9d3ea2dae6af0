"""attrs classes to and from JSON, for everything off the common path."""

import json
import math
from typing import Any, TypeVar

import cattrs

from fmlock.core.value import Value

T = TypeVar("T")


def _exact(value: object, kind: type) -> object:
    """cattrs would make pid 1 of `true`, and the text "None" of `null`."""
    if kind is float and isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    if type(value) is not kind or kind is float:
        raise ValueError(f"expected {kind.__name__}")
    return value


_converter = cattrs.Converter()
for _kind in (int, float, str, bool):
    _converter.register_structure_hook(_kind, _exact)
_converter.register_unstructure_hook(
    Value, lambda value: {name: _converter.unstructure(getattr(value, name)) for name in value.field_types}
)


def plain(value: object) -> Any:
    return _converter.unstructure(value)


def dumps(value: object, indent: int | None = None) -> str:
    return json.dumps(plain(value), indent=indent)


def loads(data: bytes | str, kind: type[T]) -> T:
    """Raises ValueError if `data` is not such a record."""
    try:
        return _converter.structure(json.loads(data), kind)
    except (cattrs.BaseValidationError, TypeError, RecursionError, OverflowError) as error:
        raise ValueError(f"not a {kind.__name__}") from error
