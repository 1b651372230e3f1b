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

    def difference(self, _):
        return root.DIFFERENCE

    def residuals(self, u):
        values = np.sinh(u) + self.coupling @ u - self.targets
        return values, np.abs(values).max(axis=0)


def origin(system):
    return np.zeros_like(system.targets)


@pytest.mark.parametrize("unknowns", [1, 2, 3, 6])
def test_newton_solves_any_number_of_unknowns(unknowns):
    system, roots = Coupled.planted(unknowns, 30)
    found, error = root.solve(system, [origin], 1e-10, 1e-10)
    assert error.max() <= 1e-10
    np.testing.assert_allclose(found, roots, atol=1e-8)


def test_a_long_curve_starts_most_points_from_their_neighbours():
    roots, started = np.linspace([-3, 1], [3, 2], 200).T, []
    system = Coupled(np.eye(2), np.sinh(roots) + roots)

    def counted(part):
        started.append(len(part))
        return origin(part)

    found, _ = root.solve(system, [counted], 1e-10, 1e-10, long_curve=50)
    np.testing.assert_allclose(found, roots, atol=1e-8)
    assert started == [20]


class Saturating(Coupled):
    def residuals(self, u):
        values = np.clip(u, -1, 1) + self.coupling * u - self.targets
        return values, np.abs(values).max(axis=0)

    def __getitem__(self, points):
        return Saturating(self.coupling[points], self.targets[:, points])


def test_continuation_reaches_a_root_that_newton_misses_and_a_lost_point_spoils_no_other():
    system = Saturating(np.zeros(2), np.array([[0.5, 2]]))

    def far(part):
        return origin(part) + 9

    def followed(part):
        def family(points, way):
            return Saturating(np.exp(-way), part.targets[:, points])

        return root.follow(family, far, len(part), 30)

    assert root.solve(system, [far], 1e-10, 1e-10)[1].min() > 0.1
    found, error = root.solve(system, [far, followed], 1e-10, 1e-10)
    np.testing.assert_allclose([*found, error], [[0.5, 30], [0, 1]], atol=1e-2)
    assert error[0] <= 1e-10
