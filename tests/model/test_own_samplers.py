"""A part that redefines how it is drawn is simulated as it is drawn, and has no formula."""

import numpy as np
import pytest
from scipy import stats

import spectrisk as sr
from spectrisk import channels, ensembles, penalties, priors


class Saturating(channels.GaussianNoise):
    def sample(self, z, rng):
        return super().sample(np.tanh(z), rng)


class Louder(priors.GaussBernoulli):
    def sample(self, size, rng):
        return 2 * super().sample(size, rng)


class Doubled(ensembles.Orthogonal):
    def sample(self, n_features, rng):
        return 2 * super().sample(n_features, rng)


class Stretched(ensembles.Orthogonal):
    def draw_singular_values(self, count, rng):
        return np.full(count, 2.0)


RIDGE, NOISE = penalties.Ridge(1), channels.GaussianNoise(0.01)
PLAIN = {"design": ensembles.Orthogonal(1), "prior": priors.GaussBernoulli(1)}


@pytest.mark.parametrize(
    "own",
    [
        {"channel": Saturating(0.01)},
        {"channel": Saturating(0.01), "design": ensembles.Correlated(2, [1, 2])},
        {"prior": Louder(1)},
        {"design": Doubled(1)},
        {"design": Doubled(1).with_unit_rows()},
        {"design": Stretched(1)},
    ],
)
def test_the_formula_refuses_it_by_name(own):
    model = PLAIN | {"channel": NOISE} | own
    cause = "law of (Saturating|Louder|Doubled|Stretched), .*: use simulate"
    for function in sr.predict, sr.optimize, sr.vamp.state_evolution:
        if function is not sr.vamp.state_evolution or model["design"].n_columns is None:
            with pytest.raises(ValueError, match=cause):
                function(**model, penalty=RIDGE)
    if "channel" not in own:
        with pytest.raises(ValueError, match=cause):
            sr.bayes_optimal(**PLAIN | own, noise_variance=0.01)


def test_a_channels_own_responses_are_simulated():
    """With many rows, least squares finds x₀ 𝔼 tanh′z, and leaves the rest of tanh z."""
    gain, square = stats.norm.expect(lambda z: z * np.tanh(z)), stats.norm.expect(_tanh_squared)
    model = ensembles.Gaussian(50).with_unit_rows(), priors.Rademacher(), penalties.Ridge(0)
    s = sr.simulate(*model, channel=Saturating(0.01), n_features=20, rng=0)
    unexplained = square - gain**2 + 0.01
    assert s.mse == pytest.approx((1 - gain) ** 2 + unexplained / 49, rel=0.02)
    assert s.test_error == pytest.approx(unexplained * 50 / 49, rel=0.03)


def _tanh_squared(z):
    return np.tanh(z) ** 2


@pytest.mark.parametrize("design", [Doubled(1), Stretched(1)])
def test_a_designs_own_matrices_are_simulated(design):
    s = sr.simulate(design, priors.Rademacher(), RIDGE, 0, n_features=20, draws=5, rng=0)
    assert (s.mse, s.test_error) == pytest.approx((1 / 25, 4 / 25))


def test_a_design_that_states_its_spectrum_too_has_a_formula():
    class Stated(Doubled):
        def spectrum(self):
            return ensembles.Empirical(self.alpha, [2.0]).spectrum()

    model = Stated(1), priors.Rademacher(), RIDGE, 0
    assert sr.predict(*model).mse == pytest.approx(1 / 25)
    assert sr.simulate(*model, n_features=20, draws=5, rng=0).mse == pytest.approx(1 / 25)


@pytest.mark.parametrize("own", [{"channel": Saturating([1, 2])}, {"prior": Louder([0.5, 1])}])
def test_a_curve_that_would_lose_the_sampler_is_refused(own):
    with pytest.raises(ValueError, match="cannot be arrays"):
        sr.simulate(**PLAIN | {"channel": NOISE} | own, penalty=RIDGE, n_features=5)
