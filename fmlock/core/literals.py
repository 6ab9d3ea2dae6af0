"""A helper for defining a named constant for each value of a `Literal`."""

from typing import TYPE_CHECKING, TypeVar, get_args

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


def values_of(literal: "TypeForm[T]") -> tuple[T, ...]:
    """The states of a `Literal`, in order. Unlike `get_args`, it keeps their type for mypy."""
    return get_args(literal)
