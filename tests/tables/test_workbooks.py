"""Merged cells, headers of several rows, hidden sheets and Excel's durations."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from spectrisk.tables import Format, load_table, read_table

VALUES = np.random.default_rng(0).normal(size=(6, 4)).round(6)
ROWS = pd.MultiIndex.from_product([["north", "south"], [10, 25, 70]], names=["site", "dose"])


def loaded(path):
    table = load_table(path, Format())
    table.check()
    return table


def workbook(path, rows, *merges):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize("corner", [0, 3])
@pytest.mark.parametrize("index", [["site", "dose"], [None, None]])
@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (pd.Index(list("abcd")), list("abcd")),
        (pd.MultiIndex.from_product([["a", "b"], ["x", "y"]]), None),
        (pd.MultiIndex.from_arrays([list("aabb"), list("wxyz")]), list("wxyz")),
        (pd.MultiIndex.from_arrays([list("abcd"), ["mean"] * 4]), None),
        (pd.MultiIndex.from_arrays([list("aaaa"), list("ppqq"), list("xyxy")]), None),
        (pd.MultiIndex.from_product([["a", "b"], [2020, 2021]]), None),
    ],
)
def test_a_multiindex_from_pandas_is_read_whole(tmp_path, corner, index, columns, names):
    frame = pd.DataFrame(VALUES, ROWS.set_names(index), columns)
    frame.to_excel(tmp_path / "data.xlsx", startrow=corner, startcol=corner)
    table = loaded(tmp_path / "data.xlsx")
    site, dose = index if index[0] else ["level_0", "level_1"]
    names = names or [" ".join(map(str, levels)) for levels in columns]
    assert table.text(site).tolist() == ["north"] * 3 + ["south"] * 3
    assert table.numbers[dose].tolist() == [10, 25, 70] * 2
    np.testing.assert_array_equal(table.numbers[names], VALUES)
    assert table.source.place(5) == f"row {openpyxl.load_workbook(table.path).active.max_row}"


def test_a_pivot_table_keeps_the_name_of_its_index(tmp_path):
    columns = pd.MultiIndex.from_product([["a", "b"], ["x", "y"]], names=[None, "kind"])
    pd.DataFrame(VALUES, ROWS, columns).to_excel(tmp_path / "data.xlsx")
    assert list(loaded(tmp_path / "data.xlsx").kinds) == [
        "site",
        "dose",
        "a x",
        "a y",
        "b x",
        "b y",
    ]


def test_a_sheet_laid_out_by_hand(tmp_path):
    rows = [["Trial 7"], ["y", "size"], [None, "w", "h"], [1.5, 2, 3], [None, 4], [7, 5, 9]]
    path = workbook(tmp_path / "a.xlsx", rows, "A1:C1", "A2:A3", "B2:C2", "A4:A5", "B5:C5")
    assert read_table(path).to_dict("list") == {"y": [1.5, 1.5, 7], "w": [2, 4, 5], "h": [3, 4, 9]}


def test_a_tall_header_and_a_merge_past_the_data_add_no_rows(tmp_path):
    rows = [["a", "b"], [], [1.5, 2], [None, 7]]
    path = workbook(tmp_path / "a.xlsx", rows, "A1:A2", "B1:B2", "A3:A90", "F1:G2")
    assert read_table(path).to_dict("list") == {"a": [1.5, 1.5], "b": [2, 7]}


def test_merged_rows_in_ods_are_refused_and_never_gaps(tmp_path):
    pd.DataFrame(VALUES, ROWS).to_excel(tmp_path / "data.ods", engine="odf")
    with pytest.raises(ValueError, match=r"save it as \.xlsx"):
        loaded(tmp_path / "data.ods")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as book:
        for name, sign in (("Lists", -1), ("Data", 1)):
            pd.DataFrame(sign * VALUES).add_prefix("x").to_excel(book, sheet_name=name, index=False)
        book.sheets["Lists"].sheet_state = "hidden"
    np.testing.assert_array_equal(read_table(path), VALUES)
    np.testing.assert_array_equal(load_table(path, Format(sheet="lists")).numbers, -VALUES)


def test_excel_durations_and_times_are_hours(tmp_path):
    rows = [[datetime.timedelta(hours=h), datetime.time(int(h) % 24, 30)] for h in (0.25, 37.5)]
    table = read_table(workbook(tmp_path / "a.xlsx", [["stay", "start"], *rows]))
    assert table.to_dict("list") == {"stay": [0.25, 37.5], "start": [0.5, 13.5]}
