"""Seconds to read a table, beside pandas, which is told its dialect."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import best_time, print_table

from spectrisk.tables import Format, load_table, read_table

CASES = [  # rows, columns, delimiter, decimal mark
    (5_000, 2_000, ",", "."),
    (5_000, 2_000, ";", ","),
    (500, 20_000, ",", "."),
    (1_000_000, 10, ",", "."),
]


def reading(folder):
    rng, path = np.random.default_rng(0), folder / "table.csv"

    def write(block, n, **dialect):
        header, body = block.to_csv(index=False, **dialect).split("\n", 1)
        path.write_text(f"{header}\n{body * (n // len(block))}")

    for n, width, sep, mark in CASES:
        write(pd.DataFrame(rng.normal(size=(100, width))).add_prefix("x"), n, sep=sep, decimal=mark)
        peer = partial(pd.read_csv, sep=sep, decimal=mark)
        yield row(f"CSV like `1{mark}5{sep}2`", n, width, path, read_table, peer)

    block = pd.DataFrame(rng.normal(size=(1000, 20))).add_prefix("x")
    block = block.mask(rng.random(block.shape) < 0.02)
    block["day"] = pd.date_range("2020", periods=1000)
    block["site"] = rng.choice(["north", "south", "west"], 1000)
    write(block, 500_000)
    ours, peer = partial(load_table, given=Format()), partial(pd.read_csv, parse_dates=["day"])
    yield row("CSV with gaps, dates and text", 500_000, 22, path, ours, peer)

    path = folder / "table.parquet"
    pd.DataFrame(rng.normal(size=(10_000, 2_000))).add_prefix("x").to_parquet(path)
    yield row("Parquet", 10_000, 2_000, path, read_table, pd.read_parquet)


def row(label, n, width, path, *readers):
    ours, peer = (best_time(partial(read, path), budget=4) for read in readers)
    return label, f"{n:,} × {width:,}", path.stat().st_size / 1e6, ours, peer, ours / peer


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        print_table(["File", "Shape", "MB", "Ours, s", "pandas, s", "Ratio"], reading(Path(name)))
