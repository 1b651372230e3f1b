"""Compare regenerated numbers with the committed ones."""

import subprocess
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

RELATIVE, ABSOLUTE = 1e-4, 1e-9


def moved_numbers(regenerated: Path, committed: Path) -> list[str]:
    """A line for each number that differs from the committed table, on disk or in git's HEAD.

    Both count, since an earlier run may have rewritten the file on disk.
    """
    versions = {committed.read_bytes()}
    if (committed.parents[1] / ".git").exists():
        show = ["git", "-C", str(committed.parent), "show", f"HEAD:./{committed.name}"]
        versions.add(subprocess.run(show, capture_output=True).stdout)
    new = pd.read_csv(regenerated)
    lines = (
        line for old in sorted(versions) if old for line in _moved(pd.read_csv(BytesIO(old)), new)
    )
    return [f"{committed.stem}: {line}" for line in dict.fromkeys(lines)]


def _moved(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[str]:
    if list(old.columns) != list(new.columns) or len(old) != len(new):
        yield f"the table's rows or columns changed, from {old.shape} to {new.shape}"
        return
    # A check_ column is at the level of rounding. A claim or the solver bounds it instead.
    for column in (name for name in old.columns if not name.startswith("check_")):
        before, after = old[column], new[column]
        if before.dtype.kind in "if" and after.dtype.kind in "if":
            same = np.isclose(after, before, RELATIVE, ABSOLUTE, equal_nan=True)
        else:
            same = ((before == after) | (before.isna() & after.isna())).to_numpy()
        for row in np.flatnonzero(~same):
            point = ", ".join(f"{key}={value}" for key, value in old.iloc[row, :4].dropna().items())
            yield f"line {row + 2} ({point}): {column} moved from {before[row]} to {after[row]}"
