"""One setting of the theorem: how the data are drawn, and the loss and penalty that fit them."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from spectrisk import ensembles, priors
from spectrisk.arrays import Array, Values
from spectrisk.channels import Channel, GaussianNoise
from spectrisk.losses import Loss, Squared
from spectrisk.parameters import require_known_law
from spectrisk.penalties import Penalty
from spectrisk.simulation.draws import Source, reducible
from spectrisk.specs.parts import Part, make, make_ensemble, make_penalty, make_prior, stacked
from spectrisk.specs.section import Section

NUMBERS = ("alpha", "noise_variance", "n_features")
SQUARED = Part(kind=Squared.kind)


class Scenario(Section):
    """The law of (F, x₀, y)."""

    ensemble: Part
    alpha: PositiveFloat | None = None
    unit_rows: bool = False
    n_features: PositiveInt | None = None
    prior: Part
    noise_variance: NonNegativeFloat | None = None
    channel: Part | None = None

    @model_validator(mode="after")
    def _one_channel(self) -> Self:
        if self.noise_variance is None and self.channel is None:
            raise ValueError("noise_variance: is missing, and so is a channel in its place")
        if self.noise_variance is not None and self.channel is not None:
            raise ValueError("noise_variance stands for a Gaussian channel: give only one of them")
        return self

    def design(self, alpha: Any = None) -> ensembles.Ensemble:
        design = make_ensemble(self.ensemble, self.alpha if alpha is None else alpha)
        return design.with_unit_rows() if self.unit_rows else design

    def responses(self) -> Channel:
        return _channel([self], (1,))

    def noise(self) -> float:
        """The noise's variance, for the formula."""
        require_known_law(channel := self.responses())
        return float(np.vecdot(*channel.noise()))

    def source(self, reduced: bool) -> Source:
        parts = self.design(), make_prior(self.prior), self.responses()
        return Source(*parts, self.shape()[1], reduced)

    def shape(self) -> tuple[int, int]:
        """(M, N)."""
        design = self.design()
        columns = self.n_features or design.n_columns
        if columns is None and isinstance(prior := make_prior(self.prior), priors.Fixed):
            columns = len(prior.values)
        if columns is None:
            raise ValueError("n_features is missing")
        return design.n_samples(columns), columns

    def realized(self) -> ensembles.Ensemble:
        """The ensemble as its finite matrices have it."""
        return self.design().realized(self.shape()[1])


def _channel(curve: list[Any], shape: tuple[int, ...]) -> Channel:
    if curve[0].channel is None:
        return GaussianNoise(stacked([problem.noise_variance for problem in curve], shape))
    return make("channel", [problem.channel for problem in curve], shape)


class Model(Scenario):
    """A problem, a loss and a penalty."""

    loss: Part = SQUARED
    penalty: Part

    def problem(self) -> Scenario:
        return Scenario.model_construct(**{n: getattr(self, n) for n in Scenario.model_fields})

    def parts(self) -> tuple[ensembles.Ensemble, priors.GaussianMixture, Penalty]:
        """The realized design, the prior and the penalty, as `predict` takes them."""
        return self.realized(), make_prior(self.prior), make_penalty([self.penalty])

    def value(self, parameter: str) -> Any:
        """The value of `alpha`, `penalty.l1` and the like, or None if it is not set."""
        role, *inner = parameter.split(".")
        found = getattr(getattr(self, role), inner[0], None) if inner else getattr(self, role)
        return found[int(inner[1])] if isinstance(found, list) and inner[1:] else found


class Group(NamedTuple):
    """Points that differ only in the numbers of their penalty: they share draws, as one path."""

    problem: Scenario
    loss: Part
    path: list[Part]
    points: list[int]

    def objective(self) -> tuple[Penalty, Loss]:
        return make_penalty(self.path), make("loss", [self.loss])

    def source(self) -> Source:
        return self.problem.source(reducible(make("loss", [self.loss]), self.problem.responses()))

    def suits_cvxpy(self) -> bool:
        """A user's penalty or loss need not have a cvxpy expression."""
        pairs = zip(self.objective(), (Penalty, Loss), strict=True)
        return all(type(part).expression is not base.expression for part, base in pairs)  # type: ignore[attr-defined]


def grouped(models: Iterable[Model]) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for index, model in enumerate(models):
        penalty = model.penalty
        key = model.model_dump_json(exclude={"penalty"}), penalty.kind, *sorted(penalty.parameters)
        group = groups.setdefault(key, Group(model.problem(), model.loss, [], []))
        group.path.append(penalty)
        group.points.append(index)
    return list(groups.values())


class Curve(NamedTuple):
    """Points that differ only in numbers that broadcast, so that one call predicts them all."""

    design: ensembles.Ensemble
    prior: priors.GaussianMixture
    penalty: Penalty
    loss: Loss
    channel: Channel
    points: list[int]
    shape: tuple[int, ...]

    def flat(self, values: Values) -> Array:
        """An answer at each of the points."""
        return np.broadcast_to(values, self.shape).ravel()

    @property
    def is_least_squares(self) -> bool:
        return self.loss.is_squared and self.channel.has_noise and not self.channel.binary

    def arguments(self) -> dict[str, Any]:
        """Of `predict` and `optimize`. A given matrix stands for the designs with its spectrum."""
        design = self.design.empirical if isinstance(self.design, ensembles.Fixed) else self.design
        return dict(zip(self._fields[:5], (design, *self[1:]), strict=False))


def curves(models: list[Model], realized: bool = False, rows: int = 1) -> Iterator[Curve]:
    """With each design in the limit, or as its finite matrices have it.

    Models in several `rows` make a grid if they all broadcast, which is far cheaper than a list.
    """
    alike: dict[tuple[Any, ...], list[int]] = {}
    for index, m in enumerate(models):
        size = (m.alpha, m.n_features) if realized else None
        parts = [_form(m.penalty), _form(m.loss)]
        parts += [_form(law, "." not in law.kind) for law in (m.prior, m.channel) if law]
        alike.setdefault((m.ensemble.model_dump_json(), size, *parts), []).append(index)
    for points in alike.values():
        first, *_ = own = [models[index] for index in points]
        shape = (rows, len(own) // rows) if len(alike) == 1 < rows else (len(own),)
        alpha = stacked([m.alpha for m in own], shape)
        design = first.realized() if realized else first.design(alpha)
        prior, penalty, loss = (
            make(role, [getattr(m, role) for m in own], shape)
            for role in ("prior", "penalty", "loss")
        )
        yield Curve(design, prior, penalty, loss, _channel(own, shape), points, shape)


def _form(part: Part, broadcasts: bool = True) -> str:
    """All of a part but its numbers, if its class takes arrays of those."""
    free = float if broadcasts else ()
    given = {name: isinstance(value, free) or value for name, value in part.parameters.items()}
    if broadcasts:  # a mixture's components make a last axis
        given |= {n: np.shape(given[n]) for n in ("weights", "means", "variances") if n in given}
    return f"{part.kind} {part.file} {given}"


def drawable(model: Model) -> Model:
    """A study's model of least squares, or a ValueError if a part of it cannot be built."""
    if model.channel or model.loss != SQUARED:
        raise ValueError("this study takes only the squared loss and a noise_variance")
    model.parts()
    return model


DrawableModel = Annotated[Model, AfterValidator(drawable)]
