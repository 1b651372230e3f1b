"""`spectrisk fit` where y = x + noise, x has gaps, and z correlates with x but has no effect."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import print_table

import spectrisk as sr
from spectrisk.tablemodel.design import Roles, read_design
from spectrisk.tablemodel.fitting import fit
from spectrisk.tables import Format

DRAWS = 200
CASES = {
    "1,000 rows": {},
    "Gaps in three columns, and a factor of 3 levels": {"levels": 3, "several": True},
    "The same, with x blank only where z > 0": {"levels": 3, "several": True, "by_z": True},
    "600 rows, and a factor of 100 levels": {"rows": 600, "levels": 100},
    "200 rows, and 40 unrelated columns": {"rows": 200, "idle": 40},
    "150 rows, and 300 unrelated columns": {"rows": 150, "idle": 300},
}


def draw(rng, rows=1000, idle=0, levels=1, several=False, by_z=False):
    (z, w, own, noise), site = rng.normal(size=(4, rows)), np.arange(rows) % levels
    x = 0.8 * z + 0.6 * own + 0.5 * several * w + rng.normal(size=levels)[site]
    table = pd.DataFrame(rng.normal(size=(rows, idle))).add_prefix("idle")
    table = table.assign(x=x, z=z, w=w, site=[f"s{k}" for k in site], y=x + noise)
    shares = {"x": 0.6 * (z > 0) if by_z else 0.3, "w": 0.3 * several, "z": 0.2 * several}
    for name, share in shares.items():
        table.loc[rng.random(rows) < share, name] = np.nan
    return table


def measure(path):
    for label, options in CASES.items():
        found = []
        for seed in range(DRAWS):
            draw(np.random.default_rng(seed), **options).to_parquet(path)
            design = read_design(path, Format(), Roles("y"), fill=True)
            x, z = fit(design, sr.ReplicaRegressor()).coefficients.loc[["x", "z"]].itertuples()
            found.append([x.debiased, x.low < 1 < x.high, z.p_value < 0.05, z.q_value <= 0.05])
        slope, *shares = np.mean(found, axis=0)
        yield label, f"{slope:.2f}", *(f"{share:.1%}" for share in shares)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        headings = ["Table", "x's effect", "Covered", "z has p < 0.05", "z is discovered"]
        print_table(headings, measure(Path(name) / "table.parquet"))
