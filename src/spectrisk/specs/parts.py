"""Ensembles, priors and penalties as they are written in a config: a kind and its parameters."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from spectrisk import ensembles, priors
from spectrisk.arrays import Array
from spectrisk.penalties import Penalty
from spectrisk.specs.section import Section

Parameter = Annotated[float | list[float] | str, Field(union_mode="left_to_right")]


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
    cls, parameters = _class("ensemble", ensembles.Ensemble, part.kind), part.parameters
    if cls is ensembles.Fixed:
        if part.file is None or parameters or alpha is not None:
            raise ValueError("ensemble: matrix takes a file, and no alpha or other parameter")
        return _fixed(part.file)
    if part.file is not None:
        numbers = _read(part.file)
        if min(numbers.shape) > 1:
            spectrum = _fixed(part.file).empirical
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
    values = {} if part.file is None else {"values": _read(part.file).ravel()}
    cls = _class("prior", priors.GaussianMixture, part.kind)
    return _call("prior", cls, **part.parameters | values)


def penalty_class(part: Part) -> type[Penalty]:
    return _class("penalty", Penalty, part.kind)


def make_penalty(path: Sequence[Part]) -> Penalty:
    """Penalties of one kind as a single path."""
    if path[0].file is not None:
        raise ValueError("penalty: takes no file")
    parameters = {}
    for name, first in path[0].parameters.items():
        if isinstance(first, list):
            raise ValueError(f"penalty: {name} must be one number; use a sweep for several")
        values = [part.parameters[name] for part in path]
        parameters[name] = np.array(values) if len(set(values)) > 1 else first
    return _call("penalty", penalty_class(path[0]), **parameters)


def _class(role: str, base: type, kind: str) -> type:
    """The subclass of `base` with this `kind`, or a user's own, named as `module.Class`."""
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
def _read(file: str) -> Array:
    from spectrisk.tables import read_matrix  # likewise

    return read_matrix(file)


@cache
def _fixed(file: str) -> ensembles.Fixed:
    return ensembles.Fixed(_read(file))
