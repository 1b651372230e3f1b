"""Series, frequencies and outlying cells, and the laws that the command keeps on a real table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spectrisk.tablemodel import encoding

AMES = Path(__file__).parents[2] / "docs" / "data" / "ames.csv.gz"
PRICE = "--target", "Sale_Price"


def effects(result):
    return pd.DataFrame(result["coefficients"]).T.astype(float).sort_index()


def sales(seed, rows=400):
    return pd.read_csv(AMES).drop(columns="id").sample(rows, random_state=seed)


def assert_same_fit(one, other, unit=1.0):
    for name in "rmse", "r2", "margin", "l1", "n_samples":
        assert one[name] == pytest.approx(other[name], rel=1e-5), name
    assert one["forecast"]["ratio"] == pytest.approx(other["forecast"]["ratio"], rel=1e-4)
    columns = ["coefficient", "debiased"]
    scaled = effects(other)[columns].mul(unit, axis=0)
    pd.testing.assert_frame_equal(effects(one)[columns], scaled, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_the_rows_can_only_widen_the_intervals(record, seed):
    table = sales(seed)
    options = *PRICE, "--exclude", "Neighborhood"
    shuffled = record(table, *options)
    ordered = record(table.sort_values(["Neighborhood", "Sale_Price"]), *options)
    assert_same_fit(shuffled, ordered)
    assert (effects(ordered)["std"] >= 0.999 * effects(shuffled)["std"]).all()
    (note,) = set(ordered["notes"]) - set(shuffled["notes"])
    assert "--time" in note and "--groups" in note and "`" not in note


@pytest.mark.parametrize("seed", range(2))
def test_the_order_and_units_of_the_columns_change_nothing(record, seed):
    table, rng = sales(seed), np.random.default_rng(seed)
    numbers = table.drop(columns="Sale_Price").select_dtypes("number")
    unit = pd.Series(10.0 ** rng.integers(-3, 4, numbers.shape[1]), numbers.columns)
    one = record(table, *PRICE)
    other = record(table.assign(**numbers * unit)[rng.permutation(table.columns)], *PRICE)
    assert_same_fit(one, other, unit.reindex(effects(one).index, fill_value=1))
    np.testing.assert_allclose(effects(one).p_value, effects(other).p_value, atol=1e-4)


def test_the_order_of_columns_that_are_orthogonal_to_the_target_changes_nothing(record):
    levels = {"a": [0, 1, 5], "b": [0, 3, 4, 9], "y": [1, 2, 4]}
    table = pd.MultiIndex.from_product(levels.values(), names=[*levels]).to_frame()
    one, other = record(table), record(table[["b", "a", "y"]])
    assert one["rmse"] == pytest.approx(other["rmse"], rel=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_no_row_is_dropped_or_reweighted_for_its_target(record, seed):
    """Many rows are equal, and most of those have a target of 0 too."""
    table = sales(seed, 1000)
    X = table[["Year_Built", "Gr_Liv_Area", "Lot_Area", "Bedroom_AbvGr"]]
    X = (X.median() < X).astype(int)
    y = (table.Sale_Price - 250_000).clip(lower=0)
    found = effects(record(X.assign(y=y))).debiased[X.columns]
    np.testing.assert_allclose(found, np.linalg.lstsq(X.assign(one=1), y)[0][:-1], rtol=1e-8)


@pytest.mark.parametrize("classes", [False, True])
def test_frequencies_give_the_result_of_the_repeated_rows(record, classes):
    table = sales(0, 300).reset_index(drop=True)
    if classes:
        table = table[["Lot_Frontage", "Year_Built"]].assign(Sale_Price=table.Sale_Price > 160_000)
    table["Sale_Price"] = table.Sale_Price.astype(object).mask(table.index < 4)
    counts = np.random.default_rng(0).integers(0, 4, len(table))
    counted = record(table.assign(n=counts), *PRICE, "--frequencies", "n", "--save", "a.json")
    repeated = record(table.loc[table.index.repeat(counts)], *PRICE, "--save", "b.json")
    assert counted["filled"] and counted["rows_without_target"] and counted["forecast"]
    assert counted == repeated | {"frequencies": "n", "notes": counted["notes"]}
    assert Path("a.json").read_text() == Path("b.json").read_text()


def test_the_names_in_a_table_of_counts_are_levels(record):
    table = pd.DataFrame({"kind": [*"abcdef"], "y": range(6), "n": [9, 8, 7, 20, 5, 4]})
    assert record(table, "--frequencies", "n")["encoded"]["kind"]["reference"] == "d"


@pytest.mark.parametrize(
    ("count", "fault"), [(1.5, "line 2"), (-1, "not a count"), (None, "missing"), (1e9, "limit")]
)
def test_a_frequency_must_be_a_count(run, raw, count, fault):
    code, _, err = run(raw.assign(n=[count] + [1] * 399), "--frequencies", "n")
    assert code == 1 and fault in err


def test_whole_weights_point_to_frequencies(record, raw):
    for weights, is_noted in ([1, 3], True), ([1, 2.5], False):
        notes = record(raw[["dose", "y"]].assign(w=weights * 200), "--weights", "w")["notes"]
        assert any("--frequencies" in note for note in notes) == is_noted


def walk(rng, rows):
    days = pd.date_range("2020-01-01", periods=rows)
    return pd.DataFrame({"x": rng.normal(size=rows), "y": rng.normal(size=rows).cumsum()}, days)


def test_distinct_dates_make_a_series_unless_denied(record):
    table = walk(np.random.default_rng(0), 60)
    assert record(table, index=True)["time"] == ""  # pandas' unnamed index
    table = table.reset_index(names="day").sample(frac=1, random_state=0)
    found, declared = record(table), record(table, "--time", "day")
    assert "--no-time" in found["notes"].pop() and found == declared
    assert "day" in found["coefficients"] and "AR(1)" in found["assumption"]
    assert not any("--time" in note for note in found["notes"])
    assert record(table, "--no-time")["time"] is None
    assert record(table.assign(paid=table.day))["time"] is None
    assert record(pd.concat([table, table[:1]]))["time"] is None
    assert record(table.assign(who=[*"abcdef"] * 10), "--groups", "who")["time"] is None


def test_a_trend_is_no_leak(record, raw):
    table = raw[["dose"]][:40].assign(year=range(1980, 2020), y=1.05 ** np.arange(40))
    assert "leak" not in " ".join(record(table, "--time", "year")["notes"])


def test_the_ranges_of_a_series_widen_and_cover_a_random_walk(record, apply):
    covered = []
    for seed in range(12):
        table = walk(np.random.default_rng(seed), 150).reset_index(names="day")
        record(table[:100], "--save", "model.json")
        found, notes = apply(table[100:])
        covered.append(table.y[100:].reset_index(drop=True).between(found.low, found.high).mean())
        assert (np.diff(found.high - found.low) > -1e-9).all() and "'day'" not in notes
    assert np.mean(covered) > 0.85
    assert "line 2, column 'day'" in apply(table.assign(day=table.day[1:]))[1]


@pytest.mark.parametrize("options", [[], ["--method", "lepskii", "--kernel", "poly"], ["sparse"]])
def test_a_saved_model_takes_outlying_cells_for_gaps(record, apply, raw, monkeypatch, options):
    table = raw[["dose"]].assign(y=2 * raw.dose + raw.idle / 10)
    table.insert(0, "constant", 1)
    if options == ["sparse"]:
        monkeypatch.setattr(encoding, "_DENSE_CELLS", 0)
        table["shop"], options = [f"s{i % 40}" for i in range(400)], []
    table.loc[0, "y"], table.loc[[5, 9], "dose"] = np.nan, -999
    notes = " ".join(record(table, "--save", "model.json", *options)["notes"])
    assert "'dose' lie far from the rest (-999 in line 7, -999 in line 11)" in notes
    found, notes = apply(table)
    assert abs(found.prediction[5] - table.y.mean()) < 0.2 and "2 outlying values" in notes
    assert json.loads(Path("model.json").read_text())["limits"]["dose"]["high"] is None


def test_what_is_untested_is_null_and_an_open_end_is_readable(run, record, raw):
    found = record(raw.assign(twin=raw.dose))["coefficients"]["twin"]
    assert {found[name] for name in ("debiased", "low", "high", "p_value", "q_value")} == {None}
    assert "Not tested   dose, twin:" in run(raw.assign(twin=raw.dose))[1]
    text = run(raw[["dose", "treated"]].assign(y=raw.treated | (raw.idle > 0)))[1]
    assert "no limit" in text and "inf" not in text
