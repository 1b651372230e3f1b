"""`predict` on a design that is known by its covariance: which side serves it, and the answers."""

from math import prod

import numpy as np
from numpy.random import Generator

from spectrisk.arrays import Array, Indices, Values, require_moderate
from spectrisk.averaging import estimate
from spectrisk.channels import Channel
from spectrisk.ensembles.covariance import Correlated, Covariates, RandomFeatures
from spectrisk.losses import Loss
from spectrisk.parameters import require_known_law
from spectrisk.penalties import Penalty, require_convex
from spectrisk.priors import Fixed, GaussBernoulli, GaussianMixture
from spectrisk.quantities import OF_THE_SIGNAL, Quantities
from spectrisk.theory.overlaps import OverlapEquations
from spectrisk.theory.points import model_shape
from spectrisk.theory.responses import Responses, flattened
from spectrisk.theory.ridge import least_squares
from spectrisk.theory.signal import Diagonal, Sampled, Side, Spectral

DRAWS = 64
_FEATURES, _INPUTS = (
    (300, 1000),
    50,
)  # random features are sampled at an N that gives d about so large
# Unless the noise is added, the error depends on the variance of z₀. A drawn signal gives it about
# its mean if the covariance spreads over this share of the columns, or over this many.
_SPREAD, _MANY = 1 / 4, 200
_STRATUM = 8  # values of the prior that are drawn for each one that is kept
_BATCH = 2000  # points that are solved together


class CorrelatedPrediction(Quantities):
    """`predict` under a covariance. Each attribute is a number, or an array along a curve.

    With a teacher, as for `RandomFeatures`, the quantities that compare x̂ with x₀ are absent.

    Attributes
    ----------
    mse, overlap, self_overlap, prediction_error
        As in `Prediction`.
    test_error, test_loss, training_error, training_loss, training_residual
        Likewise, for a fresh row with the design's covariance.
    active_fraction, true_positive_rate, false_discovery_rate
        Likewise, for any penalty but plain ridge.
    effective_l2, degrees_of_freedom
        For plain ridge, κ and d₁: on average x̂ is proportional to Σ(Σ + κ)⁻¹x₀, and d₁ is that
        matrix's trace. For `RandomFeatures` it is d₁/N.
    stderr
        The standard error of each, as in `stderr.mse`. It is 0 unless the answer is sampled.

    Examples
    --------
    >>> design = sr.ensembles.Correlated(2, 1 / np.arange(1, 101))
    >>> p = sr.predict(design, sr.priors.Rademacher(), sr.penalties.Ridge(0), 0.1)
    >>> print(f"{p.test_error:.3f} {p.degrees_of_freedom:.0f} {p.stderr.test_error}")
    0.200 100 0.0
    """

    effective_l2: Values
    degrees_of_freedom: Values
    stderr: Quantities
    prior: GaussianMixture
    penalty: Penalty


def predict_correlated(
    design: Covariates,
    prior: GaussianMixture,
    penalty: Penalty,
    loss: Loss,
    channel: Channel,
    draws: int = DRAWS,
) -> CorrelatedPrediction:
    """`predict` under a covariance. Samples are fixed, and the points of a curve share them."""
    require_known_law(design, prior, channel)
    require_moderate("the mean eigenvalue of the covariance", design.mean_eigenvalue)
    shape = model_shape(design.alpha, prior, penalty, loss, channel)
    side, table = _side(design, prior, penalty, channel, draws)
    every = len(table), *shape  # the samples, and the points of each
    which = flattened(
        table.reshape(-1, *(1,) * (len(shape) - len(prior.shape)), *prior.shape), every
    )
    alpha, gain = (flattened(values, every) for values in (design.alpha, design.mean_eigenvalue))
    responses = Responses.of(loss, channel, gain / alpha * (side.seen + side.rest)[which], every)
    responses.require_convex()
    size = float(np.median(responses.size * np.sqrt(alpha / gain)))
    require_convex(penalty, size, 1 / gain.max(), design.n_columns)
    path = penalty.map(lambda values: flattened(values, every))
    if isinstance(side, Spectral) and loss.is_squared and responses.is_additive:
        l2 = path.strong_convexity + np.zeros_like(gain)
        found = least_squares(side, which, alpha, gain, l2, responses.noise_variance)
    else:
        laws = prior.map(lambda values: flattened(values, every, 1))
        equations = OverlapEquations(side, which, alpha, gain, laws, path, responses)
        found = _solved(equations, len(table))
    if isinstance(side, Spectral):
        found["effective_l2"] = found["effective_l2"] * gain
        found["degrees_of_freedom"] = found["degrees_of_freedom"] * design.counts.sum()
    absent = OF_THE_SIGNAL if design.has_teacher else ()
    names = [name for name in found if name not in absent]
    samples = np.reshape([found[name] for name in names], (len(names), len(table), -1)).T
    means, errors = samples[:, 0], np.zeros_like(samples[:, 0])
    if len(table) > 1:
        controls = side.variates[which.reshape(len(table), -1).T]
        means, errors = np.swapaxes([*map(estimate, samples, controls)], 0, 1)

    def named(table: Array) -> dict[str, Values]:
        return {
            n: v.reshape(shape) if shape else v.item() for n, v in zip(names, table.T, strict=True)
        }

    return CorrelatedPrediction(
        **named(means), stderr=Quantities(**named(errors)), prior=prior, penalty=penalty
    )


def _solved(equations: OverlapEquations, samples: int) -> dict[str, Values]:
    """The samples of a point are solved together, or else many points are."""
    points = np.arange(len(equations))
    groups = points.reshape(samples, -1).T
    batches = groups if samples > 1 else np.array_split(points, -(-len(points) // _BATCH))
    found = []
    for batch in batches:
        part = equations[batch]
        found.append(part.answers((part.solve_alike() if samples > 1 else part.solve())[0]))
    order = np.argsort(np.concatenate(batches))
    return {name: np.hstack([each[name] for each in found])[order] for name in found[0]}


def _side(
    design: Covariates,
    prior: GaussianMixture,
    penalty: Penalty,
    channel: Channel,
    draws: int,
) -> tuple[Side, Indices]:
    """The side, and the numbers of its signals: a row for each sample, over the prior's curve."""
    side: Side
    net, rng = penalty.as_elastic_net(), np.random.default_rng(0)
    is_ridge = net is not None and not np.any(net[0]) and net[2] is None
    if isinstance(design, RandomFeatures):  # to which all directions of θ are alike
        prior = GaussBernoulli(1, prior.second_moment)
        if is_ridge:
            along, rest = design.mean_powers()
            unit = Spectral(design, along[None], np.array([rest]))
            return unit.mixed(np.reshape(prior.second_moment, (-1, 1))), _table(1, prior)
        enough = int(np.clip(_INPUTS / design.input_ratio, *_FEATURES))
        design = design.equivalent(penalty.n_coefficients or enough, rng)
    assert isinstance(design, Correlated)
    size, is_diagonal = design.n_inputs(design.n_columns), design.vectors is None
    is_additive = channel.has_noise and not channel.binary
    is_typical = is_additive or design.effective_rank >= min(_SPREAD * size, _MANY)
    if is_typical and not isinstance(prior, Fixed):
        arrays = np.broadcast_arrays(prior.weights, prior.means, prior.variances)
        law = np.array([flattened(values, prior.shape, 1) for values in arrays])
        if is_ridge:
            mean = np.vecdot(law[0], law[1])
            variance = np.vecdot(law[0], law[2] + (law[1] - mean[:, None]) ** 2)
            along, rest = map(
                np.array, zip(design.mean_powers(), design.powers(np.ones(size)), strict=True)
            )
            return Spectral(design, along, rest).mixed(np.c_[variance, mean**2]), _table(1, prior)
        if is_diagonal and not design.has_teacher:
            side = Diagonal(design, law[:, :, None], 0 * law[0, :, 0], not penalty.n_coefficients)
            return side, _table(1, prior)
    count = 1 if isinstance(prior, Fixed) and (is_ridge or is_diagonal) else draws
    signals = _signals(prior, size, count, rng)
    along, rest = design.powers(signals)
    rest = rest + np.zeros(len(signals))
    if is_ridge:
        side = Spectral(design, along, rest)
    elif is_diagonal:
        beta = design.best_fit(signals)[..., None]
        side = Diagonal(design, np.array([np.ones_like(beta), beta, 0 * beta]), rest, False)
    else:
        side = Sampled(design, signals, prod(prior.shape), rng)
    if not isinstance(prior, Fixed):
        own = side.variates if isinstance(side, Sampled) else np.empty((len(signals), 0))
        side.variates = np.c_[own, _excess_power(design, signals)]
    return side, _table(count, prior)


def _excess_power(design: Correlated, signals: Array) -> Array:
    """The variance of z₀ over its mean for the same values in any order, less 1."""
    size, squares = signals.shape[1], np.vecdot(signals, signals)
    powers = design.powers(signals), design.mean_powers(), design.powers(np.ones(size))
    power, diagonal, total = (along @ design.eigenvalues + rest for along, rest in powers)
    products = (signals.sum(1) ** 2 - squares) / max(size - 1, 1)
    mean = (squares * diagonal + products * (total - diagonal)) / size
    return np.divide(power - mean, mean, out=np.zeros_like(mean), where=mean > 0)


def _table(samples: int, prior: GaussianMixture) -> Indices:
    return np.arange(samples * prod(prior.shape)).reshape(samples, -1)


def _signals(prior: GaussianMixture, size: int, count: int, rng: Generator) -> Array:
    """A row for each sample and each point of the prior's curve.

    A signal takes one value from each of N equally likely strata, which spares it the chance in
    its length and its sparsity.
    """
    if isinstance(prior, Fixed):
        return np.tile(prior.sample(size, rng), (count, 1))
    laws = prior.map(lambda values: flattened(values, prior.shape, 1))
    signals = np.empty((count, prod(prior.shape), size))
    for row, seed in zip(signals, rng.integers(2**62, size=count), strict=True):
        places = _STRATUM * rng.permutation(size) + rng.integers(_STRATUM, size=size)
        for k in range(len(row)):
            law = laws.map(lambda values: values[k])  # noqa: B023
            row[k] = np.sort(law.sample(_STRATUM * size, np.random.default_rng(seed)))[places]
    return signals.reshape(-1, size)
