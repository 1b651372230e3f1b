"""The least error of any estimator, and the error that Bayes-VAMP reaches.

One iteration of state evolution maps τ₁ to a new τ₁, and that map is increasing. So VAMP, which
starts high, stops at the largest fixed point. The optimum is the one of least free energy.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize.elementwise import find_minimum, find_root

from spectrisk.arrays import Array, Indices, Values, require_moderate
from spectrisk.channels import Channel, GaussianNoise
from spectrisk.eigenvalues import Spectrum
from spectrisk.ensembles import Ensemble
from spectrisk.errors import ConvergenceError
from spectrisk.parameters import require_known_law
from spectrisk.priors import GaussianMixture
from spectrisk.theory.denoising import Denoised, Rows, denoise, noise_of
from spectrisk.theory.linear import LinearStep
from spectrisk.theory.points import common_shape
from spectrisk.theory.prediction import spectrum_of
from spectrisk.theory.responses import flattened

_STEP = 0.25  # of the scan in log τ₁, which is a fraction of the width of any bend in the map
_FINEST = 1e-24  # τ₁ over the prior's variance: below it, rounding blurs an atom and its noise
_NOISELESS, _CERTAIN = 1e-100, 1e-30  # floors on Δ/⟨λ⟩ and τ₂/τ₁, which keep A₂ a positive number
_LOG_RIDGES = -120.0, 120.0  # the ends of the search for A₂/⟨λ⟩
_CLOSE = {"fatol": 1e-12}
_BATCH = 4096  # points × steps of the scan that are taken together
# An empirical prior's bins double until the errors move by less than this, or they are too many.
_POOLING_ERROR, _MAX_COMPONENTS = 1e-4, 10_000


@dataclass(frozen=True)
class BayesOptimal:
    """The result of `bayes_optimal`. Each attribute is a number, or an array along a curve.

    Attributes
    ----------
    mse
        ‖x̂ − x₀‖²/N of the posterior mean, which no estimator can beat.
    vamp_mse
        The same for VAMP with the true prior. It is larger only in the hard phase.
    test_error, vamp_test_error
        The two estimators' errors on a fresh isotropic row of the design's mean squared length:
        the squared error, noise included, or the share of wrong labels.
    """

    mse: Values
    vamp_mse: Values
    test_error: Values
    vamp_test_error: Values


def bayes_optimal(
    design: Ensemble,
    prior: GaussianMixture,
    noise_variance: Values | None = None,
    *,
    channel: Channel | None = None,
) -> BayesOptimal:
    """The least error of any estimator that knows the prior and the channel.

    The design's alpha, and the prior's and the channel's parameters, broadcast to a curve or grid.

    Parameters
    ----------
    design : Ensemble
        A rotationally invariant law of F.
    prior : GaussianMixture
    noise_variance : float or array, at least 0
        For y = Fx₀ + Gaussian noise.
    channel : Channel
        In place of `noise_variance`: labels, or a mixture of noises.

    Returns
    -------
    BayesOptimal

    Examples
    --------
    >>> design, prior = sr.ensembles.Gaussian([0.1, 0.3, 0.5]), sr.priors.GaussBernoulli(0.2)
    >>> best = sr.bayes_optimal(design, prior, 0)
    >>> best.mse.round(2), best.vamp_mse.round(2)
    (array([0.18, 0.  , 0.  ]), array([0.18, 0.08, 0.  ]))
    >>> design, prior = sr.ensembles.Gaussian(2), sr.priors.GaussBernoulli(1)
    >>> round(sr.bayes_optimal(design, prior, channel=sr.channels.Sign()).test_error, 4)
    0.1745
    """
    if not isinstance(design, Ensemble) or not isinstance(prior, GaussianMixture):
        raise TypeError(
            "bayes_optimal takes an ensemble, a prior, and a noise variance or a channel"
        )
    require_known_law(prior)
    if (noise_variance is None) == (channel is None):
        raise ValueError("give either noise_variance or a channel")
    spectrum = spectrum_of(design)
    channel = GaussianNoise(np.asarray(noise_variance)) if channel is None else channel
    errors = _errors(spectrum, prior, channel)
    while finer := prior.refined(2):
        if len(finer.weights) > _MAX_COMPONENTS:
            raise ConvergenceError(
                f"at this noise the error depends on more than {_MAX_COMPONENTS:,} distinct "
                "values of the prior: describe it as a GaussianMixture"
            )
        prior, coarse, errors = finer, errors, _errors(spectrum, finer, channel)
        if np.allclose(coarse, errors, rtol=_POOLING_ERROR, atol=0):
            break
    return BayesOptimal(*(errors if errors.ndim > 1 else errors.tolist()))


@dataclass(frozen=True)
class _Evolution:
    """State evolution at a flat list of points, for priors of mean 0 and variance 1."""

    spectrum: Spectrum
    mixtures: Array  # of the distinct priors, as `denoise` takes them
    prior: Indices  # each point's
    rows: Rows

    def linear(self, A2: Array, at: Indices) -> LinearStep:
        return LinearStep(self.spectrum.map(lambda values, _: values[at]), A2)

    def equivalent_noise(self, tau1: Array, tau2: Array, at: Indices) -> tuple[Array, Array]:
        """`Rows.equivalent_noise`, for the one linear step that turns τ₂ into τ₁.

        It has A₁/A₂ = τ₂/τ₁. If that has no root, the smallest A₂ of the search is used.
        """
        rows = self.rows.at(at)
        if rows.is_gaussian:
            return rows.equivalent_noise(tau1)
        gain = np.broadcast_to(self.spectrum.mean, self.prior.shape)

        def excess(log_ridge: Array, at: Indices, wanted: Array) -> Array:
            linear = self.linear(gain[at.astype(int)] * np.exp(log_ridge), at.astype(int))
            return np.log(linear.a1 / linear.a2) - wanted

        root = find_root(excess, _LOG_RIDGES, args=(at, np.log(tau2 / tau1)), tolerances=_CLOSE)
        A2 = gain[at] * np.exp(np.where(root.success, root.x, _LOG_RIDGES[0]))
        return rows.equivalent_noise(self.linear(A2, at).row_step() * A2 * tau2)

    def decrease(self, log_tau: Array, tau2: Array, at: Indices) -> Array:
        """How far an iteration lowers log τ₁, given the denoiser's τ₂."""
        tau2 = tau2 + _CERTAIN * np.exp(log_tau)
        noise, _ = self.equivalent_noise(np.exp(log_tau), tau2, at)
        return log_tau - np.log(noise / self.linear(noise / tau2, at).A1)

    def denoise(self, log_tau: Array, at: Indices) -> Denoised:
        return denoise(self.mixtures[:, self.prior[at]], np.exp(log_tau))

    def signed_decrease(self, log_tau: Array, at: Indices, sign: Values = 1.0) -> Array:
        at = at.astype(int)
        return sign * self.decrease(log_tau, self.denoise(log_tau, at).tau2, at)

    def scan(self, lowest: float) -> tuple[Array, Array]:
        """A grid of log τ₁ from `lowest` to past the first iterate, and each point's decreases."""
        points, (noise, _) = np.arange(len(self.prior)), self.rows.equivalent_noise(self.rows.power)
        highest = np.log(noise / self.linear(noise, points).A1).max()
        grid = np.arange(lowest - _STEP, max(lowest, highest) + 2 * _STEP, _STEP)
        count = self.mixtures.shape[1]
        table = denoise(np.tile(self.mixtures, (1, len(grid), 1)), np.exp(grid).repeat(count)).tau2
        table, decreases, steps = table.reshape(len(grid), count), [], _BATCH // len(points) + 1
        for part in (slice(start, start + steps) for start in range(0, len(grid), steps)):
            log_tau, at = np.meshgrid(grid[part], points, indexing="ij")
            decreases.append(
                self.decrease(log_tau.ravel(), table[part, self.prior].ravel(), at.ravel())
            )
        return grid, np.concatenate(decreases).reshape(len(grid), -1).T

    def fixed_points(self, lowest: float) -> tuple[Indices, Array]:
        """Every stable one above `lowest`: its point and its log τ₁, in rising order."""
        grid, decreases = self.scan(lowest)
        abscissae = np.tile(grid, (len(decreases), 1))
        # Two fixed points may lie within one step, so each extremum near 0 is located exactly.
        rise, middle = np.diff(decreases), decreases[:, 1:-1]
        is_extremum = (middle * rise[:, :-1] < 0) & (middle * rise[:, 1:] > 0)
        at, k = np.nonzero(is_extremum & (np.abs(middle) < np.abs(np.diff(rise))))
        sign = np.sign(middle[at, k])
        extremum = find_minimum(
            self.signed_decrease, (grid[k], grid[k + 1], grid[k + 2]), args=(at, sign)
        )
        at, k = at[extremum.success], k[extremum.success] + 1  # a failure is rounding noise
        abscissae[at, k], decreases[at, k] = (
            extremum.x[extremum.success],
            (sign * extremum.f_x)[extremum.success],
        )

        at, k = np.nonzero((decreases[:, :-1] < 0) & (decreases[:, 1:] >= 0))
        bracket = abscissae[at, k], abscissae[at, k + 1]
        root = find_root(self.signed_decrease, bracket, args=(at,), tolerances=_CLOSE)
        # A bracket fails if the decrease at one end is so small that rounding decides its sign.
        nearer = np.where(np.less(*np.abs(root.f_bracket)), *root.bracket)
        if not np.all(np.abs(root.f_bracket).min(axis=0) < 1e-8):
            raise ConvergenceError("a fixed point of Bayes-VAMP's state evolution was not found")
        return at, nearer


def _errors(spectrum: Spectrum, prior: GaussianMixture, channel: Channel) -> Array:
    """The fields of `BayesOptimal`, along a new first axis."""
    shares, noises = noise_of(channel)
    shapes = {"alpha": np.shape(spectrum.alpha), "the prior": prior.shape}
    shape = common_shape(shapes | {"the noise": noises.shape[:-1]})

    def flat(values: Values, trailing: int = 0) -> Array:
        return flattened(values, shape, trailing)

    laws = np.broadcast_arrays(prior.weights, prior.means, prior.variances)
    weights, means, variances = np.reshape(laws, (3, -1, laws[0].shape[-1]))
    means = means - np.vecdot(weights, means)[:, None]
    power = np.vecdot(weights, means**2 + variances)
    require_moderate("the prior's variance", power[power > 0])
    require_moderate("the mean eigenvalue of FᵀF", spectrum.mean)
    unit = np.where(power > 0, power, 1.0)[:, None]
    mixtures = np.array([weights, means / np.sqrt(unit), variances / unit])
    which = flat(np.arange(len(power), dtype=float).reshape(prior.shape)).astype(int)
    gain = flat(spectrum.mean)
    row_length = gain / flat(spectrum.alpha)
    given = Rows(
        flat(shares, 1), flat(noises, 1), flat(prior.second_moment) * row_length, channel.binary
    )
    # In units of the prior's variance. If that is 0, so is the error.
    rows = given._replace(
        variances=given.variances / unit[which] + _NOISELESS * gain[:, None],
        power=np.maximum(given.power / unit[which, 0], row_length),
    )
    # τ₁ if all other coordinates were known
    least = (
        rows.equivalent_noise(0 * gain)[0] / gain * (channel.binary | given.variances.any(axis=1))
    )
    if np.any((least > 0) & (least < _FINEST)):
        raise ValueError(f"noise_variance must be 0, or above {_FINEST:g} of the signal's power")
    require_moderate("the ratio of noise to signal", least[least > 0])

    evolution = _Evolution(spectrum.map(flat), mixtures, which, rows)
    at, log_tau = evolution.fixed_points(np.log(max(least.min(), _FINEST)))
    tau = np.exp(log_tau)
    mmse, tau2, information = evolution.denoise(log_tau, at)
    noise, channel_term = evolution.equivalent_noise(tau, tau2 + _CERTAIN * tau, at)
    # The free energy: the mutual information of x₀ and y, evaluated at each fixed point.
    spectra = evolution.spectrum.map(lambda values, _: values[at])
    linear = spectra.average(np.log1p(spectra.values * (tau2 / noise)[:, None]))
    energy = information + (linear - np.log1p(tau2 / tau)) / 2 + spectra.alpha * channel_term

    # A point without a fixed point is recovered exactly.
    errors = np.zeros((2, len(which)))
    for row, criterion in zip(errors, (energy, -tau), strict=True):
        order = np.lexsort((criterion, at))
        points, best = np.unique(at[order], return_index=True)
        row[points] = mmse[order[best]]
    # Without noise the optimum is also exact if rank/N exceeds the prior's continuous mass.
    errors[0, (least == 0) & (flat(spectrum.rank) > np.vecdot(weights, variances > 0)[which])] = 0
    errors *= power[which]
    tests = [given.test_error(error * row_length) for error in errors]
    return np.reshape([*errors, *tests], (4, *shape))
