"""ReplicaRegressor against the truth: planted signals on real and invariant designs, and real y.

    python benchmarks/replica_quality.py [planted] [invariant] [responses] --data FILE ...

hidimstat's DesparsifiedLasso is slow, so it runs on the first `--peer-draws` signals only.
"""

import argparse
import warnings
from itertools import cycle, islice, product
from zlib import crc32

import numpy as np
from datasets import CALIBRATION, load
from hidimstat import DesparsifiedLasso
from scipy import sparse
from scipy.signal import lfilter
from scipy.stats import false_discovery_control
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits
from timing import print_table

import spectrisk as sr
from spectrisk import ensembles, penalties, priors

LAWS = priors.GaussBernoulli, priors.BernoulliLaplace, priors.Rademacher
# Signals cycle through the laws, shares of nonzero coefficients and ratios of signal to noise.
PLANTED = [
    (LAWS[i % 3]([0.03, 0.1, 0.2, 0.4][i % 4]), [4, 30][(i + i // 12) % 2]) for i in range(24)
]
USUAL = [priors.GaussBernoulli(0.15), priors.BernoulliLaplace(0.25), priors.Rademacher(0.08)]
PEER_COLUMNS = 500  # past this, the peer takes minutes a fit


def gaussian(rows, columns):
    return lambda rng: rng.standard_normal((rows, columns))


INVARIANT = {
    "Gaussian, 300 × 500": (gaussian(300, 500), USUAL),
    "Gaussian, 750 × 500": (gaussian(750, 500), USUAL),
    "Condition number 300": (lambda rng: ensembles.Geometric(0.8, 300).sample(500, rng), USUAL),
    "Product of Gaussians": (lambda rng: ensembles.GaussianProduct(0.8).sample(500, rng), USUAL),
    "Rows correlated 0.7": (
        lambda r: lfilter([1], [1, -0.7], gaussian(300, 500)(r), axis=0),
        USUAL,
    ),
    "Rows from t₄": (lambda r: gaussian(300, 500)(r) / np.sqrt(r.chisquare(4, (300, 1))), USUAL),
    "1,000 × 500, 2% nonzero": (gaussian(1000, 500), [priors.GaussBernoulli(0.02)]),
    "400 × 800, 1% nonzero": (gaussian(400, 800), [priors.GaussBernoulli(0.01)]),
}


def plant(X, prior, ratio, rng):
    while not (truth := prior.sample(X.shape[1], rng)).any():
        pass
    signal = X @ truth
    return signal + rng.normal(0, signal.std() / np.sqrt(ratio), len(X)), truth


def discoveries(p_values, truth):
    """The share of false discoveries, and the power, at a nominal 10%."""
    found = false_discovery_control(np.nan_to_num(p_values, nan=1)) <= 0.1
    return np.sum(found & (truth == 0)) / max(found.sum(), 1), found[truth != 0].mean()


def judge(model, truth):
    """mse_ over the truth, whether its interval holds that, two coverages, and `discoveries`."""
    error, (low, high) = np.mean((model.coef_ - truth) ** 2), model.conf_int().T
    covered = (low <= truth) & (truth <= high)
    holds = model.mse_interval_[0] <= error <= model.mse_interval_[1]
    coverages = covered.mean(), covered[truth != 0].mean()
    return [model.mse_ / error, holds, *coverages, *discoveries(model.pvalues_, truth)]


def cells(fits):
    ratio, *shares = np.transpose(fits)[:6]
    shares = np.median(abs(ratio - 1)), np.mean(abs(np.log2(ratio)) <= 1), *np.mean(shares, axis=1)
    return [f"{np.median(ratio):.2f}", *(f"{share:.0%}" for share in shares)]


JUDGED = ["mse_ / true", "Off by", "Within × 2", "In interval", "Coverage", "Of nonzero"]
JUDGED += ["False", "Power"]


def planted(sets, args):
    """Every fit must give an estimate, or this fails."""
    pooled = {True: [], False: []}
    for name, (X, _) in sets.items():
        X, rng = X[:, X.std(axis=0) > 0], np.random.default_rng([args.seed, crc32(name.encode())])
        given = sparse.csr_array(X / X.std(axis=0)) if np.mean(X != 0) < 0.01 else scale(X)
        X, fits, peer = scale(X), [], []
        count = args.draws // (4 if X.size > 5e6 else 1)
        for draw, (prior, ratio) in enumerate(islice(cycle(PLANTED), count)):
            y, truth = plant(X, prior, ratio, rng)
            fits.append(judge(sr.ReplicaRegressor().fit(given, y), truth))
            if draw < args.peer_draws and X.shape[1] <= PEER_COLUMNS:
                rival = DesparsifiedLasso(random_state=0)
                rival.fit_importance(X, y)
                peer.append([fits[-1][-1], *discoveries(np.ravel(rival.pvalues_), truth)])
        pooled[name in CALIBRATION] += fits
        ours, false, power = np.mean(peer, axis=0) if peer else [np.nan] * 3
        beside = f"{false:.0%}; {power:.0%} to our {ours:.0%}" if peer else ""
        yield [name, "{:,} × {:,}".format(*X.shape), *cells(fits), beside]
    for is_seen, fits in pooled.items():
        if fits:
            yield ["**Calibration**" if is_seen else "**Held out**", "", *cells(fits), ""]


def invariant(_, args):
    pooled = []
    for name, (draw, laws) in INVARIANT.items():
        rng, fits = np.random.default_rng([args.seed, crc32(name.encode())]), []
        for ratio, prior in islice(cycle(product([8, 40], laws)), args.draws):
            y, truth = plant(X := draw(rng), prior, ratio, rng)
            model = sr.ReplicaRegressor().fit(X, y)
            path = penalties.Lasso(model.l1_ * np.geomspace(10, 0.1, 41))
            others = sr.solve(scale(X), y - y.mean(), path).x / X.std(axis=0)
            rival = LassoCV().fit(scale(X), y).coef_ / X.std(axis=0)
            errors = np.mean((np.vstack([model.coef_, rival, others]) - truth) ** 2, axis=1)
            fits.append([*judge(model, truth), *errors[:2] / errors[2:].min()])
        pooled += fits
        yield [name, *cells(fits), *(f"{x:.3f}" for x in np.mean(fits, axis=0)[-2:])]
    yield ["**All**", *cells(pooled), *(f"{x:.3f}" for x in np.mean(pooled, axis=0)[-2:])]


def responses(sets, args):
    """Random splits that keep a quarter of the rows for the truth, and equal rows together."""
    for name, (X, y) in sets.items():
        rng, fits = np.random.default_rng([args.seed, crc32(name.encode())]), []
        source = np.unique(np.column_stack([X, y]), axis=0, return_inverse=True)[1]
        X = sparse.csr_array(X) if np.mean(X != 0) < 0.01 else X
        for _ in range(int(np.clip(args.draws * 400 / len(y), args.draws / 6, args.draws * 4))):
            is_new = rng.permutation(source.max() + 1)[source] < source.max() / 4
            rows = rng.permutation(np.flatnonzero(~is_new))
            model = sr.ReplicaRegressor().fit(X[rows], y[rows])
            low, high = model.predict_interval(X[is_new], 0.9).T
            error = np.mean((model.predict(X[is_new]) - y[is_new]) ** 2)
            fits.append(
                [model.test_error_, error, np.mean((low <= y[is_new]) & (y[is_new] <= high))]
            )
        estimate, error, coverage = np.mean(fits, axis=0)
        part = "calibration" if name in CALIBRATION else "held out"
        yield [name, part, len(fits), f"{estimate / error:.2f}", f"{coverage:.1%}"]


TABLES = {
    "planted": (planted, ["Design", "Size", *JUDGED, "hidimstat: false; power"]),
    "invariant": (invariant, ["Design", *JUDGED, "Over oracle", "LassoCV over oracle"]),
    "responses": (responses, ["Data", "Part", "Splits", "test_error_ / true", "90% intervals"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--data", nargs="+", default=[], help="real data sets, beside tecator")
    parser.add_argument("--draws", type=int, default=24)
    parser.add_argument("--peer-draws", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers', on collinear designs
    threadpool_limits(1)
    for rows, header in map(TABLES.get, args.tables):
        print_table(header, rows(load(args.data), args))
