"""Lepskii's principle: the largest λ whose estimate agrees with those of all smaller λ."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from spectrisk.arrays import EPS, TINY, Array, Values, bounded, finite, number
from spectrisk.errors import IllPosedError
from spectrisk.spectral.filters import Filter, as_filter
from spectrisk.spectral.path import Path
from spectrisk.spectral.projection import Projection, effective_dimension

KAPPA = 1.5  # calibrated, not proved
Norm = Literal["both", "prediction", "reconstruction"]
# Distance over threshold between the estimates at λ and at λ′ < λ.
Position = int | np.intp | slice
Comparison = Callable[[Position, Position], Array]


def _largest_accepted(compare: Comparison, size: int) -> int:
    """The first index that no later one rejects, without comparing all pairs."""
    # Most λ are rejected by their neighbour already.
    for index in np.flatnonzero(compare(slice(-1), slice(1, None)) <= 1):
        if compare(index, slice(index + 1, None)).max() <= 1:
            return int(index)
    return size - 1


def balance(
    lambdas: ArrayLike, estimates: ArrayLike, eigenvalues: ArrayLike, S: ArrayLike, C: float = 1.0
) -> int:
    """The abstract rule: the largest λ with ‖(Σ + λ′)^½ (f_λ − f_λ′)‖ ≤ 4C √λ′ S(λ′) for λ′ ≤ λ.

    Parameters
    ----------
    lambdas : array of shape (m,)
        Decreasing.
    estimates : array of shape (m, d)
        In the basis in which Σ is diagonal.
    eigenvalues : array of shape (d,)
    S : array of shape (m,)
        The bound on the noise term at each λ.
    C : float

    Returns
    -------
    int
        An index into `lambdas`.

    Examples
    --------
    >>> sr.spectral.balance([9, 4], estimates=[[0], [9]], eigenvalues=[5], S=[1, 3])
    1
    """
    lam, t, bound = (
        np.atleast_1d(bounded(name, values, strict=name != "eigenvalues"))
        for name, values in {"lambdas": lambdas, "eigenvalues": eigenvalues, "S": S}.items()
    )
    f = finite("estimates", estimates, ndim=2)
    if lam.ndim > 1 or (np.diff(lam) >= 0).any():
        raise ValueError("lambdas must decrease")
    if f.shape != (len(lam), t.size) or bound.shape != lam.shape:
        raise ValueError("each λ needs one value of S and one estimate, as long as `eigenvalues`")
    thresholds = 4 * number("C", C, strict=True) * np.sqrt(lam) * bound

    def compare(i: Position, j: Position) -> Array:
        return np.sqrt(((t + lam[j, None]) * (f[i] - f[j]) ** 2).sum(axis=-1)) / thresholds[j]

    return _largest_accepted(compare, len(lam))


def a_priori(n_samples: int, noise_variance: float, r: float, s: float, R: float = 1.0) -> Values:
    """λₙ = (σ²/(R²n))^(1/(2r + 1 + s)), for f = Σʳh with ‖h‖ ≤ R and eigenvalues ≲ i^(−1/s).

    Parameters
    ----------
    n_samples : int
    noise_variance, r, s, R : float

    Returns
    -------
    float

    Examples
    --------
    >>> sr.spectral.a_priori(100, 1.0, r=0.25, s=0.5)
    0.1
    """
    noise = bounded("noise_variance", noise_variance, strict=True)
    ratio = noise / (bounded("R", R, strict=True) ** 2 * bounded("n_samples", n_samples, 1))
    return ratio ** (1 / (2 * bounded("r", r) + 1 + bounded("s", s, 0, 1)))


def literal(
    projection: Projection,
    noise_variance: float,
    noise_bound: float,
    filter: Filter | str = "landweber",
    *,
    eta: float = 0.1,
    q: float = 2.0,
    c: float = 1.0,
) -> float:
    """The λ of the theorem's own rule, for ‖X‖ ≤ 1 and |noise| ≤ `noise_bound`.

    Its guarantee holds with probability 1 − `eta`. Its constants are conservative: the grid q⁻ⁱ
    stops at 100 max(N̂(λ), L²)/n, and is empty below some 20,000 samples.

    Parameters
    ----------
    projection : Projection
    noise_variance, noise_bound : float
    filter : Filter or str
    eta, q, c : float
        The chance of failure, the grid's ratio, and the threshold's constant.

    Returns
    -------
    float

    Examples
    --------
    >>> found = sr.spectral.decompose(np.ones((30_000, 1)), np.ones(30_000))
    >>> sr.spectral.literal(found.projection, noise_variance=0.01, noise_bound=1)
    1.0
    """
    eta, q = number("eta", eta, 0, 1, strict=True), number("q", q, 1, strict=True)
    t, n = projection.eigenvalues, projection.n_samples
    if t.sum() > 1 + 1e-9:
        raise ValueError(f"the literal rule needs ‖X‖ ≤ 1, but ‖X‖² averages {t.sum():.3g}")

    def L(n: int) -> float:
        return 2 * np.log(max(8 * np.log(n) / (eta * np.log(q)), np.e))

    grid = q ** -np.arange(np.log(n) / np.log(q) + 1)
    dimension = np.maximum(effective_dimension(t, grid), 1)
    kept = grid >= 100 * np.maximum(dimension, L(n) ** 2) / n
    if not kept.any():
        needed = n
        while needed < 100 * L(needed) ** 2:  # N̂(1) ≤ 1, so L alone decides
            needed = int(np.ceil(100 * L(needed) ** 2))
        raise IllPosedError(f"the literal rule's grid is empty at n = {n}: it needs n ≥ {needed}")
    grid, dimension = grid[kept], dimension[kept]
    S = np.sqrt(2 * number("noise_variance", noise_variance) * dimension)
    S = (S + number("noise_bound", noise_bound, strict=True) / 5) / np.sqrt(grid * n)
    gains = as_filter(filter).gain(t, grid[:, None], projection.t_max)
    C = number("c", c, strict=True) * L(n) / 4
    return float(grid[balance(grid, gains * projection.least_squares, t, S, C)])


def _practical_comparison(
    path: Path, noise_variance: float, kappa: float, norm: Norm
) -> Comparison:
    noise, kappa = number("noise_variance", noise_variance), number("kappa", kappa, strict=True)
    if norm not in get_args(Norm):
        raise ValueError(f"norm must be one of {', '.join(get_args(Norm))}, got {norm!r}")
    (t, counts, energy), gains = path.bands, path.band_gains
    metric = (norm != "reconstruction") + (norm != "prediction") * path.lambdas[:, None] / t
    residuals = np.maximum(1 - gains, EPS)

    def compare(i: Position, j: Position) -> Array:
        weights = metric[j] * (gains[i] - gains[j]) ** 2
        totals = weights * counts
        break_even = np.vecdot(totals, 2 / (residuals[i] + residuals[j]))
        threshold = noise * (kappa * break_even + 2 * np.sqrt(np.vecdot(totals, weights)))
        distance = weights @ energy
        # Without noise, every difference rejects and equal estimates agree.
        return distance / np.maximum(threshold, EPS * distance + TINY)

    return compare


def lepskii(path: Path, noise_variance: float, kappa: float = KAPPA, norm: Norm = "both") -> int:
    """The index that the practical rule chooses. Another `norm` than "both" is the classical rule.

    With residual factors r = 1 − tζ, the squared distance n ‖(Σ̂ + λ′)^½ (f_λ − f_λ′)‖² is Σ wᵢzᵢ²
    for wᵢ = (1 + λ′/tᵢ)(rᵢ − r′ᵢ)². The two estimates of a component have equal risks when
    𝔼 zᵢ² = 2σ²/(rᵢ + r′ᵢ). So λ′ rejects λ when the distance passes `kappa` times this break-even
    level, plus a margin of 2σ² ‖w‖ for the noise's fluctuation.

    Parameters
    ----------
    path : Path
    noise_variance, kappa : float
    norm : {"both", "prediction", "reconstruction"}

    Returns
    -------
    int
        An index into the path.

    Examples
    --------
    >>> path = sr.spectral.Path(sr.spectral.decompose([[1], [1]], [1.9, 2.1]), lambdas=[9, 0.01])
    >>> sr.spectral.lepskii(path, 0.1), sr.spectral.lepskii(path, 10)
    (1, 0)
    """
    return _largest_accepted(_practical_comparison(path, noise_variance, kappa, norm), len(path))


def disagreement(path: Path, noise_variance: float, kappa: float = KAPPA) -> Array:
    """For each λ, the largest ratio of distance to threshold. `lepskii` takes the first ≤ 1."""
    compare = _practical_comparison(path, noise_variance, kappa, "both")
    return np.array([compare(i, slice(i + 1, None)).max(initial=0) for i in range(len(path))])
