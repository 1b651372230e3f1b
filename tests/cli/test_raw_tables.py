"""`spectrisk fit` on tables as people have them: text, dates, gaps, groups, weights and times."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import spectrisk as sr
from spectrisk.cli import main
from spectrisk.tablemodel import encoding
from spectrisk.tablemodel.design import Roles, read_design
from spectrisk.tables import Format

METHODS = ["replica", "lepskii"]
TRUTH = {"dose": 2, "site=north": 3, "site=west": 0, "treated": -1, "share": 4, "day": 1 / 300}


def coefficients(result):
    return pd.DataFrame(result["coefficients"]).T


def test_effects_and_intervals_are_those_of_least_squares(record, raw):
    result = record(raw)
    found = coefficients(result)
    plain = raw.assign(
        share=raw.share.str[:-1].astype(float) / 100,
        day=(raw.day - pd.Timestamp(0)).dt.days,
        treated=raw.treated * 1,
    )
    formula = "y ~ C(site, Treatment('south')) + dose + treated + share + day + idle"
    expected = smf.ols(formula, plain).fit(cov_type="HC3").conf_int()[1:].to_numpy()
    names = ["site=north", "site=west", "dose", "treated", "share", "day", "idle"]
    miss = abs(found.loc[names, ["low", "high"]].to_numpy() - expected)
    assert (miss < 0.1 * np.diff(expected)).all()
    assert set(result["discoveries"]) == {name for name, effect in TRUTH.items() if effect}
    assert result["encoded"] == {
        "site": {"kind": "factor", "levels": 3, "reference": "south"},
        "treated": {"kind": "boolean"},
        "share": {"kind": "percentage"},
        "day": {"kind": "date"},
    }


@pytest.mark.parametrize("method", METHODS)
def test_the_error_on_new_rows_is_near_the_noise(record, raw, method):
    result = record(raw, "--method", method)
    assert abs(result["rmse"] - 0.5) < 3 * result["rmse_std"] < 0.1
    assert abs(result["r2"] - (1 - 0.25 / raw.y.var())) < 3 * result["r2_std"] < 0.02
    assert result["margin"] == pytest.approx(1.96 * 0.5, rel=0.15)


def test_the_levels_of_a_factor_are_covered_in_a_wide_table(record):
    rng = np.random.default_rng(0)
    level = np.concatenate([np.zeros(34, int), np.repeat(np.arange(1, 20), 14)])
    effects = np.append(0, rng.normal(5, 0.5, 19))
    table = pd.DataFrame(rng.normal(size=(300, 400))).add_prefix("x")
    y = effects[level] + table.iloc[:, :10].sum(axis=1) + rng.normal(size=300)
    table = table.assign(site=[f"s{i:02}" for i in level], y=y).sample(frac=1, random_state=0)
    found = coefficients(record(table)).filter(like="site=", axis=0)
    assert np.mean((found.low < effects[1:]) & (effects[1:] < found.high)) > 0.8
    assert (found.low > 0).all()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".csv.gz"])
def test_every_format_gives_the_same_fit(record, raw, capsys, suffix):
    raw = raw[:80].round({"dose": 9, "idle": 9, "y": 9}).astype({"site": "category"})
    expected = record(raw, "--method", "lepskii")
    write = {".xlsx": raw.to_excel, ".parquet": raw.to_parquet, ".csv.gz": raw.to_csv}[suffix]
    write(f"data{suffix}", index=False)
    assert main(["fit", f"data{suffix}", "--target", "y", "--method", "lepskii", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == expected


def test_dummies_from_pandas_are_fitted_and_json_stays_strict(record, raw):
    found = coefficients(record(pd.get_dummies(raw, columns=["site"])))
    assert found.coefficient["site_north"] - found.coefficient["site_west"] == pytest.approx(3, 0.1)
    assert found.loc["site_north", ["low", "high"]].isna().all()  # they sum to the intercept


def test_gaps_are_counted_in_the_summary_and_the_json(run, record, raw):
    raw.loc[:19, "y"] = np.nan
    raw.loc[10:49, "idle"] = np.nan
    raw.loc[10:49, "y"] += 5
    raw.loc[100:102, "site"] = np.nan
    raw["blank"] = np.nan
    result = record(raw)
    assert (result["n_samples"], result["rows_without_target"]) == (380, 20)
    assert result["filled"] == {"site": 3, "idle": 30}
    assert result["left_out"] == {"id": "it labels the rows", "blank": "it is empty"}
    assert result["coefficients"]["idle is missing"]["coefficient"] == pytest.approx(5, 0.1)
    text = " ".join(run(raw)[1].split())
    facts = ["RMSE", "R²", "Features that matter", "site=north", "vs south"]
    facts += ["20 rows without a target", "id (it labels", "site (3), idle (30)", "site (3 levels"]
    places = [text.index(fact) for fact in facts]
    assert places == sorted(places)
    code, _, err = run(raw, "--missing", "error")
    assert code == 1 and "line 2, column 'y'" in err and "line 12, column 'idle'" in err


def test_all_faults_are_reported_in_one_run(run, raw):
    raw = raw.astype(object).assign(w=1)
    raw.loc[3, "dose"], raw.loc[9, "dose"], raw.loc[5, "y"] = "about 3.2", "#DIV/0!", "high"
    raw.loc[6, "share"], raw.loc[7, "day"], raw.loc[8, "w"] = "12", "soon", -1
    code, out, err = run(raw, "--weights", "w")
    assert (code, out) == (1, "")
    for fault in (
        "line 5, column 'dose': 'about 3.2' is not a number",
        "line 11, column 'dose': '#DIV/0!' is not a number",
        "line 7, column 'y': 'high' is not a number",
        "line 8, column 'share': '12' is not a percentage",
        "line 9, column 'day': 'soon' is not a date",
        "line 10, column 'w': '-1' is a negative weight",
    ):
        assert fault in err


def test_a_brand_called_total_is_a_level_and_a_row_of_sums_is_not(run, record, raw):
    table = raw[["dose", "site", "y"]].replace({"north": "Total"})
    assert "site=Total" in record(table)["coefficients"]
    code, _, err = run(pd.concat([table, table[["dose", "y"]].agg(["sum"])]))
    assert code == 1 and "line 402 is a summary" in err


def test_codes_become_levels_on_request(record, raw):
    table = raw.replace({"site": {"north": "2", "south": "1", "west": "3+"}})
    found = coefficients(record(table, "--factors", "site")).coefficient
    assert found[["site=2", "site=3+"]].tolist() == pytest.approx([3, 0], abs=0.2)


@pytest.mark.parametrize("method", METHODS)
def test_groups_are_held_out_whole(record, method):
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.repeat(np.arange(30), 6))
    X = rng.normal(size=(30, 60))[subject] + rng.normal(0, 0.1, (180, 60))
    table = pd.DataFrame(X).add_prefix("x").assign(y=rng.normal(size=30)[subject], who=subject)
    assert record(table, "--method", method, "--exclude", "who")["r2"] > 0.8
    result = record(table, "--method", method, "--groups", "who")
    assert result["r2"] < 0.3 and "who" not in result["coefficients"]


@pytest.mark.parametrize("method", METHODS)
def test_weights_decide_which_rows_count(record, raw, method):
    table = raw[["dose", "idle"]].assign(w=[1, 1e-4] * 200)
    table["y"] = np.where(table.w == 1, 2, -2) * table.dose + raw.idle[::-1].to_numpy() / 10
    found = coefficients(record(table, "--method", method, "--weights", "w")).coefficient
    assert found.to_dict() == pytest.approx({"dose": 2, "idle": 0}, abs=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_time_shows_that_a_relation_has_drifted(record, raw, method):
    slope = np.interp(raw.day.rank(), [0, 400], [0, 3])
    table = raw[["dose", "idle", "day"]].assign(y=slope * raw.dose)
    shuffled = record(table, "--method", method, "--exclude", "day")
    later = record(table, "--method", method, "--time", "day")
    assert later["rmse"] > 1.25 * shuffled["rmse"] and "day" in later["coefficients"]


def test_a_kernel_fits_a_curve(run, record, raw):
    table = raw[["dose"]].assign(y=np.cos(2 * raw.dose) + raw.idle / 10)
    assert record(table, "--method", "lepskii")["r2"] < 0.1
    assert record(table, "--method", "lepskii", "--kernel", "rbf")["rmse"] < 0.13
    assert "no coefficients" in run(table, "--method", "lepskii", "--kernel", "rbf")[1]


def test_noise_is_said_to_predict_nothing(run, raw):
    text = " ".join(run(raw.assign(y=raw.idle[::-1].to_numpy()))[1].split())
    assert "no better than the mean" in text and "Features that matter: none" in text


def test_a_sparse_design_is_the_dense_one_and_rare_levels_are_pooled(raw, tmp_path, monkeypatch):
    shop = [f"shop {i // 2 if i < 300 else i}" for i in range(400)]
    raw.assign(shop=shop, idle=raw.idle[5:]).to_csv(tmp_path / "data.csv", index=False)
    plain = read_design(tmp_path / "data.csv", Format(), Roles("y"), True)
    assert plain.X[:, plain.features.index("shop is rare")].tolist() == [0] * 300 + [1] * 100
    monkeypatch.setattr(encoding, "_DENSE_CELLS", 0)
    design = read_design(tmp_path / "data.csv", Format(), Roles("y"), True)
    np.testing.assert_allclose(design.X.toarray(), plain.X, rtol=0, atol=1e-10)


def test_names_with_one_repeat_do_not_swamp_a_small_table(run, record, raw):
    table = raw[["dose"]][:60].assign(name=[f"n{i % 59}" for i in range(60)])
    table["y"] = 2 * table.dose + raw.idle[:60] / 10
    found = coefficients(record(table, "--method", "lepskii")).coefficient
    assert found.to_dict() == pytest.approx({"dose": 2, "name is rare": 0}, abs=0.2)
    assert "those that occur once count as one" in run(table, "--method", "lepskii")[1]


def test_an_identifier_that_repeats_is_pointed_out(record, raw):
    table = raw[["dose", "y"]].assign(patient_id=np.arange(400) // 4)
    assert "'patient_id' is named like an identifier" in record(table)["notes"][-1]
    assert "patient_id" not in str(record(table, "--groups", "patient_id")["notes"])


def test_a_table_of_factors_alone_is_fitted(record, raw):
    expected = smf.ols("y ~ C(site, Treatment('south'))", raw).fit().params[1:]
    found = coefficients(record(raw[["site", "y"]])).debiased
    assert found.tolist() == pytest.approx(expected.tolist(), abs=0.01)


def test_groups_are_not_said_to_be_held_out_when_time_makes_the_folds(run, raw):
    table = raw[["dose", "day", "y"]].assign(who=np.arange(400) % 20)
    assert "held out together" in " ".join(run(table, "--groups", "who")[1].split())
    text = " ".join(run(table, "--groups", "who", "--time", "day")[1].split())
    assert "later, by day" in text and "together" not in text


def test_a_target_of_percentages_is_said_to_be_in_fractions(record, raw):
    result = record(raw[["share", "y"]], "--target", "share")
    assert result["rmse"] < 1 and "12% is 0.12" in result["notes"][-1]


def test_the_forecast_is_given_for_independent_rows(run, record, raw, monkeypatch):
    table = raw[["dose", "idle", "y"]][:60]
    expected = sr.forecast(table[["dose", "idle"]], table.y, standardize=True)
    assert record(table)["forecast"]["ratio"] == pytest.approx(expected.ratio)
    assert "With 240 rows in place of 60" in run(table, "--plot", "a.svg")[1]
    assert "best ridge" in Path("a.svg").read_text("utf-8")
    assert record(table.assign(who=np.arange(60) % 20), "--groups", "who")["forecast"] is None
    assert record(table[:8])["forecast"] is None
    monkeypatch.setattr("spectrisk.tablemodel.fitting._FORECAST_ROWS", 59)
    assert "More rows" not in run(table, "--plot", "a.svg")[1]


def test_letter_case_makes_no_levels_unless_the_factor_is_declared(record, raw):
    table = raw[["dose", "y"]].assign(site=raw.site.mask(raw.index % 3 == 0, raw.site.str.title()))
    result = record(table)
    assert result["coefficients"] == record(raw[["dose", "y", "site"]])["coefficients"]
    assert "'South', " in result["notes"][-1] and "letter case" in result["notes"][-1]
    assert record(table, "--factors", "site")["encoded"]["site"]["levels"] == 6
    genes = raw.site.map({"north": "AA", "south": "Aa", "west": "aa"})
    assert record(table.assign(site=genes))["encoded"]["site"]["levels"] == 3


def test_a_target_of_yes_in_two_spellings_has_two_classes(record, raw):
    y = np.where(raw.dose + raw.idle > 0, np.where(raw.index % 3, "Yes", "yes"), "No")
    result = record(raw[["dose"]].assign(y=y), "--positive", "yes")
    assert result["classes"] == ["No", "Yes"] and result["positive_share"] == np.mean(y != "No")


def test_padded_amounts_are_numbers_on_request(record, raw):
    table = raw[["y"]].assign(n=[f"{i % 9:03}" for i in range(400)])
    assert record(table)["n_features"] == 8
    assert list(record(table, "--numbers", "n")["coefficients"]) == ["n"]


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        (lambda t: {"cents": 100 * t.y}, "'cents' determines"),
        (lambda t: {"cents": 100 * t.y[40:], "tax": -t.y / 20}, "'cents', 'tax' each determine"),
        (lambda t: {"cents": 100 * t.y[::4]}, "'cents' determines"),
        (lambda t: {"power": np.exp(t.y)}, "'power' determines"),
        (lambda t: {"total": t.y + 2 * t.idle}, "'total', 'idle' together determine"),
        (lambda t: {"guess": t.y + t.idle[::-1].to_numpy() / 2}, None),
    ],
)
def test_a_likely_leak_is_named(raw, tmp_path, columns, named):
    raw.assign(**columns(raw)).to_csv(tmp_path / "data.csv", index=False)
    notes = read_design(tmp_path / "data.csv", Format(), Roles("y"), True).notes
    assert [note.partition(" the target")[0] for note in notes] == [named] * bool(named)


def test_chance_makes_no_leak_in_a_wide_table(tmp_path):
    np.save(tmp_path / "data.npy", np.random.default_rng(0).normal(size=(6, 3000)))
    assert not read_design(tmp_path / "data.npy", Format(), Roles("0"), True).notes


@pytest.mark.parametrize(("name", "options"), [("day", []), ("day", ["--time", "day"]), ("", [])])
def test_a_table_of_dates_and_values_is_fitted_with_a_trend(record, raw, name, options):
    days = np.arange(100) * 7
    table = pd.DataFrame({name: pd.to_datetime(days, unit="D"), "y": days / 50 + raw.idle[:100]})
    slope = record(table, *options)["coefficients"][name]["debiased"]
    assert slope == pytest.approx(1 / 50, rel=0.1)


def test_lepskii_refuses_a_factor_that_is_too_large_to_decompose(run):
    table = pd.DataFrame(
        {"shop": [f"s{i // 2}" for i in range(18_000)], "y": np.arange(18_000) % 7}
    )
    code, _, err = run(table, "--method", "lepskii")
    assert code == 1 and "'shop' make 8,999 features" in err


def test_no_p_value_is_zero(run, record, raw):
    table = raw[["dose"]].assign(y=raw.dose + raw.idle / 1e4)
    assert record(table)["coefficients"]["dose"]["p_value"] == 1e-300
    assert "<1e-300" in run(table)[1]
