"""One setting of the theorem: how the data are drawn, and the penalty that estimates x₀."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, PositiveInt

from spectrisk.ensembles import Ensemble, Fixed
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.specs.parts import Part, make_ensemble, make_penalty, make_prior
from spectrisk.specs.section import Section

ROLES = ("ensemble", "prior", "penalty")
NUMBERS = ("alpha", "noise_variance", "n_features")


class Problem(Section):
    """The law of (F, x₀, y)."""

    ensemble: Part
    alpha: PositiveFloat | None = None
    n_features: PositiveInt | None = None
    prior: Part
    noise_variance: NonNegativeFloat

    def design(self) -> Ensemble:
        return make_ensemble(self.ensemble, self.alpha)

    def shape(self) -> tuple[int, int]:
        """(M, N)."""
        design, columns = self.design(), self.n_features
        if columns is None:
            if not isinstance(design, Fixed):
                raise ValueError("n_features is missing")
            columns = design.matrix.shape[1]
        return design.n_samples(columns), columns

    def realized(self) -> Ensemble:
        """The ensemble as its finite matrices have it."""
        return self.design().realized(self.shape()[1])


class Model(Problem):
    """A problem and a penalty."""

    penalty: Part

    def problem(self) -> Problem:
        return Problem(**{name: getattr(self, name) for name in Problem.model_fields})

    def parts(self) -> tuple[Ensemble, GaussianMixture, Penalty]:
        """The realized design, the prior and the penalty, as `predict` takes them."""
        return self.realized(), make_prior(self.prior), make_penalty([self.penalty])

    def value(self, parameter: str) -> Any:
        """The value of `alpha`, `penalty.l1` and the like, or None if it is not set."""
        role, _, name = parameter.partition(".")
        return getattr(getattr(self, role), name, None) if name else getattr(self, role)


class Group(NamedTuple):
    """Points that differ only in the numbers of their penalty: they share draws, as one path."""

    problem: Problem
    path: list[Part]
    points: list[int]

    def suits_cvxpy(self) -> bool:
        """A user's penalty need not have a cvxpy expression."""
        return type(make_penalty(self.path)).expression is not Penalty.expression


def grouped(models: Iterable[Model]) -> list[Group]:
    groups: dict[tuple[str, ...], Group] = {}
    for index, model in enumerate(models):
        problem, penalty = model.problem(), model.penalty
        key = problem.model_dump_json(), penalty.kind, *sorted(penalty.parameters)
        group = groups.setdefault(key, Group(problem, [], []))
        group.path.append(penalty)
        group.points.append(index)
    return list(groups.values())


def drawable(model: Model) -> Model:
    """The model, or a ValueError if a part of it cannot be built."""
    model.shape(), make_prior(model.prior), make_penalty([model.penalty])
    return model


DrawableModel = Annotated[Model, AfterValidator(drawable)]
