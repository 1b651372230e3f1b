from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

import spectrisk as sr
from spectrisk import ensembles, penalties, priors


def draw(rows=60, columns=80, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) / np.arange(1, columns + 1) ** 0.5
    return X, X.sum(axis=1) + rng.normal(size=rows)


@pytest.mark.parametrize(
    ("columns", "decay", "noise", "accuracy"),
    [(40, 0, 0.5, 0.02), (150, 0, 0.2, 0.1), (600, 1.5, 0.1, 0.1), (400, 1, 1, 0.1)],
)
def test_it_follows_the_exact_curve_and_knows_how_closely(columns, decay, noise, accuracy):
    rng, sizes = np.random.default_rng(0), np.array([100, 200, 800])
    s = np.arange(1.0, columns + 1) ** -decay
    s /= s.sum()
    design = ensembles.Correlated(sizes / columns, s).with_unit_rows()
    exact = sr.predict(design, priors.Rademacher(), penalties.Ridge(noise), noise).test_error
    found = []
    for _ in range(40):
        X = rng.normal(size=(200, columns)) * np.sqrt(s)
        found.append(sr.forecast(X, rng.normal(X.sum(axis=1), noise**0.5), sizes))
    error, std, ratio, ratio_std, bound = (
        np.array([getattr(each, name) for each in found])
        for name in ("test_error", "test_error_std", "ratio", "ratio_std", "upper_bound")
    )
    np.testing.assert_allclose(ratio.mean(0), exact / exact[1], rtol=accuracy)
    assert np.mean(np.abs(error - exact) < 2 * std, axis=0).min() >= 0.8
    assert np.mean(np.abs(ratio - exact / exact[1])[:, 2] < 2 * ratio_std[:, 2]) >= 0.9
    assert ratio_std[:, 2].mean() < 0.2 and np.all(bound.mean(0) > 0.95 * exact)
    assert (np.mean([each.extrapolated[2] for each in found]) > 0.5) == (columns > 100)


def test_the_present_error_is_leave_one_outs():
    X, y = draw()
    known = -RidgeCV(np.geomspace(0.1, 1000, 100)).fit(X, y).best_score_
    found = sr.forecast(X, y, 60)
    assert [found.test_error, found.current_error] == pytest.approx([known] * 2, rel=2e-3)
    assert (found.ratio, found.ratio_std) == pytest.approx((1, 0)) and not found.extrapolated


@pytest.mark.parametrize("seed", range(12))
def test_more_rows_never_hurt_and_no_size_depends_on_another(seed):
    rng = np.random.default_rng(seed)
    X, y = draw(rng.integers(10, 100), int(10 ** rng.uniform(0, 2.5)), seed)
    X *= rng.lognormal(size=(len(X), 1))
    y = [y, X.sum(axis=1), y > 0, rng.standard_cauchy(len(y))][seed % 4]
    sizes = np.sort([3, len(y), len(y) * 1.0001, *np.geomspace(4, 1e12, 30)])
    found = sr.forecast(X, y, sizes, kernel=["linear", "linear", "rbf"][seed % 3])
    assert np.all(np.diff(found.ratio) <= 1e-12) and np.all(found.ratio > 0)
    assert np.all(found.test_error <= found.upper_bound * (1 + 1e-12))
    assert np.isfinite(found.test_error_std).all()
    assert found.ratio[sizes == len(y) * 1.0001] > 0.99
    alone = sr.forecast(X, y, sizes[5], kernel=["linear", "linear", "rbf"][seed % 3])
    assert alone.ratio == pytest.approx(found.ratio[5], rel=1e-3)


def test_weights_that_leave_few_rows_still_give_a_curve():
    found = sr.forecast(*draw(), [3, 60, 240], sample_weight=0.5 ** np.arange(60))
    assert np.all(np.diff(found.ratio) < 0) and np.isfinite(found.ratio_std).all()


def test_it_does_not_depend_on_how_the_data_are_written():
    (X, y), order = draw(), np.random.default_rng(0).permutation(60)
    plain, scaled = sr.forecast(X, y, 240), sr.forecast(X / X.std(0), y, 240)
    for same, known in [
        (sr.forecast(1e40 * (X[order] + 5), 1e-40 * y[order], 240), plain),
        (sr.forecast(sparse.csr_matrix(X), list(y), 240), plain),
        (sr.forecast(X, y, 240, sample_weight=np.full(60, 7)), plain),
        (sr.forecast(np.r_[X, X], np.r_[y, y], 480), plain),
        (sr.forecast(X, y, 240, standardize=True), scaled),
        (
            sr.forecast(X, y, 240, kernel="rbf", gamma=0.1),
            sr.forecast(rbf_kernel(X, gamma=0.1), y, 240, kernel="precomputed"),
        ),
    ]:
        assert same.ratio == pytest.approx(known.ratio, rel=1e-6)


def test_the_summary_and_the_plot_show_a_bound_only_where_there_is_no_more():
    wide, tall = sr.forecast(*draw(60, 500)), sr.forecast(*draw(300, 5))
    assert "240 rows in place of 60" in wide.summary() and "upper bound" in wide.summary()
    assert "upper bound" not in tall.summary()
    for found, count in (wide, 3), (tall, 2), (sr.forecast(*draw(60, 500), 500), 3):
        assert len(found.plot().axes[0].lines) == count


@pytest.mark.parametrize(("rows", "noise"), [(300, 1e-2), (300, 1e-5), (30, 1e-3)])
def test_a_nearly_exact_relation_has_the_error_of_least_squares(rows, noise):
    X, rng = draw(rows, 18)[0], np.random.default_rng(1)
    y = X.sum(axis=1) + rng.normal(0, noise, rows)
    found, known = sr.forecast(X, y, 4 * rows), -RidgeCV([1e-10]).fit(X, y).best_score_
    assert found.current_error == pytest.approx(known, rel=0.1)
    assert found.ratio == pytest.approx((1 - 19 / rows) / (1 - 19 / rows / 4), rel=0.3)


def test_pure_noise_promises_no_gain():
    rng = np.random.default_rng(0)
    found = [sr.forecast(rng.normal(size=(60, 500)), rng.normal(size=60), 240) for _ in range(20)]
    assert np.median([each.ratio for each in found]) > 0.95  # the truth is 0.99
    assert all("to 100%" in each.summary() for each in found)


def test_the_range_allows_for_spectra_with_outlying_rows():
    table = np.loadtxt(Path(__file__).parents[1] / "data/tecator.csv", delimiter=",", skiprows=1)
    X, y, rng = table[:, 1:], table[:, 0], np.random.default_rng(0)
    samples = (rng.choice(len(y), 43, replace=False) for _ in range(60))
    found = [sr.forecast(X[rows], y[rows], 172, standardize=True) for rows in samples]
    truth = 0.48  # from held-out rows, by benchmarks/forecast.py
    assert np.mean([abs(np.log(f.ratio / truth)) < 2 * f.ratio_std / f.ratio for f in found]) > 0.75


def test_a_tall_table_has_a_range_and_labels_that_do_not_overlap():
    found = sr.forecast(*draw(800, 2))
    assert "(99% to 100%)" in found.summary()
    figure = found.plot()
    figure.draw_without_rendering()
    labels = figure.axes[0].get_xticklabels(which="both")
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert len(boxes) > 2 and all(box.count_overlaps(boxes) == 1 for box in boxes)


X, Y = draw()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X[:9], Y[:9]), {}, "at least 10"),
        ((X, np.ones(60)), {}, "constant"),
        ((np.ones((60, 2)), Y), {}, "constant"),
        ((X, Y[1:]), {}, "59 rows"),
        ((X * np.nan, Y), {}, "NaN"),
        ((X, Y, [0, 100]), {}, "n_samples must be at least 3"),
        ((X, Y, np.arange(5, 5000)), {}, "at most 1,000"),
        ((X, Y), {"kernel": "rfb"}, "kernel must be"),
        ((X, Y), {"kernel": "precomputed"}, "square"),
        ((X, Y), {"kernel": "rbf", "gama": 1}, "'gama'"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sr.forecast(*arguments, **options)


def test_the_uncertainty_says_when_the_rows_cannot_tell_noise_from_signal():
    rng = np.random.default_rng(0)
    for _ in range(10):
        X = rng.normal(size=(60, 150))
        y = X @ rng.normal(size=150) / 150**0.5 + rng.normal(0, 0.1, 60)
        found = sr.forecast(X, y, 240)
        truth = 0.01 * (1 + 150 / (240 - 152))  # least squares', which the best ridge is near
        assert abs(found.test_error - truth) < 2 * found.test_error_std
        assert "cannot tell noise" in found.summary()
    assert "about" in sr.forecast(X[:, :10], y, 240).summary()
