"""Index columns and summary rows never pass silently for data, and real data stays."""

import numpy as np
import pandas as pd
import pytest

from spectrisk.tables import read_table

ROWS = 120
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)), columns=["a", "b", "y"])
NAMES = [f"s{i}" for i in range(ROWS)]
SCATTERED = np.arange(ROWS) * 37 % 1009


@pytest.fixture(params=["plain", "quoted", "parquet"])
def read(request, tmp_path):
    def read(frame, **options):
        if request.param == "parquet":
            frame.to_parquet(path := tmp_path / "data.parquet", index=False)
        else:
            quoting = int(request.param == "quoted")
            frame.to_csv(path := tmp_path / "data.csv", index=False, quoting=quoting)
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize("label", ["Total", "Average", "SD", "Std. dev.", "max", ""])
def test_a_summary_is_refused_in_any_unread_column(read, position, label):
    frame = FRAME.copy()
    frame.insert(position, "name", [*NAMES[:-1], label])
    with pytest.raises(ValueError, match=f"(line {ROWS + 1}|row {ROWS}) .*is a summary"):
        read(frame, exclude=["name"])


def test_subtotals_are_refused_among_the_data(read):
    with pytest.raises(ValueError, match=r"(line 4|row 3) is a summary, 'Subtotal'"):
        read(FRAME.assign(group=["f", "m", "Subtotal"] * 40), exclude=["group"])


@pytest.mark.parametrize(
    "cells",
    [
        ["good", "poor", "average"] * 40,
        ["ND", "SD"] * 60,
        ["Max", "SD", *NAMES[2:]],
        ["late", ""] * 60,
        [*FRAME.a[:-1], np.nan],
    ],
)
def test_grades_states_and_gaps_are_no_summaries(read, cells):
    assert read(FRAME.assign(note=cells), exclude=["note"]).shape == FRAME.shape


def test_identifiers_go_by_their_names_and_features_stay(read):
    labels = ["SampleID", "userId", "SAMPLEID", "rowid", "level_0", "__index_level_0__", "No."]
    labels += ["id_site", "IDNumber", "sample_no"]
    features = ["lipid", "acid", "LIPID", "AminoAcid", "NO", "body mass index", "IDH1", "idle"]
    table = read(FRAME.assign(**dict.fromkeys(labels + features, SCATTERED)))
    assert list(table.attrs["left_out"]) == labels
    assert list(table) == [*FRAME, *features]


@pytest.mark.parametrize("count", [np.arange(ROWS) + 101, np.delete(np.arange(ROWS + 2), [7, 50])])
def test_a_count_may_start_anywhere_and_skip_rows(read, count):
    assert read(FRAME.assign(sample=count)).attrs["left_out"] == {"sample": "it counts the rows"}


@pytest.mark.parametrize("numbers", [np.arange(ROWS) * 10, np.arange(ROWS) * 7 % ROWS])
def test_a_possible_count_stays_with_a_notice(read, caplog, numbers):
    read(FRAME.assign(t=numbers, u=SCATTERED, v=np.arange(ROWS) + 0.5), keep=["t"])
    assert not caplog.text
    assert "t" in read(FRAME.assign(t=numbers))
    assert "may number the rows: 't'" in caplog.text
