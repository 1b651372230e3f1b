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
        ("--alpha 1 --sweep alpha 0.5 3", "alpha is both given a value and swept"),
        ("--noise-variance 0.01 --sweep noise_variance 0.1 1", "both given a value and swept"),
        ("--penalty lasso l1=0.1 --sweep l1 0.1 1", "penalty.l1 is both given"),
        ("--prior gauss_bernoulli rho=0.3 --sweep prior.rho 0.1 1", "prior.rho is both given"),
        ("--penalty lasso l1=0.1 l1=0.2", "l1 may be given only once"),
        ("--penalty lasso l1=0.1 --points 5", "need a --sweep"),
        ("--penalty box --linear", "need a --sweep"),
        ("--sweep l1 0.1 1 --points 1", "--points must be at least 2"),
        ("--prior empirical values=[1,2] file=x.csv", "either file or values"),
    ],
)
def test_bad_input_names_its_cause(arguments, message, capsys):
    assert predict(arguments) == 1
    assert message in capsys.readouterr().err


def test_a_sweep_takes_the_place_of_a_default():
    assert predict("--sweep prior.rho 0.1 0.5 --points 2 --penalty lasso l1=0.1") == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "predict --sweep l1 0.1 1 --sweep alpha 1 2",
        "predict --ensemble dct --ensemble gaussian",
        "predict --points 19 --points=3",
        "fit data.csv --target a --target b",
        "reproduce run -c 1 --cores 2",
    ],
)
def test_no_command_takes_an_option_twice(arguments, capsys):
    with pytest.raises(SystemExit):
        main(arguments.split())
    assert "may be given only once" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--scale smoke --config scale=paper", "scale may be given only once"),
        ("--config seed=1 --config seed=2", "seed may be given only once"),
        ("-d elsewhere", "takes no --directory"),
        ("--report-after-run", "needs --report"),
    ],
)
def test_reproduce_overrides_no_option(arguments, message, capsys, tmp_path):
    assert main(["reproduce", "run", *arguments.split()]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
