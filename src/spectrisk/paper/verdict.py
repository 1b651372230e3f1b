"""The last word of a run."""

import csv
from collections.abc import Sequence
from pathlib import Path


def require_passed(claims_file: str, other_faults: Sequence[str] = ()) -> None:
    """Say that every claim passed, or raise an error that lists each fault."""
    with Path(claims_file).open(encoding="utf-8", newline="") as file:
        claims = list(csv.DictReader(file))
    failed = [
        "{figure}: FAILED {claim}: {measured}, not {relation} {tolerance}".format(**row)
        for row in claims
        if row["passed"] != "True"
    ]
    if faults := [*other_faults, *failed]:
        raise ValueError("".join(f"\n  {fault}" for fault in faults))
    runs = " and ".join(sorted({row["run"] for row in claims}))
    print(f"All {len(claims)} claims passed in this {runs} run: {claims_file}")
