"""Cells that are not what they first seem: times, codes, remote dates, and rows like titles."""

import datetime
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spectrisk.tables import Format, load_table, read_table

# Before version 3, pandas cannot parse a remote date at all.
REMOTE = "is not between the years" if int(pd.__version__[0]) >= 3 else "is not a date"


@pytest.fixture
def load(tmp_path):
    """The table with these cells in its column a, as `spectrisk fit` reads it."""

    def load(cells, suffix=".csv", numbers=("y",), **given):
        frame, path = pd.DataFrame({"a": cells, "y": 1.5}), tmp_path / f"data{suffix}"
        write = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}
        write[suffix](path, index=False)
        table = load_table(path, Format(**given), numbers=numbers)
        table.check()
        return table

    return load


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["20:24", "06:30", "137:00", "-0:15", ""], [20.4, 6.5, 137, -0.25, np.nan]),
        (["1:30:36", "0:00:01.8"], [1.51, 0.0005]),
        (["12:30 AM", "12:30 pm", "8:15:36 p.m."], [0.5, 12.5, 20.26]),
        (["1:48.0", "1:00:00"], [0.03, 1]),
        (["1 day, 2:00:00", "-1 days +23:00:00", "3 days"], [26, -1, 72]),
        (["3 days", "1 day"], [72, 24]),
    ],
)
def test_times_and_durations_are_hours(load, cells, hours):
    np.testing.assert_allclose(load(cells).numbers["a"], hours)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_pandas_durations_and_times_of_day_are_hours(load, suffix):
    hours = [0.25, -30.5, 1000, np.nan]
    np.testing.assert_allclose(load(pd.to_timedelta(hours, "h"), suffix).numbers["a"], hours)
    times = [datetime.time(6, 45), datetime.time(0, 0, 36)]
    np.testing.assert_allclose(load(times, suffix).numbers["a"], [6.75, 0.01])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["59:30", "1:02:10"], "'59:30' could be hours and minutes, or minutes and seconds"),
        (["9:30", "9:45", "9:75"], "line 4, column 'a': '9:75' is not a time"),
        (["85-03-12", "99-01-25"], "line 2, column 'a': '85-03-12' is not a date"),
        (["9:30 AM", "13:30 AM"], "line 3, column 'a': '13:30 AM' is not a time"),
        ([*map(str, range(50)), "A12"], "line 52, column 'a': 'A12' is not a number"),
        ([*map(str, range(50)), *(f"about {i}" for i in range(9))], "'about 0' is not a number"),
        ([*map(str, range(50)), *(f"{i}kg" for i in range(9))], "'0kg' is not a number"),
    ],
)
def test_what_is_neither_time_nor_code_is_a_fault(load, cells, message):
    with pytest.raises(ValueError, match=message):
        load(cells)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize(
    "cells",
    [
        ["02139", "10001"] * 2,
        ["10001"] * 300 + ["02139", ""],
        ["113803"] * 20 + [f"PC {i}" for i in range(6)],
    ],
)
def test_codes_are_text_wherever_the_first_one_stands(load, cells, suffix):
    table = load(cells, suffix)
    assert (table.kinds["a"], table.text("a").tolist()) == ("text", cells)
    assert "--numbers" in table.notes[-1]


def test_padded_amounts_are_not_left_out_without_a_hint(load):
    table = load(["020903", "045120", "101500"])
    assert "a" in table.left_out and "left out. If they are amounts" in table.notes[-1]


def test_amounts_may_start_with_a_zero(load):
    assert load(["007", "012", "007"], numbers=["a"]).numbers["a"].tolist() == [7, 12, 7]
    assert load(["007", "012", "007"], numbers=None).numbers["a"].tolist() == [7, 12, 7]
    assert load(["07", "07.5"]).numbers["a"].tolist() == [7, 7.5]


@pytest.mark.parametrize("levels", [[1, 2, 1], ["1", "2", "1"]])
def test_a_parquet_categorical_is_a_factor(load, levels):
    table = load(pd.Categorical(levels), ".parquet")
    assert (table.kinds["a"], table.text("a").tolist()) == ("text", ["1", "2", "1"])


@pytest.mark.parametrize("cell", ["9999-12-31", "0202-01-05", "31/12/9999", "5 Jan 0202"])
def test_a_remote_date_is_named(load, cell):
    with pytest.raises(ValueError, match=f"line 4, column 'a': '{cell}' {REMOTE}"):
        load(["2024-01-20", "2024-01-21", cell])


@pytest.mark.parametrize("is_int96", [False, True])
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_remote_date_in_parquet_does_not_wrap_around(tmp_path, is_int96, zone):
    times = np.array(["2024-01-20", "2024-01-21", "9999-12-31T23"], "M8[us]")
    cells = pa.table({"a": pa.array(times, pa.timestamp("us", zone))})
    pq.write_table(cells, tmp_path / "a.parquet", use_deprecated_int96_timestamps=is_int96)
    with pytest.raises(ValueError, match=f"row 3, column 'a': '9999-12-31.*' {REMOTE}"):
        load_table(tmp_path / "a.parquet", Format()).check()


@pytest.mark.parametrize("mark", "-/")
def test_a_short_year_that_comes_first_is_not_taken_for_a_day(load, mark):
    days = pd.date_range("2023-11-20", periods=30, freq="3D")
    backwards = days.strftime(f"%y{mark}%m{mark}%d")
    with pytest.raises(ValueError, match=r"line 2, column 'a': '23.11.20' may have its year first"):
        load(backwards)
    assert load(backwards, day_first=True).kinds["a"] == "date"
    for layout in f"%d{mark}%m{mark}%y", f"%m{mark}%d{mark}%y":
        assert set(np.diff(load(days.strftime(layout)).numbers["a"])) == {3}
    assert load(["01/05/02", "02/06/20", "03/25/10"]).kinds["a"] == "date"


@pytest.mark.parametrize("layout", ["%d%b%Y", "%a, %d %b %Y", "%A, %B %d, %Y"])
def test_a_date_may_have_a_weekday_or_no_spaces(load, layout):
    days = [1, 45, 400, 19_000]
    assert load(pd.to_datetime(days, unit="D").strftime(layout)).numbers["a"].tolist() == days


def test_a_quarter_or_month_is_its_first_day(load):
    assert load(["1970Q1", "1970-Q2", "1971 q1"]).numbers["a"].tolist() == [0, 90, 365]
    assert load(["02/1970", "1/1971"]).numbers["a"].tolist() == [31, 365]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_dates_that_a_spreadsheet_half_converted_are_refused(load, suffix):
    texts = ["22/04/2023", "27/06/2023"]
    with pytest.raises(ValueError, match="'2023-10-02' may have its day and month swapped"):
        load([*texts, datetime.date(2023, 10, 2)], suffix, day_first=True)
    mixed = load([*texts, datetime.date(2023, 10, 2), datetime.date(2023, 10, 13)], suffix)
    assert np.diff(mixed.numbers["a"]).tolist() == [66, 97, 11]


@pytest.mark.parametrize("header", [None, False])
def test_a_later_gap_makes_no_titles_of_the_rows_above(tmp_path, header):
    (path := tmp_path / "data.csv").write_text("a,d,0\nb,c,7\na,c,3\na,NA,4\nb,d,10\n")
    assert load_table(path, Format(header=header)).numbers["2"].tolist() == [0, 7, 3, 4, 10]


@pytest.mark.parametrize("title", ["", "Trial 7\n", "Trial 7,,\n"])
def test_without_a_header_rows_with_gaps_are_data(tmp_path, title):
    (path := tmp_path / "data.csv").write_text(f"{title}a,,\nb,c,\n,d,\na,c,3\nb,d,4\n")
    assert load_table(path, Format(header=False)).text("0").tolist() == ["a", "b", "", "a", "b"]


def test_a_zip_may_hold_hidden_files_but_no_password(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        for name in ("d/", "d/.DS_Store", "__MACOSX/d/._a.csv", "Thumbs.db"):
            archive.writestr(name, "")
        archive.writestr("d/a.csv", "a,b\n1.5,2\n")
    assert read_table(path).to_dict("list") == {"a": [1.5], "b": [2]}
    content = bytearray(path.read_bytes())
    content[content.rindex(b"PK\1\2") + 8] |= 1  # the flag of an encrypted member
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"data\.zip: it is encrypted"):
        read_table(path)
