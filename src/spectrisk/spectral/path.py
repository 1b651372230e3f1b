"""The estimates f_λ = ζ_λ(Σ̂) γ̂ over a grid of λ."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from spectrisk.arrays import Array, bounded, finite, real
from spectrisk.linalg.dataset import Matrix
from spectrisk.spectral.decomposition import Decomposition
from spectrisk.spectral.filters import Filter, as_filter
from spectrisk.spectral.projection import Bands, Projection, effective_dimension
from spectrisk.transforms import Transform

GRID_RATIO = 1.5
STEPS_ABOVE = 12  # the grid starts at 130 t_max, where a fit keeps about 1% of y
_STEPS_BELOW = 60  # the most steps below the smallest eigenvalue
_CONVERGED = np.log(1e-8)  # the grid ends where every residual factor is this small
_ROWS_PER_LAMBDA = 4  # with fewer rows per λ, keep a wide X and compute coefficients on request


def default_grid(projection: Projection, filter: Filter) -> Array:
    """The values t_max 1.5⁻ʲ that take the fit from nothing to least squares."""
    t_max = projection.t_max
    t_min = projection.eigenvalues.min(initial=t_max)
    steps = int(np.log(t_max / t_min) / np.log(GRID_RATIO)) + _STEPS_BELOW
    grid = t_max * GRID_RATIO ** -np.arange(-STEPS_ABOVE, steps)
    unfinished = np.flatnonzero(filter.log_residual(t_min, grid, t_max) > _CONVERGED)
    return grid[: unfinished.max(initial=-1) + 2]


class Path:
    """One filter's estimates for decreasing λ. Each array has a row for each λ.

    Parameters
    ----------
    decomposition : Decomposition
    filter : Filter or str
    lambdas : float or array, optional
        By default, a grid of ratio 1.5 from almost no fit to least squares.

    Attributes
    ----------
    lambdas : array
        Decreasing, in the units of the eigenvalues of Σ̂ = XᵀX/n.
    gains : array
        t ζ_λ(t), with a column for each eigenvalue.
    coefs, intercepts : array
        The coefficients of the columns of X, or of K, and the constants.
    rss, degrees_of_freedom, effective_dimension : array

    Examples
    --------
    >>> found = sr.spectral.decompose([[1], [1]], [1, 3])
    >>> sr.spectral.Path(found, "tikhonov", lambdas=[3, 1]).coefs
    array([[0.5],
           [1. ]])
    """

    def __init__(
        self,
        decomposition: Decomposition,
        filter: Filter | str = "landweber",
        lambdas: ArrayLike | None = None,
    ) -> None:
        self.projection = projection = decomposition.projection
        self.filter = as_filter(filter)
        if lambdas is None:
            self.lambdas = default_grid(projection, self.filter)
        else:
            self.lambdas = np.unique(bounded("lambdas", lambdas, strict=True))[::-1]
        self.bands = Bands.of(projection.eigenvalues, projection.scores)
        self.band_gains = self._gains(self.bands.eigenvalues, slice(None))
        basis, data = decomposition.basis, decomposition.basis.data
        self._y_mean, self._centre, self._scale = data.target_mean, data.centre, data.scale
        expand, self._rows = basis.expand, None
        if basis.row_weights and not data.is_sparse and len(data.y) <= _ROWS_PER_LAMBDA * len(self):
            # Expanding every λ would take as long as the decomposition.
            expand, self._rows = basis.row_weights, data.F.copy() if data.F is data.X else data.F
        # A transform's estimates are large and quick, so each is made when it is asked for.
        self._expand = expand if isinstance(data.X, Transform) else None
        if not self._expand:
            self._weights = expand((self.gains * projection.least_squares).T).T

    def _gains(self, t: Array, index: int | slice) -> Array:
        return self.filter.gain(t, self.lambdas[index, None], self.projection.t_max)

    @property
    def gains(self) -> Array:
        t = self.projection.eigenvalues
        return self.band_gains if self.bands.eigenvalues is t else self._gains(t, slice(None))

    def __len__(self) -> int:
        return len(self.lambdas)

    def estimate(self, index: int | slice) -> tuple[Array, Array]:
        """`coefs[index]` and `intercepts[index]`, without computing the others."""
        if self._expand:
            along = self._gains(self.projection.eigenvalues, index) * self.projection.least_squares
            coefs = self._expand(along.T).T
        else:
            coefs = self._weights[index]
            coefs = coefs if self._rows is None else coefs @ self._rows
        coefs = coefs / self._scale
        return coefs, self._y_mean - coefs @ self._centre

    @cached_property
    def coefs(self) -> Array:
        return self.estimate(slice(None))[0]

    @property
    def intercepts(self) -> Array:
        return self._y_mean - self.coefs @ self._centre

    def predict(self, data: Matrix) -> Array:
        """Predictions from new rows of X, or of the kernel against the training samples."""
        rows = data if sparse.issparse(data) else real("data", data)
        return finite("the prediction", self.coefs @ rows.T + self.intercepts[:, None])

    @property
    def effective_dimension(self) -> Array:
        """N̂(λ) = tr Σ̂(Σ̂ + λ)⁻¹."""
        return effective_dimension(self.projection.eigenvalues, self.lambdas)

    @property
    def degrees_of_freedom(self) -> Array:
        """The trace of the hat matrix, without the intercept."""
        return self.band_gains @ self.bands.counts

    @property
    def rss(self) -> Array:
        """The residual sum of squares on the training samples."""
        return (1 - self.band_gains) ** 2 @ self.bands.energy + self.projection.residual
