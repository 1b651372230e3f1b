"""The parts of a model as they are written in a config: a kind and its parameters."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from spectrisk import ensembles, priors
from spectrisk.arrays import Array
from spectrisk.channels import Channel
from spectrisk.losses import Loss
from spectrisk.penalties import Penalty
from spectrisk.specs.section import Section

Parameter = Annotated[float | list[float] | str, Field(union_mode="left_to_right")]

_BASES: dict[str, type] = {
    "ensemble": ensembles.Ensemble,
    "prior": priors.GaussianMixture,
    "penalty": Penalty,
    "loss": Loss,
    "channel": Channel,
}
ROLES = tuple(_BASES)


class Part(Section):
    """`{kind: huber, strength: 0.1}`, or the kind alone if it needs no parameters."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=True, ser_json_inf_nan="constants")
    __pydantic_extra__: dict[str, Parameter] = Field(init=False)
    kind: str
    file: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, data: Any) -> Any:
        if isinstance(data, dict):  # null removes a parameter that a merged config left behind
            return {name: value for name, value in data.items() if value is not None}
        return {"kind": data} if isinstance(data, str) else data

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.__pydantic_extra__)


def make_ensemble(part: Part, alpha: Any) -> ensembles.Ensemble:
    """`alpha` may be None if the part names a matrix, whose shape then gives it."""
    cls, parameters = class_of("ensemble", part), part.parameters
    if cls is ensembles.Fixed:
        if part.file is None or parameters or alpha is not None:
            raise ValueError("ensemble: matrix takes a file, and no alpha or other parameter")
        return _fixed(*_current(part.file))
    if part.file is not None and cls is ensembles.Correlated:
        numbers = _read(*_current(part.file))
        parameters["covariance"] = numbers if min(numbers.shape) > 1 else numbers.ravel()
    elif part.file is not None:
        numbers = _read(*_current(part.file))
        if min(numbers.shape) > 1:
            spectrum = _fixed(*_current(part.file)).empirical
            numbers, alpha = spectrum.singular_values, spectrum.alpha if alpha is None else alpha
        parameters["singular_values"] = numbers
    if alpha is None:
        raise ValueError("alpha is missing")
    if "alpha" in parameters:
        raise ValueError("alpha belongs beside the ensemble, not inside it")
    if cls is ensembles.SingularLaw:
        parameters = {"law": _scipy_law(**parameters)}
    return _call("ensemble", cls, alpha=alpha, **parameters)


def make_prior(part: Part) -> priors.GaussianMixture:
    return make("prior", [part])


def make_penalty(path: Sequence[Part]) -> Penalty:
    return make("penalty", path)


def make(role: str, curve: Sequence[Part], shape: tuple[int, ...] = (-1,)) -> Any:
    """Priors, penalties, losses or channels of one kind, as one object with array parameters."""
    first, cls = curve[0], class_of(role, curve[0])
    parameters = first.parameters
    if first.file is not None:
        if role != "prior":
            raise ValueError(f"{role}: takes no file")
        parameters["values"] = _read(*_current(first.file)).ravel()
    lists = [name for name, value in first.parameters.items() if isinstance(value, list)]
    if lists and (role == "penalty" or _call(role, cls, **parameters).shape):
        raise ValueError(f"{role}: {lists[0]} must be one number; use a sweep for several")
    every = [part.parameters for part in curve]
    arrays = {name: stacked([each[name] for each in every], shape) for name in every[0]}
    return _call(role, cls, **parameters | arrays)


def stacked(values: list[Any], shape: tuple[int, ...]) -> Any:
    """The least array that broadcasts to these values in this shape, or the one value."""
    if values.count(values[0]) == len(values):
        return values[0]
    array = np.reshape(values, shape + np.shape(values[0]))
    for axis in range(len(shape)):
        if (array == (first := array.take([0], axis))).all():
            array = first
    return array


def class_of(role: str, part: Part) -> Any:
    """The class with the part's `kind`, or a user's own, named as `module.Class`."""
    base, kind = _BASES[role], part.kind
    module, _, name = kind.rpartition(".")
    if module:
        try:
            found = getattr(import_module(module), name)
        except (ImportError, AttributeError) as error:
            raise ValueError(f"{role}: cannot import {kind!r}: {error}") from None
        if not (isinstance(found, type) and issubclass(found, base)):
            raise ValueError(f"{role}: {kind!r} is not a subclass of {base.__name__}")
        return found
    kinds = {vars(cls)["kind"]: cls for cls in _family(base) if "kind" in vars(cls)}
    if kind not in kinds:
        raise ValueError(f"{role}: unknown kind {kind!r}; choose from {', '.join(sorted(kinds))}")
    return kinds[kind]


def _family(base: Any) -> Iterator[type]:
    yield base
    for child in base.__subclasses__():
        yield from _family(child)


def _call(role: str, cls: type, /, **parameters: Any) -> Any:
    accepted = _signature(cls).parameters
    if unknown := parameters.keys() - accepted.keys():
        known = ", ".join(name for name in accepted if name != "alpha") or "none"
        raise ValueError(f"{role}: unknown parameter {min(unknown)!r}; {cls.__name__} has {known}")
    try:
        _signature(cls).bind(**parameters)
        return cls(**parameters)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{role}: {error}") from None


_signature = cache(inspect.signature)


def _scipy_law(law: Any = None, **shape: Any) -> Any:
    from scipy import stats  # slow to import, and few configs need it

    family = getattr(stats, str(law), None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"ensemble: law must name a scipy.stats distribution, got {law!r}")
    try:
        return family(**shape)
    except TypeError:
        wanted = ", ".join(filter(None, [family.shapes, "loc", "scale"]))
        raise ValueError(f"ensemble: law {law} takes {wanted}; got {list(shape)}") from None


@cache
def _read(file: str, version: object) -> Array:
    from spectrisk.tables import read_matrix  # likewise

    return read_matrix(file)


@cache
def _fixed(file: str, version: object) -> ensembles.Fixed:
    return ensembles.Fixed(_read(file, version))


def _current(file: str) -> tuple[str, object]:
    """A file's name, and what tells its contents from those that were read before."""
    status = Path(file).stat() if Path(file).exists() else None
    return file, status and (status.st_ino, status.st_mtime_ns, status.st_size)
