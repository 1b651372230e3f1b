"""Which rows depend on each other: as the user declares, and where they are copies."""

from typing import NamedTuple, Self

import numpy as np

from spectrisk.arrays import Array, Indices
from spectrisk.linalg.dataset import Dataset
from spectrisk.structure.copies import are_replicates, equal_rows


class Structure(NamedTuple):
    """Each of the labels counts from 0, and has an entry for each row."""

    cells: Indices  # shared by rows with equal features
    copies: Indices  # shared by those of them that count as one observation
    groups: Indices | None
    times: Array | None
    factors: tuple[Indices, ...]  # for each, the columns that hold its dummies

    @classmethod
    def of(
        cls,
        data: Dataset,
        groups: Indices | None = None,
        times: Array | None = None,
        factors: tuple[Indices, ...] = (),
    ) -> Self:
        """Rows of different groups or times are no copies of each other."""
        copies = cells = equal_rows(data)
        if is_shared(cells):
            rows = np.arange(len(cells))
            copies = labelled(np.where(are_replicates(data, cells)[cells], -1 - rows, cells))
            for declared in (labels for labels in (groups, times) if labels is not None):
                copies = labelled(copies * len(rows) + labelled(declared))
            copies = copies if is_shared(copies) else rows
        return cls(cells, copies, groups, times, factors)

    @property
    def is_declared(self) -> bool:
        return self.groups is not None or self.times is not None

    @property
    def units(self) -> Indices:
        """The clusters that are independent of each other, time aside."""
        return self.copies if self.groups is None else self.groups

    def merged(self, data: Dataset) -> tuple[Dataset, Self]:
        """One row for each set of copies, with their mean target and total weight.

        No least-squares fit changes.
        """
        if not is_shared(self.copies):
            return data, self
        firsts = np.unique(self.copies, return_index=True)[1]
        weights, target = totals(self.copies, data.weights), self.means(data, data.target)
        fewer = Dataset(data.X[firsts], target, weights, centred=data.centred).scaled(data.scale)
        return fewer, self._replace(
            cells=self.cells[firsts],
            copies=np.arange(len(firsts)),
            groups=None if self.groups is None else self.groups[firsts],
            times=None if self.times is None else self.times[firsts],
        )

    def means(self, data: Dataset, values: Array) -> Array:
        """The weighted mean of `values` over each set of copies."""
        return totals(self.copies, data.weights * values) / totals(self.copies, data.weights)

    def scatter(self, data: Dataset) -> float:
        """The weighted sum of squares of the target among copies, which no fit can explain."""
        if not is_shared(self.copies):
            return 0.0
        deviations = data.target - data.target_mean
        return float(data.weights @ (deviations - self.means(data, deviations)[self.copies]) ** 2)


def labelled(values: np.ndarray) -> Indices:
    """Labels from 0, in the order of the values."""
    return np.unique(values, return_inverse=True)[1]


def totals(labels: Indices, values: Array, count: int = 0) -> Array:
    """The sum of the values for each label, of which there are at least `count`."""
    return np.asarray(np.bincount(labels, values, count), float)


def is_shared(labels: Indices) -> bool:
    """Whether some rows have the same label."""
    return bool(labels.max() + 1 < len(labels))
