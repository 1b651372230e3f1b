"""Bayes-VAMP's error, reach and cost; the LASSO on a transform; and deblurring.

python benchmarks/message_passing.py [more.csv more.npz ...]
"""

import sys
import tracemalloc
from collections import Counter
from contextlib import redirect_stdout
from itertools import product
from time import process_time

import numpy as np
from datasets import load
from scipy.sparse.linalg import LinearOperator
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import spectrisk as sr
from spectrisk import channels, ensembles, priors, spectral, transforms
from spectrisk.vamp.iteration import Decomposed

REFUSALS = sr.ConvergenceError, sr.IllPosedError
PRIORS = {
    "Gauss-Bernoulli": priors.GaussBernoulli,
    "Bernoulli-Laplace": priors.BernoulliLaplace,
    "Rademacher": priors.Rademacher,
}


def geometric(condition_number, count):
    s = np.geomspace(1, 1 / condition_number, count)
    return s / np.sqrt(np.mean(s**2))


def conditioned(alpha, condition_number, n, rng):
    """A transform with geometric singular values of mean square 1, and its ensemble."""
    rows = round(alpha * n)
    s = geometric(condition_number, min(rows, n))
    U, V = (ensembles.SubsampledDCT(size / len(s)).operator(len(s), rng) for size in (rows, n))
    return transforms.Transform(U, s, V), ensembles.Empirical(rows / n, s)


def planted(F, prior, noise, rng):
    x0 = prior.sample(F.shape[1], rng)
    return x0, channels.GaussianNoise(noise).sample(F @ x0, rng)


def error(found, x0):
    return np.mean((found.x - x0) ** 2)


def accuracy(n=2**14, draws=30):
    def rows():
        for name, rho, alpha, condition_number, noise in [
            ("Gauss-Bernoulli", 0.15, 0.4, 1, 1e-4),
            ("Gauss-Bernoulli", 0.3, 0.8, 1, 0.1),
            ("Gauss-Bernoulli", 0.1, 0.6, 1e4, 1e-5),
            ("Gauss-Bernoulli", 0.5, 2, 10, 0.1),
            ("Bernoulli-Laplace", 0.2, 0.6, 1, 1e-3),
            ("Bernoulli-Laplace", 0.2, 0.8, 100, 1e-3),
            ("Rademacher", 1, 0.9, 1, 0.15),
            ("Rademacher", 0.3, 0.7, 30, 0.01),
        ]:
            prior, runs = PRIORS[name](rho), []
            for rng in map(np.random.default_rng, range(draws)):
                F, design = conditioned(alpha, condition_number, n, rng)
                x0, y = planted(F, prior, noise, rng)
                found = sr.vamp.bayes(F, y)
                runs.append((error(found, x0), found.mse, found.iterations))
            errors, reported, iterations = np.transpose(runs)
            limit = sr.bayes_optimal(design, prior, noise).vamp_mse
            model = f"{name}, ρ = {rho}", alpha, f"{condition_number:g}", f"{noise:g}"
            ratios = errors.mean() / limit, reported.mean() / errors.mean()
            yield *model, *ratios, np.std(reported / errors), iterations.mean()

    model = "Prior", "α", "Condition number", "Δ"
    print_table([*model, "Error/limit", "Reported/error", "Its deviation", "Iterations"], rows())


def reach(runs=500):
    """Seeded settings on rotated matrices, on either side of the thresholds."""
    counts = {given: Counter() for given in ("Nothing", "The prior and the noise")}
    for seed in range(1000, 1000 + runs):  # the damping's constants were set on lower seeds
        rng = np.random.default_rng(seed)
        prior = list(PRIORS.values())[seed % 3](rng.uniform(0.05, 0.4))
        alpha, condition_number, noise = 10 ** rng.uniform([-0.5, 0, -6], [0.3, 4, -2])
        F = ensembles.Geometric(alpha, condition_number).with_unit_rows().sample(512, rng)
        x0, y = planted(F, prior, noise, rng)
        for count, given in zip(counts.values(), [(), (prior, noise)], strict=True):
            try:
                found = sr.vamp.bayes(F, y, *given)
            except REFUSALS as refusal:
                count[type(refusal)] += 1
            else:
                floor = 1e-3 * noise  # below which a discrete signal is recovered
                count["answers"] += 1
                count["close"] += 0.5 < (found.mse + floor) / (error(found, x0) + floor) < 2
    print_table(
        ["Given", "Answers", "Within a factor of 2", "Unconverged", "Refused"],
        (
            [name, *(c[key] for key in ("answers", "close", *REFUSALS))]
            for name, c in counts.items()
        ),
    )


def scaling():
    def rows():
        for n in 2**16, 2**18, 2**20:
            rng, spent = np.random.default_rng(0), [0.0]
            F = ensembles.SubsampledDCT(0.4).operator(n, rng)
            _, y = planted(F, priors.GaussBernoulli(0.15), 1e-4, rng)

            def timed(product, spent=spent):
                def call(x):
                    start, result = process_time(), product(x)
                    spent[0] += process_time() - start
                    return result

                return call

            V = LinearOperator(F.V.shape, timed(F.V.matvec), timed(F.V.rmatvec), dtype=float)
            F = transforms.Transform(F.U, 1, V)
            times = []
            for _ in range(3):
                spent[0] = 0.0
                times.append((best_time(lambda F=F, y=y: sr.vamp.bayes(F, y), repeats=1), spent[0]))
            seconds, inside = min(times)
            tracemalloc.start()
            found = sr.vamp.bayes(F, y)
            vectors = tracemalloc.get_traced_memory()[1] / (8 * n)
            tracemalloc.stop()
            each = 1e9 * seconds / (n * np.log2(n))
            yield f"{n:,}", found.iterations, seconds, seconds / inside, each, vectors

    print_table(["N", "Iterations", "s", "Over its transforms", "ns/(N log₂N)", "Vectors"], rows())


def lasso(n=2**16, gap=1e-6):
    """Each solver stops at about its first iteration within `gap` of the least objective."""
    import pylops
    import spgl1

    def rows():
        for alpha, condition_number, l1 in (0.4, 1, 0.05), (0.4, 1, 0.005), (0.6, 100, 0.005):
            rng = np.random.default_rng(0)
            dct = ensembles.SubsampledDCT(alpha).operator(n, rng)
            F = transforms.Transform(dct.U, geometric(condition_number, len(dct.s)), dct.V)
            _, y = planted(F, priors.GaussBernoulli(0.1), 1e-4, rng)
            with redirect_stdout(None):  # spgl1 prints
                times = race(F, y, l1)
            yield alpha, condition_number, l1, *times

    def race(F, y, l1):
        def objective(x):
            return np.sum((y - F @ x) ** 2) / 2 + l1 * np.abs(x).sum()

        best, operator = sr.vamp.run(F, y, sr.penalties.Lasso(l1)).x, pylops.aslinearoperator(F)
        step, radius, goal = F.s.max() ** -2, np.abs(best).sum(), objective(best) * (1 + gap)
        fista = pylops.optimization.sparsity.fista
        solvers = (
            lambda k: sr.vamp.run(F, y, sr.penalties.Lasso(l1), max_iterations=k).last_iterate,
            lambda k: fista(operator, y, niter=k, eps=2 * l1, alpha=step, tol=0)[0],
            # It is told the minimizer's ℓ₁ norm, which spares it its search for that.
            lambda k: spgl1.spg_lasso(F, y, radius, iter_lim=k, opt_tol=1e-14)[0],
        )
        times = []
        for solver in solvers:
            k = 8
            while objective(solver(k)) > goal:
                k += 1 + k // 30 + k // 100 * 20
            times.append(best_time(lambda solver=solver, k=k: solver(k), budget=2))
        return *times, min(times[1:]) / times[0]

    header = "α", "Condition number", "λ₁", "`vamp.run`, s", "FISTA", "spgl1", "Speed-up"
    print_table(header, rows())


def deblurring():
    from matplotlib import cbook, image
    from skimage.restoration import unsupervised_wiener

    with cbook.get_sample_data("grace_hopper.jpg") as file:
        sharp = image.imread(file)[:512].mean(axis=2) / 255

    def deblurred(kernel, y, filter):
        F = transforms.Convolution(kernel, sharp.shape)
        path = spectral.Path(spectral.decompose(F, y), filter)
        noise = spectral.residual_noise(path.projection)
        return path.estimate(spectral.lepskii(path, noise))[0], path, noise

    def rows():
        bell = np.exp(-(np.arange(-8, 9) ** 2) / 8)
        kernels = {"Gaussian, σ = 2": np.outer(bell, bell), "9 × 9 box": np.ones((9, 9))}
        for (name, kernel), deviation in product(kernels.items(), (0.002, 0.02)):
            yield name, deviation, *compared(kernel / kernel.sum(), deviation)

    def compared(kernel, deviation):
        rng, x0 = np.random.default_rng(0), sharp.ravel()
        y = rng.normal(transforms.Convolution(kernel, sharp.shape) @ x0, deviation)

        def wiener():
            return unsupervised_wiener(y.reshape(sharp.shape), kernel, clip=False, rng=0)[0].ravel()

        for filter in "landweber", "tikhonov":
            x, path, noise = deblurred(kernel, y, filter)
            oracle = min(np.mean((path.estimate(k)[0] - x0) ** 2) for k in range(len(path)))
            yield from (np.mean((x - x0) ** 2) * 1e3, np.mean((x - x0) ** 2) / oracle)
        yield from (noise / deviation**2, best_time(lambda: deblurred(kernel, y, "landweber")))
        yield from (np.mean((wiener() - x0) ** 2) * 1e3, best_time(wiener))

    errors = "Landweber, error × 1,000", "Over oracle", "Tikhonov", "Over oracle"
    print_table(["Blur", "σ", *errors, "σ̂²/σ²", "s", "`unsupervised_wiener`", "s"], rows())


def real_designs(files, draws=2):
    def rows():
        for name, (X, _) in load(files).items():
            X, count = X[:, X.std(axis=0) > 0], Counter()
            standard = (X - X.mean(axis=0)) / X.std(axis=0)
            # Each is decomposed once.
            for F, rho, seed in product(map(Decomposed, (X, standard)), (0.02, 0.2), range(draws)):
                rng, prior = np.random.default_rng(seed), priors.GaussBernoulli(rho)
                noise = 0.01 * rho * np.sum(F.s**2) / len(X)
                x0, y = planted(F, prior, noise, rng)
                for given in (), (prior, noise):
                    try:
                        found = sr.vamp.bayes(F, y, *given)
                        count["close" if 0.5 < found.mse / error(found, x0) < 2 else "wrong"] += 1
                    except REFUSALS as refusal:
                        count[type(refusal)] += 1
            yield name, *(count[key] for key in ("close", "wrong", *REFUSALS))

    print_table(["Design", "Within a factor of 2", "Outside", "Unconverged", "Refused"], rows())


if __name__ == "__main__":
    with threadpool_limits(1):
        accuracy()
        reach()
        real_designs(sys.argv[1:])
        scaling()
        lasso()
        deblurring()
