"""The CPU time of every public function and command, on a small input and a large one.

python benchmarks/interfaces.py [commands] [theory] [solving] [spectral] [estimators]

A peer is timed beside each call that has one. Only `solve` is matched with it for accuracy.
"""

import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import glmnet
import numpy as np
import pandas as pd
import problems
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from solvers import PEERS, race, scikit_learn
from theory import NOISE, PRIOR, usual_method
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import spectrisk as sr
from spectrisk import ensembles, spectral, vamp
from spectrisk.penalties import ElasticNet, Lasso

SMALL, WIDE, TALL = (90, 30), (600, 2500), (20_000, 200)
LASSO, DESIGN = Lasso(0.07), ensembles.Gaussian(0.8)
METHODS = "predict_interval", "predict_proba", "summary", "plot"
PEER_FIT = """import joblib, pandas, sklearn.linear_model as linear
X = pandas.read_csv("table.csv"); y = X.pop("y"); joblib.dump(linear.LassoCV().fit(X, y), "peer")"""
PEER_APPLY = """import joblib, pandas
X = pandas.read_csv("table.csv").drop(columns="y")
print(pandas.Series(joblib.load("peer").predict(X)).to_csv())"""


def data(shape):
    """Neighbouring columns have a correlation of 0.4, and a tenth of y's variance is noise."""
    rng, count = np.random.default_rng(7), min(shape) // 6
    X = lfilter([1], [1, -0.4], rng.standard_normal(shape))
    signal = X[:, rng.choice(shape[1], count, replace=False)] @ rng.standard_normal(count)
    return X, signal + rng.normal(0, signal.std() / 3, len(X)), "{:,} × {:,}".format(*shape)


def row(name, size, call, peer_name="", peer=None):
    """The two take turns, twice: a busy machine slows both alike, and compiling does not count."""
    turns = [[best_time(each, 0.05) for each in (call, peer) if each] for _ in range(2)]
    return cells(name, size, peer_name, *np.min(turns, axis=0))


def cells(name, size, peer_name, ours, theirs=None):
    beside = (peer_name, 1e3 * theirs, theirs / ours) if theirs else ("", "", "")
    return f"`{name}`", size, 1e3 * ours, *beside


def commands():
    command = Path(sys.executable).with_name("spectrisk")
    with TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)

        def timed(words, size="", peer_name="", script=None):
            peer = script and partial(run, [sys.executable, "-c", script])
            ours = partial(run, [command, *words.split()])
            return row(" ".join(["spectrisk", *words.split()[:1]]), size, ours, peer_name, peer)

        yield timed("--help")
        yield timed("predict --help", "its `--help`")
        yield timed("predict", "19 points", "its imports", "import pandas, scipy.special")
        grid = "--sweep alpha 0.1 2 --sweep prior.rho 0.01 0.9 --points 60 --penalty lasso l1=0.07"
        yield timed(f"predict {grid}", "60 × 60 points")
        for X, y, size in map(data, (SMALL, TALL)):
            table = pd.DataFrame(X).add_prefix("x").assign(y=y)
            table.to_csv(Path(folder, "table.csv"), index=False, float_format="%.5g")
            yield timed("fit table.csv --target y --save m.json", size, "LassoCV script", PEER_FIT)
            yield timed("apply m.json table.csv", size, "joblib script", PEER_APPLY)


def theory():
    steps = np.linspace(0.015, 0.985, 100)
    grid = ensembles.Gaussian(steps), sr.priors.GaussBernoulli(steps[:, None])
    curve, usual = ensembles.Gaussian(3 * steps), partial(usual_method, 0.8, LASSO.l1, 0)
    predict = partial(sr.predict, DESIGN, PRIOR, LASSO, NOISE)
    yield row("predict", "1 point", predict, "iterated `quad`", usual)
    yield row("predict", "100 × 100", partial(sr.predict, *grid, LASSO, NOISE))
    yield row("predict", "100 × 100, noiseless", partial(sr.predict, *grid, Lasso(1e-6), 0))
    logistic = {"loss": sr.losses.Logistic(), "channel": sr.channels.Logistic()}
    yield row("predict", "100, logistic", partial(sr.predict, curve, PRIOR, LASSO, **logistic))
    for design, size in (DESIGN, "1 point"), (curve, "100 points"):
        yield row("optimize", size, partial(sr.optimize, design, PRIOR, LASSO, NOISE))
    yield row("bayes_optimal", "1 point", partial(sr.bayes_optimal, DESIGN, PRIOR, NOISE))
    yield row("bayes_optimal", "100 × 100", partial(sr.bayes_optimal, *grid, NOISE))
    yield row("bayes_optimal", "100 × 100, noiseless", partial(sr.bayes_optimal, *grid, 0))
    evolve = partial(vamp.state_evolution, DESIGN, PRIOR, LASSO, NOISE, 100)
    yield row("vamp.state_evolution", "100 steps", evolve, "iterated `quad`", usual)


def solving():
    def loop(N, draws):
        rng = np.random.default_rng(0)
        for _ in range(draws):
            F = np.asfortranarray(DESIGN.sample(N, rng))
            y = F @ PRIOR.sample(N, rng) + rng.normal(0, NOISE**0.5, len(F))
            scikit_learn(gram=False)(F, y, np.array([LASSO.l1]), 0, 1e-8)

    for N, draws in (70, 100), (900, 4):
        simulate = partial(sr.simulate, DESIGN, PRIOR, LASSO, NOISE, n_features=N, draws=draws)
        peer = "scikit-learn", partial(loop, N, draws)
        yield row("simulate", f"{draws} draws, N = {N}", partial(simulate, rng=0), *peer)
    peers = {name: run for name, run in PEERS.items() if name != "skglm"}  # it is slow to compile
    for X, y, size in map(data, (SMALL, WIDE, TALL)):
        problem = problems.relative((X, y), 0.02, 20)
        ours, theirs, winner = race(problem, peers)
        yield cells("solve", f"{size}, 20 λ₁", winner or "none within 15×", ours, theirs)
        net = ElasticNet(problem.l1[-1], len(X) / 10)
        yield row("vamp.run", size, lambda X=X, y=y, net=net: vamp.run(X, y, net, damping=0.3).x)
        frozen = partial(vamp.oracle, X, y, net, len(X), len(X), tolerance=0, max_iterations=50)
        yield row("vamp.oracle", f"{size}, 50 steps", frozen)


def spectral_():
    for X, y, size in map(data, (SMALL, WIDE, TALL)):
        svd = "NumPy's SVD", partial(np.linalg.svd, X, full_matrices=False)
        yield row("spectral.decompose", size, partial(spectral.decompose, X, y), *svd)
        path = spectral.Path(found := spectral.decompose(X, y))
        yield row("spectral.Path", size, lambda found=found: spectral.Path(found).coefs)
        rng = np.random.default_rng(0)
        yield row("spectral.split_noise", size, partial(spectral.split_noise, found, rng))
        for rule in "lepskii", "leave-one-out", "k-fold":
            choose = partial(spectral.choose, rule, path, found, y.var() / 10, 0)
            yield row("spectral.choose", f"{size}, {rule}", choose)


def estimators():
    ridge, folds = RidgeCV(np.geomspace(0.1, 1e5, 25)), {"n_splits": 5, "random_state": 0}
    for X, y, size in map(data, (SMALL, WIDE, TALL)):
        for ours, target, peer_name, peer in [
            (sr.ReplicaRegressor, y, "glmnet", glmnet.ElasticNet(**folds)),
            (sr.ReplicaClassifier, y > 0, "glmnet", glmnet.LogitNet(**folds)),
            (sr.LepskiiRegressor, y, "RidgeCV", ridge),
        ]:
            name, model = ours.__name__, ours()
            bare, whole, rival = (
                partial(m.fit, X, target) for m in (ours(assess=False), model, peer)
            )
            yield row(f"{name}.fit", f"{size}, not assessed", bare, peer_name, rival)
            yield row(f"{name}.fit", size, whole)
            if X.shape == TALL:
                calls = partial(model.predict, X), peer_name, partial(peer.predict, X)
                yield row(f"{name}.predict", size, *calls)
                for method in filter(partial(hasattr, model), METHODS):
                    arguments = [X] * method.startswith("predict")
                    yield row(f"{name}.{method}", size, partial(getattr(model, method), *arguments))
        yield row(
            "forecast", size, partial(sr.forecast, X, y), "one RidgeCV", partial(ridge.fit, X, y)
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers'
    threadpool_limits(1)
    groups = {f.__name__.strip("_"): f for f in (commands, theory, solving, spectral_, estimators)}
    rows = (each for name in sys.argv[1:] or groups for each in groups[name]())
    print_table(["Call", "Input", "ms", "Peer", "Its ms", "Speed-up"], rows)
