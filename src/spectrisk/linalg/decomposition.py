"""The singular value decomposition of a data set, through its smaller Gram matrix.

found = decompose(Dataset(F, y))
found.eigenvalues, found.right_vectors(), found.scores
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.linalg import LinAlgWarning

from spectrisk.arrays import EPS, EXTREME, Array, Flags, finite, out_of_range, require_in_range
from spectrisk.linalg import graded
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.eigen import Eigensystem, numerical_rank
from spectrisk.memory import require_memory

MAX_ORDER = 46_000  # LAPACK counts its n² numbers of workspace in 32 bits
_MATRICES_HELD = 4  # square arrays alive at the peak of a decomposition
_BLOCK_ROWS = 1024  # of U at a time
_MAX_DENSE_SVD = 2**24  # entries of a sparse matrix that may be made dense for its SVD
_SINGLE_PRECISION = 1e-5  # relative asymmetry or negativity of a kernel that counts as rounding
_UNRESOLVED = 1e-10  # an eigenvalue below this share of the largest has few correct digits
_CANCELLED = 1e-4  # so has an RSS below this share of ‖y‖², if it is found by subtraction

Expansion = Callable[[Array], Array]  # maps each column of coordinates along V


@dataclass(frozen=True)
class Decomposition:
    """F = U diag(√eigenvalues) Vᵀ, and y in that basis. U and V are formed only on request."""

    data: Dataset
    eigenvalues: Array  # the positive ones of FᵀF, in decreasing order
    scores: Array  # Uᵀy, with a column for each target if y has
    residual: Array  # ‖y − UUᵀy‖², for each target
    expand: Expansion  # c ↦ Vc, or for a kernel the weights a of Σ aᵢ k(xᵢ, ·)
    left_vectors: Callable[[], Array] | None = None  # U, unless F is tall: see `left_blocks`
    row_weights: Expansion | None = None  # for a wide F, c ↦ the a with Vc = Fᵀa
    row_squares: Array | None = None  # the diagonal of FFᵀ, if that was formed

    def right_vectors(self) -> Array:
        """V, with a column for each eigenvalue."""
        return self.expand(np.eye(len(self.eigenvalues)))

    def left_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Successive rows of U, which for a tall F is never held whole."""
        if self.left_vectors:
            yield slice(None), self.left_vectors()
            return
        product = self.data.rows_times(self.right_vectors() / np.sqrt(self.eigenvalues))
        for start in range(0, self.data.shape[0], _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            yield rows, product(rows)

    def features(self) -> Dataset:
        """Data whose rows have the same inner products in at most M columns, for refits."""
        data = self.data
        if not (self.left_vectors and len(self.eigenvalues)):
            return data
        rows = self.left_vectors() * np.sqrt(self.eigenvalues) / data.roots[:, None]
        return data.with_columns(rows)

    def by_target(self) -> list[Self]:
        """A decomposition for each target. They share all that does not depend on y."""
        if self.scores.ndim == 1:
            return [self]
        return [
            replace(self, data=self.data.with_target(j), scores=scores, residual=self.residual[j])
            for j, scores in enumerate(self.scores.T)
        ]


def require_room(order: int, advice: str) -> None:
    """Refuse at once a square matrix that is too large to decompose."""
    what = f"Decomposing a {order:,} × {order:,} matrix"
    if order > MAX_ORDER:
        raise MemoryError(f"{what} is past the limit of {MAX_ORDER:,} rows. {advice}.")
    require_memory(_MATRICES_HELD * 8 * order**2, what, advice)


def decompose(data: Dataset) -> Decomposition:
    """Through FᵀF or FFᵀ. Eigenvalues that rounding cannot tell from 0 are left out."""
    require_room(min(data.shape), "Reduce the features first, as with sklearn's TruncatedSVD")
    require_in_range("y", np.abs(data.y).max(axis=0))
    with np.errstate(over="ignore", invalid="ignore"):  # `_checked` raises, and names the cause
        if data.is_sparse and data.centred:  # centring leaves rounding errors in a constant column
            data = data.scaled(np.where(data.spread == 0, np.inf, data.scale))
        return _tall(data) if data.shape[0] > data.shape[1] else _wide(data)


def orthonormalize(data: Dataset) -> tuple[Array, Flags, Decomposition]:
    """A basis B with FB orthonormal, the identifiable coefficients, and the standardized SVD."""
    standardized = decompose(data.standardized())
    vectors = standardized.right_vectors()
    is_identified = np.vecdot(vectors, vectors) > 1 - EPS**0.5
    ratios = np.divide(data.scale, data.spread, out=0.0 * is_identified, where=data.spread > 0)
    return (
        vectors / np.sqrt(standardized.eigenvalues) * ratios[:, None],
        is_identified,
        standardized,
    )


def decompose_kernel(data: Dataset) -> Decomposition:
    """For data whose X is the dense matrix of the rows' inner products."""
    K, roots, n = data.X, data.roots, data.shape[0]
    require_in_range("y", np.abs(data.y).max(axis=0))
    size, probe = max(K.max(), -K.min()), np.cos(np.arange(n) ** 2.0)
    if not (size == 0 or EXTREME**-2 < size < EXTREME**2):
        finite("the kernel matrix", K)
        raise ValueError("the kernel matrix is too large or too small: rescale X")
    if K.shape != (n, n) or np.abs(K @ probe - probe @ K).max() > _SINGLE_PRECISION * size * n**0.5:
        raise ValueError(f"the kernel matrix, of shape {K.shape}, must be square and symmetric")
    shares = data.weights / data.weights.sum()
    matrix = np.subtract(K, data.centre, order="C")
    if data.centred:
        matrix -= (data.centre - shares @ data.centre)[:, None]
    if data.is_weighted:
        matrix *= roots
        matrix *= roots[:, None]
    system, scale = Eigensystem(matrix), data.weights.sum() * size
    negative = -system.values[-1]
    if is_indefinite := negative > _SINGLE_PRECISION * scale:
        message = "the kernel matrix is not positive semi-definite; only its positive part is used"
        warnings.warn(message, LinAlgWarning, stacklevel=3)
    # The most negative eigenvalue shows the size of the rounding error in the positive ones.
    floor = max(4 * EPS * scale, 0 if is_indefinite else 2 * negative)
    found = _from_rows(data, system, floor)

    def expand(coordinates: Array) -> Array:
        weights = found.expand(coordinates) * roots[:, None]
        return weights - np.outer(shares, weights.sum(axis=0)) if data.centred else weights

    return replace(found, expand=expand)


def _from_rows(data: Dataset, system: Eigensystem, floor: float) -> Decomposition:
    """From the eigensystem of FFᵀ. Its `expand` still gives weights for the rows."""
    rank = numerical_rank(system.values, data.shape[0] - data.centred, floor)
    values, scores = system.values[:rank], system.project(data.y)
    return Decomposition(
        data,
        values,
        scores[:rank],
        _squares(scores[rank:]),
        expand=lambda coordinates: system.combine(coordinates / np.sqrt(values[:, None])),
        left_vectors=cache(lambda: system.leading(rank)),
        row_squares=system.diagonal,
    )


def _wide(data: Dataset) -> Decomposition:
    system, most = Eigensystem(_checked(data.row_gram(), data)), data.shape[0] - data.centred
    is_unresolved = system.values[most - 1] < _UNRESOLVED * system.values[0]
    if is_unresolved and graded.has_mixed_units(data.norms**2):
        if data.is_sparse and np.prod(data.shape) > _MAX_DENSE_SVD:
            raise MemoryError(
                f"A wide, sparse X with columns on very different scales is limited to "
                f"{_MAX_DENSE_SVD:,} entries, zeros included. Standardize the columns."
            )
        left, singular, right = graded.wide_svd(data.F, most)
        scores = left.T @ data.y
        residual = _squares(data.y - left @ scores)
        return Decomposition(data, singular**2, scores, residual, right.__matmul__, lambda: left)
    found = _from_rows(data, system, _centring_error(data))
    return replace(
        found,
        expand=lambda coordinates: data.transpose_times(found.expand(coordinates).T).T,
        row_weights=found.expand,
    )


def _tall(data: Dataset) -> Decomposition:
    y = data.y
    if data.is_sparse:
        gram, moment = data.gram(), data.transpose_times(y.T).T
    else:  # both in one pass over X
        gram, moment = np.zeros((data.shape[1],) * 2), np.zeros((data.shape[1], *y.shape[1:]))
        for rows, block in data.row_blocks():
            gram += block.T @ block
            moment += block.T @ y[rows]
    expand: Expansion
    if graded.has_mixed_units(_checked(gram, data).diagonal()):
        scores, singular, right = graded.tall_svd(gram, moment)
        expand = right.__matmul__
    else:
        system = Eigensystem(gram)
        rank = numerical_rank(system.values, len(y) - data.centred, _centring_error(data))
        singular, expand = np.sqrt(system.values[:rank]), system.combine
        scores = (system.project(moment)[:rank].T / singular).T
    total = _squares(y)
    residual = total - _squares(scores)
    if (residual < _CANCELLED * total).any():
        fit = expand(np.atleast_2d(scores.T / singular).T).reshape(moment.shape)
        residual = np.sum([_squares(y[rows] - part @ fit) for rows, part in data.row_blocks()], 0)
    return Decomposition(data, singular**2, scores, residual, expand)


def _squares(columns: Array) -> Array:
    return np.vecdot(columns.T, columns.T)


def _centring_error(data: Dataset) -> float:
    """The rounding error in a sparse X's eigenvalues, from centring after forming XᵀX."""
    if not data.is_sparse:
        return 0.0
    removed = data.weights.sum() * _squares(data.implicit[1] / data.scale)
    return float(8 * EPS * np.sqrt(max(data.shape)) * removed)


def _checked(gram: Array, data: Dataset) -> Array:
    size = gram.trace()
    if not EXTREME**-2 < size < EXTREME**2:
        finite("X", np.append(data.X.data, 0) if data.is_sparse else data.X)
        if size or any(block.any() for _, block in data.row_blocks()):
            raise out_of_range("X")
    return gram
