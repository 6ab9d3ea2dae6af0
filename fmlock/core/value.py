"""Frozen values and typed states for the hooks' common path, where importing attrs would triple the cost."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, Self, TypeVar, dataclass_transform
    from typing import Literal as Literal

    from typing_extensions import TypeForm

    T = TypeVar("T")
else:

    class Literal:
        __class_getitem__ = classmethod(type(list[str]))

    def dataclass_transform(**_options):
        return lambda cls: cls


def values_of(literal: "TypeForm[T]") -> "tuple[T, ...]":
    """The states of a `Literal`, in order, to be given names."""
    return literal.__args__  # type: ignore[attr-defined, no-any-return]


def is_literal(kind: object) -> bool:
    return getattr(kind, "__origin__", None) is Literal


@dataclass_transform(frozen_default=True)
class Value:
    """Annotated class attributes are the fields, in order. Equality is by type and fields."""

    if TYPE_CHECKING:
        field_types: ClassVar[dict[str, Any]]
        _defaults: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.field_types = {**getattr(cls, "field_types", {}), **cls.__annotations__}
        cls._defaults = {name: getattr(cls, name) for name in cls.field_types if hasattr(cls, name)}

    def __init__(self, *ordered: object, **named: object) -> None:
        fields, names = self.__dict__, self.field_types
        fields.update(self._defaults)
        fields.update(zip(names, ordered, strict=False), **named)
        if fields.keys() != names.keys() or len(ordered) > len(fields):
            raise self._misuse()

    def replace(self, **changes: object) -> "Self":
        changed = object.__new__(type(self))
        changed.__dict__.update(self.__dict__, **changes)
        if len(changed.__dict__) != len(self.field_types):
            raise self._misuse()
        return changed

    def _misuse(self) -> TypeError:
        return TypeError(f"{type(self).__name__} takes {', '.join(self.field_types)}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(tuple(map(self.__dict__.__getitem__, self.field_types)))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={self.__dict__[name]!r}" for name in self.field_types)
        return f"{type(self).__name__}({fields})"
