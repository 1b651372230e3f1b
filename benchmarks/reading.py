"""Seconds to read a table, beside pandas, which is told its dialect."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import best_time, print_table

from spectrisk.tables import read_table

CASES = [  # rows, columns, delimiter, decimal mark
    (200, 100, ",", "."),
    (5_000, 2_000, ",", "."),
    (5_000, 2_000, ";", ","),
    (500, 20_000, ",", "."),
    (1_000_000, 10, ",", "."),
]


def rows(folder):
    rng = np.random.default_rng(0)
    for n, width, delimiter, mark in CASES:
        path = folder / "table.csv"
        block = rng.normal(size=(100, width)).tolist()
        body = "".join(delimiter.join(map(repr, row)) + "\n" for row in block).replace(".", mark)
        path.write_text(delimiter.join(f"x{i}" for i in range(width)) + "\n" + body * (n // 100))
        peer = partial(pd.read_csv, path, sep=delimiter, decimal=mark)
        label = f"CSV like `1{mark}5{delimiter}2`"
        yield row(label, n, width, path, peer)
    path = folder / "table.parquet"
    pd.DataFrame(rng.normal(size=(10_000, 2_000))).add_prefix("x").to_parquet(path)
    yield row("Parquet", 10_000, 2_000, path, partial(pd.read_parquet, path))


def row(label, n, width, path, peer):
    times = (best_time(call, budget=2) for call in (partial(read_table, path), peer))
    return label, f"{n:,} × {width:,}", path.stat().st_size / 1e6, *times


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print_table(["File", "Shape", "MB", "`read_table`, s", "pandas, s"], rows(Path(folder)))
