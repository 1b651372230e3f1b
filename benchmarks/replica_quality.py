"""ReplicaRegressor against the truth and against LassoCV, on planted signals.

    python benchmarks/replica_quality.py [--draws 30] [--seed 1] [--only WORD] [DESIGN.csv ...]

A CSV file has a header, a first column that is ignored, and the design in the other columns.
The estimator's constants were set on other sizes, spectra and priors than the synthetic ones here.
"""

import argparse
import warnings
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from timing import print_table

import spectrisk as sr
from spectrisk import ensembles, penalties, priors

N = 500
TECATOR = Path(__file__).parents[1] / "tests/data/tecator.csv"
# Draws cycle through these priors and ratios of the signal's power in y to the noise's.
PRIORS = [priors.GaussBernoulli(0.15), priors.BernoulliLaplace(0.25), priors.Rademacher(0.08)]
RATIOS = [8, 40]


def gaussian(rng, rows=300, columns=N):
    return rng.standard_normal((rows, columns))


def autoregressive(values, correlation, axis):
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], values, axis=axis)


def duplicated(rng):
    F = gaussian(rng)
    F[:, :25] = F[:, -25:]
    return F


def along_top(count):
    return lambda F, rng: rng.standard_normal(count) @ np.linalg.svd(F, False)[2][:count]


def alternating(F, rng):
    return np.where(np.arange(N) < 50, (-1.0) ** np.arange(N), 0)


def sparse(rho, dust=0.0):
    """A share `rho` of Gaussian coefficients, and a little of everything else."""
    prior = priors.GaussBernoulli(rho)
    return lambda F, rng: prior.sample(F.shape[1], rng) + rng.normal(0, dust, F.shape[1])


def time_series(rows, columns):
    return {
        "design": lambda rng: autoregressive(gaussian(rng, rows, columns), 0.7, 0),
        "noise": lambda F, rng: autoregressive(rng.standard_normal(rows), 0.7, 0),
    }


# Each case is a design, and optionally its own signal and its own noise.
INVARIANT = {
    "Gaussian, 300 × 500": {"design": gaussian},
    "Gaussian, 750 × 500": {"design": lambda rng: gaussian(rng, 750)},
    "Condition number 300, 400 × 500": {
        "design": lambda rng: ensembles.Geometric(0.8, 300).sample(N, rng)
    },
    "Product of Gaussians, 400 × 500": {
        "design": lambda rng: ensembles.GaussianProduct(0.8).sample(N, rng)
    },
    "Rows correlated 0.7": {"design": lambda rng: autoregressive(gaussian(rng), 0.7, 0)},
    "Rows from Student's t₄": {
        "design": lambda rng: gaussian(rng) / np.sqrt(rng.chisquare(4, (300, 1)))
    },
    "Gaussian, 1,000 × 500, 2% nonzero": {
        "design": lambda rng: gaussian(rng, 1000),
        "signal": sparse(0.02),
    },
    "Gaussian, 400 × 800, 1% nonzero": {
        "design": lambda rng: gaussian(rng, 400, 800),
        "signal": sparse(0.01),
    },
}
HARD = {
    "Columns correlated 0.15": {"design": lambda rng: autoregressive(gaussian(rng), 0.15, 1)},
    "The same, neighbours of opposite sign": {
        "design": lambda rng: autoregressive(gaussian(rng), 0.15, 1),
        "signal": alternating,
    },
    "Columns correlated 0.3, likewise": {
        "design": lambda rng: autoregressive(gaussian(rng), 0.3, 1),
        "signal": alternating,
    },
    "Columns correlated 0.9": {"design": lambda rng: autoregressive(gaussian(rng), 0.9, 1)},
    "25 duplicate columns": {"design": duplicated},
    "Column scales from 0.1 to 10": {
        "design": lambda rng: gaussian(rng) * 10 ** rng.uniform(-1, 1, N)
    },
    "Signal along the top 25 singular vectors": {"design": gaussian, "signal": along_top(25)},
    "Signal along the top 150": {"design": gaussian, "signal": along_top(150)},
    "Signal along all 300": {"design": gaussian, "signal": along_top(300)},
    "Small, 40 × 30": {"design": lambda rng: gaussian(rng, 40, 30)},
    "Small, 90 × 120": {"design": lambda rng: gaussian(rng, 90, 120)},
    "Noise from Student's t₃": {
        "design": gaussian,
        "noise": lambda F, rng: rng.standard_t(3, len(F)) / np.sqrt(3),
    },
    "Rows and noise correlated 0.7, 1,000 × 100": time_series(1000, 100),
    "Rows and noise correlated 0.7, 300 × 500": time_series(300, N),
    "Parts of a mixture, 600 × 100": {"design": lambda rng: rng.dirichlet(np.full(100, 3), 600)},
    "2% nonzero, the rest of size 0.01": {"design": gaussian, "signal": sparse(0.02, 0.01)},
}


def real(path):
    F = scale(np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:])
    return {"design": lambda rng: F}


def one_fit(draw, rng, design, signal=None, noise=None, oracle=False):
    """True errors of ours, LassoCV's and the best λ₁; then our estimate, its z-score, coverage."""
    F = design(rng)
    x0 = np.zeros(F.shape[1])
    while not x0.any():
        x0 = signal(F, rng) if signal else PRIORS[draw % len(PRIORS)].sample(len(x0), rng)
    w = noise(F, rng) if noise else rng.standard_normal(len(F))
    y = F @ x0 + w * np.std(F @ x0) / np.sqrt(RATIOS[draw % len(RATIOS)])
    model = sr.ReplicaRegressor().fit(F, y)
    error, rival = (np.mean((m.coef_ - x0) ** 2) for m in (model, LassoCV().fit(F, y)))
    best = np.nan
    if oracle:
        path = penalties.Lasso(model.l1_ * np.geomspace(10, 0.1, 41))
        best = np.mean((sr.solve(F - F.mean(0), y - y.mean(), path).x - x0) ** 2, axis=1).min()
    if model.mse_ is None:
        return error, rival, best, np.nan, np.nan, np.nan
    low, high = model.conf_int().T
    z = (model.mse_ - error) / model.mse_std_
    return error, rival, best, model.mse_ / error, z, np.mean((low <= x0) & (x0 <= high))


def summary(name, fits):
    error, rival, best, ratio, z, coverage = np.transpose(fits)
    trusted = ~np.isnan(ratio)
    row = [name, f"{trusted.sum()}/{len(fits)}", f"{np.mean(error / rival):.2f}"]
    row.append("" if np.isnan(best).any() else f"{np.mean(error / best):.3f}")
    if not trusted.any():
        return row + [""] * 5
    ratio, z = ratio[trusted], z[trusted]
    shares = np.median(abs(ratio - 1)), np.mean(abs(np.log2(ratio)) <= 1), np.mean(abs(z) <= 2)
    row += [f"{np.median(ratio):.2f}", *(f"{share:.0%}" for share in shares)]
    return [*row, f"{coverage[trusted].mean():.1%}"]


def rows(cases, draws, seed, oracle):
    everything = []
    for name, case in cases.items():
        rng = np.random.default_rng([seed, crc32(name.encode())])
        fits = [one_fit(draw, rng, **case, oracle=oracle) for draw in range(draws)]
        everything += fits
        yield summary(name, fits)
    if everything:
        yield summary("All", everything)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path, help="more real designs")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="the designs whose name holds this word")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # LassoCV's, on collinear designs
    hard = HARD | {path.stem: real(path) for path in [TECATOR, *args.files]}
    header = ["Design", "Replica", "Error / LassoCV's", "Error / oracle's", "mse_ / true"]
    header += ["Off by", "Within × 2", "Within 2 mse_std_", "Coverage"]
    for cases in INVARIANT, hard:
        chosen = {name: case for name, case in cases.items() if args.only in name}
        with threadpool_limits(1):
            print_table(header, rows(chosen, args.draws, args.seed, oracle=cases is INVARIANT))


if __name__ == "__main__":
    main()
