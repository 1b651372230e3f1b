"""Solve 3,000 random settings with the other losses, and check each outcome by other means."""

import sys
from collections import Counter

import numpy as np
from scipy import optimize, special
from timing import print_table

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors


def setting(rng):
    def log_uniform(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    def sometimes(low, high):
        return log_uniform(low, high) * (rng.random() < 0.7)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    alpha, rho = log_uniform(0.05, 30) if rng.random() < 0.95 else 1.0, log_uniform(0.02, 1)
    design = pick(
        ensembles.Gaussian(alpha),
        ensembles.Orthogonal(alpha),
        ensembles.UniformSingular(alpha),
        ensembles.GaussianProduct(alpha),
        ensembles.Geometric(alpha, log_uniform(1, 1e4)),
    )
    prior = pick(
        priors.GaussBernoulli(rho, log_uniform(0.1, 100)),
        priors.Rademacher(rho),
        priors.BernoulliLaplace(rho),
    )
    penalty = pick(
        *[penalties.ElasticNet(sometimes(1e-4, 10), sometimes(1e-4, 10))] * 6,
        penalties.NonNegativeElasticNet(log_uniform(1e-4, 10), sometimes(1e-4, 10)),
        penalties.Huber(log_uniform(1e-3, 10), log_uniform(0.01, 3)),
        penalties.Power(log_uniform(1e-3, 10), rng.uniform(1, 3)),
        penalties.Box(-log_uniform(0.1, 3), log_uniform(0.1, 3)),
    )
    robust = losses.Huber(log_uniform(0.03, 10)), losses.Absolute()
    loss = pick(*[losses.Logistic(), losses.Hinge()] * 4, *robust * 3, losses.Squared())
    if loss.binary or loss.is_squared or rng.random() < 0.1:
        channel = pick(channels.Sign(sometimes(1e-3, 0.5)), channels.Logistic())
    else:
        share, least = log_uniform(0.01, 0.5), log_uniform(1e-6, 3) * (rng.random() < 0.9)
        outliers = channels.NoiseMixture([1 - share, share], [least, log_uniform(3, 1e3)])
        channel = pick(channels.GaussianNoise(least), outliers)
    return (design, prior, penalty), {"loss": loss, "channel": channel}


def separable_below(design, prior, channel):
    """Candès and Sur's boundary on α, for a Gaussian design: 1/min over t of 𝔼(Z − tyz₀)₊²."""
    u = np.linspace(-9, 9, 4000)
    weights, variances = channel.noise()
    z = u * np.sqrt(prior.second_moment / design.alpha)
    with np.errstate(divide="ignore"):
        mass = special.ndtr(z[:, None] / np.sqrt(variances)) @ weights * np.exp(-(u**2) / 2)

    def distance(t):
        a = -t * u
        inside = (1 + a**2) * special.ndtr(a) + a * np.exp(-(a**2) / 2) / np.sqrt(2 * np.pi)
        return mass @ inside / mass.sum()

    return 1 / optimize.minimize_scalar(distance, bounds=(0, 1e3)).fun


def expectation(design, prior, penalty, loss, channel):
    """Whether the setting is ill-posed, or None where no simple rule says."""
    if isinstance(penalty, penalties.Box):
        return None
    if penalty.as_elastic_net() is None or any(penalty.as_elastic_net()[:2]):
        return False
    if design.spectrum().reaches_zero:
        return True
    if not loss.binary:
        return False
    if isinstance(design, ensembles.Gaussian):
        return design.alpha < separable_below(design, prior, channel)
    return True if design.alpha < 2 else None


def is_loose(design, prior, penalty, loss, channel, n=500):
    """Whether one drawn problem has a loss of 0, or all margins positive, within the box."""
    rng = np.random.default_rng(0)
    F = design.sample(n, rng)
    y = channel.sample(F @ prior.sample(n, rng), rng)
    bounds = (penalty.low, penalty.high) if isinstance(penalty, penalties.Box) else (None, None)
    if np.linalg.matrix_rank(F) < n and not loss.binary:  # then is the best fit inside the box?
        y = F @ np.linalg.lstsq(F, y)[0]
    rows = (
        {"A_ub": -y[:, None] * F, "b_ub": -np.ones(len(y))}
        if loss.binary
        else {"A_eq": F, "b_eq": y}
    )
    return optimize.linprog(np.zeros(n), bounds=bounds, **rows).success


if __name__ == "__main__":
    outcomes, worst = Counter(), 0.0
    for index in range(3000):
        model, options = setting(np.random.default_rng(index))
        expected = expectation(*model, **options)
        try:
            worst = max(worst, sr.predict(*model, **options).residual)
            outcome = "wrongly answered" if expected else "solved"
        except sr.IllPosedError:
            confirmed = is_loose(*model, **options) if expected is None else expected
            outcome = (
                "refused, and confirmed" if confirmed else "wrongly refused, or too close to tell"
            )
        except sr.ConvergenceError:
            outcome = "failed"
        if outcome.startswith(("wrongly", "failed")):
            print(index, outcome, model, options, file=sys.stderr)
        outcomes[outcome] += 1
    print_table(["Outcome", "Settings"], outcomes.items())
    print(f"The largest relative residual is {worst:.1e}.")
