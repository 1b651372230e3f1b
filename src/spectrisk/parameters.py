"""Parameters whose arrays make a path, and shortcuts that a subclass does not outdate."""

from abc import ABC
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import cache
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np

from spectrisk.arrays import Array, Values


class Parametrized(ABC):
    """A function whose constructor's arguments are kept as attributes of the same names."""

    kind: ClassVar[str]
    coefficient_parameters: ClassVar[tuple[str, ...]] = ()

    @property
    def path_parameters(self) -> tuple[str, ...]:
        return tuple(name for name in _path_arguments(type(self)) if hasattr(self, name))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the path parameters broadcast to: () for a single function."""
        return np.broadcast_shapes(*(a.shape for a in self._arrays(self.path_parameters).values()))

    def replace(self, **changes: Any) -> Self:
        """A new object of this class, with these arguments of its constructor changed."""
        kept = (name for name in _arguments(type(self)) if name not in changes)
        return type(self)(**{name: getattr(self, name) for name in kept}, **changes)

    def map(self, change: Callable[[Array], Values], names: Iterable[str] | None = None) -> Self:
        """A copy with `change` applied to each array among `names`: by default, the path's."""
        path = self.path_parameters
        arrays = self._arrays(path if names is None else names)
        changes = {name: change(values) for name, values in arrays.items()}
        if not changes:
            return self
        others = vars(self).keys() - {*path, *self.coefficient_parameters}
        if any(isinstance(getattr(self, name), np.ndarray) for name in others):
            return self.replace(**changes)  # the constructor may have derived them from the path
        other = copy(self)
        for name, values in changes.items():
            object.__setattr__(other, name, values)  # a frozen dataclass too
        return other

    def at(self, index: Any) -> Self:
        """The function at one position of its path."""
        shape = self.shape
        return self.map(lambda values: np.broadcast_to(values, shape)[index])

    def _arrays(self, names: Iterable[str]) -> dict[str, Array]:
        given = ((name, getattr(self, name)) for name in names)
        return {name: np.asarray(value, dtype=float) for name, value in given if np.ndim(value)}

    def __repr__(self) -> str:
        given = ((name, getattr(self, name, None)) for name in _arguments(type(self)))
        shown = (f"{name}={value}" for name, value in given if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


@cache
def _arguments(cls: type) -> tuple[str, ...]:
    """The named arguments of a constructor."""
    found = signature(cls).parameters.values()
    return tuple(p.name for p in found if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))


@cache
def _path_arguments(cls: type[Parametrized]) -> tuple[str, ...]:
    """The arguments of a class and of its parents, but for those that are per coefficient."""
    names = (name for c in cls.__mro__ if issubclass(c, Parametrized) for name in _arguments(c))
    return tuple(name for name in dict.fromkeys(names) if name not in cls.coefficient_parameters)


def drop_stale_shortcuts(
    cls: type, general: type, shortcuts: Mapping[str, tuple[str, ...]]
) -> None:
    """Reset to `general`'s each shortcut whose sources `cls` has redefined since it was written."""
    for name, sources in shortcuts.items():
        if is_stale(cls, name, sources) and _age(cls, name) < cls.__mro__.index(general):
            setattr(cls, name, getattr(general, name))


def is_stale(cls: type, name: str, sources: Iterable[str]) -> bool:
    """Whether `cls` inherits `name` from before one of its `sources` was last redefined."""
    return min(_age(cls, source) for source in sources) < _age(cls, name)


def unknown_law(*parts: Any) -> str | None:
    """Why the formula cannot know how an ensemble, prior or channel is drawn, if so."""
    reason = "the formula does not know the law of {}, which redefines how it is sampled"
    unknown = (getattr(part, "design", part) for part in parts if not part.has_known_law)
    return next((reason.format(type(part).__name__) for part in unknown), None)


def require_known_law(*parts: Any) -> None:
    if reason := unknown_law(*parts):
        raise ValueError(f"{reason}: use simulate")


def _age(cls: type, name: str) -> int:
    return next((i for i, c in enumerate(cls.__mro__) if name in vars(c)), len(cls.__mro__))
