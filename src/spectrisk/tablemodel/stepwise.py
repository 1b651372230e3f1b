"""Forward selection: the few columns that best predict another one."""

import numpy as np

from spectrisk.arrays import Array

_COLLINEAR = 1e-8  # a column with less than this share of its variance left adds nothing


def forward_selection(X: Array, y: Array, most: int, threshold: float) -> tuple[list[int], float]:
    """Columns of X in the order of entry, and the share of y's variance that they leave.

    A column enters if it lowers the residuals most, with a squared t statistic above `threshold`.
    """
    X, y = X - X.mean(axis=0), y - y.mean()
    squares, total = np.einsum("ij,ij->j", X, X), y @ y
    chosen: list[int] = []
    while len(chosen) < min(most, X.shape[1]) and y @ y > _COLLINEAR * total:
        left = np.einsum("ij,ij->j", X, X)
        gains = (y @ X) ** 2 / np.where(left > _COLLINEAR * squares, left, np.inf)
        best = int(gains.argmax())
        if gains[best] * (len(y) - len(chosen) - 2) <= threshold * max(y @ y - gains[best], 0):
            break
        chosen.append(best)
        unit = X[:, best] / np.sqrt(left[best])
        y, X = y - unit * (unit @ y), X - np.outer(unit, unit @ X)
    return chosen, float(y @ y / total) if total else 1.0
