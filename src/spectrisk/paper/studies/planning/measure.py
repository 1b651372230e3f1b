"""One draw of each part, as rows (part, series, x, quantity, value)."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.preprocessing import PolynomialFeatures, scale

from spectrisk import spectral
from spectrisk.arrays import Array
from spectrisk.ensembles import Gaussian
from spectrisk.estimators.forecast import forecast
from spectrisk.linalg.dataset import Dataset
from spectrisk.paper.means import with_errors
from spectrisk.paper.streams import Streams
from spectrisk.paper.studies.planning import GROWTH, Limit, Phase, Rates, Settings, models
from spectrisk.penalties import Lasso, Penalty
from spectrisk.priors import GaussBernoulli
from spectrisk.solvers import solve
from spectrisk.specs.model import Scenario
from spectrisk.spectral.decomposition import Decomposition

Rows = Iterator[tuple[str, float, str, float]]

FORECAST_GROWTH = 2.0 ** np.arange(-1, 2.1, 0.25)
_VANISHING, _RECOVERED = 1e-4, 1e-4  # a λ₁ that stands for 0, and an error over ‖x₀‖² that does
_LAMBDAS = np.geomspace(30, 1e-4, 20)  # among which the best is chosen, for standardized columns


def measure(settings: Settings, streams: Streams) -> pd.DataFrame:
    parts = {
        "phase": _phase(settings.phase, streams),
        "rates": _rates(settings.rates, streams),
        "forecast": _forecasts(settings, streams),
    }
    rows = [(part, *row) for part, rows in parts.items() for row in rows]
    table = pd.DataFrame(rows, columns=["part", "series", "x", "quantity", "value"])
    return pd.concat([table, *_limit(settings.limit, streams)])


def _phase(phase: Phase, streams: Streams) -> Rows:
    for rho in phase.rho:
        for side, step in ("below", -phase.margin), ("above", phase.margin):
            rng, alpha = streams("phase", rho, side), float(models.donoho_tanner(rho)) + step
            F = Gaussian(alpha).sample(phase.n_features, rng)
            x0 = GaussBernoulli(rho).sample(phase.n_features, rng)
            error = solve(F, F @ x0, Lasso(_VANISHING)).x - x0
            yield side, rho, "recovered", float(error @ error <= _RECOVERED * (x0 @ x0))


def _limit(limit: Limit, streams: Streams) -> Iterator[pd.DataFrame]:
    """These rows have control variates too."""
    paths = _best_penalties(limit.model_dump_json())
    law = limit.model_dump(include={"n_features", "noise_variance"}) | {"unit_rows": True}
    law |= {"ensemble": "gaussian", "prior": {"kind": "gauss_bernoulli", "rho": limit.rho}}

    def fits(index: int, F: Array, y: Array) -> Array:
        return np.array([solve(F, y, path.at(index)).x for path in paths.values()])

    for index, alpha in enumerate(limit.alpha):
        rows = pd.DataFrame({"part": "limit", "series": [*paths], "x": alpha, "quantity": "error"})
        problem = Scenario.model_validate(law | {"alpha": alpha})
        rows = with_errors(rows, problem, [streams("limit", alpha)], partial(fits, index))
        yield rows.drop(columns="problem").rename(columns={"mse": "value"})


def _rates(rates: Rates, streams: Streams) -> Rows:
    """The smoothnesses and the draws of the noise share a design, which is most of the work."""
    problems = [models.source(rates, r) for r in rates.r]
    truths = np.array([problem.truth for problem in problems])
    for n, lambdas in zip(rates.n_samples, _best_lambdas(rates.model_dump_json()), strict=True):
        rng = streams("rates", n)
        X = rng.standard_normal((n, rates.n_features)) * np.sqrt(problems[0].eigenvalues)
        y = rng.normal((X @ truths.T).repeat(rates.noise_draws, 1), np.sqrt(rates.noise_variance))
        parts = iter(Decomposition.of(Dataset(X, y)).by_target())
        for r, problem, best in zip(rates.r, problems, lambdas, strict=True):
            errors = [
                problem.errors(_two_fits(next(parts), best)).prediction
                for _ in range(rates.noise_draws)
            ]
            for quantity, error in zip(("error", "lepskii"), np.mean(errors, axis=0), strict=True):
                yield f"r = {r:g}", n, quantity, error


def _two_fits(part: Decomposition, best: float) -> list[Array]:
    """Ridge at the formula's best λ, and at the Lepskii rule's."""
    path = spectral.Path(part, "tikhonov")
    chosen = spectral.lepskii(path, spectral.residual_noise(part.projection))
    return [spectral.Path(part, "tikhonov", best).coefs[0], path.coefs[chosen]]


def _forecasts(settings: Settings, streams: Streams) -> Rows:
    """A forecast from the first n rows, and each λ's error on the rows that no fit sees."""
    for name, n in settings.forecast.items():
        X, y = _real(name)
        order = streams("forecast", name).permutation(len(y))
        found = forecast(X[order[:n]], y[order[:n]], n * FORECAST_GROWTH)
        for quantity, values in ("forecast", found.ratio), ("std", found.ratio_std):
            for growth, value in zip(FORECAST_GROWTH, np.ravel(values), strict=True):
                yield name, growth, quantity, value
        train, test = np.split(order, [round(GROWTH[-1] * n)])
        for growth in GROWTH:
            # Every size averages over all the training rows, so sampling error cancels in a ratio.
            parts = np.array_split(train, round(GROWTH[-1] / growth))
            fits = (spectral.decompose(X[rows], y[rows], fit_intercept=True) for rows in parts)
            misses = [
                spectral.Path(fit, "tikhonov", _LAMBDAS).predict(X[test]) - y[test] for fit in fits
            ]
            for lam, error in zip(_LAMBDAS, np.square(misses).mean(axis=(0, 2)), strict=True):
                yield name, growth, f"ridge {lam:.3g}", error


@cache
def _real(name: str) -> tuple[Array, Array]:
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    if name == "diabetes":  # with only its ten columns the learning curve is nearly flat
        X = PolynomialFeatures(interaction_only=True, include_bias=False).fit_transform(X)
    return scale(X), y


@cache
def _best_penalties(settings: str) -> dict[str, Penalty]:
    limit = Limit.model_validate_json(settings)
    return {name: models.tuned(limit, name, limit.alpha).penalty for name in models.PENALTIES}


@cache
def _best_lambdas(settings: str) -> Array:
    """For each sample size and smoothness, in the units of XᵀX/n."""
    rates = Rates.model_validate_json(settings)
    best = [vars(models.best_ridge(rates, r, rates.n_samples).penalty)["l2"] for r in rates.r]
    return np.divide(best, rates.n_samples).T
