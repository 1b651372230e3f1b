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


def test_a_matrix_gets_the_formula_only_if_it_passes_the_design_check(capsys):
    F = np.random.default_rng(0).normal(size=(400, 200)) / 20
    np.save("F.npy", F)
    assert predict("--matrix F.npy --sweep l1 0.05 0.1 --csv curve.csv") == 0
    assert pd.read_csv("curve.csv").mse[0] == pytest.approx(0.008742304309, rel=0.03)
    assert "passes the design check" in capsys.readouterr().out
    assert predict("--matrix F.npy --csv F.npy") == 1
    np.testing.assert_array_equal(np.load("F.npy"), F)


def test_any_other_matrix_gets_its_own_error_by_simulation(capsys):
    F = np.random.default_rng(0).normal(size=(90, 60)) * np.geomspace(0.01, 1, 60)
    np.save("F.npy", F)
    model = "--matrix F.npy --penalty ridge --prior gauss_bernoulli rho=1 --sweep l2 0.1 1"
    assert predict(f"{model} --points 2 --draws 200 --csv own.csv --plot own.png") == 0
    assert "method: simulation of 200 draws" in capsys.readouterr().out
    table, values = pd.read_csv("own.csv"), np.linalg.eigvalsh(F.T @ F)
    exact = [np.mean((l2**2 + 0.01 * values) / (values + l2) ** 2) for l2 in table.l2]
    assert (abs(table.mse - exact) < 4 * table.mse_stderr).all()
    assert predict(f"{model} --optimize l2") == 1
    assert predict("--ensemble empirical file=F.npy") == 0


def test_a_channel_with_its_own_sampler_is_simulated(tmp_path, monkeypatch, capsys):
    (tmp_path / "deaf.py").write_text(
        "import spectrisk as sr\nclass Deaf(sr.channels.GaussianNoise):\n"
        "    def sample(self, z, rng):\n        return 0 * z\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    model = "--channel deaf.Deaf variance=0.1 --prior rademacher --penalty ridge l2=1"
    assert predict(f"{model} --n-features 10 --csv own.csv") == 0
    assert "does not know the law of Deaf" in capsys.readouterr().out
    assert pd.read_csv("own.csv").mse.tolist() == [1]
    assert predict(f"{model} --bayes") == 1


def test_two_sweeps_make_a_grid_with_the_bayes_limit(tmp_path):
    sweeps = "--sweep alpha 0.2 1 --sweep prior.rho 0.1 0.5 --points 5 3 --linear"
    files = "--csv grid.csv --plot grid.png"
    assert predict(f"{sweeps} --penalty lasso l1=1e-6 --noise-variance 0 --bayes {files}") == 0
    grid = pd.read_csv("grid.csv").set_index(["alpha", "rho"])
    assert len(grid) == 15 and (tmp_path / "grid.png").exists()
    # At ρ = 0.3 the LASSO recovers x₀ from α = 0.64, Bayes-VAMP from 0.48, and the best from 0.3.
    recovered = grid.xs(0.3, level="rho")[["mse", "vamp_mse", "bayes_mse"]] < 1e-6
    assert recovered.idxmax().tolist() == [0.8, 0.6, 0.4]


def test_labels_have_a_bayes_limit_too(tmp_path):
    model = "--channel sign --prior gauss_bernoulli rho=1 --penalty ridge l2=0.1"
    assert predict(f"{model} --sweep alpha 1 2 --points 2 --bayes --csv t.csv --plot t.png") == 0
    table = pd.read_csv("t.csv")
    np.testing.assert_allclose(table.bayes_test_error, [0.254373, 0.174534], atol=1e-5)
    assert (table.test_error > table.vamp_test_error).all() and (tmp_path / "t.png").exists()


def test_a_strength_is_optimized_anew_along_a_sweep():
    assert predict("--sweep noise_variance 0.03 3 --penalty ridge --optimize l2 --csv t.csv") == 0
    table = pd.read_csv("t.csv")
    np.testing.assert_allclose(table.l2, table.noise_variance / 0.3, rtol=2e-3)


@pytest.mark.parametrize(("option", "said", "gain"), [("", "own", 1), ("--unit-rows", "keep", 100)])
def test_the_output_names_the_scale_that_decides_what_rows_are_worth(option, said, gain, capsys):
    predict(f"--sweep alpha 100 10000 --points 2 --penalty ridge l2=0 {option} --csv t.csv")
    table = pd.read_csv("t.csv")
    assert table.mse[0] / table.mse[1] == pytest.approx(gain, rel=0.02)
    assert said in capsys.readouterr().out and table.unit_rows[0] == bool(option)


def test_correlated_columns_get_the_formula_with_its_standard_error(capsys):
    np.savetxt("s.csv", 0.6 ** np.abs(np.subtract.outer(range(60), range(60))))
    design = "--ensemble correlated file=s.csv --alpha 1.5 --sweep noise_variance 0.1 1 --points 2"
    assert predict(f"{design} --penalty ridge l2=0.1 --csv exact.csv") == 0
    assert "under a covariance\n" in capsys.readouterr().out
    assert predict(f"{design} --penalty elastic_net l1=1e-9 l2=0.1 --draws 20 --csv s2.csv") == 0
    assert "by Monte Carlo" in capsys.readouterr().out
    exact, drawn = pd.read_csv("exact.csv").iloc[0], pd.read_csv("s2.csv").iloc[0]
    assert drawn.test_error == pytest.approx(exact.test_error, abs=5 * drawn.test_error_stderr)


def test_random_features_have_a_test_error_and_no_mse(capsys):
    model = "--ensemble random_features input_ratio=0.5 activation=relu --penalty ridge l2=0.1"
    assert predict(f"{model} --csv exact.csv") == 0
    assert "optimum: test_error" in capsys.readouterr().out
    assert predict(f"{model} --simulate --n-features 60 --draws 30 --csv drawn.csv") == 0
    exact, drawn = pd.read_csv("exact.csv").iloc[0], pd.read_csv("drawn.csv").iloc[0]
    assert drawn.test_error == pytest.approx(exact.test_error, abs=5 * drawn.test_error_stderr)
    assert "mse" not in {*exact.index, *drawn.index}


def test_a_loss_and_a_channel_give_sur_and_candes_bias(capsys):
    model = "--loss logistic --channel logistic --prior gauss_bernoulli rho=1 variance=5"
    assert predict(f"{model} --unit-rows --alpha 5 --penalty ridge l2=0 --csv t.csv") == 0
    assert pd.read_csv("t.csv").overlap[0] / 5 == pytest.approx(1.49935, rel=1e-5)
    assert "optimum: test_error" in capsys.readouterr().out


def test_an_entry_of_a_mixture_can_be_swept():
    channel = "--channel noise_mixture weights=[0.9,0.1] variances=[1,11] --penalty ridge l2=0"
    assert predict(f"{channel} --sweep channel.weights.1 0 0.5 --linear --csv t.csv") == 0
    table = pd.read_csv("t.csv")  # least squares at α = 2 doubles the noise's variance
    np.testing.assert_allclose(table.mse, 2 * (1 + 10 * table["weights[1]"]))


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
        ("--sweep l1 0.1 1 --sweep l1 1 2", "swept twice"),
        ("--sweep l1 0.1 1 --sweep alpha 1 2 --sweep prior.rho 0.1 1", "at most two sweeps"),
        ("--sweep l1 0.1 1 --sweep alpha 1 2 --points 1000", "at most 100,000 points"),
        ("--sweep l1 0.1 1 --sweep alpha 1 2 --optimize l1", "both swept and optimized"),
        ("--sweep l1 0.1 1 --linear alpha", "alpha is not swept"),
        ("--sweep channel.flip 0.1 0.2", "the model has no channel"),
        ("--sweep prior.rho.1 0.1 0.2", "no such entry"),
        ("--loss hinge", "needs labels"),
        ("--channel poisson --loss poisson --bayes", "does not define noise()"),
        ("--simulate", "n_features is missing"),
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
