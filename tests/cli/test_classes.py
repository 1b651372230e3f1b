"""`spectrisk fit` and `apply` on a target with two values."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import spectrisk as sr
from spectrisk.cli import main


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 2)), columns=["dose", "idle"])
    return table.assign(y=rng.random(400) < expit(1.5 * table.dose - 1))


@pytest.mark.parametrize("classes", [("no", "Yes"), (False, True), (-1, 1), (0.5, 2.5)])
def test_a_saved_model_gives_the_classifiers_probabilities(record, table, capsys, classes):
    labelled = table.assign(y=np.array(classes)[table.y.astype(int)])
    result = record(labelled, "--save", "model.json")
    X = pd.read_csv("data.csv")[["dose", "idle"]]
    model = sr.ReplicaClassifier().fit(X, table.y)
    assert result["loss"] == "logistic" and result["classes"] == list(classes)
    assert result["error_rate"] == pytest.approx(model.test_error_) and result["discoveries"] == [
        "dose"
    ]
    assert main(["apply", "model.json", "data.csv"]) == 0
    out, err = capsys.readouterr()
    found = pd.read_csv(io.StringIO(out))
    np.testing.assert_allclose(found.probability, model.predict_proba(X)[:, 1], rtol=1e-10)
    assert ((found.prediction == classes[1]) == model.predict(X)).all()
    assert f"that of {classes[1]!r}" in err
    assert main(["apply", "model.json", "data.csv", "--level", "0.9"]) == 1


def test_the_summary_gives_odds_for_the_chosen_class(run, record, table):
    table = table.assign(y=np.where(table.y, "case", "control"))
    table.loc[:9, "y"] = ""
    result = record(table, "--positive", "CASE")
    slope = result["coefficients"]["dose"]["debiased"]
    assert result["n_samples"] == 390 and slope == pytest.approx(1.5, abs=0.4)
    assert record(table)["coefficients"]["dose"]["debiased"] == pytest.approx(-slope)
    out = run(table, "--positive", "case", "--plot", "a.svg")[1]
    assert f" {np.exp(slope):.3g} " in out and "makes y = case likelier" in out
    assert "for always saying control" in out and "RMSE" not in out


@pytest.mark.parametrize("option", ["--loss=squared", "--method=lepskii"])
def test_least_squares_is_on_request_and_is_said(record, table, option):
    result = record(table.assign(y=table.y * 10), option)
    slope = np.polyfit(table.dose, 10 * table.y, 1)[0]
    assert result["coefficients"]["dose"]["coefficient"] == pytest.approx(slope, 0.2)
    assert result["loss"] == "squared" and "not probabilities" in result["notes"][-1]


def test_separation_names_the_feature(run, table):
    out = " ".join(run(table.assign(leak=table.y))[1].split())
    assert "So the effect of 'leak'," in out and "Features that matter: 1 of" in out


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["a", "b", "c", "a"], [], "has 3 classes ('a', 'b', 'c')"),
        (["a"] * 4, [], "is constant"),
        ([1, 2, 3, 4], ["--loss=logistic"], "needs a target with two values"),
        ([1, 2, 3, 4], ["--positive=1"], "needs a target with two values"),
        (["a", "b"] * 2, ["--positive=c"], "must be one of 'a', 'b'"),
        ([0, 1] * 2, ["--noise-variance=1"], "--loss squared"),
    ],
)
def test_what_cannot_be_fitted_is_refused(run, table, y, options, message):
    code, _, err = run(table.assign(y=y * 100), *options)
    assert code == 1 and message in err


def test_a_stray_code_or_a_blank_class_is_pointed_out(run, record, table):
    coded = table.assign(y=np.where(table.index < 3, 9, table.y))
    assert any("but for 9 in 3 of the rows" in note for note in record(coded)["notes"])
    assert "gaps are the other class" in run(table.assign(y=np.where(table.y, "x", "")))[2]


def test_a_level_of_one_class_leaves_the_other_discoveries(record, table):
    site = np.where(table.y & (table.index < 30), "north", "south")
    result = record(table.assign(site=site))
    assert result["discoveries"] == ["dose"] and "'site=north' may be" in result["notes"][0]
    north, dose = (result["coefficients"][name] for name in ("site=north", "dose"))
    assert (
        north["high"] is None and north["debiased"] > 0 and dose["q_value"] < north["p_value"] < 1
    )
