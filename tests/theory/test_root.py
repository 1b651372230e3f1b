"""The root finder on systems that have nothing to do with the replica equations."""

from dataclasses import dataclass

import numpy as np
import pytest

from spectrisk.theory import root


@dataclass
class Coupled:
    """sinh(u) + Ku = b with K positive definite: one root for each column b of `targets`."""

    coupling: np.ndarray
    targets: np.ndarray

    @classmethod
    def planted(cls, unknowns, points):
        rng = np.random.default_rng(unknowns)
        factor = rng.normal(size=(unknowns, unknowns))
        coupling, roots = factor @ factor.T, rng.normal(0, 3, (unknowns, points))
        return cls(coupling, np.sinh(roots) + coupling @ roots), roots

    @property
    def bounds(self):
        return np.outer([-30, 30], np.ones(len(self.targets)))

    def __len__(self):
        return self.targets.shape[1]

    def __getitem__(self, points):
        return type(self)(self.coupling, self.targets[:, points])

    def residuals(self, u):
        values = np.sinh(u) + self.coupling @ u - self.targets
        return values, np.abs(values).max(axis=0)


@pytest.mark.parametrize("unknowns", [1, 2, 3, 6])
def test_newton_solves_any_number_of_unknowns(unknowns):
    system, roots = Coupled.planted(unknowns, 30)
    found, error = root.solve(system, np.zeros((unknowns, 30)), 1e-10, 1e-10)
    assert error.max() <= 1e-10
    np.testing.assert_allclose(found, roots, atol=1e-8)


def test_bracketing_solves_three_unknowns():
    system, roots = Coupled.planted(3, 4)
    np.testing.assert_allclose(root.bracket(system), roots, atol=1e-8)


def test_a_point_without_a_root_ends_at_a_bound_and_spoils_no_other():
    class Saturating(Coupled):
        def residuals(self, u):
            values = np.clip(u, -1, 1) - self.targets
            return values, np.abs(values).max(axis=0)

    system = Saturating(None, np.array([[0.5, 2, -2, 0.5]]))
    found, error = root.solve(system, np.array([[0.0, 0, 0, 9]]), 1e-10, 1e-10)
    np.testing.assert_allclose([*found, error], [[0.5, 30, -30, 0.5], [0, 1, 1, 0]], atol=1e-10)
