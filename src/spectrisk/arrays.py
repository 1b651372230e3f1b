"""Array types and the checks that numerical input must pass."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
# A number, or an array of them that broadcasts: one entry for each point of a curve.
Values = float | Array
EPS, TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)
# The largest size of data, and the inverse of the least: sums of their squares must stay finite.
EXTREME = 1e100
_MAX_POWER = 1e150  # likewise for a variance in the formula, which multiplies two of them
_SUM_TOLERANCE = 1e-8  # weights such as 1/3 are typed with a limited number of digits


def real(name: str, values: ArrayLike) -> Array:
    """`values` as float64, copied only if that takes a conversion."""
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} must be dense: pass {name}.toarray()")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(array.dtype)
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold real numbers, got {values!r:.60}") from None


def finite(name: str, values: ArrayLike, ndim: int | None = None) -> Array:
    """`values` as a non-empty float64 array without NaN or infinities."""
    array = real(name, values)
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must be {ndim}-dimensional, got shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return array


def bounded(
    name: str, values: ArrayLike, low: float = 0, high: float = np.inf, *, strict: bool = False
) -> Values:
    """A finite number or array in [low, high], or in (low, high] if `strict`."""
    array = finite(name, values)
    wrong = (array <= low if strict else array < low) | (array > high)
    if wrong.any():
        wanted = f"greater than {low:g}" if strict else f"at least {low:g}"
        wanted += f" and at most {high:g}" if high < np.inf else ""
        raise ValueError(f"{name} must be {wanted}, got {array[wrong].flat[0]:g}")
    return array.copy() if array.ndim else float(array)


def number(
    name: str, value: ArrayLike, low: float = 0, high: float = np.inf, *, strict: bool = False
) -> float:
    """As `bounded`, for a parameter that cannot be an array."""
    if np.ndim(value):
        raise ValueError(f"{name} must be one number, got {value!r:.60}")
    return float(bounded(name, value, low, high, strict=strict))


def whole(name: str, value: object, least: int) -> int:
    """A count."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, got {value!r:.60}")
    return int(value)


def probabilities(weights: ArrayLike) -> Array:
    """The weights of a mixture, which sum to 1 along the last axis."""
    array = np.asarray(bounded("weights", weights))
    if not array.ndim:
        raise ValueError(f"weights must be a list, got {weights!r:.60}")
    total = array.sum(axis=-1, keepdims=True)
    if (wrong := np.abs(total - 1) > _SUM_TOLERANCE).any():
        raise ValueError(f"weights must sum to 1, got {total[wrong][0]:g}")
    return array / total


def weighted_sum(values: Array, weights: Array) -> Array:
    """Along the last axis. Weights that all points share make one quick matrix product."""
    return values @ weights if weights.ndim == 1 else np.vecdot(values, weights)


def along_last(*entries: Values) -> Array:
    """Numbers or curves, side by side along a new last axis."""
    return np.stack(np.broadcast_arrays(*entries), axis=-1, dtype=float)


def require_in_range(name: str, sizes: Values) -> None:
    """Refuse data of a nonzero size so large or small that sums of squares could not be formed."""
    if np.any((sizes != 0) & ((sizes < 1 / EXTREME) | (sizes > EXTREME))):
        raise out_of_range(name)


def out_of_range(name: str) -> ValueError:
    limits = f"{1 / EXTREME:g} and {EXTREME:g}"
    return ValueError(
        f"{name} is too large or too small, as its size must lie between {limits}: rescale {name}"
    )


def require_moderate(name: str, values: Values) -> None:
    """Refuse a scale so extreme that its square, or its product with another, could overflow."""
    if not np.all((values >= 1 / _MAX_POWER) & (values <= _MAX_POWER)):
        raise ValueError(
            f"{name} must lie between {1 / _MAX_POWER:g} and {_MAX_POWER:g}: rescale it"
        )
