"""A workbook's sheet as CSV text, in which merged cells are written out."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

from spectrisk.tables.cells import mark_of_texts
from spectrisk.tables.source import Format, check_bytes, check_shape, find_column, listed

Rows = list[list[Any]]
Merge = tuple[range, range]  # the rows and the columns that one cell spans


def sheet_as_csv(path: Path, given: Format) -> tuple[bytes, Format, list[str]]:
    """The named sheet, or else the only visible one that holds a table, its dialect, and notes."""
    from python_calamine import CellError

    sheet, notes = _choose_sheet(path, given.sheet)
    check_shape(sheet.height, sheet.width)
    (top, left), rows = sheet.start or (0, 0), sheet.to_python(preserve_errors=True)
    mark = given.decimal or mark_of_texts(enumerate(rows, top + 1))
    merges = [
        (range(sheet.height)[i - top : k - top + 1], range(sheet.width)[j - left : m - left + 1])
        for (i, j), (k, m) in ([] if _is_ods(path) else sheet.merged_cell_ranges or [])
        if top <= i < top + sheet.height and left <= j < left + sheet.width
    ]
    _unmerge(rows, merges, has_header=given.header is not False)

    def written(cell: object) -> str:
        if type(cell) is float:
            return repr(cell).removesuffix(".0").replace(".", mark)
        return " ".join(str(cell.value if isinstance(cell, CellError) else cell).splitlines())

    text = io.StringIO()
    text.write("\n" * top)  # so that the lines of the text are the rows of the sheet
    for row in rows:
        csv.writer(text).writerow(map(written, row))
        check_bytes(text.tell())  # a workbook stores a text once, however many cells show it
    return text.getvalue().encode(), replace(given, sep=",", decimal=mark), notes


def _choose_sheet(path: Path, wanted: str | None) -> tuple[Any, list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_bytes(sum(member.file_size for member in archive.infolist()))
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            every, merged = book.sheet_names, not _is_ods(path)
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = [find_column(every, wanted, "sheet")] if wanted else shown or every
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merged) for name in names]
    except CalamineError as error:
        raise ValueError(f"it cannot be read as a workbook: {error}") from error
    sheet, *others = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
    if others:
        raise ValueError(f"it has the sheets {listed(names)}; choose one with --sheet")
    if not merged:  # calamine does not tell which cells of an .ods file are merged
        with ZipFile(path) as archive:
            content = archive.read("content.xml").split(b"<table:table ")[1:]
        own = b"".join(content[every.index(sheet.name) :][:1])
        if re.search(rb'number-rows-spanned="(?![01]")', own):
            raise ValueError("cells that span rows cannot be read from .ods; save it as .xlsx")
    return sheet, [f"read the sheet {sheet.name!r}"] * (len(every) > 1 and not wanted)


def _is_ods(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return "content.xml" in archive.namelist()


def _unmerge(rows: Rows, merges: list[Merge], has_header: bool) -> None:
    """Repeat each merged cell's value in the cells that it covers, and name the columns."""
    header = _header_rows(rows, merges) if has_header else range(0)
    blank = [all(cell == "" for cell in row) for row in rows] if merges else []
    for down, across in merges:
        value = rows[down[0]][across[0]]
        # Outside the header, text across columns is a title or a remark: it counts once.
        count = 1 if isinstance(value, str) and down[0] not in header else len(across)
        for i in down:
            if not blank[i]:
                rows[i][across[0] : across[0] + count] = [value] * count
    if header:
        _join_header(rows, header)
    if has_header and any(len(down) > 1 and across[0] == 0 for down, across in merges):
        names = next((row for row in rows if row[-1] != ""), [])
        unnamed = next((j for j, name in enumerate(names) if name != ""), 0)
        if unnamed > 1:  # the levels of a MultiIndex, as pandas' reset_index would call them
            names[:unnamed] = [f"level_{j}" for j in range(unnamed)]


def _header_rows(rows: Rows, merges: list[Merge]) -> range:
    """The rows of a header with several levels, such as pandas writes for a MultiIndex."""
    texts = next((i for i, row in enumerate(rows) if not all(isinstance(c, str) for c in row)), 0)
    grouping = [
        down[0]
        for down, across in merges
        if len(across) > 1 and down[0] < texts and any(rows[down[0]][1:])  # unlike a title
    ]
    if grouping:
        return range(min(grouping), max(grouping) + 2)
    # Where no name spans columns, pandas' layout shows in the row of index names under the header.
    end = next((i for i, row in enumerate(rows) if row[-1] == ""), 0)
    is_pandas = 1 < end <= texts + 1 and rows[0][0] == "" and texts > 0
    return range(end if is_pandas and _names_the_index(rows[end]) else 0)


def _join_header(rows: Rows, header: range) -> None:
    """Leave one row of names: the lowest level's or, if those repeat, all levels' joined."""
    levels = [
        [str(cell).removesuffix(".0") for cell in dict.fromkeys(column) if cell != ""]
        for column in zip(*rows[header.start : header.stop], strict=True)
    ]
    lowest = [parts[-1] for parts in levels if parts]
    first = -1 if len(set(lowest)) == len(lowest) else 0
    names, end = [" ".join(parts[first:]) for parts in levels], header.stop
    if rows[header.start][0] == "" and end < len(rows) and _names_the_index(rows[end]):
        names = [own or name for own, name in zip(rows[end], names, strict=True)]
        end += 1
    rows[header.start : end] = [[""] * len(names)] * (end - header.start - 1) + [names]


def _names_the_index(row: list[Any]) -> bool:
    return all(isinstance(cell, str) for cell in row) and row[-1] == ""
