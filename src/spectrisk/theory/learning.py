"""The formula on real rows: the error of ridge, fitted to M of them at random, on the others.

Each row is in the fit with probability p = M/n. What the other rows predict for it is taken as
Gaussian, with a mean, a variance and a step of its own, so no law of the rows is assumed.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from spectrisk.arrays import EPS, Array, Values, bounded, finite
from spectrisk.errors import ConvergenceError, IllPosedError
from spectrisk.losses import Loss, Squared, require_convex_loss
from spectrisk.memory import require_memory
from spectrisk.penalties import Penalty, require_convex
from spectrisk.quantities import Quantities
from spectrisk.theory.points import common_shape
from spectrisk.theory.responses import best_fit, flattened
from spectrisk.theory.rows import NO_STEP, Nodes

_TOLERANCE, _ITERATIONS, _MEMORY, _DAMPING = 1e-4, 300, 8, 0.7
_LEAST = 1e-12  # of a row's variance and step, relative to typical ones
_RARELY = 0.01  # the chance that a fit may have of seeing one class alone
_PROBED = 256  # rows whose neighbours are examined
_MOST_FRAGILE = 0.1  # up to which the miss on real data was at most about as large


class LearningCurve(Quantities):
    """The result of `learning_curve`. Each attribute is a number, or an array along the curve.

    Attributes
    ----------
    n_samples
        M.
    test_error, test_loss
        On the rows that a fit leaves out: the squared error or, if the loss is for labels, the
        share of wrong ones; and the mean loss.
    training_error, training_loss
        The same on the fit's own rows.
    fragility
        How much the prediction of a row hangs on single other rows. The formula needs it small.
    """

    n_samples: Values
    fragility: Values


def learning_curve(
    X: ArrayLike,
    y: ArrayLike,
    penalty: Penalty,
    n_samples: ArrayLike,
    *,
    loss: Loss | None = None,
    fit_intercept: bool = False,
) -> LearningCurve:
    """The mean error of a ridge fit to `n_samples` of the rows on the other rows, without refits.

    The fit is that of `solve`. Array parameters broadcast to a curve or a grid.

    Parameters
    ----------
    X : array of shape (n, N)
        It is used as it is: not centred, and not scaled.
    y : array of shape (n,)
        Labels −1 and 1 for the logistic and hinge losses.
    penalty : Ridge
        With λ₂ above 0, and optionally weights.
    n_samples : number or array, at least 1 and less than n
        M.
    loss : Loss, optional
        A convex g: by default (y − z)²/2.
    fit_intercept : bool
        Whether the fit has an unpenalized intercept.

    Returns
    -------
    LearningCurve

    Raises
    ------
    IllPosedError
        Where a few rows carry a column under a weak penalty. The error then depends on which of
        them are drawn, and the formula could be far off.
    ConvergenceError
        If the equations are not solved to their tolerance.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> curve = sr.learning_curve(X, y, sr.penalties.Ridge(0.1), [50, 400], fit_intercept=True)
    >>> curve.test_error.round(-1)
    array([3510., 3010.])
    """
    X, y, loss = finite("X", X, 2), finite("y", y, 1), Squared() if loss is None else loss
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} rows but y has {len(y)} entries")
    require_convex(penalty, n_features=X.shape[1])
    require_convex_loss(loss, y, float(np.abs(y).mean()) or 1.0)
    net = penalty.as_elastic_net()
    if not net or np.any(net[0]) or not np.all(net[1]):
        raise ValueError(f"learning_curve needs a Ridge with l2 above 0, got {penalty!r:.60}")
    sizes = bounded("n_samples", n_samples, 1, len(y) - 1)
    shapes = {"n_samples": np.shape(sizes), "the penalty": penalty.shape, "the loss": loss.shape}
    shape, found = common_shape(shapes), []
    require_memory(8 * 5 * X.size, "the formula on these rows", "Pass fewer rows")
    X, weights = _reduced(X, np.ones(X.shape[1]) if net[2] is None else net[2], fit_intercept)
    if np.min(sizes) <= (free := np.count_nonzero(weights == 0)):
        raise IllPosedError(f"n_samples must exceed the {free} coefficients without a penalty")
    rarest = min(np.sum(y > 0), np.sum(y < 0))
    if loss.binary and free and (1 - np.min(sizes) / len(y)) ** rarest > _RARELY:
        raise IllPosedError(
            f"{np.min(sizes):g} rows may lack a class, which has {rarest} rows in all, and nothing "
            "then holds an unpenalized coefficient: raise n_samples"
        )
    losses = loss.map(lambda values: flattened(values, shape))
    for k, (size, l2) in enumerate(
        zip(flattened(sizes, shape), flattened(net[1], shape), strict=True)
    ):
        rows = _Rows(X, y, losses.at(k if losses.shape else ()), l2 * weights, size / len(y))
        found.append({"n_samples": size} | rows.answers(f"n_samples = {size:g}, l2 = {l2:g}"))
    columns = {name: np.reshape([each[name] for each in found], shape) for name in found[0]}
    return LearningCurve(**{name: v if shape else float(v) for name, v in columns.items()})


def _reduced(X: Array, weights: Array, fit_intercept: bool) -> tuple[Array, Array]:
    """Orthogonal columns that give the same fits, and their weights in the penalty."""
    free = np.c_[X[:, weights == 0], np.ones((len(X), int(fit_intercept)))]
    free = linalg.orth(free / np.maximum(np.abs(free).max(0), EPS)) if free.size else free
    held = X[:, weights > 0] / np.sqrt(weights[weights > 0])
    left, values, _ = np.linalg.svd(held - free @ (free.T @ held), full_matrices=False)
    left = left[:, values > 0]
    if not left.size + free.size:
        raise ValueError("X is all zero")
    return np.c_[left, free], np.append(values[values > 0] ** -2, np.zeros(free.shape[1]))


class _Cavity(NamedTuple):
    """What the other rows say of each row's score."""

    mean: Array
    variance: Array  # between draws of the rows
    step: Array
    whitened: Array  # rows whose products are the response of one score to a pull on another


class _Rows:
    """One point. A row acts on the others by its site: a quadratic loss with a random pull."""

    def __init__(self, X: Array, y: Array, loss: Loss, ridge: Array, share: float) -> None:
        self.X, self.y, self.loss, self.ridge, self.share = X, y, loss, ridge, share
        # The best constant, a typical distance from it, and the loss's curvature over that.
        typical, self.centre, self.size = np.ones(()), 0.0, 1.0
        if not loss.binary:
            typical = np.full((), y.mean())
            self.centre, far = best_fit(
                loss, typical + np.array([0, y.std() or np.abs(y).max() or 1])
            )
            self.size = float(far - self.centre) or 1.0
        low, high = loss.derivative(typical, self.centre + self.size * np.array([-1, 1]))
        self.weight = float(high - low) / (2 * self.size) or 1.0

    def answers(self, where: str) -> dict[str, float]:
        cavity = self._solved(where)
        steps = cavity.step, np.full(len(self.y), NO_STEP / self.weight)
        training, test = (self._nodes(cavity, step, self.loss.binary).scores() for step in steps)
        fragility = self._fragility(cavity, test[0])
        if fragility > _MOST_FRAGILE:
            raise IllPosedError(
                f"no formula at {where}: a few rows carry some direction of X, and the penalty is "
                f"too weak to hold it (fragility {fragility:.2f}, above {_MOST_FRAGILE}); "
                "raise l2 or n_samples, pool rare levels, or refit"
            )
        names = "training_loss", "training_error", "test_loss", "test_error"
        means = *training[[0, 2]].mean(1), *test[[0, 2]].mean(1)
        return dict(zip(names, means, strict=True)) | {"fragility": fragility}

    def _nodes(self, cavity: _Cavity, step: Array, signs: bool = False) -> Nodes:
        y, sigma, centre = self.y[:, None], np.sqrt(cavity.variance)[:, None], cavity.mean[:, None]
        return Nodes(
            self.loss, y, step, sigma, np.ones_like(y), centre=centre, few=True, signs=signs
        )

    def _cavity(self, sites: Array) -> _Cavity:
        """From each site's curvature, and the mean and the variance of its pull."""
        X, (curvature, pull, noise) = self.X, sites
        bent = X * np.sqrt(curvature)[:, None]
        factor = linalg.cholesky(bent.T @ bent + np.diag(self.ridge), lower=True)
        Z = linalg.solve_triangular(factor, X.T, lower=True).T
        own, shaken = np.vecdot(Z, Z), Z * np.sqrt(noise)[:, None]
        rest = np.maximum(1 - curvature * own, EPS)
        variance = (np.vecdot(Z @ (shaken.T @ shaken), Z) - own**2 * noise) / rest**2
        mean, step = (Z @ (pull @ Z) - own * pull) / rest, own / rest + _LEAST / self.weight
        return _Cavity(mean, np.maximum(variance, 0) + _LEAST * self.size**2, step, Z)

    def _sites(self, cavity: _Cavity) -> Array:
        """Those that give each score the mean, variance and response that its own loss would."""
        nodes, p, V = self._nodes(cavity, cavity.step), self.share, cavity.step
        leverage, move = (
            p * nodes.shrinkage.clip(_LEAST * np.minimum(V * self.weight, 1), 1),
            p * nodes.mean(nodes.move),
        )
        noise = p * nodes.pull**2 - move**2 - leverage**2 * cavity.variance
        scale = 1 / (V * (1 - leverage))
        return scale * [leverage, leverage * cavity.mean - move, np.maximum(noise, 0) * scale]

    def _solved(self, where: str) -> _Cavity:
        """By the plain iteration, damped, with Anderson's acceleration."""
        weight, ones = self.weight, np.ones(len(self.y))
        pull = weight * self.centre - self.loss.derivative(self.y, self.centre * ones)
        cavity = self._cavity(
            self.share * np.array([weight * ones, pull, (weight * self.size) ** 2 * ones])
        )
        point, history, last = self._packed(cavity), deque[Array](maxlen=_MEMORY), np.inf
        for _ in range(_ITERATIONS):
            mean, deviation, step = point.reshape(3, -1)
            given = self.size * mean, (self.size * np.sinh(deviation)) ** 2, np.exp(step) / weight
            cavity = self._cavity(self._sites(_Cavity(*given, cavity.whitened)))
            miss = self._packed(cavity) - point
            if (error := np.sqrt(np.mean(miss**2))) < _TOLERANCE:
                return cavity
            if error > last:  # the extrapolation has failed, so it starts anew
                history.clear()
            last = error
            history.append(np.array([miss, point + _DAMPING * miss]))
            misses, points = np.diff(history, axis=0).swapaxes(0, 1)
            point = history[-1][1] - np.clip(np.linalg.lstsq(misses.T, miss)[0] @ points, -1, 1)
        raise ConvergenceError(
            f"the formula on real rows kept a residual of {error:.1e} at {where}"
        )

    def _packed(self, cavity: _Cavity) -> Array:
        deviation = np.arcsinh(np.sqrt(cavity.variance) / self.size)
        return np.hstack([cavity.mean / self.size, deviation, np.log(cavity.step * self.weight)])

    def _fragility(self, cavity: _Cavity, losses: Array) -> float:
        """The relative variance of a row's step between draws, averaged by the rows' test loss."""
        leverage = self.share * self._nodes(cavity, cavity.step).shrinkage
        scatter = (1 / self.share - 1) * (leverage / (1 - leverage)) ** 2
        Z = cavity.whitened / np.maximum(
            np.linalg.norm(cavity.whitened, axis=1, keepdims=True), EPS
        )
        total = np.cumsum(np.abs(losses))
        rows = np.searchsorted(total, total[-1] * (np.arange(_PROBED) + 0.5) / _PROBED)
        cosines = Z[rows] @ Z.T
        cosines[np.arange(_PROBED), rows] = 0
        return float(np.mean(np.square(cosines**2) @ scatter / (1 - leverage[rows]) ** 2))
