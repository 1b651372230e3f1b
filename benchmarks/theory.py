"""The speed of `predict`, beside the usual method: state evolution with adaptive quadrature."""

from functools import partial

import numpy as np
from scipy.integrate import quad
from scipy.special import expit, roots_hermitenorm
from timing import best_time, print_table

import spectrisk as sr
from spectrisk import channels, ensembles, losses, penalties, priors

RHO, NOISE, POINTS, BASELINE_POINTS = 0.3, 0.01, 250, 5
PRIOR = priors.GaussBernoulli(RHO)
STRENGTHS, ALPHAS = np.geomspace(0.01, 1, POINTS), np.linspace(0.6, 3, POINTS)


class OwnElasticNet(penalties.Penalty):
    """As a user would write it, which takes the generic path."""

    def __init__(self, l1, l2):
        self.l1, self.l2 = l1, l2

    def value(self, x):
        return self.l1 * np.abs(x) + self.l2 * x**2 / 2

    def prox(self, v, step):
        return np.sign(v) * np.maximum(np.abs(v) - step * self.l1, 0) / (1 + step * self.l2)


def usual_method(alpha, l1, l2, steps=100):
    """The error after `steps` of state evolution on a Gaussian design."""
    low, high = (1 - alpha**-0.5) ** 2, (1 + alpha**-0.5) ** 2

    def average(g, *args):
        def weighted(x):
            return g(x, *args) * alpha * np.sqrt((x - low) * (high - x)) / (2 * np.pi * x)

        return quad(weighted, low, high)[0] + max(0, 1 - alpha) * g(0, *args)

    def active_density(r, variance, tau):
        return 2 * np.exp(-(r**2) / (2 * (variance + tau))) / np.sqrt(2 * np.pi * (variance + tau))

    def gain_in_error(r, variance, tau, A1):
        x = (A1 * r - l1) / (A1 + l2)
        return x * (x - 2 * r * variance / (variance + tau)) * active_density(r, variance, tau)

    A2, tau2 = 1.0, RHO
    for _ in range(steps):
        V = average(lambda x, A2: 1 / (x + A2), A2)
        error = average(lambda x, A2, t: (NOISE * x + t * A2**2) / (x + A2) ** 2, A2, tau2)
        A1, tau = 1 / V - A2, (error - (A2 * V) ** 2 * tau2) / (1 - A2 * V) ** 2
        slope, mse = 0.0, RHO
        for weight, variance in [(1 - RHO, 0), (RHO, 1)]:
            active = quad(active_density, l1 / A1, np.inf, (variance, tau))[0]
            slope += weight * active * A1 / (A1 + l2)
            mse += weight * quad(gain_in_error, l1 / A1, np.inf, (variance, tau, A1))[0]
        A2, tau2 = A1 / slope - A1, (mse - slope**2 * tau) / (1 - slope) ** 2
    return mse


def against_the_usual_method():
    for name, alpha, l1 in [
        ("λ₁, α = 2", 2.0, STRENGTHS),
        ("λ₁, α = 0.7", 0.7, STRENGTHS),
        ("α", ALPHAS, 0.05),
    ]:

        def ours(alpha=alpha, l1=l1):
            return sr.predict(
                ensembles.Gaussian(alpha), PRIOR, penalties.ElasticNet(l1, 0.01), NOISE
            )

        sample = np.linspace(0, POINTS - 1, BASELINE_POINTS).astype(int)
        points = np.transpose(np.broadcast_arrays(alpha, l1))[sample].tolist()

        def theirs(points=points):
            return [usual_method(*point, 0.01) for point in points]

        fast, slow = best_time(ours), best_time(theirs) * POINTS / BASELINE_POINTS
        difference = np.abs(theirs() / ours().mse[sample] - 1).max()
        yield name, 1e3 * fast, slow, slow / fast, f"{difference:.0e}"


def damped_iteration(alpha, power, l2, nodes=60):
    """The overlap of ridge logistic regression on logistic labels, from the six usual equations."""
    spectrum, powers = ensembles.Gaussian(alpha).spectrum(), np.array([power, power / alpha])
    u, w = roots_hermitenorm(nodes)
    y, z0, xi = np.meshgrid([-1, 1], u * powers[1] ** 0.5, u, indexing="ij")
    mass = expit(y * z0) * np.outer(w, w) / (2 * np.pi)

    def across(triples, chi, m, q):
        return np.array([1 / chi, m / (powers * chi), (q - m**2 / powers) / chi**2]) - triples

    triples, change = np.ones((3, 2)), 1
    while change > 1e-9:
        (Qx, Qz), (mx, mz), (cx, cz) = triples
        z = v = (mz * z0 + cz**0.5 * xi) / Qz
        for _ in range(12):
            p = expit(-y * z)
            z = z - (Qz * (z - v) - y * p) / (Qz + p * (1 - p))
        chi = np.array([1 / (Qx + l2), np.sum(mass / (Qz + p * (1 - p)))])
        m = np.array([mx * power * chi[0], np.sum(mass * z * z0)])
        q = np.array([(mx**2 * power + cx) * chi[0] ** 2, np.sum(mass * z**2)])
        carried, values = across(triples, chi, m, q), np.append(spectrum.values, 0)
        D, G, W = carried @ [np.ones_like(values), values]
        shares = np.append(spectrum.rank * spectrum.weights, 1 - spectrum.rank)
        mean = np.array([shares, shares * values / alpha])
        moments = mean @ (1 / D), power * mean @ (G / D), mean @ ((W + power * G**2) / D**2)
        update = across(carried, *moments)
        triples, change = (triples + update) / 2, np.abs(update / triples - 1).max()
    return m[0]


def logistic_curve():
    l2, prior = np.geomspace(0.03, 10, POINTS), priors.GaussBernoulli(RHO, 4)
    options = {"loss": losses.Logistic(), "channel": channels.Logistic()}
    sample = np.linspace(0, POINTS - 1, BASELINE_POINTS).astype(int)

    def ours():
        return sr.predict(ensembles.Gaussian(2), prior, penalties.Ridge(l2), **options).overlap

    def theirs():
        return [damped_iteration(2, prior.second_moment, strength) for strength in l2[sample]]

    fast, slow = best_time(ours), best_time(theirs) * POINTS / BASELINE_POINTS
    difference = np.abs(theirs() / ours()[sample] - 1).max()
    return "λ₂, logistic regression", 1e3 * fast, slow, slow / fast, f"{difference:.0e}"


def other_curves():
    gaussian, lasso = ensembles.Gaussian(0.7), penalties.Lasso(STRENGTHS)
    laplace, own = priors.BernoulliLaplace(RHO), OwnElasticNet(STRENGTHS, 0.01)
    rng = np.random.default_rng(0)
    cases = {
        "one point": (gaussian, PRIOR, penalties.Lasso(0.1)),
        "α, uniform, λ₁ = 1e-4": (ensembles.UniformSingular(ALPHAS), PRIOR, penalties.Lasso(1e-4)),
        "α, product of Gaussians": (ensembles.GaussianProduct(ALPHAS), PRIOR, penalties.Lasso(0.1)),
        "λ₁, Laplace prior": (gaussian, laplace, lasso),
        "λ₁, a sample of 1e5 values": (
            gaussian,
            priors.Empirical(laplace.sample(10**5, rng)),
            lasso,
        ),
        "λ₁, a user's penalty": (gaussian, PRIOR, own),
        "λ₁, a user's penalty, Laplace prior": (gaussian, laplace, own),
        "strength, p = 1.5": (gaussian, PRIOR, penalties.Power(STRENGTHS, 1.5)),
    }
    for count in (10**4, 10**5, 10**6):
        design = ensembles.Empirical(0.7, rng.uniform(0.1, 2, count))
        cases[f"λ₁, {count:,} singular values"] = design, PRIOR, lasso
    for name, model in cases.items():
        yield name, 1e3 * best_time(lambda model=model: sr.predict(*model, NOISE))
    outliers = channels.NoiseMixture([0.9, 0.1], [0.1, 25])
    for loss, channel in [
        (losses.Logistic(), channels.Logistic()),
        (losses.Hinge(), channels.Sign(0.05)),
        (losses.Absolute(), outliers),
    ]:
        model = ensembles.Gaussian(ALPHAS), PRIOR, penalties.ElasticNet(0.1, 0.01)
        call = partial(sr.predict, *model, loss=loss, channel=channel)
        yield f"α, {loss.kind} loss", 1e3 * best_time(call)
    steps = np.linspace(0.01, 1, 100)
    grid = ensembles.Gaussian(steps), priors.GaussBernoulli(steps[:, None])
    for l1, noise in (0.05, NOISE), (1e-6, 0):
        call = partial(sr.predict, *grid, penalties.Lasso(l1), noise)
        yield f"100 × 100 in α and ρ, λ₁ = {l1:g}, Δ = {noise:g}", 1e3 * best_time(call, budget=2)
    call = partial(sr.optimize, grid[0], PRIOR, penalties.Lasso(1), NOISE)
    yield "`optimize` over l1 at 100 values of α", 1e3 * best_time(call)
    for over in (["l1"], ["l1", "l2"]):
        arguments = gaussian, PRIOR, penalties.ElasticNet(), NOISE, over
        seconds = best_time(lambda arguments=arguments: sr.optimize(*arguments))
        yield f"`optimize` over {' and '.join(over)}", 1e3 * seconds


def message_passing():
    rng, lasso, design = np.random.default_rng(0), penalties.Lasso(0.05), ensembles.Gaussian(0.7)
    for n in (100, 2000):
        F = design.sample(n, rng)
        y = F @ PRIOR.sample(n, rng) + rng.normal(scale=NOISE**0.5, size=len(F))
        yield f"`vamp.run`, N = {n:,}", 1e3 * best_time(lambda F=F, y=y: sr.vamp.run(F, y, lasso).x)
    seconds = best_time(lambda: sr.vamp.state_evolution(design, PRIOR, lasso, NOISE))
    yield "`vamp.state_evolution`, 20 iterations", 1e3 * seconds


if __name__ == "__main__":
    header = ["250 points in", "spectrisk, ms", "usual method, s", "speed-up", "difference"]
    print_table(header, [*against_the_usual_method(), logistic_curve()])
    print_table(["Call, or curve in", "ms"], [*other_curves(), *message_passing()])
