import numpy as np
import pandas as pd
import pytest

from spectrisk.cli import main


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(arguments):
    return main(["predict", *arguments.split()])


def test_the_table_the_optimum_and_the_files(tmp_path, capsys):
    assert predict("--sweep l1 0.01 0.1 --points 2 --csv curve.csv --plot curve.png") == 0
    assert pd.read_csv("curve.csv").mse.tolist() == pytest.approx([0.0149031564, 0.009611955017])
    assert "optimum: mse = 0.0085264 at l1 = 0.063" in capsys.readouterr().out
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_without_a_format_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        predict("--plot curve")
    assert "must end in one of" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_ridge_is_best_at_the_noise_to_signal_ratio(capsys):
    predict("--penalty ridge --prior discrete values=[-2,2] --noise-variance 0.8")
    assert float(capsys.readouterr().out.rpartition("l2 = ")[2]) == pytest.approx(0.2, rel=2e-3)


def test_a_given_strength_is_one_point(capsys):
    assert predict("--penalty lasso l1=0.1 --csv point.csv") == predict("--penalty box") == 0
    assert pd.read_csv("point.csv").mse.tolist() == pytest.approx([0.009611955017])
    assert "optimum: mse = 0.0085264" in capsys.readouterr().out


def test_a_sweep_of_alpha_says_that_its_best_row_is_an_end(capsys):
    predict("--sweep alpha 0.5 3 --linear --penalty lasso l1=0.1")
    assert "at alpha = 3, the end of the sweep" in capsys.readouterr().out


def test_a_matrix_must_pass_the_design_check(capsys):
    F = np.random.default_rng(0).normal(size=(400, 200)) / 20
    np.save("F.npy", F)
    assert predict("--matrix F.npy --sweep l1 0.05 0.1 --csv curve.csv") == 0
    assert pd.read_csv("curve.csv").mse[0] == pytest.approx(0.008742304309, rel=0.03)
    np.save("twins.npy", np.hstack([F, F[:, :100]]))
    capsys.readouterr()
    assert predict("--matrix twins.npy") == 1
    refusal = capsys.readouterr()
    assert "the formula does not apply" in refusal.err and not refusal.out
    assert predict("--ensemble empirical file=twins.npy") == 0
    assert predict("--matrix F.npy --csv F.npy") == 1
    np.testing.assert_array_equal(np.load("F.npy"), F)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--prior gauss_bernoulli 0.3", "expected NAME=VALUE"),
        ("--alpha -1", "alpha: Input should be greater than 0"),
        ("--sweep l1 0 1", "a log scale needs positive values"),
        ("--sweep l1 0 1 --linear --alpha 0.5", "ill-posed"),
        ("--matrix absent.csv", "cannot read absent.csv"),
    ],
)
def test_bad_input_names_its_cause(arguments, message, capsys):
    assert predict(arguments) == 1
    assert message in capsys.readouterr().err
