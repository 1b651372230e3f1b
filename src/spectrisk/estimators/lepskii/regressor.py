"""The scikit-learn estimator."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import psutil
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils import Tags, gen_batches
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from spectrisk import spectral
from spectrisk.arrays import Array
from spectrisk.spectral import FILTERS, KAPPA, RULES, Operator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_ORDER = 46_000  # LAPACK counts its n² numbers of workspace in 32 bits
_MATRICES_HELD = 4  # square arrays alive at the peak of a fit
_BATCH_ENTRIES = 2**22  # of a kernel matrix between new and training samples


class LepskiiRegressor(RegressorMixin, BaseEstimator):
    """Linear, kernel or inverse regression with one λ for prediction and for reconstruction.

    Parameters
    ----------
    kernel : a scikit-learn kernel's name, "precomputed", a function of two samples, or a
        `spectral.Operator` A for y = (Af)(x) + noise
    filter : "landweber", "tikhonov", "iterated-tikhonov", "cutoff", or a `spectral.Filter`
    fit_intercept : whether to fit an unpenalized constant
    noise_variance : σ², if it is known
    noise_estimate : "residual" or "split", used if it is not
    rule : one of `spectral.RULES`
    kappa : scales the Lepskii rule's threshold; a larger value regularizes more
    gamma, degree, coef0 : the parameters of a named kernel, as in `KernelRidge`
    kernel_params : further arguments of a kernel that is a function; other kernels refuse them
    random_state : seeds the splits of "split", "k-fold" and "hold-out"

    Attributes
    ----------
    coef_, dual_coef_ : the weights of the features (linear kernel) or of the samples (others)
    intercept_, noise_variance_
    lambda_ : the chosen λ, in the units of the eigenvalues of XᵀX/n or K/n
    path_, index_ : the `spectral.Path` of all λ, and the chosen row of it
    boundary_ : "largest" if the fit is all but constant, "smallest" if it is least squares,
        and otherwise None
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "kernel": [StrOptions({*kernel_metrics(), "precomputed"}), callable, Operator],
        "filter": [StrOptions(set(FILTERS)), spectral.Filter],
        "fit_intercept": ["boolean"],
        "noise_variance": [None, Interval(Real, 0, None, closed="left")],
        "noise_estimate": [StrOptions({"residual", "split"})],
        "rule": [StrOptions(set(RULES))],
        "kappa": [Interval(Real, 0, None, closed="neither")],
        "gamma": [None, Interval(Real, 0, None, closed="neither")],
        "degree": [Interval(Real, 1, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "kernel_params": [None, dict],
        "random_state": [
            None,
            Interval(Integral, 0, None, closed="left"),
            np.random.RandomState,
            np.random.Generator,
        ],
    }

    def __init__(
        self,
        kernel: str | Callable[..., float] | Operator = "linear",
        filter: str | spectral.Filter = "landweber",
        fit_intercept: bool = True,
        noise_variance: float | None = None,
        *,
        noise_estimate: str = "residual",
        rule: str = "lepskii",
        kappa: float = KAPPA,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.filter = filter
        self.fit_intercept = fit_intercept
        self.noise_variance = noise_variance
        self.noise_estimate = noise_estimate
        self.rule = rule
        self.kappa = kappa
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Decompose the data once, and choose λ on the filter's path."""
        # `_validate_params` would spend a twentieth of a small fit on reading the signature.
        validate_parameter_constraints(self._parameter_constraints, vars(self), type(self).__name__)
        if self.kernel_params and (isinstance(self.kernel, Operator) or not callable(self.kernel)):
            raise ValueError(
                "kernel_params is for a kernel that is a function; "
                "a named kernel takes gamma=, degree= and coef0="
            )
        # `decompose` checks such arrays itself, on its way through them.
        plain = self.kernel == "linear" and _is_plain(X, ndim=2) and _is_plain(y, ndim=1)
        X, y = validate_data(
            self, X, y, skip_check_array=plain, y_numeric=True, ensure_min_samples=2
        )
        decomposition = self._decompose(X, y)
        path = spectral.Path(decomposition, self.filter)
        rng = np.random.default_rng(self.random_state)
        if self.noise_variance is not None:
            noise = self.noise_variance
        elif self.noise_estimate == "split":
            noise = spectral.split_noise(decomposition, rng)
        else:
            noise = spectral.residual_noise(path.projection)
        index = spectral.choose(self.rule, path, decomposition, noise, rng, self.kappa)

        self.path_, self.index_, self.noise_variance_ = path, index, float(noise)
        self.lambda_ = float(path.lambdas[index])
        self.boundary_ = {0: "largest", len(path) - 1: "smallest"}.get(index)
        self._coef, intercept = path.estimate(index)
        self.intercept_ = float(intercept)
        self.X_fit_ = None if self.kernel in ("linear", "precomputed") else np.array(X, dtype=float)
        return self

    @property
    def coef_(self) -> Array:
        if self.kernel != "linear":
            raise AttributeError("coef_ needs kernel='linear'; other kernels have dual_coef_")
        check_is_fitted(self)
        return self._coef

    @property
    def dual_coef_(self) -> Array:
        if self.kernel == "linear":
            raise AttributeError("kernel='linear' has coef_ in place of dual_coef_")
        check_is_fitted(self)
        return self._coef

    def predict(self, X: ArrayLike) -> Array:
        """The predicted y for each row of X."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        if self.X_fit_ is None:
            return np.asarray(X) @ self._coef + self.intercept_
        return self._expansion(lambda rows: self._gram(rows, self.X_fit_), X) + self.intercept_

    @available_if(lambda self: isinstance(self.kernel, Operator))
    def reconstruct(self, points: ArrayLike) -> Array:
        """The unknown f of y = (Af)(x) + noise at these points, when `kernel` is an operator A."""
        check_is_fitted(self)
        operator: Any = self.kernel
        return self._expansion(
            lambda u: operator.representers(self.X_fit_, u).T, np.atleast_1d(points)
        )

    def plot(self, axes: "Sequence[Axes] | None" = None) -> "Figure":
        """Draw why λ was chosen, on a new figure or on two given axes."""
        from spectrisk.estimators.lepskii.plot import draw

        check_is_fitted(self)
        return draw(self.path_, self.index_, self.noise_variance_, self.kappa, axes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _decompose(self, X: Any, y: ArrayLike) -> spectral.Decomposition:
        if self.kernel == "linear":
            _require_memory(min(X.shape), "Reduce the features first, as with sklearn's PCA")
            return spectral.decompose(X, y, self.fit_intercept)
        _require_memory(
            len(X),
            "Approximate the kernel with sklearn.kernel_approximation.Nystroem: "
            "make_pipeline(Nystroem(n_components=500), LepskiiRegressor())",
        )
        if self.kernel == "precomputed":
            return spectral.decompose_kernel(X, y, self.fit_intercept)
        X = X.astype(float, copy=False)
        return spectral.decompose_kernel(self._gram(X, X), y, self.fit_intercept)

    def _gram(self, X: Array, other: Any) -> Array:
        if isinstance(self.kernel, Operator):
            return self.kernel.kernel(X, other)
        if callable(self.kernel):
            return pairwise_kernels(X, other, self.kernel, **(self.kernel_params or {}))
        given = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        params = {name: value for name, value in given.items() if value is not None}
        return pairwise_kernels(X, other, self.kernel, filter_params=True, **params)

    def _expansion(self, basis: Callable[[Any], Array], points: Any) -> Array:
        """basis(points) @ dual_coef_, a batch of points at a time."""
        coef = self.dual_coef_
        batches = gen_batches(len(points), max(_BATCH_ENTRIES // len(coef), 1))
        return np.concatenate([basis(points[batch]) @ coef for batch in batches])


def _is_plain(data: object, ndim: int) -> bool:
    """Whether scikit-learn would have nothing to convert, and no shape to refuse."""
    if type(data) is not np.ndarray:
        return False
    return data.dtype.kind == "f" and data.ndim == ndim and len(data) > 1 and data.size > 0


def _require_memory(order: int, advice: str) -> None:
    """Refuse to decompose a square matrix that would exhaust the memory."""
    needed = _MATRICES_HELD * 8 * order**2
    if needed < 2**24:  # asking would take longer than a small fit
        return
    available = psutil.virtual_memory().available
    if needed > available or order > _MAX_ORDER:
        raise MemoryError(
            f"Decomposing a {order:,} × {order:,} matrix takes {needed / 1e9:,.1f} GB. The limits "
            f"are the {available / 1e9:,.1f} GB available and {_MAX_ORDER:,} rows. {advice}."
        )
