"""Whether the responses behave as the model says. Each check returns a reason, or None."""

import numpy as np
from scipy.special import chdtr, chdtrc, ndtr, ndtri

from spectrisk.arrays import Array
from spectrisk.inference.observation import Data, Observation
from spectrisk.inference.row_checks import check_row_sizes
from spectrisk.inference.variances import noise_resolution

LEAST_RESOLUTION = 1.0
MOST_NOISE_DOUBT = 0.15  # the standard error of the noise's share in the misfit
# In standard deviations. The first is the largest of several hundred scores.
MOST_SPECTRAL_SURPRISE, LEAST_EVIDENCE = 4.5, 3.0
MOST_DISAGREEMENT = 1.5  # between two estimates of one variance
MOST_UNCERTAINTY = 0.6  # a standard error over its estimate


def check_identified(data: Data) -> str | None:
    """Directions that F cannot reach show the noise. Without any, the spectrum must be spread."""
    design = data.design
    if (
        data.noise_variance
        or design.rank < design.M
        or noise_resolution(design) >= LEAST_RESOLUTION
    ):
        return None
    return (
        "the noise level cannot be told from the signal, because the design's singular values "
        "are too few or too nearly equal; give the noise variance if you know it"
    )


def check_noise(data: Data, seen: Observation) -> str | None:
    """The noise may be vague only if it is too small to matter."""
    std = seen.variances.std(seen.variances.noise)
    misfit = seen.squares.sum() / data.design.M
    if std <= max(MOST_UNCERTAINTY * seen.noise_variance, MOST_NOISE_DOUBT * misfit):
        return None
    return (
        "the noise level cannot be told from the part of the signal that so few rows leave "
        "unresolved; give the noise variance if you know it"
    )


def check_signal(data: Data, start: Observation, sharpest: Observation) -> str | None:
    """y must differ from noise: in one coefficient, or along the larger singular directions."""
    design, known = data.design, data.noise_variance
    if design.N * chdtrc(1, np.max(sharpest.r1**2) / sharpest.tau1) < ndtr(-LEAST_EVIDENCE):
        return None
    noise = known or start.squares.sum() / design.M
    eigenvalues, counts = design.directions
    weights = eigenvalues - (0 if known else eigenvalues @ counts / design.M)
    score = weights @ (start.squares / noise - counts)
    if score > LEAST_EVIDENCE * np.sqrt(2 * weights**2 @ counts):
        return None
    return "the responses cannot be told from pure noise"


def check_residual(data: Data, seen: Observation) -> str | None:
    """The misfit must have variance Δ + μτ₂, whichever way it is cut."""
    variances = seen.noise_variance + data.design.directions[0] * seen.tau2
    if spectral_surprise(data, seen, variances) > MOST_SPECTRAL_SURPRISE:
        given = "" if data.noise_variance is None else ", or the given noise variance is wrong"
        return (
            "the responses favour some singular directions of the design: the signal is aligned "
            f"with them, or the noise is correlated{given}"
        )
    return check_row_sizes(data, seen)


def spectral_surprise(data: Data, seen: Observation, variances: Array) -> float:
    """The largest z-score of the energy in a run of neighbouring singular directions.

    Runs end 1, 2, 4, ... directions from either end of the spectrum, and at each eighth of it.
    """
    counts = data.design.directions[1]
    steps = 2 ** np.arange(int(np.log2(len(counts))))
    edges = np.unique([*steps, *(len(counts) - steps), *(np.arange(9) * len(counts) // 8)])
    starts, ends = (edges[side] for side in np.triu_indices(len(edges), 1))

    def by_run(values: Array) -> Array:
        totals = np.cumulative_sum(values, axis=0, include_initial=True)
        return totals[ends] - totals[starts]

    used = by_run(counts) > 0
    sizes, squares = by_run(counts)[used], seen.squares / variances
    z = ndtri(chdtr(sizes, by_run(squares)[used]))
    # Fitting Δ and τ₂ takes up part of each run's scatter. What is left is a sharper test.
    noise_share, root = seen.noise_variance / variances, np.sqrt(counts)
    fitted = [1 - noise_share] + [noise_share] * (data.noise_variance is None)
    scores = np.linalg.qr((root * fitted).T)[0]
    overlap = by_run(scores * root[:, None])[used] / np.sqrt(sizes)[:, None]
    taken = overlap @ (scores.T @ ((squares - counts) / np.sqrt(2 * np.maximum(counts, 1))))
    left = np.maximum(1 - np.vecdot(overlap, overlap), 0.3)
    return float(np.max(np.abs([z, (z - taken) / np.sqrt(left)])))


def check_agreement(measured: float, expected: float) -> str | None:
    """The debiased coefficients' variance, from the fit's residual and from the posterior."""
    if 1 / MOST_DISAGREEMENT <= measured / expected <= MOST_DISAGREEMENT:
        return None
    return (
        "the fit does not behave as the theory predicts: two estimates of the same variance "
        f"differ by a factor of {max(measured / expected, expected / measured):.2g}"
    )


def check_precision(mse: float, std: float) -> str | None:
    if std < MOST_UNCERTAINTY * mse:
        return None
    return (
        "the error cannot be estimated to within a factor of 2: the signal is too weak, or too "
        "few coefficients carry it"
    )
