"""Read what the jobs wrote, and compare it with the claims' limits and the committed numbers."""

import subprocess
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from spectrisk.paper.claims import Claim

RELATIVE, ABSOLUTE = 1e-4, 1e-9


def read_rows(file: str) -> pd.DataFrame:
    """A job's table. A name such as "NA" stays text."""
    return pd.read_csv(
        file, keep_default_na=False, na_values=["", "nan"], converters={"experiment": str}
    )


def read_draws(files: list[str], draws: dict[str, int]) -> pd.DataFrame:
    """Each experiment's first `draws`, from NAME/KEY/BATCH.csv. A reused batch may hold more."""
    tables = (read_rows(file).assign(experiment=Path(file).parts[-3]) for file in files)
    rows = pd.concat(tables, ignore_index=True)
    return rows[rows.draw < rows.experiment.map(draws)]


def judged(claims: list[Claim], measured: pd.DataFrame, optional: tuple[str, ...]) -> list[Claim]:
    """A figure's claims, all failed if a measurement is NaN: pandas' statistics would skip it."""
    gaps = [
        name for name in measured.columns[measured.isna().any()] if not name.startswith(optional)
    ]
    if not gaps:
        return claims
    note = f" [NaN among the measurements of {', '.join(gaps)}]"
    return [c._replace(claim=c.claim + note, measured=np.nan) for c in claims]


def claims_table(claims: list[Claim], smoke: bool) -> pd.DataFrame:
    """`passed` is empty where a claim is untested."""
    table = pd.DataFrame(claims).assign(status=[claim.status(smoke) for claim in claims])
    table = table.assign(passed=table.status.map({"passed": True, "failed": False}))
    return table.drop(columns="sampled")


def require_passed(claims_file: str, other_faults: Sequence[str] = ()) -> None:
    """Raise an error that lists each failed claim and other fault, if there is any."""
    claims = read_rows(claims_file)
    line = "{id}: FAILED {claim}: {measured:.4g}, not {relation} {tolerance:.4g}"
    failed = [line.format_map(row) for row in claims[claims.status == "failed"].to_dict("records")]
    if faults := [*other_faults, *failed]:
        raise ValueError("".join(f"\n  {fault}" for fault in faults))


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
