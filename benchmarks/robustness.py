"""Solve 10,000 random settings, and check each root apart from the code that found it."""

from collections import Counter

import numpy as np
from timing import print_table

import spectrisk as sr
from spectrisk import ensembles, penalties, priors
from spectrisk.paper.studies.sweep.formula import slides_residual


def settings(count, rng):
    def log_uniform(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    for _ in range(count):
        alpha = log_uniform(0.02, 50) if rng.random() < 0.95 else 1.0
        designs = [
            ensembles.Gaussian,
            ensembles.Orthogonal,
            ensembles.UniformSingular,
            ensembles.GaussianProduct,
        ]
        designs.append(lambda alpha: ensembles.Geometric(alpha, log_uniform(1, 1e6)))
        family = rng.choice([priors.GaussBernoulli, priors.Rademacher, priors.BernoulliLaplace])
        l1, l2 = (log_uniform(1e-6, 10) * (rng.random() < 0.75) for _ in range(2))
        noise = log_uniform(1e-8, 10) * (rng.random() < 0.95)
        yield (
            rng.choice(designs)(alpha),
            family(log_uniform(0.005, 1)),
            penalties.ElasticNet(l1, l2),
            noise,
        )


if __name__ == "__main__":
    outcomes, worst = Counter(), np.zeros(3)
    for design, prior, penalty, noise in settings(10_000, np.random.default_rng(0)):
        spectrum = design.spectrum()
        try:
            p = sr.predict(design, prior, penalty, noise)
        except sr.IllPosedError:
            unheld = spectrum.reaches_zero and penalty.l1 == penalty.l2 == 0
            outcomes[
                "refused: no penalty, and a spectrum that reaches 0"
                if unheld
                else "wrongly refused"
            ] += 1
        except sr.ConvergenceError:
            outcomes["failed"] += 1
        else:
            outcomes["solved"] += 1
            first = abs(p.active_fraction - p.V * (p.A1 + penalty.l2))
            worst = np.maximum(worst, [p.residual, first, slides_residual(spectrum, p, noise)])
    print_table(["Outcome", "Settings"], outcomes.items())
    names = ["relative residual", "error of V(A₁ + λ₂) = P(x̂ ≠ 0)", "residual of the slides' form"]
    print_table(["Largest", "Value"], zip(names, (f"{value:.1e}" for value in worst), strict=True))
