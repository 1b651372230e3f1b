"""A Markov chain on the posterior of x₀, the noise variance and the prior's own parameters.

Each coefficient is 0, or comes from a wide or a narrow Gaussian slab. The chances of these three
components have a Dirichlet prior. The standard deviations of the wide slab and of the noise have
half-Cauchy priors, whose scales are the sizes at which either would explain all of y.
"""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack

from spectrisk.arrays import Array, Indices
from spectrisk.compiled import helper, kernel
from spectrisk.inference.columns import ChainColumns, add, add_all, dot, products, rss

SHARES = np.array([0.0, 1.0, 0.1])  # each component's variance over the wide slab's
SLAB, NOISE = 0, 1  # the two variances
LEAST_NOISE = 1e-12  # relative to y's mean square: less would be lost in rounding
_SWEEPS = 2  # between joint draws, which cost about as much
_MOST_TOGETHER = 150  # coefficients in a joint draw, whose cost is their number cubed
_STRIDES = np.array([0.6, 0.25])  # of the proposals for the logarithms of the two variances


class SpikeSlabModel(NamedTuple):
    """What the chains share."""

    columns: ChainColumns
    squares: Array  # the columns' squared lengths
    kinds: Indices  # columns of one kind share the chances of the components
    pseudo_counts: Array  # the Dirichlet prior of each kind's chances
    pairs: Indices  # pairs of strongly correlated columns
    overlaps: Array  # their inner products
    degrees: float  # of freedom of y
    redundancy: float  # how many rows are worth one independent row
    scales: Array  # the squared scales of the two variances' priors
    is_noise_known: bool


class ChainState(NamedTuple):
    """Where a chain is. Its arrays change in place."""

    x: Array
    components: Indices
    residual: Array  # y − Fx
    variances: Array
    moments: Array  # sums over the steps of the conditional means of x and of x²
    chances: Array  # of the components, for each kind of column, up to a factor

    @classmethod
    def at(cls, problem: SpikeSlabModel, x: Array, noise: float) -> "ChainState":
        active, residual = np.flatnonzero(x), problem.columns.y.copy()
        add_all(problem.columns, active, -x[active], residual)
        slab = np.mean(x[active] ** 2) if len(active) else problem.scales[SLAB] / len(x)
        variances = np.array([slab, max(noise, LEAST_NOISE * problem.scales[NOISE])])
        moments, chances = np.zeros((2, len(x))), problem.pseudo_counts.copy()
        return cls(x.copy(), (x != 0).astype(np.intp), residual, variances, moments, chances)


def step(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """Three moves, as each is slow where another is quick."""
    _local_moves(problem, state, rng)
    _redraw_together(problem, state, rng)


@kernel
def _local_moves(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    _sweep(problem, state, rng)
    _swap_pairs(problem, state, rng)


@helper
def _draw_variance(now: float, squares: float, count: float, scale: float, rng: Generator) -> float:
    """Given a sum of `count` squares. A half-Cauchy prior is a mixture of conjugate ones."""
    mixed = rng.standard_exponential() / (1 / scale + 1 / now)
    return (squares / 2 + mixed) / rng.standard_gamma((count + 1) / 2)


@helper
def _sweep(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """Draw the prior's parameters and the noise, then each coefficient given all the others."""
    columns, squares, kinds = problem.columns, problem.squares, problem.kinds
    x, components, residual, variances, moments, chances = state
    for _ in range(_SWEEPS):
        energy = active = 0.0
        chances[:] = 0.0
        for j in range(len(x)):
            chances[kinds[j], components[j]] += 1
            if components[j]:
                energy, active = energy + x[j] * x[j] / SHARES[components[j]], active + 1
        for kind in range(len(chances)):
            for c in range(len(SHARES)):
                count = chances[kind, c] + problem.pseudo_counts[kind, c]
                chances[kind, c] = rng.standard_gamma(count)
        variances[SLAB] = _draw_variance(variances[SLAB], energy, active, problem.scales[SLAB], rng)
        if not problem.is_noise_known:
            left, scale = rss(columns, residual) / problem.redundancy, problem.scales[NOISE]
            rows = problem.degrees / problem.redundancy
            drawn = _draw_variance(variances[NOISE], left, rows, scale, rng)
            variances[NOISE] = max(drawn, LEAST_NOISE * scale)

        precision = 1 / (variances[NOISE] * problem.redundancy)
        wide, narrow = variances[SLAB] * SHARES[1], variances[SLAB] * SHARES[2]
        for j in range(len(x)):
            correlation = (dot(columns, j, residual) + squares[j] * x[j]) * precision
            # Within each slab xⱼ is N(pull · variance, variance). The odds share a factor.
            keep1 = 1 / (1 + wide * squares[j] * precision)
            keep2 = 1 / (1 + narrow * squares[j] * precision)
            variance1, variance2, half = wide * keep1, narrow * keep2, correlation * correlation / 2
            odds0 = chances[kinds[j], 0] * exp(-half * variance1)
            odds1 = chances[kinds[j], 1] * sqrt(keep1)
            odds2 = chances[kinds[j], 2] * sqrt(keep2) * exp(half * (variance2 - variance1))
            total = odds0 + odds1 + odds2
            part1, part2 = odds1 * variance1, odds2 * variance2
            share = 1 / (total * _SWEEPS)
            moments[0, j] += share * correlation * (part1 + part2)
            moments[1, j] += share * (
                part1 + part2 + 2 * half * (part1 * variance1 + part2 * variance2)
            )

            pick, new = rng.random() * total, 0.0
            components[j] = (pick > odds0) + (pick > odds0 + odds1)
            if components[j]:
                variance = variance1 if components[j] == 1 else variance2
                new = correlation * variance + sqrt(variance) * rng.standard_normal()
            if new != x[j]:
                add(columns, j, x[j] - new, residual)
                x[j] = new


@helper
def _swap_pairs(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """Hand a coefficient to a column's twin, which single steps could do only through a bad fit."""
    columns, squares, x, residual = problem.columns, problem.squares, state.x, state.residual
    for pair in range(len(problem.pairs)):
        j, k, overlap = problem.pairs[pair, 0], problem.pairs[pair, 1], problem.overlaps[pair]
        if (x[j] == 0) != (x[k] == 0):
            sign = 1.0 if overlap > 0 else -1.0
            a, b = sign * x[k] - x[j], sign * x[j] - x[k]
            rise = a * (a * squares[j] - 2 * dot(columns, j, residual) + 2 * b * overlap)
            rise += b * (b * squares[k] - 2 * dot(columns, k, residual))
            if rise < 2 * state.variances[NOISE] * problem.redundancy * rng.standard_exponential():
                add(columns, j, -a, residual)
                add(columns, k, -b, residual)
                x[j], x[k] = sign * x[k], sign * x[j]
                state.components[j], state.components[k] = state.components[k], state.components[j]


def _redraw_together(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """Move the two variances with the nonzero coefficients integrated out, then draw those anew.

    Of too many coefficients some are drawn, and the rest would pin the variances down anyway.
    That repays its cost only if columns are strongly correlated.
    """
    x, variances, chosen = state.x, state.variances, np.flatnonzero(state.components)
    if not len(chosen) or (len(chosen) > _MOST_TOGETHER and not len(problem.pairs)):
        return
    candidates = [variances.copy()]
    if len(chosen) > _MOST_TOGETHER:
        chosen = rng.choice(chosen, _MOST_TOGETHER, replace=False)
    else:
        strides = _STRIDES * [1, not problem.is_noise_known and rng.random() < 0.5]
        candidates.append(variances * np.exp(strides * rng.standard_normal(2)))
    left = add_all(problem.columns, chosen, x[chosen], state.residual)
    gram, correlation = np.empty((len(chosen), len(chosen))), np.empty(len(chosen))
    products(
        problem.columns, chosen, state.residual, gram, correlation, np.empty_like(state.residual)
    )
    shares = SHARES[state.components[chosen]]

    # By Metropolis's rule, the proposal wins if it is behind by less than an exponential draw.
    best = -np.inf
    for candidate, bonus in zip(candidates, [0, rng.standard_exponential()], strict=False):
        slab, noise = candidate[SLAB], candidate[NOISE] * problem.redundancy
        precision = gram / noise
        precision.flat[:: len(gram) + 1] += 1 / (slab * shares)
        factor, failed = lapack.dpotrf(precision.T, lower=True, clean=False, overwrite_a=True)
        if failed or candidate[NOISE] < LEAST_NOISE * problem.scales[NOISE]:
            continue
        half = lapack.dtrtrs(factor, correlation / noise, lower=True)[0]
        counts = np.array([len(chosen), problem.degrees / problem.redundancy])
        density = (half @ half - left / noise - (counts - 1) @ np.log(candidate)) / 2 + bonus
        density -= np.log(factor.diagonal()).sum() + np.log1p(candidate / problem.scales).sum()
        if density > best:
            best, variances[:], winner = density, candidate, (factor, half)
    if best > -np.inf:
        factor, half = winner
        half += rng.standard_normal(len(half))
        x[chosen] = lapack.dtrtrs(factor, half, lower=True, trans=1)[0]
    add_all(problem.columns, chosen, -x[chosen], state.residual)
