"""The scikit-learn estimator."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.utils import Tags, gen_batches
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from spectrisk.arrays import Array, Indices, finite, number
from spectrisk.estimators.base import Regressor, log_error
from spectrisk.estimators.lepskii.kernels import Kernel
from spectrisk.estimators.sample import Sample
from spectrisk.inference.prediction import assess_prediction
from spectrisk.linalg.dataset import Matrix, dense
from spectrisk.linalg.decomposition import require_room
from spectrisk.selection.holdout import HeldOut
from spectrisk.spectral import KAPPA, RULES, Decomposition, Filter, Operator
from spectrisk.spectral.filters import as_filter
from spectrisk.spectral.tuning import Choice, Tuner
from spectrisk.structure.family import GAUSSIAN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BATCH_ENTRIES = 2**22  # of a kernel matrix between new and training samples
_CLEAR_GAIN = 0.8  # "auto" standardizes if that leaves at most this share of the held-out error
# A weakly regularized local kernel can swing far off at a row outside the others, which no held-out
# row foretells. Its predictions are therefore truncated, this share of y's range beyond its ends.
_LOCAL_KERNELS, _OVERSHOOT = ("rbf", "laplacian"), 0.25
_NYSTROEM = (
    "Approximate the kernel with sklearn.kernel_approximation.Nystroem: "
    "make_pipeline(Nystroem(n_components=500), LepskiiRegressor())"
)


class _Tuned(NamedTuple):
    kernel: Kernel | None  # if one is to be evaluated
    decomposition: Decomposition
    choices: list[Choice]  # for each target

    def bounds(self) -> Array | None:
        """Each target's least and largest prediction, if the kernel has no basis to extrapolate."""
        if not (self.kernel and self.kernel.kind in _LOCAL_KERNELS):
            return None
        target = self.decomposition.basis.data.target
        margin = _OVERSHOOT * np.ptp(target, axis=0)
        return np.array([target.min(axis=0) - margin, target.max(axis=0) + margin])

    def held_out(self) -> list[HeldOut]:
        held = [choice.held_out() for choice in self.choices]
        if (bounds := self.bounds()) is None:
            return held
        pairs = zip(held, bounds.reshape(2, -1).T, strict=True)
        return [each._replace(predicted=each.predicted.clip(*ends)) for each, ends in pairs]


class LepskiiRegressor(Regressor):
    """Linear, kernel or inverse regression with one λ for prediction and for reconstruction.

    The estimate is ζ_λ(Σ̂) Xᵀy/n for a filter ζ. The Lepskii rule chooses λ, and held-out rows
    overrule it where they clearly contradict it. y may have a column for each of several targets.

    Parameters
    ----------
    kernel : str, callable or spectral.Operator
        A scikit-learn kernel's name, "precomputed", a function of two samples, or an operator A
        for y = (Af)(x) + noise.
    filter : {"landweber", "tikhonov", "iterated-tikhonov", "cutoff"} or spectral.Filter
    fit_intercept : "auto" or bool
        Whether to fit an unpenalized constant. "auto" does so unless `kernel` is an operator,
        where the constant would absorb a part of Af.
    noise_variance : float, optional
        σ² of a row of weight 1, if it is known.
    noise_estimate : {"residual", "split"}
        Used if it is not.
    rule : str
        One of `spectral.RULES`.
    kappa : float
        Scales the Lepskii rule's threshold. A larger value regularizes more.
    gamma, degree, coef0 : float
        The parameters of a named kernel, as in `KernelRidge`.
    kernel_params : dict, optional
        Further arguments of a kernel that is a function. Other kernels refuse them.
    standardize : "auto" or bool
        Whether to give each column a spread of 1. "auto" does so for a named, nonlinear kernel
        without `gamma`, if the spreads differ tenfold or exceed 10, and the held-out error falls
        by a fifth. It leaves a column a range of at most 4, or 2 for "poly", so that rare values
        stay small. Several targets share this choice, and one decomposition.
    cv : int, splitter or iterable of splits, optional
        The held-out rows. By default each row is left out in turn, groups in ten folds, and
        the later half of a series in five.
    assess : bool
        Whether to compute the test error and prediction intervals. The fit is the same.
    random_state : int or numpy.random.Generator
        Seeds the splits of "split", "k-fold" and "hold-out".

    Attributes
    ----------
    coef_, dual_coef_ : array
        The weights of the features (linear kernel), or of the rows `X_fit_` (other kernels).
        With several targets, these and the attributes below have an entry for each.
    intercept_, noise_variance_ : float
    noise_variance_interval_ : array of shape (2,)
        The range of σ² that the data allow, at a level of about 90%.
    lambda_ : float
        In the units of the eigenvalues of XᵀX/n or K/n, where n is the sum of the weights. With
        "tikhonov", ridge's `alpha` is n times this.
    path_, index_ : spectral.Path, int
        The estimates at all λ, and the chosen row.
    boundary_ : {"largest", "smallest", None}
        Whether the fit is all but constant, or is least squares.
    test_error_, test_error_std_, test_r2_, test_r2_std_ : float or None
        The mean squared error and R² on new rows, with their standard errors.
    X_fit_, X_offset_, X_scale_ : array or None
        The training rows, and how the kernel sees any row x: (x − `X_offset_`) / `X_scale_`.
    bounds_ : array of shape (2,) or None
        With "rbf" or "laplacian", predictions are truncated here: a quarter of y's range beyond it.
    is_series_ : bool
        Whether `time` was given, or neighbouring rows have alike errors.
    limits_ : list of (column, low, high, fill)
        Where outlying cells were taken for gaps: a value outside [low, high] counts as `fill`.
    notes_ : list of str
        What a reader of the results should know.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 2))
    >>> model = sr.LepskiiRegressor().fit(X, X @ [1, -2] + rng.normal(0, 0.5, 2000))
    >>> model.coef_.round(1), round(model.test_error_, 2)
    (array([ 1., -2.]), 0.25)
    """

    def __init__(
        self,
        kernel: str | Callable[..., float] | Operator = "linear",
        filter: str | Filter = "landweber",
        fit_intercept: bool | str = "auto",
        noise_variance: float | None = None,
        *,
        noise_estimate: str = "residual",
        rule: str = "lepskii",
        kappa: float = KAPPA,
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        standardize: bool | str = "auto",
        cv: Any = None,
        assess: bool = True,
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
        self.standardize = standardize
        self.cv = cv
        self.assess = assess
        self.random_state = random_state

    def _record(self, given: Sample, tuned: _Tuned) -> None:
        kernel, _, choices = tuned
        by_target = (lambda values: values[0]) if given.data.y.ndim == 1 else np.array
        coefs, intercepts = zip(*(c.path.estimate(c.position) for c in choices), strict=True)
        if self.kernel == "precomputed":  # a row keeps one column, whatever its frequency
            coefs = tuple(np.bincount(given.kept, each, self.n_features_in_) for each in coefs)
        self._coef, self._kernel, self.bounds_ = by_target(coefs), kernel, tuned.bounds()
        self.X_fit_ = given.data.X.astype(float) if kernel else None
        self.X_offset_ = kernel.offset if kernel else None
        self.X_scale_ = kernel.scale if kernel else None
        self.intercept_ = by_target([float(intercept) for intercept in intercepts])
        self.path_, self.index_ = (by_target([c[k] for c in choices]) for k in (0, 1))
        self.lambda_ = by_target([float(c.path.lambdas[c.position]) for c in choices])
        ends = [{0: "largest", len(c.path) - 1: "smallest"}.get(c.position) for c in choices]
        self.boundary_ = by_target(ends)
        self.noise_variance_ = by_target([c.noise.variance for c in choices])
        self.noise_variance_interval_ = by_target([np.array(c.noise[1:]) for c in choices])
        self._record_test_errors(given, [])
        self._notes += _by_target([choice.noise.notes() for choice in choices])

    def _assess(self, given: Sample, tuned: _Tuned) -> None:
        held, targets = tuned.held_out(), tuned.decomposition.basis.by_target()
        tested = [
            assess_prediction(
                target.data, given.structure, each, c.path.degrees_of_freedom[c.position]
            )
            for target, each, c in zip(targets, held, tuned.choices, strict=True)
        ]
        self._record_test_errors(given, tested)
        self._diagnose(given, held)
        self._notes[:0] = _by_target([each.notes(GAUSSIAN.baseline, False) for each in tested])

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

    def _predicted(self, X: Matrix) -> Array:
        if (kernel := self._kernel) is None:
            return finite("the prediction", X @ self._coef.T + self.intercept_)
        predicted = self._expansion(lambda rows: kernel(rows, self.X_fit_), X) + self.intercept_
        return predicted if self.bounds_ is None else predicted.clip(*self.bounds_)

    @available_if(lambda self: isinstance(self.kernel, Operator))
    def reconstruct(self, points: ArrayLike) -> Array:
        """The unknown f of y = (Af)(x) + noise at these points, when `kernel` is an operator A."""
        check_is_fitted(self)
        operator: Any = self.kernel
        x = dense(self.X_fit_)
        return self._expansion(lambda u: operator.representers(x, u).T, np.atleast_1d(points))

    def plot(self, axes: "Sequence[Axes] | None" = None, target: int = 0) -> "Figure":
        """Draw why λ was chosen for one target, on a new figure or on two given axes.

        On the left is each λ's worst disagreement with a smaller one. On the right are the squared
        components of y: those at small eigenvalues should scatter around σ².
        """
        from spectrisk.estimators.lepskii.plot import draw

        check_is_fitted(self)
        fitted = self.path_, self.index_, self.noise_variance_
        path, index, noise = (np.ravel(np.array(each, dtype=object))[target] for each in fitted)
        return draw(path, index, noise, self.kappa, axes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.target_tags.multi_output = True
        return tags

    def _check_parameters(self) -> None:
        is_operator = isinstance(self.kernel, Operator)
        is_function = callable(self.kernel) and not is_operator
        options: dict[str, list[Any]] = {
            "noise_estimate": ["residual", "split"],
            "rule": [*RULES],
            "fit_intercept": ["auto", True, False],
            "assess": [True, False],
            "standardize": ["auto", False] + [True] * self._has_features,
        }
        if not (is_operator or is_function):
            options["kernel"] = [*kernel_metrics(), "precomputed"]
        for name, allowed in options.items():
            if np.ndim(value := getattr(self, name)) or value not in allowed:
                raise ValueError(f"{name} must be one of {allowed}, got {value!r:.60}")
        if self.gamma is not None:
            number("gamma", self.gamma, strict=True)
        if self.kernel != "linear":
            number("degree", self.degree, 1)
            number("coef0", self.coef0, -np.inf)
        if self.kernel_params and not is_function:
            raise ValueError(
                "kernel_params is for a kernel that is a function; "
                "a named kernel takes gamma=, degree= and coef0="
            )

    @property
    def _has_intercept(self) -> bool:
        is_auto = self.fit_intercept == "auto"
        return not isinstance(self.kernel, Operator) if is_auto else bool(self.fit_intercept)

    @property
    def _has_features(self) -> bool:
        return not isinstance(self.kernel, Operator) and self.kernel != "precomputed"

    def _validated(self, X: Matrix, y: Any) -> tuple[Matrix, Array]:
        self._check_parameters()
        if _is_plain(X, ndim=2) and _is_plain(y, ndim=1) and len(X) == len(y):
            self.n_features_in_ = X.shape[1]  # `validate_data` would take a fifth of a small fit
        else:
            checks = {"accept_sparse": "csr", "multi_output": True, "ensure_min_samples": 2}
            X, y = validate_data(self, X, y, y_numeric=True, **checks)
        y = finite("y", y)
        X = X.astype(float, copy=False) if sparse.issparse(X) else X
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            finite("X", dense(X))
            raise ValueError(f"the kernel matrix, of shape {X.shape}, must be square")
        return X, y.ravel() if y.size == len(y) else y

    def _tune(self, given: Sample) -> _Tuned:
        data, noise = given.data, self.noise_variance
        kappa = number("kappa", self.kappa, strict=True)
        tuner = Tuner(
            as_filter(self.filter),
            self.rule,
            kappa,
            self.noise_estimate if noise is None else number("noise_variance", noise),
            may_lower=noise is None and kappa <= KAPPA,
            random_state=self.random_state,
            data=data,
            cv=int(self.cv) if isinstance(self.cv, Integral) else given.given_folds,
        )
        is_forced = self.standardize not in ("auto", False)
        if self.kernel == "linear":
            decomposition = Decomposition.of(
                data.standardized() if is_forced else data, given.structure
            )
            return _Tuned(None, decomposition, tuner.choose(decomposition))

        def tuned(kernel: Kernel | None) -> _Tuned:
            K = kernel(data.X, data.X) if kernel else _square_part(data.X, given.kept)
            decomposition = Decomposition.of_kernel(data.with_columns(K), given.structure)
            return _Tuned(kernel, decomposition, tuner.choose(decomposition))

        require_room(data.shape[0], _NYSTROEM)
        if self.kernel == "precomputed":
            return tuned(None)
        named = {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        named = {name: value for name, value in named.items() if value is not None}
        kernel = Kernel(
            self.kernel, named if isinstance(self.kernel, str) else self.kernel_params or {}
        )
        fit = tuned(kernel.standardized(data) if is_forced else kernel)
        if self.standardize != "auto" or not (rivals := kernel.rivals(data)):
            return fit
        least = log_error(fit) + np.log(_CLEAR_GAIN)
        for other in map(tuned, rivals):
            if (error := log_error(other)) < least:
                fit, least = other, error
        return fit

    def _expansion(self, basis: Callable[[Any], Array], points: Any) -> Array:
        """basis(points) @ dual_coef_, a batch of points at a time."""
        coef = self._coef.T
        batches = gen_batches(points.shape[0], max(_BATCH_ENTRIES // len(coef), 1))
        return finite("the prediction", np.concatenate([basis(points[b]) @ coef for b in batches]))


def _by_target(notes: list[list[str]]) -> list[str]:
    labels = [f"Target {index}: " * (len(notes) > 1) for index in range(len(notes))]
    return [label + note for label, own in zip(labels, notes, strict=True) for note in own]


def _square_part(K: Matrix, kept: Indices) -> Array:
    """A precomputed kernel's rows that have weight, against each other."""
    K = K if np.array_equal(kept, np.arange(K.shape[1])) else K[:, kept]
    return dense(K).astype(float, copy=False)


def _is_plain(data: object, ndim: int) -> bool:
    """Whether scikit-learn would have nothing to convert, and no shape to refuse."""
    if type(data) is not np.ndarray:
        return False
    return data.dtype.kind == "f" and data.ndim == ndim and len(data) > 1 and data.size > 0
