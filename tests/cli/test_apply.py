"""A saved model, applied to tomorrow's file."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spectrisk as sr
from spectrisk.cli import main
from spectrisk.tablemodel.design import Roles, read_design
from spectrisk.tables import Format

VERSION_1 = Path(__file__).parents[1] / "data" / "model-v1.json"
RELEASED = VERSION_1.with_name("released-models")  # saved and applied by the code of version 1
NEW = "id,site,dose,day\n007,north,1.5,02/01/1970\n008,,,11/01/1970\n"


@pytest.mark.parametrize("kernel", [None, "linear", "rbf", "laplacian", "poly"])
def test_a_saved_model_predicts_as_the_fitted_one(record, apply, raw, kernel):
    raw.loc[:9, ["idle", "site"]] = np.nan
    options = ["--method", "lepskii", "--kernel", kernel] if kernel else []
    record(raw, "--save", "model.json", *options)
    design = read_design(Path("data.csv"), Format(), Roles("y"), fill=True)
    peer = sr.LepskiiRegressor(kernel, standardize=True) if kernel else sr.ReplicaRegressor()
    peer.fit(design.X, design.y)
    found, _ = apply(raw.iloc[:, ::-1].drop(columns="y").rename(columns={"dose": "DOSE"}))
    assert list(found) == ["id", "prediction", "low", "high"]
    assert found.id.tolist() == raw.id.tolist()
    np.testing.assert_allclose(found.prediction, peer.predict(design.X), rtol=0, atol=1e-10)
    np.testing.assert_allclose(found[["low", "high"]], peer.predict_interval(design.X), atol=1e-10)


def test_a_saved_kernel_keeps_the_bounds_of_its_predictions(record, apply):
    x = np.linspace(0, 1, 40)
    record(
        pd.DataFrame({"x": x, "y": x**3}),
        "--save",
        "model.json",
        "--method",
        "lepskii",
        "--kernel",
        "rbf",
    )
    assert apply("x\n1.3\n")[0].prediction.item() == pytest.approx(1.25)


def test_intervals_cover_new_rows(record, apply, raw):
    record(raw[:200], "--save", "model.json")
    for level, quantile in ((0.5, 0.674), (0.95, 1.96)):
        found, _ = apply(raw[200:], "--level", str(level))
        covered = raw.y[200:].reset_index(drop=True).between(found.low, found.high).mean()
        assert covered == pytest.approx(level, abs=3 * (level * (1 - level) / 100) ** 0.5)
        np.testing.assert_allclose(found.high - found.prediction, 0.5 * quantile, rtol=0.25)


def test_too_few_rows_give_unbounded_intervals(record, apply, raw):
    assert record(raw[["dose", "y"]][:10], "--save", "model.json")["margin"] is None
    found, err = apply("dose\n0.5\n")
    assert found[["line", "low", "high"]].to_numpy().tolist() == [[2, -np.inf, np.inf]]
    assert "too few rows" in err


def test_a_file_of_version_1_predicts_by_its_numbers(apply):
    found, err = apply(NEW, model=VERSION_1)
    predictions = [10 + 2 * 1.5 + 3 + 0.125 * 1, 10 + 2 * 0.25 + 0.5 - 1 + 0.125 * 10]
    assert found.to_dict("list") == {
        "id": ["007", "008"],
        "prediction": predictions,
        "low": [x - 1.5 for x in predictions],
        "high": [x + 1.5 for x in predictions],
    }
    assert "'dose': 1 gap filled" in err


def test_an_unseen_level_counts_as_the_commonest_and_is_reported(apply):
    table = "site,dose,day\nsouth,1,1970-01-01\neast,1,1970-01-01\nEast,1,1970-01-01\n"
    found, err = apply(table, model=VERSION_1)
    assert found.prediction.tolist() == [12] * 3
    assert "2 rows with a level" in err and "'east', 'East'" in err


def test_rows_without_labels_are_known_by_their_lines(apply):
    table = "site,dose,day\nnorth,1,1970-01-01\n,,\nwest,1,1970-01-01\n"
    assert apply(table, model=VERSION_1)[0].line.tolist() == [2, 4]


def test_other_columns_may_hold_anything(apply):
    table = "site,dose,day,y,z,z\n" + "north,1,1970-01-01,3,,\n" * 2 + "west,1,1970-01-01,?!,,\n"
    assert apply(table, model=VERSION_1)[0].prediction.tolist() == [15, 15, 12]


@pytest.mark.parametrize(
    ("table", "options", "messages"),
    [
        ("site,x\nnorth,1.5\n", [], ["no column 'dose'", "no column 'day'"]),
        ("site,dose,day\nnorth,lots,45000\n", [], ["'lots' is not a number", "is not a date"]),
        ("site,dose,day\nnorth,1e308,1970-01-01\n", [], ["line 2 has values too large"]),
        (NEW, ["--missing", "error"], ["line 3, column 'dose'", "line 3, column 'site'"]),
        (NEW, ["--level", "0.7"], ["0.95"]),
        (NEW, ["--output", "new.csv"], ["would overwrite"]),
    ],
)
def test_what_cannot_be_predicted_is_named(apply, table, options, messages):
    found, err = apply(table, *options, model=VERSION_1)
    assert found is None and all(message in err for message in messages)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3, "a_new_field": 1}, "version: Input should be 1 or 2"),
        ({"format": "other"}, "not a model"),
        ({"intercept": float("nan")}, "intercept: Input should be a finite number"),
        ({"coefficients": {"mass": 1}}, "no column gives the features 'mass'"),
        (None, "not a model"),
    ],
)
def test_other_files_are_no_models(apply, change, message):
    content = json.loads(VERSION_1.read_text())
    saved = json.dumps(content | change).encode() if change else pickle.dumps(content)
    Path("model.json").write_bytes(saved)
    assert message in apply(NEW)[1]


def test_an_output_file_keeps_labels_as_text(tmp_path, capsys):
    new, output = tmp_path / "new.csv", tmp_path / "out.csv"
    new.write_text(NEW.replace("007", "=1+1"))
    assert main(["apply", str(VERSION_1), str(new), "--output", str(output)]) == 0
    assert output.read_text().splitlines()[1] == "'=1+1,16.125,14.625,17.625"
    assert "2 rows" in capsys.readouterr().out


def test_labels_keep_their_spelling(tmp_path, capsys):
    labels = ["1e5", "1.10", "NA", "7.0", *map(str, range(200)), "007"]
    rows = "".join(f"{label},north,1,1970-01-01\n" for label in labels)
    (new := tmp_path / "new.csv").write_text(f"ID,site,dose,day\n{rows}")
    assert main(["apply", str(VERSION_1), str(new)]) == 0
    assert [line.split(",")[0] for line in capsys.readouterr().out.split()] == ["ID", *labels]


def test_a_lost_or_added_percent_sign_is_a_fault_unless_fractions_stand_in(record, apply, raw):
    table = raw[["share", "y"]].assign(age=np.arange(400) % 50)
    record(table, "--method", "lepskii", "--save", "model.json")
    assert apply("share,age\n0.5,9\n")[0].equals(apply("share,age\n50%,9\n")[0])
    for row, column in (("50,9", "share"), ("50%,9%", "age")):
        found, err = apply(f"share,age\n{row}\n")
        assert found is None and f"line 2, column {column!r}" in err


def test_a_new_gap_in_a_factor_is_the_reference_and_no_rare_level(record, apply, raw):
    table = raw[["dose", "site", "y"]].copy()
    table.loc[:9, "site"], table.loc[:9, "y"] = list("abcdefghij"), 50
    record(table, "--method", "lepskii", "--save", "model.json")
    found, err = apply("dose,site\n1,south\n1,\n")
    assert found.prediction[0] == found.prediction[1]
    assert err == "column 'site': 1 gap filled\n"


def test_columns_with_different_orders_of_dates_are_not_given_one(record, apply, raw):
    days = {"eu": raw.day.dt.strftime("%d/%m/%Y"), "us": raw.day[::-1].dt.strftime("%m/%d/%Y")}
    record(raw[["y"]].assign(**days), "--method", "lepskii", "--save", "model.json")
    found, err = apply("eu,us\n13/02/2024,01/02/2024\n")
    assert found is None and "'01/02/2024' could be day or month first" in err


def test_levels_survive_being_saved_by_a_spreadsheet(record, apply, raw):
    table = raw[["site", "treated", "y"]].replace({"north": "02", "south": "1.50", "west": "10"})
    record(table, "--factors", "site", "treated", "--save", "model.json")
    found, err = apply("site,treated\n02,True\n2,TRUE\n1.50,False\n1.5,FALSE\n")
    assert found.prediction[0] == found.prediction[1] != found.prediction[2] == found.prediction[3]
    assert not err


def test_a_boolean_may_be_1_or_0_and_no_other_number(record, apply, raw):
    record(raw[["treated", "y"]], "--save", "model.json")
    assert apply("treated\n1\n0\n")[0].equals(apply("treated\nTrue\nFalse\n")[0])
    assert "line 3, column 'treated': '2' is not True or False" in apply("treated\n1\n2\n")[1]


@pytest.mark.parametrize("order", [[2, 0, 1], [3, 2, 1, 0]])
def test_columns_named_by_numbers_are_matched_in_any_order(record, apply, raw, order):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    table[3] = table[0] - 2 * table[2] + raw.idle[:30] / 10
    record(table, "--target", "3", "--save", "model.json")
    assert apply(table[order])[0].equals(apply(table)[0])


@pytest.mark.parametrize("name", ["linear", "kernel", "classes"])
def test_models_of_version_1_give_the_predictions_that_they_gave(apply, name):
    found, _ = apply((RELEASED / "new.csv").read_text(), model=RELEASED / f"{name}.json")
    expected = pd.read_csv(RELEASED / f"{name}.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(found, expected, rtol=1e-13, atol=0)


def test_a_row_is_filled_as_in_the_fit_whatever_rows_come_with_it(record, apply, raw):
    table = raw[["dose", "site", "y"]].assign(twin=raw.dose + raw.idle / 10)
    table.loc[::4, "dose"], table.loc[::7, "twin"] = np.nan, np.nan
    record(table, "--save", "model.json")
    together = apply(table)[0].prediction
    assert apply(table[4:5])[0].prediction[0] == pytest.approx(together[4], rel=1e-12)
    only_twin = table.dose.isna() & table.twin.notna()
    assert (together - table.y)[only_twin].std() < 1.2 * (together - table.y)[
        table.dose.notna()
    ].std()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model["coefficients"].pop("dose"), "no coefficient for 'dose'"),
        (lambda model: model["columns"][0].pop("range"), "no range for 'dose'"),
        (lambda model: model.pop("fillings"), "not those of the columns with gaps"),
        (lambda model: model["fillings"][0]["coefficients"][0].pop(), "do not match"),
        (lambda model: model["fillings"][0].update(predictors=["mass"]), "cannot use 'mass'"),
    ],
)
def test_a_model_that_lacks_a_part_is_refused(record, apply, raw, damage, message):
    record(raw[["dose", "idle", "y"]].assign(idle=raw.idle[9:]), "--save", "model.json")
    damage(model := json.loads(Path("model.json").read_text()))
    Path("model.json").write_text(json.dumps(model))
    assert message in apply("dose,idle\n1,1\n")[1]


def test_a_kernel_that_lacks_a_weight_is_refused(apply):
    model = json.loads((RELEASED / "kernel.json").read_text())
    model["kernel"]["weights"].pop()
    Path("model.json").write_text(json.dumps(model))
    assert "differ in length" in apply(NEW)[1]


def test_thousands_are_not_taken_for_decimals_and_far_rows_are_counted(record, apply, raw):
    table = raw[["y"]].assign(area=np.linspace(20_000, 99_999, 400).round(), dose=5 + raw.dose)
    record(table.assign(y=table.area / 1000 + raw.idle), "--save", "model.json")
    new = "area\tdose\n45.000\t5\n61.500\t4\n"
    found, err = apply(new)
    assert found is None and "column 'area' has numbers like" in err and "--decimal ," in err
    found, err = apply(new, "--decimal", ",")
    assert found.prediction.tolist() == pytest.approx([45, 61.5], abs=0.5) and not err
    assert "2 rows far outside the range that the fit saw" in apply(new, "--decimal", ".")[1]
    assert not apply("area\tdose\n45000\t5.125\n")[1]
    err = apply("area,dose\n45000,5\n101000,5\n45000,30\n")[1]
    assert "1 row far outside the range that the fit saw, in 'dose'; the first is line 4" in err


def test_it_is_said_when_the_fit_decides_the_order_of_a_date(apply):
    assert "2 dates like '02/01/1970' read with the day first" in apply(NEW, model=VERSION_1)[1]
    assert "first" not in apply(NEW, "--day-first", model=VERSION_1)[1]
    assert "first" not in apply(NEW.replace("11/01", "21/01"), model=VERSION_1)[1]


def test_times_and_codes_are_read_as_in_the_fit(record, apply, raw):
    hours = np.arange(400) % 24
    site = raw.site.map({"north": "02139", "south": "07030", "west": "10001"})
    y = hours + 5 * (site == "02139") + raw.idle / 10
    record(
        pd.DataFrame({"at": [f"{h}:00" for h in hours], "zip": site, "y": y}),
        "--save",
        "model.json",
    )
    found, _ = apply("at,zip\n8:30 PM,2139\n1:00,10001\n")
    assert found.prediction.tolist() == pytest.approx([25.5, 1], abs=0.2)
    assert "'8' is not a time" in apply("at,zip\n8,2139\n")[1]


def test_a_table_without_a_header_gets_a_prediction_for_each_row(record, apply, raw):
    table = raw[["site", "treated", "dose", "y"]][:30].assign(treated=list("ab?") * 10)
    options = ["--no-header", "--target", "3", "--save", "model.json"]
    assert record(table, *options, header=False)["n_samples"] == 30
    assert len(apply(table.iloc[:, :3].to_csv(index=False, header=False), "--no-header")[0]) == 30


def test_csv_text_is_not_written_under_the_name_of_another_format(apply, capsys):
    with pytest.raises(SystemExit, match="2"):
        apply(NEW, "--output", "p.xlsx", model=VERSION_1)
    assert "would hold CSV text" in capsys.readouterr().err and not Path("p.xlsx").exists()
