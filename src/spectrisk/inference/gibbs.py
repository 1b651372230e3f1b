"""A Gibbs sampler for a spike-and-slab regression: x₀, the noise variance and the prior.

Each coefficient is 0, or comes from a wide or a narrow Gaussian slab. The probabilities of these
three components have a Dirichlet prior. The standard deviations of the wide slab and of the noise
have half-Cauchy priors, whose scales are the sizes at which either would explain all of y.
"""

from math import exp, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import lapack

from spectrisk.arrays import Array, Indices
from spectrisk.compiled import helper, kernel
from spectrisk.linalg.packed import PackedColumns, add, dot

SHARES = np.array([0.0, 1.0, 0.1])  # each component's variance over the wide slab's
SLAB, NOISE = 0, 1  # the two variances
LEAST_NOISE = 1e-12  # relative to y's mean square: less would be lost in rounding
_SWEEPS = 2  # single-site sweeps between block updates, which cost about as much
_MAX_BLOCK = 150  # coefficients in a block update, whose cost is their number cubed
_PROPOSAL_STDS = np.array([0.6, 0.25])  # of the random-walk proposals for the two log variances


class SpikeSlabModel(NamedTuple):
    """The data and the hyperparameters, which all chains share."""

    columns: PackedColumns
    y: Array  # with the extra entry that the columns need
    rss_offset: float  # the squared length of any part of the response that `y` leaves out
    squares: Array  # the columns' squared lengths
    kinds: Indices  # a label for each column: each kind has its own component probabilities
    pseudo_counts: Array  # the Dirichlet prior of each kind's probabilities
    pairs: Indices  # pairs of strongly correlated columns
    overlaps: Array  # their inner products
    degrees: float  # of freedom of y
    redundancy: float  # the design effect: the log-likelihood is divided by it
    scales: Array  # the squared scales of the two variances' priors
    is_noise_known: bool


class ChainState(NamedTuple):
    """A chain's current values. Its arrays change in place."""

    x: Array
    components: Indices
    residual: Array  # y − Fx
    variances: Array
    moments: Array  # sums over the steps of the conditional means of x and of x²
    chances: Array  # the components' unnormalized probabilities, for each kind of column

    @classmethod
    def at(cls, problem: SpikeSlabModel, x: Array, noise: float) -> "ChainState":
        active, residual = np.flatnonzero(x), problem.y.copy()
        _add_all(problem, active, -x[active], residual)
        slab = np.mean(x[active] ** 2) if len(active) else problem.scales[SLAB] / len(x)
        variances = np.array([slab, max(noise, LEAST_NOISE * problem.scales[NOISE])])
        moments, chances = np.zeros((2, len(x))), problem.pseudo_counts.copy()
        return cls(x.copy(), (x != 0).astype(np.intp), residual, variances, moments, chances)


def step(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """Single-site sweeps, swaps of correlated columns, and a block update."""
    _local_moves(problem, state, rng)
    _block_update(problem, state, rng)


@kernel
def _local_moves(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    _sweep(problem, state, rng)
    _swap_pairs(problem, state, rng)


@helper
def _draw_variance(now: float, squares: float, count: float, scale: float, rng: Generator) -> float:
    """Draw a variance given the sum of `count` squares, under a half-Cauchy prior on its root.

    That prior is an inverse gamma whose rate has a gamma law, so both conditionals are conjugate.
    """
    rate = rng.standard_exponential() / (1 / scale + 1 / now)
    return (squares / 2 + rate) / rng.standard_gamma((count + 1) / 2)


@helper
def _sweep(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """Draw the prior's parameters and the noise, then each coefficient given all the others."""
    columns, squares, kinds = problem.columns, problem.squares, problem.kinds
    x, components, residual, variances, moments, chances = state
    for _ in range(_SWEEPS):
        sum_squares = active = 0.0
        chances[:] = 0.0
        for j in range(len(x)):
            chances[kinds[j], components[j]] += 1
            if components[j]:
                sum_squares, active = sum_squares + x[j] * x[j] / SHARES[components[j]], active + 1
        for kind in range(len(chances)):
            for c in range(len(SHARES)):
                count = chances[kind, c] + problem.pseudo_counts[kind, c]
                chances[kind, c] = rng.standard_gamma(count)
        variances[SLAB] = _draw_variance(
            variances[SLAB], sum_squares, active, problem.scales[SLAB], rng
        )
        if not problem.is_noise_known:
            rss, scale = _rss(problem, residual) / problem.redundancy, problem.scales[NOISE]
            rows = problem.degrees / problem.redundancy
            drawn = _draw_variance(variances[NOISE], rss, rows, scale, rng)
            variances[NOISE] = max(drawn, LEAST_NOISE * scale)

        precision = 1 / (variances[NOISE] * problem.redundancy)
        wide, narrow = variances[SLAB] * SHARES[1], variances[SLAB] * SHARES[2]
        for j in range(len(x)):
            correlation = (dot(columns, j, residual) + squares[j] * x[j]) * precision
            # Given its slab, xⱼ is N(correlation · variance, variance). The odds are divided by
            # exp(half · variance1), so that they cannot overflow.
            shrink1 = 1 / (1 + wide * squares[j] * precision)
            shrink2 = 1 / (1 + narrow * squares[j] * precision)
            variance1, variance2, half = (
                wide * shrink1,
                narrow * shrink2,
                correlation * correlation / 2,
            )
            odds0 = chances[kinds[j], 0] * exp(-half * variance1)
            odds1 = chances[kinds[j], 1] * sqrt(shrink1)
            odds2 = chances[kinds[j], 2] * sqrt(shrink2) * exp(half * (variance2 - variance1))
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
    """Metropolis moves that pass a nonzero coefficient to a strongly correlated column.

    Single-site updates could do that only through states of low probability.
    """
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


def _block_update(problem: SpikeSlabModel, state: ChainState, rng: Generator) -> None:
    """A Metropolis step on the variances, with the nonzeros integrated out, then a draw of those.

    With more than _MAX_BLOCK nonzeros, a random block of them is drawn and the variances are kept,
    as the rest would all but fix them. That is worth its cost only if columns are strongly
    correlated.
    """
    x, variances, chosen = state.x, state.variances, np.flatnonzero(state.components)
    if not len(chosen) or (len(chosen) > _MAX_BLOCK and not len(problem.pairs)):
        return
    candidates = [variances.copy()]
    if len(chosen) > _MAX_BLOCK:
        chosen = rng.choice(chosen, _MAX_BLOCK, replace=False)
    else:
        stds = _PROPOSAL_STDS * [1, not problem.is_noise_known and rng.random() < 0.5]
        candidates.append(variances * np.exp(stds * rng.standard_normal(2)))
    rss = _add_all(problem, chosen, x[chosen], state.residual)
    gram, correlation = np.empty((len(chosen), len(chosen))), np.empty(len(chosen))
    _products(
        problem.columns, chosen, state.residual, gram, correlation, np.empty_like(state.residual)
    )
    shares = SHARES[state.components[chosen]]

    # Metropolis: accept if the log density falls by less than a standard exponential draw.
    best = -np.inf
    for candidate, allowance in zip(candidates, [0, rng.standard_exponential()], strict=False):
        slab, noise = candidate[SLAB], candidate[NOISE] * problem.redundancy
        precision = gram / noise
        precision.flat[:: len(gram) + 1] += 1 / (slab * shares)
        factor, failed = lapack.dpotrf(precision.T, lower=True, clean=False, overwrite_a=True)
        if failed or candidate[NOISE] < LEAST_NOISE * problem.scales[NOISE]:
            continue
        half = lapack.dtrtrs(factor, correlation / noise, lower=True)[0]
        counts = np.array([len(chosen), problem.degrees / problem.redundancy])
        density = (half @ half - rss / noise - (counts - 1) @ np.log(candidate)) / 2 + allowance
        density -= np.log(factor.diagonal()).sum() + np.log1p(candidate / problem.scales).sum()
        if density > best:
            best, variances[:], accepted = density, candidate, (factor, half)
    if best > -np.inf:
        factor, half = accepted
        half += rng.standard_normal(len(half))
        x[chosen] = lapack.dtrtrs(factor, half, lower=True, trans=1)[0]
    _add_all(problem, chosen, -x[chosen], state.residual)


@helper
def _rss(problem: SpikeSlabModel, residual: Array) -> float:
    """‖y − Fx‖², from `problem.y` minus the columns times x."""
    total = -residual[-1] * residual[-1]
    for i in range(len(residual) - 1):
        total += residual[i] * residual[i]
    return max(total, 0.0) + problem.rss_offset


@kernel
def _add_all(problem: SpikeSlabModel, chosen: Indices, amounts: Array, residual: Array) -> float:
    """Add a multiple of each chosen column to a residual, and return its new sum of squares."""
    for place in range(len(chosen)):
        add(problem.columns, chosen[place], amounts[place], residual)
    return _rss(problem, residual)


@kernel
def _products(
    columns: PackedColumns, chosen: Indices, vector: Array, gram: Array, out: Array, scratch: Array
) -> None:
    """Fill in the chosen columns' Gram matrix, and `out` with their products with `vector`."""
    for a in range(len(chosen)):
        scratch[:] = 0.0
        add(columns, chosen[a], 1.0, scratch)
        out[a] = dot(columns, chosen[a], vector)
        for b in range(a + 1):
            gram[a, b] = gram[b, a] = dot(columns, chosen[b], scratch)
