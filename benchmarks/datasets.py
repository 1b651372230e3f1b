"""Real data sets, from files named on the command line."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

TECATOR = Path(__file__).parents[1] / "tests/data/tecator.csv"
# The estimators' constants were set on these. Benchmarks report the others apart.
CALIBRATION = ("tecator", "eyedata", "yeast", "riboflavin", "ames", "clf_sonar", "clf_congress")


def load(files: Iterable[str | Path]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """X and y by name, from CSV files with a column `y` or .npz files with arrays `X` and `y`."""
    sets = {}
    for file in map(Path, [TECATOR, *files]):
        if file.suffix == ".npz":
            with np.load(file) as arrays:
                X, y = arrays["X"], arrays["y"]
        else:
            table = pd.read_csv(file)
            X, y = table.drop(columns="y"), table["y"]
        sets[file.stem] = np.array(X, dtype=float, order="C"), np.array(y, dtype=float)
    return sets
