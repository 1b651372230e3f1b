"""Index columns and summary rows never pass silently for data, and real data stays."""

import numpy as np
import pandas as pd
import pytest

from spectrisk.tables import Format, load_table, read_table
from spectrisk.tables.labels import find_summary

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


@pytest.mark.parametrize("label", ["Total", "Gesamt", "合計", ""])
@pytest.mark.parametrize("statistic", ["sum", "mean", "std"])
def test_a_summary_is_known_by_its_numbers(read, label, statistic):
    frame = pd.concat([FRAME, FRAME.agg([statistic]).round(3)])
    frame["name"] = pd.Categorical([*NAMES, label])
    with pytest.raises(ValueError, match=f"(line {ROWS + 2}|row {ROWS + 1}) is a summary"):
        read(frame, exclude=["name"])


COUNTS = (FRAME * 20 + 100).round()
SUMMARIZED = {
    "no label at all": [FRAME, FRAME.agg(["sum"])],
    "whole numbers": [COUNTS, COUNTS.agg(["sum"])],
    "on top": [FRAME.agg(["sum"]), FRAME],
    "a block": [FRAME, FRAME.agg(["mean", "std", "min", "max"])],
    "some columns only": [FRAME, FRAME[["a", "y"]].agg(["sum"])],
    "a ratio among the sums": [FRAME, FRAME.agg(["sum"]).assign(b=0.4)],
    "subtotals": [FRAME[:70], FRAME[:70].agg(["sum"]), FRAME[70:], FRAME[70:].agg(["sum"])],
}


@pytest.mark.parametrize("form", SUMMARIZED)
def test_summaries_of_any_form_are_named(read, form):
    with pytest.raises(ValueError, match="is a summary"):
        read(pd.concat(SUMMARIZED[form]))


@pytest.mark.parametrize(
    "cells",
    [["Shell", "Total", "BP"] * 40, ["Y"] * 119 + ["N"], [*NAMES[:-1], ""], [*NAMES[:-1], "Total"]],
)
def test_words_alone_make_no_summary(tmp_path, cells):
    FRAME.assign(note=cells).to_csv(tmp_path / "data.csv", index=False)
    table = load_table(tmp_path / "data.csv", Format(), factors=["note"])
    table.blame_summary()
    assert not table.faults and table.text("note").tolist() == cells


def test_a_centre_point_is_no_summary(read):
    design = pd.DataFrame([(a, b) for a in (100.5, 300.5) for b in (-50, 50)] + [(200.5, 0)])
    assert len(read(design.add_prefix("x").assign(y=FRAME.y))) == 5


def test_data_is_almost_never_taken_for_a_summary():
    rng = np.random.default_rng(0)
    tables = (
        (rng.normal(rng.choice([0, 3]), size=(rng.integers(5, 60), rng.integers(1, 6))) * 3).round(
            i % 4
        )
        for i in range(1000)
    )
    with np.errstate(all="ignore"):
        assert sum(find_summary(table) is not None for table in tables) <= 1


def test_identifiers_go_by_their_names_and_features_stay(read):
    labels = ["SampleID", "userId", "SAMPLEID", "rowid", "level_0", "__index_level_0__", "No."]
    labels += ["id_site", "IDNumber", "sample_no"]
    features = ["lipid", "acid", "LIPID", "AminoAcid", "NO", "body mass index", "IDH1", "idle"]
    table = read(FRAME.assign(**dict.fromkeys(labels + features, SCATTERED)))
    assert list(table.attrs["left_out"]) == labels
    assert list(table) == [*FRAME, *features]


def test_sorted_ages_and_measurements_named_like_labels_are_features(read):
    frame = FRAME[:40].assign(age=range(20, 60), index=FRAME.a * 2, **{"pipe ID": [25, 32] * 20})
    assert list(read(frame)) == list(frame)


def test_text_that_is_all_different_labels_the_rows_in_any_column(read):
    assert read(FRAME.assign(town=NAMES)).attrs["left_out"] == {"town": "it labels the rows"}
