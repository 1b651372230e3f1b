"""What holds for every format: the same table, the choice of columns, and the size limits."""

import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from numpy.lib import format as npy

from spectrisk.tables import Format, find_column, load_table, read_matrix, read_table, source

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["y", "a", "b"])
FRAME = FRAME.round(12)  # workbooks keep 15 digits


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for i, row in enumerate([list(frame), *frame.to_numpy().tolist()]):
        for j, cell in enumerate(row):
            sheet.write(i, j, None if pd.isna(cell) else cell)
    book.save(path)


WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False, na_rep="nan"),
    ".TSV": lambda frame, path: frame.to_csv(path, index=False, na_rep="nan", sep="\t"),
    ".csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    ".csv.bz2": lambda frame, path: frame.to_csv(path, index=False),
    ".tsv.xz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    ".zip": lambda frame, path: frame.to_csv(path, index=False),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
    ".ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    ".xls": write_xls,
    ".parquet": lambda frame, path: frame.to_parquet(path),
    ".npz": lambda frame, path: np.savez_compressed(path, **frame),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    def save(frame):
        path = tmp_path / f"data{request.param}"
        WRITERS[request.param](frame, path)
        return path

    return save


def test_the_table_comes_back_exactly_as_floats(saved):
    frame = FRAME.assign(n=[3, 1, 4, 1, 5, 9])
    pd.testing.assert_frame_equal(read_table(saved(frame)), frame.astype(float), check_exact=True)


def test_a_counter_is_data_with_a_notice(saved, caplog):
    assert list(read_table(saved(FRAME.assign(t=np.arange(6))))) == ["y", "a", "b", "t"]
    assert "column 't' counts the rows" in caplog.text


def test_a_gap_is_an_error_unless_its_column_is_excluded(saved):
    path = saved(FRAME.assign(a=[1, 2, np.nan, 4, 5, 6]))
    with pytest.raises(ValueError, match=r"(row [34]|line 4), column 'a'"):
        read_table(path)
    pd.testing.assert_frame_equal(read_table(path, exclude=["A"]), FRAME[["y", "b"]])
    with pytest.raises(ValueError, match="'a' cannot be both used and excluded"):
        read_table(path, exclude=["a"], keep=["a"])


@pytest.mark.parametrize(("limit", "value"), [("BYTES", 99), ("CELLS", 17), ("COLUMNS", 2)])
def test_size_is_refused_before_the_cells_are_looked_at(saved, monkeypatch, limit, value):
    monkeypatch.setattr(source, f"MAX_{limit}", value)
    with pytest.raises(ValueError, match="more than the limit"):
        read_table(saved(FRAME.assign(b=np.nan)))


@pytest.mark.parametrize("name", ["data.csv.gz", "data.zip", "data.xlsx"])
def test_the_limit_on_bytes_holds_for_the_unpacked_file(tmp_path, monkeypatch, name):
    frame, path = pd.DataFrame({"a": [1 / 3] * 1000, "b": 1 / 7}), tmp_path / name
    (frame.to_excel if path.suffix == ".xlsx" else frame.to_csv)(path)
    monkeypatch.setattr(source, "MAX_BYTES", path.stat().st_size + 1)
    with pytest.raises(ValueError, match="more than the limit"):
        read_table(path)


def test_a_stray_cell_far_out_in_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "data.xlsx")
    with pytest.raises(ValueError, match="limit"):
        read_table(tmp_path / "data.xlsx")


def test_a_sheet_is_chosen_only_if_it_is_the_one_table(tmp_path):
    def write(**sheets):
        with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
            for name, frame in sheets.items():
                frame.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
        return tmp_path / "data.xlsx"

    path = write(About=pd.DataFrame({"Read me": ["Made in May"]}), May=FRAME)
    pd.testing.assert_frame_equal(read_table(path), FRAME)
    with pytest.raises(ValueError, match="'May', 'June'; choose one with --sheet"):
        read_table(write(May=FRAME, June=-FRAME))
    pd.testing.assert_frame_equal(load_table(path, Format(sheet="june")).numbers, -FRAME)


def test_a_workbooks_error_is_named_by_its_row(tmp_path):
    FRAME.assign(a=[1, 2, "#DIV/0!", 4, 5, 6]).to_excel(tmp_path / "data.xlsx", startrow=3)
    with pytest.raises(ValueError, match="row 7, column 'a': '#DIV/0!' is not a number"):
        read_table(tmp_path / "data.xlsx")


def test_a_compressed_array_is_refused_from_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "F.npz", "w") as archive, archive.open("F.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (100_000, 100_000)}
        npy.write_array_header_1_0(file, header)
    with pytest.raises(ValueError, match="limit of 50,000,000 cells"):
        read_matrix(tmp_path / "F.npz")


@pytest.mark.parametrize("index", [[9, 4, 7, 1, 0, 3], list("uvwxyz")])
@pytest.mark.parametrize("name", [None, "subject"])
def test_a_parquet_index_is_not_a_feature(tmp_path, caplog, index, name):
    FRAME.set_axis(pd.Index(index, name=name)).to_parquet(tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "data.parquet"), FRAME)
    assert "labels the rows" in caplog.text


def test_text_in_parquet_is_named_by_its_cell(tmp_path):
    FRAME.assign(a=["1", "2", "low", "4", "5", "6"]).to_parquet(tmp_path / "data.parquet")
    with pytest.raises(ValueError, match="row 3, column 'a': 'low'"):
        read_table(tmp_path / "data.parquet")


def test_arrays_of_an_npz_stand_side_by_side(tmp_path):
    np.savez(tmp_path / "data.npz", X=FRAME[["a", "b"]], y=FRAME["y"])
    expected = FRAME[["a", "b", "y"]].set_axis(["X0", "X1", "y"], axis=1)
    pd.testing.assert_frame_equal(read_table(tmp_path / "data.npz"), expected)
    with pytest.raises(ValueError, match=r"several arrays, X \(6, 2\), y \(6,\)"):
        read_matrix(tmp_path / "data.npz")
    np.savez(tmp_path / "data.npz", X=FRAME, y=np.ones(5))
    with pytest.raises(ValueError, match="differ in their numbers of rows"):
        read_table(tmp_path / "data.npz")


def test_a_numpy_matrix_keeps_every_column(tmp_path, caplog):
    matrix = np.vander(np.arange(6), 3)
    np.save(tmp_path / "F.npy", np.asfortranarray(matrix))
    np.testing.assert_array_equal(read_matrix(tmp_path / "F.npy"), matrix)
    assert "column '1' counts the rows" in caplog.text


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, 1], dtype=object), "pickled objects"),
        (np.ones(3, complex), "not real numbers"),
        (np.ones((2, 2, 2)), "one or two dimensions"),
        (np.ones((0, 3)), "no rows"),
    ],
)
def test_other_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "F.npy", array)
    with pytest.raises(ValueError, match=message):
        read_matrix(tmp_path / "F.npy")


@pytest.mark.parametrize(
    "suffix", [".pkl", ".npy", ".npz", ".parquet", ".csv", ".xlsx", ".xz", ".zip"]
)
def test_a_pickle_is_refused_under_any_name(tmp_path, suffix):
    path = tmp_path / f"F{suffix}"
    path.write_bytes(pickle.dumps(np.eye(3)))
    with pytest.raises(ValueError, match=path.name):
        read_matrix(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


def test_columns_are_found_in_any_case_unless_that_is_ambiguous():
    names = ["Fat", "pH", "PH", "Größe"]
    assert [find_column(names, name) for name in ("FAT", "pH", "GRÖSSE")] == ["Fat", "pH", "Größe"]
    with pytest.raises(ValueError, match="could be any of 'pH', 'PH'"):
        find_column(names, "ph")
    with pytest.raises(ValueError, match="did you mean 'Fat'"):
        find_column(names, "Fatt")


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_numbers_stored_as_text_do_not_change_the_real_ones(tmp_path, suffix):
    def read(texts, **given):
        frame, path = pd.DataFrame({"a": [1.234, 2.125], "b": texts}), tmp_path / f"data{suffix}"
        (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(path, index=False)
        table = load_table(path, Format(**given))
        table.check()
        return table.numbers.to_dict("list")

    assert read(["1,5", "2,25"]) == {"a": [1.234, 2.125], "b": [1.5, 2.25]}
    assert read(["1,500", "2,250"], decimal=",") == {"a": [1.234, 2.125], "b": [1.5, 2.25]}
    with pytest.raises(ValueError, match=r"row .: '1,500' could have decimals or thousands"):
        read(["1,500", "2,250"])


def test_a_small_table_in_a_sheets_far_corner_is_small(tmp_path):
    FRAME.to_excel(tmp_path / "data.xlsx", index=False, startrow=1_000_000, startcol=16_000)
    pd.testing.assert_frame_equal(read_table(tmp_path / "data.xlsx"), FRAME)


def test_the_limit_on_bytes_counts_a_shared_text_in_each_cell(tmp_path, monkeypatch):
    write_xls(pd.DataFrame({"a": range(200), "note": "x" * 5000}), tmp_path / "data.xls")
    monkeypatch.setattr(source, "MAX_BYTES", 100_000)
    assert (tmp_path / "data.xls").stat().st_size < source.MAX_BYTES
    with pytest.raises(ValueError, match="more than the limit"):
        read_table(tmp_path / "data.xls", exclude=["note"])


def test_a_workbook_keeps_the_spaces_in_its_text(tmp_path):
    FRAME.assign(site="St  Ives").to_excel(tmp_path / "data.xlsx")
    assert load_table(tmp_path / "data.xlsx", Format()).text("site")[0] == "St  Ives"
