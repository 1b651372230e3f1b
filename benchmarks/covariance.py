"""The formula under a covariance: its accuracy, its robustness and its speed.

Usage: python benchmarks/covariance.py [exact] [agreement] [robustness] [speed]
"""

import sys
from collections import Counter
from itertools import product
from time import process_time

import numpy as np
from scipy.linalg import toeplitz
from timing import best_time, print_table

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors
from spectrisk.quantities import NAMES

N, SETTINGS = 200, 1000
SPARSE = priors.GaussBernoulli(0.3, 3)
LABELS = {"loss": losses.Logistic(), "channel": channels.Sign()}
OUTLIERS = channels.NoiseMixture([0.9, 0.1], [0.1, 4])
TASKS = {
    "squared": (losses.Squared(), channels.GaussianNoise(0.1)),
    "Huber": (losses.Huber(0.5), OUTLIERS),
    "absolute": (losses.Absolute(), OUTLIERS),
    "quantile": (losses.Quantile(0.8), OUTLIERS),
    "logistic": (losses.Logistic(), channels.Logistic()),
    "hinge": (losses.Hinge(), channels.Sign(0.05)),
    "Poisson": (losses.Poisson(), channels.Poisson()),
}


def covariances(n):
    """The last two have their eigenvectors at random, so that no penalty is diagonal with them."""
    turn = ensembles.haar(n, n, np.random.default_rng(0))
    spectra = {"power law": 1 / np.arange(1, n + 1), "spiked": 1 + n / 8 * (np.arange(n) < 2)}
    return {"Toeplitz": toeplitz(0.7 ** np.arange(n))} | {
        name: (turn * s) @ turn.T for name, s in spectra.items()
    }


def design(alpha, covariance):
    return ensembles.Correlated(alpha, covariance).with_unit_rows()


def wave(n):
    return priors.Fixed(np.where(np.arange(n) % 4, 0, 2 * np.cos(np.arange(n))))


def exact():
    model = design([0.5, 1, 2, 4], covariances(N)["Toeplitz"]), wave(N), penalties.Ridge(0.1)
    gcm = sr.predict(*model, **LABELS).test_error - [0.319219, 0.237580, 0.165996, 0.112753]
    rows = [("GCMProject's four values, absolute", np.abs(gcm).max())]
    kinds = penalties.Ridge(0.3), penalties.Lasso(0.2), penalties.Power(0.2, 1.5)
    nearly = np.eye(N) + 1e-9 * covariances(N)["Toeplitz"]
    gaps, scores = [], []
    for (loss, channel), penalty in product(TASKS.values(), kinds):
        rest = {"prior": SPARSE, "penalty": penalty, "loss": loss, "channel": channel}
        known = sr.predict(ensembles.Gaussian([0.5, 2]).with_unit_rows(), **rest)
        white = sr.predict(design([0.5, 2], np.eye(N)), **rest)
        names = [name for name in NAMES if hasattr(white, name)]
        gaps += [np.abs(getattr(white, n) / getattr(known, n) - 1).max() for n in names]
        if penalty is kinds[1]:
            p = sr.predict(design([0.5, 2], nearly), **rest)
            scores += [(getattr(p, n) - getattr(known, n)) / getattr(p.stderr, n) for n in names]
    rows.append(("Σ = I against Gaussian rows, relative", max(gaps)))
    rows.append(("The same when sampled, in standard errors: largest", np.abs(scores).max()))
    rows.append(("... and root mean square", np.sqrt(np.mean(np.square(scores)))))
    print_table(["Check", "Gap"], rows)


def excess(p, s, name):
    """The gap over what the agreement rule allows, with both standard errors."""
    theory, stderr = getattr(p, name), np.hypot(getattr(p.stderr, name), getattr(s.stderr, name))
    return abs(getattr(s, name) - theory) / (4 * stderr + 3 / N * theory)


def agreement():
    """The control is the formula for Σ = I."""
    names = "mse", "test_error", "test_loss", "training_loss", "active_fraction"
    kinds = [(2, penalties.Lasso(0.2)), (0.75, penalties.ElasticNet(0.1, 0.1))]

    def rows():
        for (task, (loss, channel)), (name, S) in product(TASKS.items(), covariances(N).items()):
            gaps, ours, control = [], [], []
            for (alpha, penalty), prior in zip(
                kinds, (wave(N), priors.GaussBernoulli(0.3, 1.5)), strict=True
            ):
                rest = {"prior": prior, "penalty": penalty, "loss": loss, "channel": channel}
                s = sr.simulate(design(alpha, S), **rest, draws=100, rng=0)
                p, white = (sr.predict(design(alpha, each), **rest) for each in (S, np.ones(N)))
                gaps += [abs(getattr(s, n) / getattr(p, n) - 1) for n in names]
                ours.append(max(excess(p, s, n) for n in names))
                control.append(max(excess(white, s, n) for n in names))
            yield task, name, 100 * np.median(gaps), max(ours), min(control)

    print_table(["Loss", "Σ", "Median gap, %", "Worst over allowed", "Control"], rows())


def setting(seed):
    rng = np.random.default_rng(seed)

    def decades(low, high):
        return 10 ** rng.uniform(low, high)

    def one_of(*options):
        return options[rng.integers(len(options))]

    n, alpha = int(rng.integers(40, 120)), one_of(1.0, *[decades(-0.7, 1.3)] * 9)
    index, turn = np.arange(n), ensembles.haar(n, n, rng)
    s = one_of(
        (1.0 + index) ** -rng.uniform(0, 3), 1 + decades(0, 2) * (index < 3), 1.0 * (index % 4 > 0)
    )
    S = one_of(s, (turn * s) @ turn.T, toeplitz(rng.uniform(-0.5, 0.95) ** index))
    features = ensembles.RandomFeatures(alpha, decades(-1, 0.5), one_of("tanh", "relu", "sign"))
    strength, weights = decades(-4, 1), rng.uniform(0, 2, n) * (index > 0)
    penalty = one_of(
        *[penalties.Ridge(strength), penalties.Lasso(strength)] * 3,
        *[penalties.ElasticNet(strength, decades(-4, 0))] * 2,
        penalties.Ridge(0),
        penalties.Lasso(strength, weights),
        penalties.NonNegativeElasticNet(strength),
        one_of(penalties.Huber(strength, 0.3), penalties.Box(), penalties.Power(strength, 1.5)),
    )
    prior = one_of(priors.GaussBernoulli(rng.uniform(0.1, 1)), priors.Rademacher(0.4), wave(n))
    loss, channel = one_of(*TASKS.values(), (losses.Squared(), channels.Sign()), LABELS.values())
    if loss.is_squared and not channel.binary:
        channel = channels.GaussianNoise(one_of(0, decades(-4, 1)))
    rows = one_of(*[design(alpha, S)] * 7, features)
    return {"design": rows, "prior": prior, "penalty": penalty, "loss": loss, "channel": channel}


def robustness(seeds=range(SETTINGS)):
    outcomes, times = Counter(), []
    for seed in seeds:
        model, start = setting(seed), process_time()
        try:
            p = sr.predict(**model, draws=8)
            found = [getattr(p, name) for name in NAMES if hasattr(p, name)]
            outcome = "solved" if np.isfinite(found).all() else "not finite"
        except sr.IllPosedError:
            outcome = "ill-posed"
        except (sr.ConvergenceError, ValueError) as error:
            outcome = f"failed: {error}"
        times.append(process_time() - start)
        outcomes[outcome.partition(":")[0]] += 1
        if outcome not in ("solved", "ill-posed") or times[-1] > 5:
            print(seed, *model.values(), outcome, f"{times[-1]:.1f} s", file=sys.stderr)
    print_table(["Outcome", "Settings"], outcomes.items())
    print(f"Seconds: median {np.median(times):.2g}, longest {max(times):.2g}\n")


def speed():
    rows = design(np.geomspace(0.1, 10, 100), toeplitz(0.7 ** np.arange(1000)))
    model = rows, wave(1000), penalties.Ridge(0.1)
    seconds = best_time(lambda: sr.predict(*model, **LABELS))
    print(f"100 logistic points at N = 1,000: {seconds:.3f} s\n")

    def compared(n, alpha, signal):
        prior = wave(n) if signal == "fixed" else SPARSE
        model = design(alpha, toeplitz(0.7 ** np.arange(n))), prior, penalties.Lasso(0.2)
        ours = best_time(lambda: sr.predict(*model, **LABELS), budget=0.5)
        error = sr.predict(*model, **LABELS, draws=256).stderr.test_error * 2  # at 64 draws
        start = process_time()
        s = sr.simulate(*model, **LABELS, draws=200, rng=0)
        theirs = (process_time() - start) * (s.stderr.test_error / error) ** 2
        return n, alpha, signal, error, ours, theirs, theirs / ours

    cases = product([(200, 0.5), (200, 2), (500, 0.5)], ["fixed", "drawn"])
    header = ["N", "α", "Signal", "Standard error", "predict, s", "simulate, s", "Ratio"]
    print_table(header, (compared(*shape, signal) for shape, signal in cases))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["exact", "agreement", "robustness", "speed"]:
        globals()[part]()
