"""Ridge regression on rows N(0, Σ/M).

The estimate behaves like ridge on the population, at a larger strength κ that solves
κ (1 − d₁/M) = λ₂. Here d₁ = Σh, h = s/(s + κ), and s runs over Σ's eigenvalues.
"""

from dataclasses import dataclass, field

import numpy as np

from spectrisk.arrays import Array, Values, require_moderate
from spectrisk.channels import Channel
from spectrisk.eigenvalues import condensed
from spectrisk.ensembles import Correlated
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.losses import Loss
from spectrisk.parameters import require_known_law
from spectrisk.penalties import Penalty
from spectrisk.priors import Fixed, GaussianMixture
from spectrisk.theory.points import common_shape

_NEGLIGIBLE = 1e-130  # of the mean eigenvalue: a λ₂ that stands for its limit at 0


@dataclass(frozen=True)
class CorrelatedPrediction:
    """Ridge on a `Correlated` design. Each attribute is a number, or an array along a curve.

    Attributes
    ----------
    mse, prediction_error, training_residual, overlap, self_overlap
        As in `Prediction`.
    test_error
        The mean squared error on a fresh row, the noise included.
    effective_l2, degrees_of_freedom
        κ and d₁: on average x̂ is Σ(Σ + κ)⁻¹x₀, and d₁ is that matrix's trace.

    Examples
    --------
    >>> design = sr.ensembles.Correlated(2, 1 / np.arange(1, 101))
    >>> p = sr.predict(design, sr.priors.Rademacher(), sr.penalties.Ridge(0), 0.1)
    >>> print(f"{p.test_error:.3f} {p.degrees_of_freedom:.0f}")
    0.200 100
    """

    mse: Values
    prediction_error: Values
    training_residual: Values
    overlap: Values
    self_overlap: Values
    test_error: Values
    effective_l2: Values
    degrees_of_freedom: Values
    prior: GaussianMixture = field(repr=False)
    penalty: Penalty = field(repr=False)


def predict_correlated(
    design: Correlated, prior: GaussianMixture, penalty: Penalty, loss: Loss, channel: Channel
) -> CorrelatedPrediction:
    """`predict` on a `Correlated` design. At λ₂ = 0 it is the solution of least norm."""
    require_known_law(design, prior, channel)
    net = penalty.as_elastic_net()
    if not net or np.any(net[0]) or net[2] is not None or not loss.is_squared or channel.binary:
        raise ValueError(
            "on a Correlated design the formula covers only unweighted ridge, with the squared "
            "loss and added noise: use `simulate`"
        )
    noise, size = np.vecdot(*channel.noise()), design.n_columns
    shapes = {"alpha": np.shape(design.alpha), "the prior": prior.shape}
    shape = common_shape(shapes | {"the penalty": penalty.shape, "the noise": channel.shape})
    require_moderate("the mean eigenvalue of the covariance", design.mean_eigenvalue)

    # In units of the mean eigenvalue. Each sum over Σ becomes one over a few hundred nodes.
    unit, seen = design.mean_eigenvalue, design.eigenvalues > 0
    values = design.eigenvalues[seen] / design.eigenvalues.mean()
    variance, factor, pattern = _signal(design, prior)
    s, counts = condensed(values, np.ones(len(values)))
    signal = np.multiply.outer(variance, counts)
    signal = signal + np.multiply.outer(factor, condensed(values, pattern[seen])[1])
    unseen = variance * (size - len(values)) + factor * pattern[~seen].sum()

    rows = design.alpha * size
    # M is a product of floats, and the error has a pole where it equals Σ's rank.
    spare = np.where(np.isclose(rows, len(values), rtol=1e-14, atol=0), 0, rows - len(values))
    if np.any((spare == 0) & (net[1] == 0) & (noise > 0)):
        raise IllPosedError(
            f"ill-posed at alpha = {len(values) / size:g} without a penalty: there are as many "
            "rows as the covariance has rank, so the error is infinite; change alpha or add l2"
        )
    l2 = np.maximum(net[1] / unit, _NEGLIGIBLE)
    kappa = _effective(s, counts, *np.broadcast_arrays(l2, rows, spare))
    resolvent = 1 / (s + kappa[..., None])
    fitted, kept = s * resolvent, kappa[..., None] * resolvent
    freedom, free = fitted @ counts, l2 / kappa  # d₁ and 1 − d₁/M
    bias = unit * np.vecdot(signal, s * kept**2) / rows
    stable = free + (fitted * kept) @ counts / rows  # 1 − d₂/M, as a sum that cannot cancel
    excess = (bias + noise * (fitted**2 @ counts) / rows) / stable
    test_error = noise + excess
    spread = test_error / unit * ((fitted * resolvent) @ counts)
    fields = {
        "mse": (np.vecdot(signal, kept**2) + unseen + spread) / size,
        "prediction_error": design.alpha * (noise * (freedom / rows) ** 2 + excess * free**2),
        "training_residual": test_error * free**2,
        "overlap": np.vecdot(signal, fitted) / size,
        "self_overlap": (np.vecdot(signal, fitted**2) + spread) / size,
        "test_error": test_error,
        "effective_l2": np.where((net[1] == 0) & (spare >= 0), 0, kappa * unit),
        "degrees_of_freedom": freedom,
    }
    answers = {k: v + np.zeros(shape) if shape else float(v) for k, v in fields.items()}
    return CorrelatedPrediction(**answers, prior=prior, penalty=penalty)


def _signal(design: Correlated, prior: GaussianMixture) -> tuple[Values, Values, Array]:
    """(v, c, p) such that x₀'s mean square along Σ's i-th eigenvector is v + c·pᵢ."""
    if isinstance(prior, Fixed):
        if (size := len(prior.values)) != design.n_columns:
            raise ValueError(f"the fixed signal has {size} coefficients, not {design.n_columns}")
        return 0.0, 1.0, design.components(prior.values) ** 2
    mean = np.vecdot(prior.weights, prior.means)
    variance = np.vecdot(prior.weights, prior.variances + (prior.means - mean[..., None]) ** 2)
    return variance, mean**2, design.components(np.ones(design.n_columns)) ** 2


def _effective(s: Array, counts: Array, l2: Array, rows: Array, spare: Array) -> Array:
    """κ, which lies between λ₂ and λ₂ + tr Σ/M. `spare` is M less Σ's rank."""
    from scipy.optimize.elementwise import find_root  # slow to import, and few designs need it

    def balance(log_kappa: Array, l2: Array, rows: Array, spare: Array) -> Array:
        kappa = np.exp(log_kappa)
        resolvent = 1 / (s + kappa[..., None])
        # M − d₁, from whichever form has the digits.
        fitted, kept = (s * resolvent) @ counts, kappa * (resolvent @ counts)
        return np.where(fitted < kept, rows - fitted, spare + kept) - rows * l2 / kappa

    bracket = np.log(l2 / 2), np.log(2 * (l2 + s @ counts / rows))
    root = find_root(balance, bracket, args=(l2, rows, spare), tolerances={"xatol": 1e-15})
    if not root.success.all():
        raise ConvergenceError("ridge's effective strength was not found: rescale the problem")
    return np.asarray(np.exp(root.x))
