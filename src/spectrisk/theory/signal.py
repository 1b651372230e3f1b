"""The signal's side of the formula under a covariance S, whose mean eigenvalue is 1:

    x̂ = argmin ½ a (x − r)ᵀS(x − r) + Σf(xⱼ),    r = μβ + √τ S^(−½) ξ,    ξ ~ N(0, I)

A side holds a table of signals, and each point says `which` is its own. Sums over the columns are
divided by N.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from spectrisk.arrays import EPS, TINY, Array, Indices
from spectrisk.eigenvalues import condensed
from spectrisk.ensembles.covariance import Correlated, Covariates
from spectrisk.penalties import Penalty
from spectrisk.priors import GaussianMixture
from spectrisk.theory.scalar import active_chances, scalar_message, scalar_step

_UNSEEN = 1e-100  # stands for an eigenvalue of 0
_RIDGES = np.array([[0.03], [0.3], [3]])
_ENTRIES = 2**17  # of points × columns × components of the prior that are averaged together


class Setting(NamedTuple):
    """With an entry for each point. `ridge` is added to the penalty."""

    which: Indices
    penalty: Penalty
    a: Array
    mu: Array
    tau: Array
    ridge: Array

    def at(self, points: Indices) -> "Setting":
        penalty = self.penalty.map(lambda values: values[points])
        return Setting(self.which[points], penalty, *(values[points] for values in self[2:]))


class Side(ABC):
    """`seen` is βᵀSβ for each signal, and `rest` the variance of z₀ that x does not explain."""

    rank: float
    seen: Array
    rest: Array
    variates: Array  # if signals are samples, statistics of each whose means are 0

    @abstractmethod
    def moments(self, at: Setting, is_additive: bool) -> Array:
        """The degrees of freedom, x̂ᵀSx̂, x̂ᵀSβ and (x̂ − β)ᵀS(x̂ − β).

        Additive noise needs only the first and the last, and any other channel the first three.
        """

    @abstractmethod
    def answers(self, at: Setting) -> dict[str, Array]:
        """The quantities that concern the coefficients, after `moments` at the same setting."""


class Spectral(Side):
    """Ridge, in closed form. `signal` is β² along each node `s` of S's nonzero eigenvalues."""

    def __init__(self, design: Covariates, along: Array, rest: Array) -> None:
        size, unit = design.counts.sum(), design.mean_of_eigenvalues
        is_seen = design.eigenvalues > 0
        values, counts = design.eigenvalues[is_seen] / unit, design.counts[is_seen]
        self.s, self.counts = condensed(values, counts / size)
        self.signal = np.array([condensed(values, each[is_seen] / size)[1] for each in along])
        self.rank, self.unseen = counts.sum() / size, along[:, ~is_seen].sum(-1) / size
        self.seen, self.rest = self.signal @ self.s, rest / unit / size

    def mixed(self, shares: Array) -> "Spectral":
        """With signals whose powers are these combinations of the present ones."""
        for name in "signal", "unseen", "seen", "rest":
            setattr(self, name, shares @ getattr(self, name))
        return self

    def moments(self, at: Setting, is_additive: bool) -> Array:
        fitted, kept = self._shares(at)
        signal, noise = self.signal[at.which] * self.s, at.tau * (fitted**2 @ self.counts)
        square, miss = at.mu**2 * np.vecdot(signal, fitted**2), np.vecdot(signal, kept**2)
        overlap = at.mu * np.vecdot(signal, fitted)
        return np.array([fitted @ self.counts, square + noise, overlap, miss + noise])

    def answers(self, at: Setting) -> dict[str, Array]:
        (fitted, kept), signal, mu = self._shares(at), self.signal[at.which], at.mu[:, None]
        noise = at.tau * (fitted**2 / self.s @ self.counts)
        bias = np.vecdot(signal, (kept + (1 - mu) * fitted) ** 2) + self.unseen[at.which]
        return {
            "mse": bias + noise,
            "overlap": np.vecdot(signal, mu * fitted),
            "self_overlap": np.vecdot(signal, (mu * fitted) ** 2) + noise,
            "effective_l2": self._strength(at),
            "degrees_of_freedom": fitted @ self.counts,
        }

    def _strength(self, at: Setting) -> Array:
        return (at.penalty.strong_convexity + at.ridge) / at.a

    def _shares(self, at: Setting) -> tuple[Array, Array]:
        kappa = self._strength(at)[:, None]
        return self.s / (self.s + kappa), kappa / (self.s + kappa)


class Diagonal(Side):
    """Each column is a scalar problem. `law` has the axes signal, column or 1, and component."""

    def __init__(self, design: Correlated, law: Array, rest: Array, is_uniform: bool) -> None:
        """If the signal's law and the penalty are `is_uniform`, equal columns are pooled."""
        s, counts = design.eigenvalues / design.mean_of_eigenvalues, design.counts
        if is_uniform:
            s, counts = np.unique(s, return_counts=True)  # type: ignore[assignment]
        self.s, self.shares = np.maximum(s, _UNSEEN), counts / counts.sum()
        self.rank = float(self.shares @ (s > 0))
        self.law = np.broadcast_to(law, (*law.shape[:2], len(s), law.shape[3]))
        self.seen = np.vecdot(law[0], law[1] ** 2 + law[2]) * s @ self.shares
        self.rest = rest / design.eigenvalues.sum()

    def moments(self, at: Setting, is_additive: bool) -> Array:
        found = []
        for prior, penalty, A1, tau, mu, ridge in self._columns(at):
            if is_additive:
                step = scalar_step(prior, penalty, A1, tau, ridge)
                terms = step.slope, 0 * tau, 0 * tau, step.mse(tau)
            else:
                message = scalar_message(prior, penalty, A1, tau, mu, ridge)
                overlap, square = message.overlaps(prior.second_moment, mu, tau)
                terms = message.slope, square, overlap, 0 * tau
            by_column = np.reshape(terms, (4, -1, len(self.s)))
            found.append([by_column[0] @ self.shares, *by_column[1:] @ (self.s * self.shares)])
        return np.hstack(found)

    def answers(self, at: Setting) -> dict[str, Array]:
        found = []
        for prior, penalty, A1, tau, mu, ridge in self._columns(at):
            message = scalar_message(prior, penalty, A1, tau, mu, ridge)
            overlap, square = message.overlaps(prior.second_moment, mu, tau)
            mse = square - 2 * overlap + prior.second_moment
            if (mu == 1).all():  # this form does not cancel
                mse = scalar_step(prior, penalty, A1, tau, ridge).mse(tau)
            active = active_chances(prior.scaled(mu), penalty, A1, tau) * prior.weights
            is_signal = (prior.means != 0) | (prior.variances != 0)
            counts = active, active * is_signal, active * ~is_signal, prior.weights * is_signal
            terms = mse, overlap, square, *(each.sum(-1) for each in counts)
            found.append(np.reshape(terms, (7, -1, len(self.s))) @ self.shares)
        return _named(*np.hstack(found))

    def _columns(
        self, at: Setting
    ) -> Iterator[tuple[GaussianMixture, Penalty, Array, Array, Array, Array]]:
        """A few points at a time, with each of their columns as a point of the scalar problem."""
        size, count = len(self.s), len(at.a)
        for points in np.array_split(
            range(count), min(1 + count * self.law[0, 0].size // _ENTRIES, count)
        ):
            part, s = at.at(np.repeat(points, size)), np.tile(self.s, len(points))
            names, repeats = part.penalty.coefficient_parameters, len(points)
            penalty = part.penalty.map(lambda values: np.tile(values, repeats), names)  # noqa: B023
            law = self.law[:, at.which[points]].reshape(3, len(s), -1)
            yield (
                GaussianMixture.unchecked(*law),
                penalty,
                part.a * s,
                part.tau / s,
                part.mu,
                part.ridge,
            )


class Sampled(Side):
    """Each signal has its own ξ, and is solved at ξ and at −ξ.

    Stein's lemma gives the degrees of freedom from the two solutions. The equations are then
    those of Gordon's auxiliary problem for that ξ, so they are continuous, and have a root.
    """

    def __init__(self, design: Correlated, signals: Array, repeats: int, rng: Generator) -> None:
        """So many `repeats` of consecutive signals share a ξ."""
        assert design.vectors is not None
        self.s, self.vectors = design.eigenvalues / design.mean_of_eigenvalues, design.vectors
        self.beta, self.signals = design.best_fit(signals), signals
        self.seen = self.beta**2 @ self.s / len(self.s)
        self.rest = design.powers(signals)[1] / design.eigenvalues.sum() + 0 * self.seen
        # Drawn by column, so that they do not depend on the eigenvectors' signs.
        xi = design.components(rng.standard_normal(self.beta[::repeats].shape))
        xi = xi.repeat(repeats, axis=0) * (self.s > 0)
        self.xi = xi * np.sqrt(np.count_nonzero(self.s) / np.vecdot(xi, xi))[:, None]
        self._noise, self.rank = self.xi * np.sqrt(self.s), float(np.mean(self.s > 0))
        # Ridge's degrees of freedom by Stein's lemma, less their means.
        fitted = self.s / (self.s + _RIDGES)
        self.variates = (self.xi**2 - 1) @ fitted.T / len(self.s)
        self.has_teacher, self._last = design.has_teacher, np.zeros((len(xi), 2, len(self.s)))

    def moments(self, at: Setting, is_additive: bool) -> Array:
        scale = np.sqrt(self.s / len(self.s))
        x, beta = self._solutions(at) @ self.vectors * scale, (self.beta[at.which] * scale)[:, None]
        freedom = np.vecdot(x[:, 0] - x[:, 1], self.xi[at.which]) / np.sqrt(4 * at.tau * len(scale))
        pairs = (x, x), (x, beta), (x - beta, x - beta)
        return np.array([np.abs(freedom), *(np.vecdot(*pair).mean(-1) for pair in pairs)])

    def answers(self, at: Setting) -> dict[str, Array]:
        x = self._last[at.which]
        x0 = 0 * x if self.has_teacher else self.signals[at.which, None] + 0 * x
        active, is_signal = x != 0, x0 != 0
        terms = (x - x0) ** 2, x * x0, x**2, active, active & is_signal, active & ~is_signal
        return _named(*np.mean([*terms, is_signal], axis=(2, 3)))

    @cached_property
    def _plain(self) -> tuple[Array, Array]:
        return self._factored(self.s)

    def _factored(self, s: Array) -> tuple[Array, Array]:
        root = np.sqrt(s)[:, None] * self.vectors.T
        return root, root.T @ root

    def _solutions(self, at: Setting) -> Array:
        """With axes point, sign of ξ and column. NaN where the solver cannot certify one."""
        from spectrisk.solvers.quadratic import minimizers  # slow to import

        x, is_plain = np.empty((len(at.a), 2, len(self.s))), at.ridge < EPS * at.a
        for points in [np.flatnonzero(is_plain), *np.flatnonzero(~is_plain)[:, None]]:
            if not len(points):
                continue
            which, penalty, a, mu, tau, ridge = at.at(points.repeat(2))
            s = self.s if is_plain[points[0]] else self.s + ridge[0] / a[0]
            signed = np.sqrt(tau) * np.tile([1, -1], len(points))
            pulls = mu[:, None] * self.s * self.beta[which] + signed[:, None] * self._noise[which]
            starts = self._last[which[::2]].reshape(len(a), -1)
            design = self._plain if s is self.s else self._factored(s)
            found = minimizers(*design, a, pulls / np.sqrt(s + TINY), penalty, starts)
            x[points] = found.reshape(len(points), 2, -1)
        self._last[at.which] = np.where(np.isnan(x), self._last[at.which], x)
        return x


def _named(
    mse: Array,
    overlap: Array,
    square: Array,
    active: Array,
    true: Array,
    false: Array,
    signal: Array,
) -> dict[str, Array]:
    return {
        "mse": mse,
        "overlap": overlap,
        "self_overlap": square,
        "active_fraction": active,
        "true_positive_rate": true / np.maximum(signal, TINY),
        "false_discovery_rate": false / np.maximum(active, TINY),
    }
