"""The usual ways to choose λ, beside Lepskii's. Each returns an index into the path."""

import numpy as np

from spectrisk.arrays import Indices, bounded
from spectrisk.selection.folds import Folds, dealt, make_folds, shuffled
from spectrisk.spectral.balancing import KAPPA, lepskii
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.path import Path
from spectrisk.spectral.validation import leave_one_out_path, refit

FOLDS, HELD_FRACTION = 5, 0.25
MANY_FOLDS = 10  # in place of leave-one-out, for groups or for a filter that is not smooth


def hold_out(
    path: Path,
    decomposition: Decomposition,
    rng: np.random.Generator,
    fraction: float = HELD_FRACTION,
) -> int:
    """The least error on a random `fraction` of the samples, of a fit to the others.

    Parameters
    ----------
    path : Path
    decomposition : Decomposition
        The one that the path came from.
    rng : numpy.random.Generator
    fraction : float

    Returns
    -------
    int
        An index into the path.

    Examples
    --------
    >>> found = sr.spectral.decompose([[1], [1]], [1.9, 2.1])
    >>> path = sr.spectral.Path(found, lambdas=[9, 0.01])
    >>> sr.spectral.hold_out(path, found, np.random.default_rng(0))
    1
    """
    n = path.projection.n_samples
    bounded("fraction", fraction, 0, 1 - 1 / n, strict=True)
    return _best(
        path, decomposition, held_share(shuffled(decomposition.structure.units, rng), fraction)
    )


def k_fold(
    path: Path, decomposition: Decomposition, rng: np.random.Generator, folds: int = FOLDS
) -> int:
    """Cross-validation over random folds.

    Parameters
    ----------
    path : Path
    decomposition : Decomposition
        The one that the path came from.
    rng : numpy.random.Generator
    folds : int

    Returns
    -------
    int
        An index into the path.

    Examples
    --------
    >>> found = sr.spectral.decompose([[1], [1]], [1.9, 2.1])
    >>> path = sr.spectral.Path(found, lambdas=[9, 0.01])
    >>> sr.spectral.k_fold(path, found, np.random.default_rng(0), folds=2)
    1
    """
    bounded("folds", folds, 2, path.projection.n_samples)
    return _best(path, decomposition, dealt(shuffled(decomposition.structure.units, rng), folds))


def held_share(units: Indices, fraction: float) -> Folds:
    """One fold, which holds out the first units."""
    count = units.max() + 1
    return dealt(1 * (units >= min(np.ceil(count * fraction), count - 1)), 2)[:1]


def _best(path: Path, decomposition: Decomposition, folds: Folds) -> int:
    decomposition.require_rows()
    return int(refit(decomposition, path.filter, [path.lambdas], folds)[0].error.argmin())


def leave_one_out(path: Path, decomposition: Decomposition) -> int:
    """Exact leave-one-out for a smooth filter. Others, such as the cut-off, take ten folds.

    Parameters
    ----------
    path : Path
    decomposition : Decomposition
        The one that the path came from.

    Returns
    -------
    int
        An index into the path.

    Examples
    --------
    >>> found = sr.spectral.decompose([[1], [1]], [1.9, 2.1])
    >>> path = sr.spectral.Path(found, lambdas=[9, 0.01])
    >>> sr.spectral.leave_one_out(path, found)
    1
    """
    decomposition.require_rows()
    if path.filter.is_smooth:
        return int(leave_one_out_path(decomposition, path)[0].error.argmin())
    return _best(
        path,
        decomposition,
        make_folds(decomposition.basis.data, decomposition.structure, MANY_FOLDS),
    )


def gcv(path: Path) -> int:
    """Generalized cross-validation, among the fits that leave a degree of freedom.

    Parameters
    ----------
    path : Path

    Returns
    -------
    int
        An index into the path.

    Examples
    --------
    >>> path = sr.spectral.Path(sr.spectral.decompose([[1], [1]], [1.9, 2.1]), lambdas=[9, 0.01])
    >>> sr.spectral.gcv(path)
    1
    """
    slack = path.projection.dimension - path.degrees_of_freedom
    return int(np.where(slack >= 1, path.rss / np.maximum(slack, 1) ** 2, np.inf).argmin())


def discrepancy(path: Path, noise_variance: float, tau: float = 1.0) -> int:
    """The largest λ whose residual is at most `tau` times the noise in norm, or else the last.

    Parameters
    ----------
    path : Path
    noise_variance, tau : float

    Returns
    -------
    int
        An index into the path.

    Examples
    --------
    >>> path = sr.spectral.Path(sr.spectral.decompose([[1], [1]], [1.9, 2.1]), lambdas=[9, 0.01])
    >>> sr.spectral.discrepancy(path, 0.1), sr.spectral.discrepancy(path, 10)
    (1, 0)
    """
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
    rng: np.random.Generator | int,
    kappa: float = KAPPA,
) -> int:
    """Apply one of `RULES` by its name. `rng` may be a seed."""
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
            return k_fold(path, decomposition, np.random.default_rng(rng))
        case "hold-out":
            return hold_out(path, decomposition, np.random.default_rng(rng))
    raise ValueError(f"rule must be one of {', '.join(RULES)}, got {rule!r}")
