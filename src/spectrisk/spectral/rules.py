"""The usual ways to choose λ, beside Lepskii's. Each returns an index into the path."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from spectrisk.arrays import bounded
from spectrisk.spectral.balancing import KAPPA, lepskii
from spectrisk.spectral.decomposition import Decomposition, decompose
from spectrisk.spectral.path import Path


def _validate(path: Path, decomposition: Decomposition, folds: Sequence[NDArray]) -> int:
    """The best λ on these sets of rows, each predicted by a fit to all the other rows."""
    if not len(path.projection.eigenvalues):
        return 0
    design, y, loss = decomposition.design(), decomposition.y, np.zeros(len(path))
    for rows in folds:
        rest = decompose(np.delete(design, rows, 0), np.delete(y, rows), path.projection.centred)
        predictions = Path(rest, path.filter, path.lambdas).predict(design[rows])
        loss += np.square(predictions - y[rows]).sum(axis=1)
    return int(loss.argmin())


def hold_out(
    path: Path, decomposition: Decomposition, rng: np.random.Generator, fraction: float = 0.25
) -> int:
    """The least error on a random `fraction` of the samples, of a fit to the others."""
    n = path.projection.n_samples
    held = int(np.ceil(n * bounded("fraction", fraction, 0, 1 - 1 / n, strict=True)))
    return _validate(path, decomposition, [rng.permutation(n)[:held]])


def k_fold(
    path: Path, decomposition: Decomposition, rng: np.random.Generator, folds: int = 5
) -> int:
    """Cross-validation over random folds."""
    n = path.projection.n_samples
    bounded("folds", folds, 2, n)
    return _validate(path, decomposition, np.array_split(rng.permutation(n), folds))


def leave_one_out(path: Path, decomposition: Decomposition) -> int:
    """Leave-one-out from the hat matrix's diagonal: exact for Tikhonov, else an approximation."""
    projection, n = path.projection, path.projection.n_samples
    U = decomposition.design() / np.sqrt(n * projection.eigenvalues)
    residuals = decomposition.y - (path.gains * projection.scores) @ U.T
    slack = 1 - projection.centred / n - path.gains @ np.square(U.T)
    usable = slack.min(axis=1) > 1e-8  # nearer to interpolation, the quotient is rounding error
    loss = np.full(len(path), np.inf)
    loss[usable] = np.square(residuals[usable] / slack[usable]).sum(axis=1)
    return int(loss.argmin())


def gcv(path: Path) -> int:
    """Generalized cross-validation, among the fits that leave a degree of freedom."""
    slack = path.projection.dimension - path.degrees_of_freedom
    return int(np.where(slack >= 1, path.rss / np.maximum(slack, 1) ** 2, np.inf).argmin())


def discrepancy(path: Path, noise_variance: float, tau: float = 1.0) -> int:
    """The largest λ whose residual is at most `tau` times the noise in norm, or else the last."""
    level = bounded("tau", tau, strict=True) ** 2 * bounded("noise_variance", noise_variance)
    too_large = np.count_nonzero(path.rss > level * path.projection.dimension)
    return min(int(too_large), len(path) - 1)


RULES = (
    "lepskii",
    "lepskii-prediction",
    "lepskii-reconstruction",
    "discrepancy",
    "gcv",
    "leave-one-out",
    "k-fold",
    "hold-out",
)


def choose(
    rule: str,
    path: Path,
    decomposition: Decomposition,
    noise_variance: float,
    rng: np.random.Generator,
    kappa: float = KAPPA,
) -> int:
    """Apply one of `RULES` by its name."""
    match rule:
        case "lepskii":
            return lepskii(path, noise_variance, kappa)
        case "lepskii-prediction":
            return lepskii(path, noise_variance, kappa, "prediction")
        case "lepskii-reconstruction":
            return lepskii(path, noise_variance, kappa, "reconstruction")
        case "discrepancy":
            return discrepancy(path, noise_variance)
        case "gcv":
            return gcv(path)
        case "leave-one-out":
            return leave_one_out(path, decomposition)
        case "k-fold":
            return k_fold(path, decomposition, rng)
        case "hold-out":
            return hold_out(path, decomposition, rng)
    raise ValueError(f"rule must be one of {', '.join(RULES)}, got {rule!r}")
