"""From a file to a table, by the format that its suffix names."""

import logging
import lzma
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from spectrisk.arrays import Array
from spectrisk.outputs import PathLike
from spectrisk.tables.binary import array_shapes, open_numpy, open_parquet
from spectrisk.tables.source import Format, Source, check_bytes
from spectrisk.tables.table import Table
from spectrisk.tables.text import open_text, read_bytes
from spectrisk.tables.workbook import sheet_as_csv

log = logging.getLogger("spectrisk.tables")

_NUMPY = (".npy", ".npz")


def read_table(
    path: PathLike, *, exclude: Collection[str] = (), keep: Collection[str] = ()
) -> pd.DataFrame:
    """Read a table of finite numbers from text, a workbook, Parquet, .npy or .npz.

    Parameters
    ----------
    path : str or Path
    exclude : collection of str
        Columns that are not read, so they may hold anything.
    keep : collection of str
        Columns to read although they look like labels of the rows.

    Returns
    -------
    DataFrame
        Of float64. `attrs["left_out"]` maps the columns that label the rows to the reason, which
        is also logged. Columns without names are called "0", "1", …

    Examples
    --------
    >>> path = getfixture("tmp_path") / "doses.csv"
    >>> _ = path.write_text("id;dose\\nA1;0,5\\nA2;1,5\\n")
    >>> read_table(path).to_dict("list")
    {'dose': [0.5, 1.5]}
    """
    table = load_table(path, Format(), exclude, keep)
    for name, kind in table.kinds.items():
        if kind in ("text", "date"):
            table.blame(name, ~table.gaps(name), "is not a number")
        table.blame(name, table.gaps(name))
    if Path(path).suffix.lower() not in _NUMPY:
        table.blame_summary()
    if not table.kinds:
        table.faults.append((None, "it has no column of data"))
    table.check()
    left_out = [f"left out column {name!r}, as {why}" for name, why in table.left_out.items()]
    for note in [*table.source.notes, *left_out, *table.doubts(ignore=keep)]:
        log.warning("%s: %s", path, note)
    table.numbers.attrs["left_out"] = table.left_out
    return table.numbers


def read_matrix(path: PathLike) -> Array:
    """Read a matrix as `read_table` would, except that a NumPy file must hold one array.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    ndarray
        With two dimensions: a list gives one column.

    Examples
    --------
    >>> np.savetxt(path := getfixture("tmp_path") / "F.txt", np.eye(3))
    >>> read_matrix(path).shape
    (3, 3)
    """
    if Path(path).suffix.lower() == ".npz":
        with _naming(path):
            array_shapes(Path(path), only_one=True)
    return np.array(read_table(path), order="C")


def load_table(
    path: PathLike,
    given: Format,
    exclude: Collection[str] = (),
    keep: Collection[str] = (),
    factors: Collection[str] = (),
    labels: Collection[str] = (),
    numbers: Collection[str] | None = None,
) -> Table:
    """A file's table, whose faults wait for `Table.check`. Any `labels` keep their spelling.

    If `numbers` are named, digits in any other column may be taken for codes, which are text.
    """
    texts = [*factors, *exclude]
    with _naming(path):
        source = _open(Path(path), given, [*keep, *texts, *(numbers or ())], [*texts, *labels])
    return Table(path, source, exclude, keep, factors, numbers, given.day_first)


def _open(path: Path, given: Format, expected: Collection[str], texts: Collection[str]) -> Source:
    check_bytes(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in (".pkl", ".pickle", ".mat"):
        raise ValueError(f"{suffix} files are not read; use text, a workbook, Parquet or .npz")
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        _refuse_options(given, "sep", "encoding")
        data, dialect, notes = sheet_as_csv(path, given)
        source = open_text(data, dialect, expected, texts)
        return replace(
            source,
            place=lambda row: source.place(row).replace("line", "row"),
            notes=[*notes, *source.notes],
        )
    if suffix in (*_NUMPY, ".parquet", ".pq"):
        _refuse_options(given, "sheet", "header", "sep", "encoding")
        return open_numpy(path) if suffix in _NUMPY else open_parquet(path, given.decimal)
    _refuse_options(given, "sheet")
    return open_text(read_bytes(path, given.encoding), given, expected, texts)


def _refuse_options(given: Format, *names: str) -> None:
    for name in filter(lambda name: getattr(given, name) is not None, names):
        raise ValueError(f"--{name} does not apply to this format")


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Put the file's name before whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"cannot read {path}: {error.strerror or error}") from error
    except (BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise ValueError(f"{path}: it is damaged: {error}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
