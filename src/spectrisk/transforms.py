"""Designs that are never formed as matrices: SciPy operators that know their singular vectors.

They act on raveled arrays. `SubsampledDCT.operator`, in `ensembles`, draws another.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from spectrisk.arrays import EPS, Array, Indices, bounded, finite, require_moderate
from spectrisk.linalg.dataset import Dataset
from spectrisk.linalg.decomposition import Decomposition

__all__ = ["Convolution", "Mask", "Transform", "cosine_basis"]

Map = Callable[[Array], Array]

_SINGLE_PRECISION = 1e-5  # the tolerance on the orthonormality of given vectors


class Transform(LinearOperator):
    """F = U diag(s) Vᵀ.

    Parameters
    ----------
    U : array or LinearOperator of shape (M, r)
    s : float or array of shape (r,), at least 0
        The singular values, in any order.
    V : array or LinearOperator of shape (N, r)
        The columns of U, and those of V, must be orthonormal.

    Examples
    --------
    >>> U, s, Vt = np.linalg.svd([[3, 0, 4], [0, 2, 0]], full_matrices=False)
    >>> (sr.transforms.Transform(U, s, Vt.T) @ np.ones(3)).round(6)
    array([7., 2.])
    """

    def __init__(self, U: Any, s: ArrayLike, V: Any) -> None:
        self.U, self.V, values = _orthonormal("U", U), _orthonormal("V", V), bounded("s", s)
        rank = self.V.shape[1]
        if self.U.shape[1] != rank or np.shape(values) not in ((), (rank,)):
            raise ValueError(
                "U and V need a column for each singular value, got the shapes "
                f"{self.U.shape}, {np.shape(values)} and {self.V.shape}"
            )
        require_moderate("the largest singular value", np.max(values))
        self.s: Array = np.broadcast_to(values, rank)
        super().__init__(float, (self.U.shape[0], self.V.shape[0]))

    def _matvec(self, x: Array) -> Array:
        return self.U.matvec(self.s * self.V.rmatvec(x.ravel()))

    def _rmatvec(self, y: Array) -> Array:
        return self.V.matvec(self.s * self.U.rmatvec(y.ravel()))

    def in_basis(self, basis: Any) -> "Transform":
        """F @ basis, which acts on a signal's coefficients in an orthonormal basis.

        Parameters
        ----------
        basis : array or LinearOperator of shape (N, N)
            It maps coefficients to the signal, as `cosine_basis` or an inverse wavelet transform.
        """
        basis, n = _orthonormal("the basis", basis), self.shape[1]
        if basis.shape != (n, n):
            raise ValueError(f"the basis must have the shape {(n, n)}, got {basis.shape}")
        return Transform(self.U, self.s, basis.H @ self.V)

    def decompose(self, data: Dataset) -> Decomposition:
        """What `linalg.decomposition.decompose` finds for a matrix, for data whose X is this."""
        require_moderate("the largest response", np.abs(data.y).max() or 1.0)
        order = np.argsort(-self.s, kind="stable")
        order = order[self.s[order] > np.sqrt(EPS) * self.s[order[0]]]  # as in a Gram matrix
        kept = _selection(order, len(self.s)).H
        U, V = self.U @ kept, self.V @ kept
        scores = U.rmatvec(data.y)
        residual = np.sum((data.y - U.matvec(scores)) ** 2)
        return Decomposition(data, self.s[order] ** 2, scores, residual, V.dot)


class Convolution(Transform):
    """Circular convolution, in any number of dimensions.

    Parameters
    ----------
    kernel : array
        Its centre is the entry at half of its shape, rounded down, as in `scipy.ndimage.convolve`.
    shape : int or tuple of int
        That of the signal, which is at least the kernel's.

    Examples
    --------
    >>> (sr.transforms.Convolution([1, 2, 3], 5) @ np.array([1, 0, 0, 0, 10])).round(6) + 0
    array([32.,  3.,  0., 10., 21.])
    """

    def __init__(self, kernel: ArrayLike, shape: int | Sequence[int]) -> None:
        kernel, shape = finite("kernel", kernel), _shape(shape)
        if kernel.ndim != len(shape) or np.greater(kernel.shape, shape).any():
            raise ValueError(f"a kernel of shape {kernel.shape} does not fit a signal of {shape}")
        if not kernel.any():
            raise ValueError("the kernel is all zeros")
        padded = np.pad(kernel, [(0, extra) for extra in np.subtract(shape, kernel.shape)])
        centred = np.roll(padded, [-(size // 2) for size in kernel.shape], range(len(shape)))
        response = fft.fftn(centred)
        # Enforce conjugate symmetry, which rounding breaks where the response is nearly 0.
        response = (response + np.roll(np.flip(response), 1, range(len(shape))).conj()) / 2
        # Hartley's transform is the real form of Fourier's. V is Hartley's, and U adds the phases.
        gain = np.abs(response)
        phase = (1 + 1j) * np.divide(response.conj(), gain, np.ones_like(response), where=gain > 0)

        def hartley(x: Array) -> Array:
            fourier = fft.fftn(x, norm="ortho")
            return fourier.real - fourier.imag

        U = _on_arrays(
            shape,
            lambda c: fft.fftn(phase * c, norm="ortho").real,
            lambda y: (phase * fft.fftn(y, norm="ortho")).real,
        )
        super().__init__(U, gain.ravel(), _on_arrays(shape, hartley, hartley))


class Mask(Transform):
    """The entries of a signal that are observed.

    Parameters
    ----------
    observed : array of bool
        It has the signal's shape.

    Examples
    --------
    >>> sr.transforms.Mask([[True, False], [False, True]]) @ np.array([1, 2, 3, 4])
    array([1., 4.])
    """

    def __init__(self, observed: ArrayLike) -> None:
        observed = np.asarray(observed)
        if observed.dtype != bool or not observed.any():
            raise ValueError("observed must hold True or False for each entry, and True for some")
        rows = _selection(np.flatnonzero(observed), observed.size)
        super().__init__(_identity(rows.shape[0]), 1.0, rows.H)


def cosine_basis(shape: int | Sequence[int], block: int | None = None) -> LinearOperator:
    """The inverse of the orthonormal DCT along every axis, for `Transform.in_basis`.

    Parameters
    ----------
    shape : int or tuple of int
        That of the signal.
    block : int, optional
        The side of tiles that are transformed separately, as in JPEG. It divides the shape.

    Returns
    -------
    LinearOperator
        It maps coefficients to the signal, and its transpose maps back.

    Examples
    --------
    >>> (sr.transforms.cosine_basis((2, 2)) @ np.array([2, 0, 0, 0])).round(6)
    array([1., 1., 1., 1.])
    """
    shape = _shape(shape)
    sides = shape if block is None else _shape(block, "block") * len(shape)
    if len(sides) != len(shape) or np.mod(shape, sides).any():
        raise ValueError(f"block must be one number that divides each of {shape}, got {block}")
    tiled = tuple(np.column_stack([np.floor_divide(shape, sides), sides]).ravel().tolist())
    within = {"axes": range(1, len(tiled), 2), "norm": "ortho"}
    return _on_arrays(tiled, partial(fft.idctn, **within), partial(fft.dctn, **within))


def is_transform(F: Any) -> TypeGuard[Transform]:
    """Any other operator is refused, since it could only be decomposed as a matrix."""
    if hasattr(F, "matvec") and not isinstance(F, Transform):
        raise TypeError(
            "an operator must know its singular vectors: use transforms.Transform(U, s, V). "
            "For the product of a transform F with an orthonormal basis, use F.in_basis(basis)"
        )
    return isinstance(F, Transform)


def partial_dct(rows: Indices, columns: Indices, signs: Array) -> Transform:
    """A submatrix of the orthonormal DCT, times column signs. It has all rows or all columns."""
    shape = len(rows), len(columns)
    take, place = _selection(rows, max(shape)), _selection(columns, max(shape))
    F = _operator(
        shape,
        lambda x: fft.dct(place.rmatvec(signs * x), norm="ortho", overwrite_x=True)[rows],
        lambda y: signs * fft.idct(take.rmatvec(y), norm="ortho", overwrite_x=True)[columns],
    )
    same = _identity(min(shape))
    return Transform(F, 1.0, same) if shape[0] > shape[1] else Transform(same, 1.0, F.H)


def _operator(shape: tuple[int, int], forward: Map, adjoint: Map) -> LinearOperator:
    return LinearOperator(shape, partial(_apply, forward), partial(_apply, adjoint), dtype=float)


def _apply(real_map: Map, x: Array) -> Array:
    """A real linear map acts separately on the real and the imaginary part."""
    x = x.ravel()
    return real_map(x.real) + 1j * real_map(x.imag) if np.iscomplexobj(x) else real_map(x)


def _on_arrays(shape: tuple[int, ...], forward: Map, adjoint: Map) -> LinearOperator:
    return _operator(
        (prod(shape),) * 2,
        lambda x: forward(x.reshape(shape)).ravel(),
        lambda y: adjoint(y.reshape(shape)).ravel(),
    )


def _identity(size: int) -> LinearOperator:
    return _operator((size, size), np.asarray, np.asarray)


def _selection(entries: Indices, size: int) -> LinearOperator:
    def place(values: Array) -> Array:
        full = np.zeros(size)
        full[entries] = values
        return full

    return _operator((len(entries), size), lambda x: x[entries], place)


def _shape(shape: int | Sequence[int], name: str = "shape") -> tuple[int, ...]:
    sizes = np.atleast_1d(shape)
    if sizes.dtype.kind not in "iu" or sizes.ndim > 1 or (sizes < 1).any():
        raise ValueError(f"{name} must hold positive integers, got {shape!r:.60}")
    return tuple(sizes.tolist())


def _orthonormal(name: str, columns: Any) -> LinearOperator:
    """As an operator Q, after checking QᵀQv = v and ‖Qv‖ = ‖v‖ on one random vector v."""
    is_operator = hasattr(columns, "matvec") or hasattr(columns, "toarray")
    operator = aslinearoperator(columns if is_operator else finite(name, columns, ndim=2))
    probe = np.random.default_rng(0).standard_normal(operator.shape[1])
    image = finite(f"a product with {name}", operator.matvec(probe))
    try:
        back = operator.rmatvec(image)
    except NotImplementedError:
        raise ValueError(f"{name} needs an rmatvec, the product with its transpose") from None
    length = np.linalg.norm(probe)
    errors = np.linalg.norm(back - probe), abs(np.linalg.norm(image) - length)
    if not np.max(errors) <= _SINGLE_PRECISION * length:
        raise ValueError(f"the columns of {name} are not orthonormal")
    return operator
