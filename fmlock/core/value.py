"""A frozen value class for the hooks' common path, where importing attrs would triple the cost."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, Self, dataclass_transform
else:

    def dataclass_transform(**_options):
        return lambda cls: cls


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
        fields = self.__dict__
        fields.update(self._defaults)
        fields.update(zip(self.field_types, ordered, strict=False), **named)
        if fields.keys() != self.field_types.keys() or len(ordered) > len(fields):
            raise TypeError(f"{type(self).__name__} takes {', '.join(self.field_types)}")

    def replace(self, **changes: object) -> "Self":
        return type(self)(**{**self.__dict__, **changes})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(tuple(self.__dict__[name] for name in self.field_types))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={self.__dict__[name]!r}" for name in self.field_types)
        return f"{type(self).__name__}({fields})"
