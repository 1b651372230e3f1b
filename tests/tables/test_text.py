"""Text files as people and programs save them give the clean file's numbers, or a clear error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spectrisk.tables import Format, load_table, read_matrix, read_table

CLEAN = """\
yield,température,dose rate
0.5,-1.25,1921.5
-2,3.75,3912
7.125,0.001,-1869.75
4,12,50.5
"""
NAMES = ["yield", "température", "dose rate"]
VALUES = [[0.5, -1.25, 1921.5], [-2, 3.75, 3912], [7.125, 0.001, -1869.75], [4, 12, 50.5]]
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def lines(*parts):
    return "\n".join(parts) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "decimal commas between tabs": EUROPEAN.replace(";", "\t"),
    "thousands points": EUROPEAN.replace("1921", "1.921").replace("3912", "3.912"),
    "thousands spaces": EUROPEAN.replace("1921", "1\u202f921"),
    "thousands commas": CLEAN.replace("3912", '"3,912"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "blank rows": lines("", HEADER, "", ROWS[0], "  ", ROWS[1], ",,", *ROWS[2:], "", ",,"),
    "title": lines("Trial of 3 May, 2024; all sites", "", CLEAN),
    "padded title": lines("Results,,", CLEAN),
    "metadata": lines("Exported,2024-05-03", "Rows,4", "", CLEAN),
    "comments": lines("# one, two, three", CLEAN),
    "Excel's sep line": lines("sep=;", EUROPEAN),
    "quoted": lines(*('"' + row.replace(",", '","') + '"' for row in [HEADER, *ROWS])),
    "padded cells": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty column": CLEAN.replace(",", ",,"),
    "percentages": lines(
        HEADER, "50%,-1.25,1921.5", "-200 %,3.75,3912", "712.5%,0.001,-1869.75", "400%,12,50.5"
    ),
    "currency": CLEAN.replace("3912", '"$3,912"').replace("-1869", "-$1869"),
    "pandas index": lines("," + HEADER, *(f"{i * i},{row}" for i, row in enumerate(ROWS))),
    "pandas index read back": lines("Unnamed: 0," + HEADER, *(f"7,{row}" for row in ROWS)),
    "R row names": lines(HEADER, *(f'"{i + 1}",{row}' for i, row in enumerate(ROWS))),
    "named rows": lines("sample," + HEADER, *(f"s{i},{row}" for i, row in enumerate(ROWS))),
    "id column": lines(HEADER + ",Patient ID", *(f"{row},{91 * i}" for i, row in enumerate(ROWS))),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(saved, form):
    table = read_table(saved(SAME[form]))
    pd.testing.assert_frame_equal(table, pd.DataFrame(VALUES, columns=NAMES), check_exact=True)


REFUSED = {
    "line 2, column 'yield': the value is missing": CLEAN.replace("\n0.5", "\n"),
    "line 2, column 'yield': 'about 0.5' is not": CLEAN.replace("\n0.5", "\nabout 0.5"),
    "line 2, column 'température': the value is missing": lines(HEADER, "NA,NA,NA", *ROWS),
    "line 2, column 'yield': 'kg' is not a number": lines(HEADER, "kg,K,Gy", *ROWS),
    "line 3, column 'dose rate': the value is missing$": CLEAN.replace("3912", "nan"),
    "line 3, column 'dose rate': '.*' is not a finite number$": CLEAN.replace("3912", "1.5e999"),
    "line 3, column 'dose rate': '39_12' is not": CLEAN.replace("3912", "39_12"),
    "line 5, column 'dose rate': the value is missing": lines(
        HEADER, "", "", ROWS[0], "1,2", *ROWS
    ),
    "line 6 has 4 cells": lines(HEADER, *ROWS, "1,2,3,4"),
    "line 6, column 'yield': 'yield' is not": CLEAN + CLEAN,
    "line 3 has a quote out of place": CLEAN.replace("-2", '"-2'),
    "'3.75' is not a number with a decimal comma": EUROPEAN.replace("3,75", "3.75"),
    "line 2: '1,234' could have decimals or thousands.*--decimal": "a;b\n1,234;5\n7;8\n",
    "line 2: '1.234' could have decimals or thousands": "a;b\n1.234;5\n7;8\n",
    "line 2: '3,5' could be one number or two": "s\n3,5\n2,25\n1,75\n",
    "line 1 names 2 of the 3 columns": lines("a,b", *ROWS),
    "line 1 names 2 of the 3 columns below it: 'a b'": "a,b,\n1,0.5,2\n2,0.25,7\n",
    "the column after 'a' has no name": lines("a,,c", *ROWS),
    "2 columns are called 'a'": lines("a,b,a", *ROWS),
    "line 4 is a summary": ",a,b\nx,1.53,212\ny,2.18,305\nTotal,3.71,517\n",
    "line 1, '0 1 2', could be names or data.*--header": "0,1,2\n1,1,0\n2,0,1\n",
    "line 3 has 2 cells": "a,b,c\n1,2,3\n4,5\n6,7,\n",
    "line 2, column 'sex': 'f' is not": "sex,a,b\nf,1.5,2\nm,2,3\nf,3.5,5\n",
    "line 2, column 'a': the value is missing": "a,b,c\n,1.5,2\n,2,3\n",
    "it has no rows of numbers": HEADER,
    "data.csv: it has no rows": ",,\n,,\n",
    "it is empty": "\n",
    "it is not a text file": bytes(range(256)) * 4,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_faulty_or_ambiguous_file_is_refused_with_the_cause(saved, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(REFUSED[message]))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (SAME["padded title"], "skipped line 1, above the table: 'Results'"),
        (lines("a,b,3.5", *ROWS), "took line 1 for column names: 'a b 3.5'"),
        (SAME["R row names"], "left out column '', as it labels"),
        (SAME["id column"], "left out column 'Patient ID'"),
    ],
)
def test_whatever_is_not_data_is_announced(saved, caplog, content, notice):
    read_table(saved(CLEAN))
    assert not caplog.text
    read_table(saved(content))
    assert notice in caplog.text


@pytest.mark.parametrize("first", ["abc,2.5,3.5", "NA,2.5,3.5", ",2.5,3.5", "1.5,2.5"])
def test_a_damaged_first_row_is_not_taken_for_a_header(saved, first):
    with pytest.raises(ValueError, match="line 1, column"):
        read_matrix(saved(lines(first, *ROWS)))


@pytest.mark.parametrize(
    "names",
    [
        ["fat", "850.5", "852.5", "854.5", "856.5", "858.5"],
        ["y", "1377", "204", "9001", "17", "560"],
        ["850", "852", "854", "856", "858", "860"],
        ["0", "1", "2", "3", "4", "5"],
        ["0", "1"],
        ["0"],
    ],
)
def test_numbers_can_be_column_names(tmp_path, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, len(names))), columns=names)
    for index in (False, True):
        frame.to_csv(tmp_path / "data.csv", index=index)
        pd.testing.assert_frame_equal(read_table(tmp_path / "data.csv"), frame, check_exact=True)


@pytest.mark.parametrize("shape", [(7,), (1, 4), (6, 2), (3, 300), (1, 1)])
@pytest.mark.parametrize(
    "options", [{}, {"delimiter": ","}, {"fmt": "%26.17e"}, {"header": "made by a script"}]
)
def test_savetxt_output_is_read_exactly(tmp_path, shape, options):
    matrix = np.random.default_rng(1).normal(size=shape)
    np.savetxt(tmp_path / "F.txt", matrix, **options)
    np.testing.assert_array_equal(read_matrix(tmp_path / "F.txt"), matrix.reshape(shape[0], -1))


@pytest.mark.parametrize("delimiter", " ,")
def test_savetxt_header_names_the_columns(tmp_path, delimiter):
    np.savetxt(tmp_path / "F.txt", VALUES, delimiter=delimiter, header=delimiter.join("abc"))
    assert list(read_table(tmp_path / "F.txt")) == ["a", "b", "c"]


@pytest.mark.parametrize("start", [0, 1])
def test_a_list_that_counts_is_data(saved, start):
    values = np.arange(start, 9)
    np.testing.assert_array_equal(read_matrix(saved(lines(*map(str, values)))), values[:, None])


def test_the_line_with_the_wanted_name_is_the_header(saved, caplog):
    table = read_table(saved(lines("Trial 7, site A, May", CLEAN)), keep=["Yield"])
    assert (list(table), table.to_numpy().tolist()) == (NAMES, VALUES)
    assert "skipped line 1" in caplog.text
    with pytest.raises(ValueError, match="line 2, column 'yield': 'kg'"):
        read_table(saved(lines(HEADER, "kg,K,Gy", *ROWS)), keep=["Yield"])


def test_a_fault_far_into_a_file_is_placed_exactly(saved):
    with pytest.raises(ValueError, match="line 30002, column 'b': 'x'"):
        read_table(saved("a,b\n" + "1.5,2\n" * 30_000 + "3,x\n"))


def test_words_in_a_cell_do_not_make_spaces_the_delimiter(saved):
    path = saved(lines(HEADER + ",note", *(row + ",as taken by the day shift" for row in ROWS)))
    assert read_table(path, exclude=["note"]).to_numpy().tolist() == VALUES


def test_a_name_far_into_a_long_header_keeps_its_accents(saved):
    names = [*(f"{'x' * 500}{i}" for i in range(500)), "Größe"]
    assert list(read_table(saved(lines(",".join(names), ",".join(["0.5"] * 501))))) == names


def test_a_late_number_settles_the_decimal_mark(saved):
    table = read_table(saved("a;b\n" + "1,250;2\n" * 500 + "0,5;3\n"))
    assert table["a"].tolist() == [1.25] * 500 + [0.5]


def test_pandas_default_names_are_a_header_above_whole_numbers(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    frame[3] = np.arange(30) % 7
    frame.to_csv(tmp_path / "data.csv", index=False)
    np.testing.assert_array_equal(read_table(tmp_path / "data.csv", keep=["3"]), frame)


@pytest.mark.parametrize("last", [[], ["fat"]])
def test_wavelengths_are_a_header(tmp_path, last):
    names = [*map(str, 400 + np.arange(250) / 2), *last]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, len(names))), columns=names)
    frame.to_csv(tmp_path / "data.csv", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "data.csv"), frame)


@pytest.mark.parametrize(
    "matrix",
    [
        0.9 ** abs(np.subtract.outer(*[np.arange(12)] * 2)),
        np.arange(1.5, 37).reshape(6, 6),
        np.eye(6),
    ],
)
def test_an_orderly_matrix_keeps_its_first_row(tmp_path, matrix):
    np.savetxt(tmp_path / "F.csv", matrix, "%.17g", ",")
    np.testing.assert_array_equal(read_matrix(tmp_path / "F.csv"), matrix)


@pytest.mark.parametrize("position", [0, 3])
def test_a_quoted_note_with_a_line_break_invents_no_row(tmp_path, position):
    frame = pd.DataFrame(VALUES, columns=NAMES)
    frame.insert(position, "note", ["ok", "see\n1,2,3,x", "ok", "a, b\n4,5,6,7\nc"])
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    expected = pd.read_csv(path).drop(columns="note")
    pd.testing.assert_frame_equal(read_table(path, exclude=["note"]), expected)


@pytest.mark.parametrize(
    ("content", "given", "expected"),
    [
        ("0,1,2\n1,1,0\n", Format(header=True), {"0": [1], "1": [1], "2": [0]}),
        ("0,1,2\n1,1,0\n", Format(header=False), {"0": [0, 1], "1": [1, 1], "2": [2, 0]}),
        ("7.5,9\n1.5,2\n", Format(header=True), {"7.5": [1.5], "9": [2]}),
        ("3,5\n2,25\n", Format(decimal=","), {"0": [3.5, 2.25]}),
        ("3,5\n2,25\n", Format(sep=","), {"0": [3, 2], "1": [5, 25]}),
        ("a:b\n1:2\n", Format(sep=":"), {"a": [1], "b": [2]}),
        ("a;b\n1,234;5\n", Format(decimal="."), {"a": [1234], "b": [5]}),
        ("a;b\n1,234;5\n", Format(decimal=","), {"a": [1.234], "b": [5]}),
        ("вес,b\n1,2\n".encode("cp1251"), Format(encoding="cp1251"), {"вес": [1], "b": [2]}),
    ],
)
def test_an_option_settles_what_is_ambiguous(saved, content, given, expected):
    table = load_table(saved(content), given)
    table.check()
    assert table.numbers.to_dict("list") == expected


@pytest.mark.parametrize(
    ("start", "cell", "end"),
    [
        ("y;site\n1;", "a, b, c, d", "\n1;a, b, c, d" * 8),
        ("site\n", "a b", "\na b" * 8),
        ('y,site\n1,"', "a" + "\n." * 200, '"'),
    ],
)
def test_a_wanted_name_shows_the_delimiter(saved, start, cell, end):
    assert load_table(saved(start + cell + end), Format(), keep=["site"]).text("site")[0] == cell


def test_a_late_accent_settles_the_encoding(saved):
    content = ("site,b\n" + "north,1.5\n" * 30_000 + "Orléans,2\n").encode("cp1252")
    assert load_table(saved(content), Format()).text("site").iloc[-1] == "Orléans"


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"],
)
def test_dates_become_days(tmp_path, spelling):
    days = 19_724 + 9 * np.arange(20)
    dates = pd.to_datetime(days, unit="D").strftime(spelling)
    pd.DataFrame({"day": dates, "y": days / 7}).to_csv(tmp_path / "data.csv", index=False)
    table = load_table(tmp_path / "data.csv", Format())
    table.check()
    assert (table.kinds["day"], table.numbers["day"].tolist()) == ("date", days.tolist())


def test_the_order_of_day_and_month_is_never_guessed(saved):
    path = saved("day,y\n01/02/1970,1.5\n03/01/1970,2\n")
    with pytest.raises(ValueError, match=r"line 2, .*'01/02/1970' could .* --day-first"):
        load_table(path, Format()).check()
    assert load_table(path, Format(day_first=True)).numbers["day"].tolist() == [31, 2]
    assert load_table(path, Format(day_first=False)).numbers["day"].tolist() == [1, 59]
    with pytest.raises(
        ValueError, match=r"line 3, .*'01/13/1970' is not a date with the day first"
    ):
        load_table(saved("day,y\n13/01/1970,1.5\n01/13/1970,2\n"), Format()).check()


@pytest.mark.parametrize("cell", ["13/01/1970", "today", "2024"])
def test_a_cell_that_breaks_the_given_order_of_dates_is_a_fault(saved, cell):
    path = saved(f"day,y\n01/02/1970,1.5\n01/03/1970,2\n{cell},7\n")
    with pytest.raises(ValueError, match=f"line 4, column 'day': '{cell}' is not a date"):
        load_table(path, Format(day_first=False)).check()


@pytest.mark.parametrize("word", ["Orléans", "東京", "Київ", "ok 🙂", "µ±5°"])
def test_one_word_beyond_ascii_is_enough_for_utf8(saved, word):
    path = saved("site,b\n" + "north,1.5\n" * 50 + f"{word},2\n")
    assert load_table(path, Format()).text("site").iloc[-1] == word


def test_measurements_with_units_are_no_labels(saved):
    with pytest.raises(ValueError, match=r"line 2, column 'mass': '0.5 kg' is not a number"):
        read_table(saved(lines("mass,y", *(f"{i}.5 kg,{i * i}" for i in range(20)))))


@given(
    rows=st.integers(2, 120),
    columns=st.integers(2, 8),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " ."]),
    header=st.booleans(),
    data=st.data(),
)
def test_pandas_files_round_trip(tmp_path_factory, rows, columns, dialect, header, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    values = rng.normal(size=(rows, columns)) * 10.0 ** rng.integers(-20, 20, columns)
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    frame = pd.DataFrame(values).add_prefix("x")
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], header=header, index=False)
    np.testing.assert_array_equal(read_matrix(path), values)


@pytest.mark.parametrize("blank", [",,", " , , ", '"","",""', "  "])
def test_a_late_blank_row_is_skipped_and_shifts_no_line(saved, blank):
    content = "a,b,site\n" + "1.5,2,north\n" * 200 + f"{blank}\nx,2,north\n"
    with pytest.raises(ValueError, match=r"csv: line 203, column 'a': 'x' is not a number$"):
        read_table(saved(content), exclude=["site"])


def test_a_late_quote_that_is_left_open_swallows_no_rows(saved):
    content = "a,note\n" + "1.5,ok\n" * 200 + '2.5,"see\n' + "3.5,ok\n" * 5
    with pytest.raises(ValueError, match="line 202 has a quote out of place"):
        read_table(saved(content), exclude=["note"])


def test_a_quote_after_a_space_is_no_part_of_the_text(saved):
    table = load_table(saved('a, site\n1.5, "north"\n2.5, "north"\n'), Format())
    assert table.text("site").tolist() == ["north", "north"]


def test_a_quoted_line_break_in_the_header_costs_no_row(saved):
    table = read_table(saved('"dose\n(mg)",y\n1.5,2\n2.5,7\n'))
    assert table.to_numpy().tolist() == [[1.5, 2], [2.5, 7]]


def test_two_currencies_in_a_column_are_a_fault(saved):
    with pytest.raises(ValueError, match=r"line 3, column 'a': '€7' is not a number in \$"):
        read_table(saved("a,b\n$5,1\n€7,2\n$6,9\n"))


@pytest.mark.parametrize(
    ("cell", "date"),
    [
        ("13/02/65", "1965-02-13"),
        ("13/02/2065", "2065-02-13"),
        ("Feb 2024", "2024-02-01"),
        ("1960 Feb", "1960-02-01"),
    ],
)
def test_a_short_date_is_completed(saved, cell, date):
    table = load_table(saved(f"born,y\n{cell},1.5\n{cell},2\n"), Format())
    assert pd.to_datetime(table.numbers["born"][0], unit="D") == pd.Timestamp(date)


def test_a_first_column_can_be_called_hash(saved):
    path = saved("#,a,b\n1,1.5,2\n2,3.5,7\n")
    assert list(read_table(path).attrs["left_out"]) == ["#"]
    assert list(read_table(path, keep=["#"])) == ["#", "a", "b"]


def test_a_line_above_the_header_may_name_the_target(saved):
    table = read_table(saved(lines("Response,yield,", CLEAN)), keep=["yield"])
    assert (list(table), table.to_numpy().tolist()) == (NAMES, VALUES)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("is_closed", [True, False])
@pytest.mark.parametrize(
    ("middle", "last"), [(["3,v"], 4), (["", "3,v"], 5), (['3,"v', 'v"'], 5), ([","], 4)]
)
def test_a_row_knows_its_line(saved, end, is_closed, middle, last):
    source = load_table(
        saved(end.join(["a,b", "1,u", *middle, "5,w"]) + end * is_closed), Format()
    ).source
    assert [source.place(0), source.place(len(source.cells) - 1)] == ["line 2", f"line {last}"]
