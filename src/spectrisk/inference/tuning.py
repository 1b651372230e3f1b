"""Choose the penalty by the replica formula, and assess the fit there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spectrisk.arrays import Array
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.inference import data_checks, design_checks, row_checks
from spectrisk.inference.choice import Choice, Curve
from spectrisk.inference.learning import Learned, learn
from spectrisk.inference.observation import Data, Observation
from spectrisk.penalties import ElasticNet
from spectrisk.priors import GaussianMixture
from spectrisk.solvers import solve
from spectrisk.theory.prediction import predict_on

STAGES = 4  # how many times `tune` reports progress
_L1 = np.geomspace(1, 1e-6, 97)  # times the least λ₁ that gives x̂ = 0
_L2 = np.geomspace(1e-2, 3, 9)  # times the best ridge strength
# Of penalties that are this close to the best, the largest is taken: it is sparser, and its fit
# stays clear of interpolation.
_SLACK = 1.002
_NEAR = 5


class Declined(Exception):
    """The theory does not apply to these data. The message says why."""


@dataclass(frozen=True)
class Assessment:
    """What the theory adds to a fit."""

    mse: float
    mse_std: float
    noise_variance_std: float
    debiased: Array
    tau1: float
    prior: GaussianMixture


def tune(
    data: Data, tune_l2: bool = False, advance: Callable[[], object] = lambda: None
) -> tuple[Choice, Assessment]:
    """The fit of least predicted error, from one solve. Raises `Declined` if a check fails."""
    design = data.design
    _require(row_checks.check_groups(data) or design_checks.check_shape(design))
    _require(None if data.y.any() else "the response is constant, so there is nothing to estimate")
    _require(data_checks.check_identified(data))
    (usual,) = design_checks.usual_strengths(design, 0.4)
    _require(design_checks.check_resolvent(design, usual) or design_checks.check_gap(design))
    _require(row_checks.check_repeats(data) or row_checks.check_dependent_rows(data))
    advance()

    start = Observation(data, np.zeros(design.N))
    _require(data_checks.check_residual(data, start))
    learned = learn(data, start)
    _require(data_checks.check_residual(data, learned.observation))
    _require(row_checks.check_shared_noise(data, learned.observation))
    _require(data_checks.check_signal(data, start, learned.observation))
    _require(data_checks.check_noise(data, learned.observation))
    advance()

    try:
        l1, l2, curve = _minimize(data, learned, tune_l2)
    except (ConvergenceError, IllPosedError) as error:
        raise Declined(f"the replica equations have no usable solution here ({error})") from error
    x = solve(design.F, data.y, ElasticNet(l1, l2)).x
    advance()

    assessment = _assess(data, learned, x, l2, usual)
    advance()
    return Choice(l1, l2, curve, x, learned.observation.noise_variance), assessment


def _minimize(data: Data, learned: Learned, tune_l2: bool) -> tuple[float, float, Curve]:
    prior, noise = learned.posterior.prior, learned.observation.noise_variance
    l1 = np.abs(data.design.F.T @ data.y).max() * _L1
    l2 = np.zeros(1)
    if tune_l2 and prior.second_moment:
        l2 = np.append(l2, _L2 * noise / prior.second_moment)
    errors = predict_on(data.design.spectrum, prior, ElasticNet(l1, l2[:, None]), noise).mse
    row, column = np.argwhere(errors <= _SLACK * errors.min())[0]
    return float(l1[column]), float(l2[row]), Curve(l1, errors[row])


def _assess(data: Data, learned: Learned, x: Array, l2: float, checked_A2: float) -> Assessment:
    sharpest, posterior = learned
    seen = Observation.of_fit(data, x, l2)
    mse, std = learned.error(x)
    _require(data_checks.check_precision(mse, std))
    # Couplings are costly, and they change slowly with A₂.
    far = not checked_A2 / _NEAR < seen.step.A2 < checked_A2 * _NEAR
    _require(design_checks.check_resolvent(data.design, seen.step.A2, couplings=far))
    _require(data_checks.check_residual(data, seen))
    _require(data_checks.check_agreement(seen.tau1, posterior.loss(seen.r1)[0]))
    noise_std = sharpest.variances.std(sharpest.variances.noise)
    return Assessment(mse, std, noise_std, seen.r1, seen.tau1, posterior.prior)


def _require(reason: str | None) -> None:
    if reason is not None:
        raise Declined(reason)
