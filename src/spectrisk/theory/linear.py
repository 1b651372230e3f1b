"""The half of the formula that sees the design: averages over the spectrum at a given A₂."""

import numpy as np

from spectrisk.arrays import Array, Values
from spectrisk.eigenvalues import Spectrum

# When all eigenvalues are equal, λ − A₁ is pure rounding. A floor far above its square hides that.
_ROUNDING = 1e-20


class LinearStep:
    """Ridge regression of strength A₂ towards a prior mean r₂ whose error has variance τ₂."""

    def __init__(self, spectrum: Spectrum, A2: Values) -> None:
        self.spectrum, self.A2 = spectrum, A2
        self._resolvent = 1 / (spectrum.values + _column(A2))
        self._hat = spectrum.values * self._resolvent
        self.V = spectrum.average(self._resolvent, 1 / A2)
        # a₁ + a₂ = 1, but either may be too small to be found from the other.
        self.a1, self.a2 = spectrum.average(self._hat), A2 * self.V
        self.A1 = self.a1 / self.V

    def gains(self) -> tuple[Values, Values]:
        """(g, h) such that τ₁ = g τ₂ + h Δ."""
        spread = (self.spectrum.values - _column(self.A1)) * self._resolvent
        spread *= _column(self.A2 / self.A1)
        g = self.spectrum.average(spread**2, 1.0) + _ROUNDING * self.a2**2
        share = self._hat / _column(self.a1)  # a₁² itself could underflow
        return g, self.spectrum.average(share * self._resolvent) / self.a1

    def tau1(self, tau2: Values, noise_variance: Values) -> Values:
        """The variance of the noise that the prox sees."""
        g, h = self.gains()
        return g * tau2 + h * noise_variance

    def row_shares(self) -> tuple[Values, Values]:
        """The mean leverage of a row, and 1 less that."""
        alpha, rank = self.spectrum.alpha, self.spectrum.rank
        return self.a1 / alpha, (self.spectrum.average(self._shrinkage) + (alpha - rank)) / alpha

    def row_step(self) -> Values:
        """The step of the loss's prox, at a weight of 1."""
        leverage, rest = self.row_shares()
        return leverage / rest

    def cavity_variance(self, tau2: Values, noise_variance: Values) -> Values:
        """𝔼(r − z₀)², where r is what the other rows predict for a row."""
        alpha, (_, rest) = self.spectrum.alpha, self.row_shares()
        return (self._bias(tau2) / alpha + noise_variance * self._hat_variance()) / rest**2

    def cavity_moments(
        self, square: Values, overlap: Values, power: Values, mu: Values, noise_variance: Values
    ) -> tuple[Values, Values]:
        """𝔼r² and 𝔼rz₀, for responses μz₀ + noise and a prior mean with this 𝔼r₂² and 𝔼r₂x₀."""
        spectrum, shrinkage, centred, (_, rest) = (
            self.spectrum,
            self._shrinkage,
            self._centred_hat(),
            self.row_shares(),
        )

        def mean(terms: Array) -> Values:
            return spectrum.average(terms * spectrum.values) / spectrum.alpha

        signal = mu * (2 * overlap * mean(shrinkage * centred) + mu * power * mean(centred**2))
        second = square * mean(shrinkage**2) + signal + noise_variance * self._hat_variance()
        return second / rest**2, (overlap * mean(shrinkage) + mu * power * mean(centred)) / rest

    def _centred_hat(self) -> Array:
        """The hat matrix's eigenvalues λ/(λ + A₂), less their mean over all M."""
        leverage, rest = map(_column, self.row_shares())
        return np.where(leverage < 0.5, self._hat - leverage, rest - self._shrinkage)

    def _hat_variance(self) -> Values:
        """The variance of the hat matrix's M eigenvalues."""
        spectrum, (leverage, _) = self.spectrum, self.row_shares()
        of_zeros = (spectrum.alpha - spectrum.rank) * leverage**2
        return (spectrum.average(self._centred_hat() ** 2) + of_zeros) / spectrum.alpha

    def prediction_error(self, tau2: Values, noise_variance: Values) -> Values:
        """‖F(x̂ − x₀)‖²/N."""
        return self._bias(tau2) + noise_variance * self.spectrum.average(self._hat**2)

    def training_residual(self, tau2: Values, noise_variance: Values) -> Values:
        """‖y − Fx̂‖²/M."""
        spectrum = self.spectrum
        unfitted = spectrum.average(self._shrinkage**2)
        noise = noise_variance * (unfitted + (spectrum.alpha - spectrum.rank))
        return (self._bias(tau2) + noise) / spectrum.alpha

    @property
    def _shrinkage(self) -> Array:
        """A₂/(λ + A₂): the weight of the prior mean r₂ along each eigenvector."""
        return _column(self.A2) * self._resolvent

    def _bias(self, tau2: Values) -> Values:
        return tau2 * self.spectrum.average(self._shrinkage**2 * self.spectrum.values)


def _column(values: Values) -> Array:
    """With an axis for the eigenvalues."""
    return np.asarray(values)[..., None]
