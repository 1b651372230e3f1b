"""From a file to numbers: choosing the format, and the columns that hold data."""

import logging
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from spectrisk.arrays import Array
from spectrisk.outputs import PathLike
from spectrisk.tables.labels import find_counters, is_index_name
from spectrisk.tables.npy import open_numpy
from spectrisk.tables.source import Source, check_bytes, folded

log = logging.getLogger("spectrisk.tables")

_NUMPY = (".npy", ".npz")
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".pkl", ".pickle", ".gz", ".bz2", ".xz", ".zip", ".mat")


def read_table(
    path: PathLike, *, exclude: Collection[str] = (), keep: Collection[str] = ()
) -> pd.DataFrame:
    """The finite float64 numbers of a CSV, TSV, Parquet, .npy or .npz file, by column name.

    The columns in `exclude` are not read, so they may hold anything. Columns that label the rows
    are left out too, unless they are in `keep`: a logged warning says so, and `attrs["left_out"]`
    maps their names to the reason. Columns without names are called "0", "1", …
    """
    with _naming(path):
        return _read(path, _open(Path(path), expected=[*keep, *exclude]), exclude, keep)


def read_matrix(path: PathLike) -> Array:
    """The numbers of a file as a 2-D array; a list gives one column.

    As `read_table`, except that a NumPy file must hold one array, which keeps all its columns.
    """
    with _naming(path):
        source = _open(Path(path), one_array=True)
        if Path(path).suffix.lower() not in _NUMPY:
            return np.array(_read(path, source, (), ()), order="C")
        values = source.load(list(range(len(source.names))))
        for column in find_counters(values)[0]:
            log.warning("%s: column %d counts the rows, but is kept in the matrix", path, column)
        return values


def find_column(names: Sequence[str], wanted: str) -> str:
    """The name that is `wanted`, or else the only one that differs from it just in letter case."""
    if wanted in names:
        return wanted
    matches = [name for name in names if folded(name) == folded(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"column {wanted!r} could be any of {_listed(matches)}")
    close = get_close_matches(wanted, names)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {_listed(names)}"
    raise ValueError(f"there is no column {wanted!r}; {hint}")


def _open(path: Path, one_array: bool = False, expected: Collection[str] = ()) -> Source:
    check_bytes(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise ValueError(f"{suffix} files are not read; use CSV, TSV, .parquet, .npy or .npz")
    if suffix in _NUMPY:
        return open_numpy(path, one_array)
    # Each of these imports a library that the other formats need not wait for.
    if suffix in (".parquet", ".pq"):
        from spectrisk.tables.parquet import open_parquet

        return open_parquet(path)
    from spectrisk.tables.text import open_text

    return open_text(path, expected)


def _read(
    path: PathLike, source: Source, exclude: Collection[str], keep: Collection[str]
) -> pd.DataFrame:
    names = source.names
    excluded, kept = ({find_column(names, name) for name in given} for given in (exclude, keep))
    for name in excluded & kept:
        raise ValueError(f"column {name!r} cannot be both used and excluded")
    columns, left_out = [], {}
    for i, name in enumerate(names):
        labels_rows = i in source.row_names or is_index_name(name)
        if name in excluded:
            continue
        if not name and any(names[:i]):
            raise ValueError(f"the column after {names[i - 1]!r} has no name")
        if labels_rows and name not in kept and len(names) > 1:
            left_out[name] = "it labels the rows"
        else:
            columns.append(i)
    if not columns:
        raise ValueError("it has no column of data")
    for name, count in Counter(names[i] for i in columns).items():
        if count > 1:
            raise ValueError(f"{count} columns are called {name!r}")

    values = source.load(columns)
    frame = pd.DataFrame(values, columns=[names[i] for i in columns], copy=False)
    counters, doubtful = (
        [name for name in frame.columns[found] if name not in kept]
        for found in find_counters(values)
    )
    if counters:
        frame = frame.drop(columns=counters)
    frame.attrs["left_out"] = left_out | dict.fromkeys(counters, "it counts the rows")
    for note in source.skipped:
        log.warning("%s: %s", path, note)
    for name, reason in frame.attrs["left_out"].items():
        column = f"column {name!r}" if name else "the column without a name"
        log.warning("%s: left out %s, as %s", path, column, reason)
    if doubtful:
        log.warning("%s: kept as data, but may number the rows: %s", path, _listed(doubtful))
    return frame


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Put the file's name before whatever goes wrong with it."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"cannot read {path}: {error.strerror or error}") from error
    except (BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path}: it is damaged: {error}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown if len(shown) <= 8 else [*shown[:6], "...", shown[-1]])
