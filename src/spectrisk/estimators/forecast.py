"""Would more data help? `forecast` takes the data in, and `Forecast` says and draws the answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics.pairwise import KERNEL_PARAMS

from spectrisk.arrays import Array, Flags, Values, bounded, finite, number, real
from spectrisk.estimators.lepskii.kernels import Kernel
from spectrisk.estimators.sample import sample
from spectrisk.inference.forecast import error_ratios
from spectrisk.linalg.dataset import Matrix
from spectrisk.linalg.decomposition import require_room
from spectrisk.spectral.decomposition import Decomposition

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEWEST_ROWS, _MOST_ROWS, _MOST_SIZES = 10, 1e12, 1000
_DEFAULT_GROWTH = 2.0 ** np.arange(-2, 4.1, 0.25)
_TOLD_GROWTH = 4  # the size that `summary` speaks of, which is where the accuracy was measured
_PLAIN_DECADES = 2.5  # an axis of sizes that spans fewer has plain numbers
_VAGUE = 0.6  # a range of ratios this wide is given without a best guess
_RESOLVED = 0.98  # a forecast above this share of its bound owes nothing much to the model


@dataclass(frozen=True)
class Forecast:
    """The result of `forecast`. The first seven attributes have the shape of `n_samples`.

    Attributes
    ----------
    n_samples, test_error, test_error_std
        The sizes, the mean squared error on new rows at each, and its standard error.
    ratio, ratio_std
        `test_error` over `current_error`, and its standard error, which is often far smaller.
    upper_bound
        The error if no weaker penalty paid off than those that the present rows can test.
    extrapolated
        True where the data give only `upper_bound`, and a model of the rest gives `test_error`.
    current_samples, current_error
        The rows at hand, and the least leave-one-out error on them.
    """

    n_samples: Values
    test_error: Values
    test_error_std: Values
    ratio: Values
    ratio_std: Values
    upper_bound: Values
    extrapolated: bool | Flags
    current_samples: int
    current_error: float

    def summary(self) -> str:
        """One sentence on the size nearest to four times the present, with two standard errors."""
        at = np.abs(np.log(self.n_samples / (_TOLD_GROWTH * self.current_samples))).argmin()
        fields = self.n_samples, self.ratio, self.ratio_std, self.upper_bound, self.extrapolated
        size, ratio, std, bound, is_extrapolated = (np.ravel(values)[at] for values in fields)
        low, high = self._range(size, ratio, std)
        text = f"With {size:,.0f} rows in place of {self.current_samples:,}, ridge's test error "
        ends = f"{np.floor(100 * low):,.0f}% to {np.ceil(100 * high):,.0f}%"
        if is_extrapolated and high - low > _VAGUE:
            text += f"could be anything from {ends} of what it is, as these rows cannot tell noise"
            text += " from a signal that is spread thinly"
        else:
            text += f"would be about {ratio:.0%} of what it is ({ends})"
        caveat = f"; the data alone give only an upper bound, near {bound / self.current_error:.0%}"
        return text + caveat * bool(is_extrapolated) + "."

    def _range(self, sizes: Values, ratio: Values, std: Values) -> Array:
        """Two standard errors each way, upwards on a log scale. More rows cannot hurt."""
        ends = np.array([np.maximum(ratio - 2 * std, 0), ratio * np.exp(2 * std / ratio)])
        return np.where(sizes >= self.current_samples, ends.clip(max=1), ends.clip(min=1))

    def plot(self, axes: "Axes | None" = None) -> "Figure":
        """Draw the forecast, two standard errors of its ratio and its bound against the size."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import LogLocator, NullFormatter

        axes = axes or Figure(figsize=(4.2, 3), layout="constrained").subplots()
        rows = [self.n_samples, self.ratio, self.ratio_std, self.upper_bound]
        now = [self.current_samples, 1, 0, self.current_error]
        table = np.c_[np.array(rows).reshape(4, -1), now]
        sizes, ratio, std, bound = table[:, table[0].argsort()]
        (line,) = axes.plot(sizes, self.current_error * ratio, label="forecast")
        band = self.current_error * self._range(sizes, ratio, std)
        axes.fill_between(sizes, *band, color=line.get_color(), alpha=0.2, linewidth=0)
        if np.any(self.extrapolated):
            axes.plot(sizes, bound, "--", color=line.get_color(), label="upper bound")
        axes.plot(
            self.current_samples, self.current_error, "o", color="black", label="rows at hand"
        )
        # With few rows the band can be so wide that it would flatten the curve.
        axes.set_ylim(top=min(axes.get_ylim()[1], 2 * self.current_error * ratio.max()))
        axes.set_ylim(bottom=max(0.9 * band.min(), axes.get_ylim()[0]))
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.set(xscale="log", xlabel="rows", ylabel="test error of the best ridge")
        decades = np.log10(sizes[-1] / sizes[0])
        if decades < _PLAIN_DECADES:  # further out, the default powers of ten have room
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if decades > 1 else (1, 2, 5)))
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend()
        figure = axes.get_figure(root=True)
        assert figure is not None
        return figure


def forecast(
    X: Matrix,
    y: ArrayLike,
    n_samples: ArrayLike | None = None,
    *,
    kernel: str | Callable[..., float] = "linear",
    standardize: bool = False,
    sample_weight: ArrayLike | None = None,
    **kernel_params: Any,
) -> Forecast:
    """The test error that ridge, at its best penalty, would have with other numbers of rows.

    The rows must be independent, but for copies, and future rows must be like them.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, n_features)
    y : array of shape (n,)
    n_samples : number or array, optional
        By default, 25 sizes from n/4 to 16n.
    kernel : str or callable
        A scikit-learn kernel's name, "precomputed", or a function of two samples.
    standardize : bool
        Whether to give each column a spread of 1.
    sample_weight : array of shape (n,), optional
        Weighs the fit and the error. Sizes still count rows.
    **kernel_params
        Such as `gamma`.

    Returns
    -------
    Forecast

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(120, 40))
    >>> sr.forecast(X, X.sum(axis=1) + rng.normal(size=120), [120, 480]).ratio.round(1)
    array([1. , 0.7])
    """
    y = finite("y", y, ndim=1)
    X = X.astype(float, copy=False) if sparse.issparse(X) else finite("X", X)
    if X.ndim != 2 or X.shape[0] != len(y):
        raise ValueError(f"X must be a matrix of {len(y)} rows, like y, got shape {X.shape}")
    if kernel == "precomputed" and (X.shape[1] != len(y) or standardize):
        raise ValueError("a precomputed kernel must be a square matrix, and cannot be standardized")
    given = sample(X, y, fit_intercept=True, sample_weight=sample_weight)
    data, rows = given.data, len(given.kept)
    sizes = np.ceil(rows * _DEFAULT_GROWTH) if n_samples is None else n_samples
    sizes = bounded("n_samples", sizes, 3, _MOST_ROWS)
    if np.size(sizes) > _MOST_SIZES:
        raise ValueError(f"n_samples may list at most {_MOST_SIZES:,} sizes")
    _require_parameters(kernel, kernel_params)

    if kernel == "linear":
        decomposition = Decomposition.of(
            data.standardized() if standardize else data, given.structure
        )
    else:
        require_room(rows, "Forecast from a subsample")
        if kernel == "precomputed":
            K = real("X", data.X)[:, given.kept]
        else:
            function = Kernel(kernel, kernel_params)
            K = (function.standardized(data) if standardize else function)(data.X, data.X)
        decomposition = Decomposition.of_kernel(data.with_columns(K), given.structure)
    if not len(decomposition.basis.eigenvalues) or not data.y.any():
        raise ValueError("X or y is constant, so there is nothing to learn")
    if decomposition.projection.dimension + 1 < _FEWEST_ROWS:
        raise ValueError(f"a forecast needs at least {_FEWEST_ROWS} distinct rows")

    n_features = float(np.count_nonzero(data.spread)) if kernel == "linear" else np.inf
    found = error_ratios(decomposition, np.ravel(sizes) / rows, n_features)
    error = found.error * found.ratio
    fields = {
        "test_error": error,
        "test_error_std": np.hypot(error * found.relative_std, found.error_std * found.ratio),
        "ratio": found.ratio,
        "ratio_std": found.ratio * found.relative_std,
        "upper_bound": found.error * found.bound,
        "extrapolated": found.ratio < _RESOLVED * found.bound,
    }
    shaped: dict[str, Any] = {k: v.reshape(np.shape(sizes))[()] for k, v in fields.items()}
    return Forecast(sizes, **shaped, current_samples=rows, current_error=found.error)


def _require_parameters(kernel: Any, parameters: dict[str, Any]) -> None:
    """A named kernel would ignore a parameter that it does not have."""
    if callable(kernel):
        return
    known = {"precomputed": (), **KERNEL_PARAMS}
    if not isinstance(kernel, str) or kernel not in known:
        raise ValueError(f"kernel must be a function or one of {list(known)}, got {kernel!r:.60}")
    if unknown := parameters.keys() - set(known[kernel]):
        raise TypeError(f"neither forecast nor the {kernel} kernel takes {min(unknown)!r}")
    if "gamma" in parameters:
        number("gamma", parameters["gamma"], strict=True)
