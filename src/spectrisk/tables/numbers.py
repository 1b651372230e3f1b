"""Numbers as people write them: with either decimal mark, and perhaps with grouped thousands."""

import math
import re
from collections.abc import Iterable

import numpy as np

from spectrisk.arrays import Array

Record = tuple[int, list[str]]  # a line's number in the file, and its cells

_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}\u00a0\u202f'’]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_NO_VALUE = re.compile(r"[+-]?(na|n/a|nan|null|none|inf|infinity|[?.-]|#[a-z/0]+[!?]?)", re.I)


def to_number(cell: str, mark: str) -> float:
    """The value of `cell` with `mark` as the decimal mark, or NaN."""
    cell = cell.strip().replace("−", "-")
    if not _SPELLINGS[mark].fullmatch(cell):
        return math.nan
    return float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))


def is_number(cell: str) -> bool:
    return not all(math.isnan(to_number(cell, mark)) for mark in ".,")


def is_value(cell: str) -> bool:
    """Whether `cell` is a number or stands in for one, like NA, and so is not a name."""
    return is_number(cell) or bool(_NO_VALUE.fullmatch(cell))


def to_numbers(cells: list[str], mark: str) -> Array:
    """`to_number` of each cell, at the speed of `float` when they are all plain."""
    joined = "\0".join(cells)
    if "_" not in joined and (mark == "." or "." not in joined):  # `float` would misread these
        plain = cells if mark == "." else joined.replace(",", ".").split("\0")
        try:
            return np.fromiter(map(float, plain), np.float64, len(plain))
        except ValueError:
            pass
    return np.array([to_number(cell, mark) for cell in cells])


def decimal_mark(records: Iterable[Record], delimiter: str) -> str:
    """The mark in the first number that can be read in one way only."""
    doubt = None
    for line, cells in records:
        joined = "".join(cells)
        if "." not in joined and "," not in joined:
            continue
        for cell in cells:
            point, comma = to_number(cell, "."), to_number(cell, ",")
            if math.isnan(point) != math.isnan(comma):
                return "," if math.isnan(point) else "."
            # 1.234 is in doubt only between semicolons, which suggest a decimal comma.
            if abs(point - comma) > 0 and ("," in cell or delimiter == ";"):
                doubt = doubt or f"line {line}: {cell!r} could be {point:.15g} or {comma:.15g}"
    if doubt:
        raise ValueError(
            f"{doubt}, and no other number settles it; save the file with commas between cells, "
            "decimal points and no thousands separators"
        )
    return "."
