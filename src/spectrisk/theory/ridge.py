"""Ridge with the squared loss under a covariance, where the equations reduce to one.

The estimate behaves like ridge on the population, at a larger strength κ that solves
κ (1 − d₁/M) = λ₂. Here d₁ = Σh, h = s/(s + κ), and s runs over the covariance's eigenvalues.
Unlike the general equations, this keeps its digits at the interpolation peak and at λ₂ = 0.
"""

import numpy as np

from spectrisk.arrays import Array, Indices, Values
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.penalties import Ridge
from spectrisk.theory.rows import squared_errors
from spectrisk.theory.signal import Setting, Spectral

_NEGLIGIBLE = 1e-130  # of the mean eigenvalue: a λ₂ that stands for its limit at 0


def least_squares(
    side: Spectral, which: Indices, alpha: Array, gain: Array, l2: Array, noise: Array
) -> dict[str, Values]:
    """The answers at each point. At λ₂ = 0 they are for the solution of least norm."""
    s, counts, length = side.s, side.counts, gain / alpha
    noise, unexplained = noise + length * side.rest[which], length * side.rest[which]
    # α is a ratio of floats, and the error has a pole where it equals the rank.
    spare = np.where(np.isclose(alpha, side.rank, rtol=1e-14, atol=0), 0, alpha - side.rank)
    if np.any((spare == 0) & (l2 == 0) & (noise > 0)):
        raise IllPosedError(
            f"ill-posed at alpha = {side.rank:g} without a penalty: there are as many "
            "rows as the covariance has rank, so the error is infinite; change alpha or add l2"
        )
    strength = np.maximum(l2 / gain, _NEGLIGIBLE)
    kappa = _effective(s, counts, strength, alpha, spare)
    fitted, kept = s / (s + kappa[:, None]), kappa[:, None] / (s + kappa[:, None])
    leverage, free = fitted @ counts / alpha, strength / kappa  # d₁/M and 1 less that
    bias = length * np.vecdot(side.signal[which], s * kept**2)
    stable = free + (fitted * kept) @ counts / alpha  # 1 − d₂/M, as a sum that cannot cancel
    excess = (bias + noise * (fitted**2 @ counts) / alpha) / stable
    test_error, ones = noise + excess, np.ones_like(kappa)
    found = side.answers(Setting(which, Ridge(0), ones, ones, test_error / gain, kappa))
    in_sample = (noise - unexplained) * leverage**2 + (excess + unexplained) * free**2
    return (
        squared_errors(test_error * free**2, test_error)
        | found
        | {"prediction_error": alpha * in_sample}
        | {"effective_l2": np.where((l2 == 0) & (spare >= 0), 0, kappa)}
    )


def _effective(s: Array, counts: Array, l2: Array, alpha: Array, spare: Array) -> Array:
    """κ, which lies between λ₂ and λ₂ + 1/α. `spare` is α less the rank over N."""
    from scipy.optimize.elementwise import find_root  # slow to import, and few designs need it

    def balance(log_kappa: Array, l2: Array, alpha: Array, spare: Array) -> Array:
        kappa = np.exp(log_kappa)
        resolvent = 1 / (s + kappa[..., None])
        # (M − d₁)/N, from whichever form has the digits.
        fitted, kept = (s * resolvent) @ counts, kappa * (resolvent @ counts)
        return np.where(fitted < kept, alpha - fitted, spare + kept) - alpha * l2 / kappa

    bracket = np.log(l2 / 2), np.log(2 * (l2 + s @ counts / alpha))
    root = find_root(balance, bracket, args=(l2, alpha, spare), tolerances={"xatol": 1e-15})
    if not root.success.all():
        raise ConvergenceError("ridge's effective strength was not found: rescale the problem")
    return np.asarray(np.exp(root.x))
