"""`spectrisk fit` on planted signals, in units that are far from standard."""

import errno
import signal
import time
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet

from spectrisk.cli import files

METHODS = ["replica", "lepskii"]


def planted(rows, features):
    """A table with y = 50 + X @ truth + noise of variance 0.25, and that truth."""
    rng = np.random.default_rng(0)
    units = 10.0 ** rng.uniform(-3, 3, features)
    X = (rng.normal(size=(rows, features)) + rng.normal(size=features)) * units
    truth = rng.normal(size=features) * (np.arange(features) % 5 == 0) / units
    y = 50 + X @ truth + 0.5 * rng.normal(size=rows)
    return pd.DataFrame(X).add_prefix("x").assign(y=y), truth


@pytest.fixture
def small():
    return planted(60, 8)[0]


def coefficients(result):
    return pd.DataFrame(result["coefficients"]).T


def test_error_and_intervals_hold_in_the_original_units(record):
    table, truth = planted(600, 400)
    result = record(table)
    found, spread = coefficients(result), table.drop(columns="y").std(ddof=0)
    assert result["mse"] == pytest.approx(np.mean(((found.coefficient - truth) * spread) ** 2), 0.4)
    assert 0.9 < np.mean((found.low < truth) & (truth < found.high)) < 0.99
    assert result["noise_variance"] == pytest.approx(0.25, rel=0.3)
    np.testing.assert_allclose(found.per_sd, found.coefficient * spread)


@pytest.mark.parametrize("options", [[], ["--no-standardize"], ["--no-intercept"], ["--tune-l2"]])
def test_the_reported_penalty_gives_the_reported_fit_in_scikit_learn(record, small, options):
    X = small.drop(columns="y")
    X = X / X.std() * np.linspace(1, 3, 8)
    result = record(X.assign(y=small.y), *options)
    intercept = options != ["--no-intercept"]
    scale = X.std(ddof=0) if intercept else (X**2).mean() ** 0.5
    scale = scale if result["standardized"] else 1
    total = result["l1"] + result["l2"]
    peer = ElasticNet(
        total / len(X),
        l1_ratio=result["l1"] / total,
        fit_intercept=intercept,
        tol=1e-12,
        max_iter=10**6,
    )
    peer.fit(X / scale, small.y)
    np.testing.assert_allclose(coefficients(result).coefficient, peer.coef_ / scale, atol=1e-4)
    assert result["intercept"] == pytest.approx(peer.intercept_, abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_units_and_offsets_of_a_feature_do_not_matter(record, small, method):
    before = coefficients(record(small, "--method", method))
    changed = small.assign(x0=small.x0 * 1e200, x5=small.x5 * 1e-200, x1=small.x1 + 1000)
    after = coefficients(record(changed, "--method", method))
    np.testing.assert_allclose(after.per_sd, before.per_sd, rtol=1e-4, atol=1e-8)
    assert after.coefficient["x0"] * 1e200 == pytest.approx(before.coefficient["x0"], rel=1e-4)


def test_lepskii_predicts_to_the_noise_level(record):
    table, truth = planted(300, 20)
    result = record(table, "--method", "lepskii", "--noise-variance", "0.25")
    X = table.drop(columns="y")
    miss = result["intercept"] - 50 + X @ (coefficients(result).coefficient - truth)
    assert np.mean(miss**2) < 0.25
    assert result["noise_variance"] == 0.25


def test_a_spreadsheet_export_gives_the_clean_result(record, small):
    clean = record(small)
    messy = small.rename(columns={"y": "Y "}).assign(site="north")
    dialect = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "index": True}
    result = record(messy, "--exclude", "SITE", **dialect)
    assert result == clean | {"target": "Y", "left_out": {"": "it labels the rows"}}


def test_an_identifier_is_a_feature_only_on_request(record, small):
    table = small.assign(id=range(60))
    assert list(record(table)["left_out"]) == ["id"]
    assert "id" in record(table, "--keep", "id")["coefficients"]


@pytest.mark.parametrize("method", METHODS)
def test_constant_columns_get_zero_and_change_nothing(record, small, method):
    result = record(small.assign(flat=0.1, rounded=[0.3, 0.1 + 0.2] * 30), "--method", method)
    assert result["constant"] == ["flat", "rounded"]
    found = coefficients(result).coefficient
    expected = coefficients(record(small, "--method", method)).coefficient
    np.testing.assert_allclose(found.to_numpy(float), [*expected, 0, 0])


@pytest.mark.parametrize("method", METHODS)
def test_names_stay_text_in_every_output(run, small, tmp_path, method):
    target = r"cost $\undefined$ <b>"
    table = small.rename(columns={"y": target, "x0": "=1+1", "x5": "a\x1b[2Jb"})
    files = ["--coefficients", "out.csv", "--plot", "out.svg"]
    code, out, _ = run(table, "--target", target, "--method", method, *files)
    assert code == 0
    assert "=1+1" in out and "\x1b" not in out
    assert pd.read_csv("out.csv")["column"].tolist() == ["'=1+1", *table.columns[1:-1]]
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
    assert {path.name for path in tmp_path.iterdir()} == {"data.csv", "out.csv", "out.svg"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, ["--target", "z"], "there is no column 'z'"),
        (None, ["--exclude", "y"], "both used and excluded"),
        (None, ["--coefficients", "./data.csv"], "would overwrite the input"),
        (None, ["--coefficients", "a.png", "--plot", "a.png"], "the other output"),
        (None, ["--plot", "absent/a.png"], "cannot write absent/a.png"),
        (lambda table: table.assign(y=3), [], "'y' is constant"),
        (lambda table: table[["y"]], [], "no feature"),
        (
            lambda table: table.assign(site="north")[["site", "y"]],
            [],
            "no feature, only 'site' (it is constant)",
        ),
        (lambda table: table[["y"]].assign(id=range(60)), [], "'id' (it labels the rows)"),
        (lambda table: table.assign(w=0), ["--weights", "w"], "0 can be used"),
        (None, ["--sheet", "May"], "--sheet does not apply"),
        (None, ["--encoding", "none"], "--encoding none does not fit"),
        (None, ["--weights", "y"], "take a column each"),
        (lambda table: table.assign(t=1), ["--time", "t"], "no later rows"),
        (lambda table: table[:3], [], "at least 5 rows"),
    ],
)
def test_bad_input_gets_one_line_and_no_result(run, small, change, options, message):
    code, out, err = run(change(small) if change else small, *options)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_a_full_disk_still_gives_the_report(run, small, monkeypatch, tmp_path):
    def full(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", full)
    code, out, err = run(small, "--plot", "a.png")
    assert code == 1
    assert "Intercept" in out and "cannot write a.png: No space left" in err
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


@pytest.mark.parametrize(
    "options",
    [
        "--noise-variance=-1",
        "--noise-variance=nan",
        "--plot=a.txt",
        "--method=lepskii --tune-l2",
        "--kernel=rbf",
        "--method=lepskii --gamma=1",
        "--fdr=1",
        "--sep=ab",
        "--method=lepskii --kernel=rbf --coefficients=a.csv",
    ],
)
def test_impossible_options_are_refused(run, small, options):
    with pytest.raises(SystemExit, match="2"):
        run(small, *options.split())


def test_long_work_reports_progress_on_stderr(monkeypatch, capsys):
    monkeypatch.setattr(files, "_PROGRESS_SECONDS", 0.001)
    with files.progress("fitting"):
        for _ in range(5000):
            time.sleep(0.001)
            if any(printed := capsys.readouterr()):
                break
    assert printed.err.startswith("fitting") and not printed.out


def test_ctrl_c_ends_the_command_with_one_line(run, small, monkeypatch):
    monkeypatch.setattr(files, "file_format", lambda _: signal.raise_signal(signal.SIGINT))
    assert run(small) == (130, "", "spectrisk: interrupted\n")
