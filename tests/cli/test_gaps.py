"""A gap is filled from the other features, so that its column's effect stays its own."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from spectrisk.tablemodel.design import Roles, read_design
from spectrisk.tables import Format


@pytest.fixture
def filled(tmp_path):
    def filled(table):
        table.to_parquet(path := tmp_path / "data.parquet", index=False)
        design = read_design(path, Format(), Roles("y"), fill=True)
        return pd.DataFrame(design.X, columns=design.features)

    return filled


def correlated(rows, idle=0, seed=0):
    """y = x + noise. x goes with z, w and the site, and none of those has an effect."""
    rng = np.random.default_rng(seed)
    site, (z, w, e, noise) = (
        rng.choice(list("abc"), rows, p=[0.5, 0.3, 0.2]),
        rng.normal(size=(4, rows)),
    )
    x = z + 0.6 * w + (site == "b") + e / 2
    table = pd.DataFrame(rng.normal(size=(rows, idle))).add_prefix("idle")
    return table.assign(x=x, z=z, w=w, site=site, y=x + noise / 2), rng


def blank(table, rng, **shares):
    return table.assign(**{k: table[k].mask(rng.random(len(table)) < p) for k, p in shares.items()})


def test_one_column_is_filled_by_least_squares(filled):
    table, rng = correlated(300)
    table = blank(table, rng, x=0.3)
    others = sm.add_constant(
        pd.get_dummies(table[["z", "w", "site"]], drop_first=True, dtype=float)
    )
    expected = table.x.fillna(sm.OLS(table.x, others, missing="drop").fit().predict(others))
    np.testing.assert_allclose(filled(table).x, expected, atol=2e-3)


def test_effects_stay_their_own_with_gaps_in_several_columns(filled):
    table, rng = correlated(20_000)
    table = blank(table, rng, x=0.6 * (table.z > 0), w=0.3)
    table = blank(table, rng, z=0.2 * table.x.notna())
    slopes = sm.OLS(table.y, sm.add_constant(filled(table))).fit().params
    assert slopes[["x", "z", "w", "site=b"]].tolist() == pytest.approx([1, 0, 0, 0], abs=0.06)


def test_a_wide_table_is_filled_from_the_columns_that_matter(filled):
    table, rng = correlated(150, idle=400)
    gappy = blank(table, rng, x=0.3, w=0.05, idle0=0.5)
    miss = (filled(gappy).x - table.x)[gappy.x.isna()]
    assert miss.std() < 0.55 * table.x.std()  # the best possible is 0.38


@pytest.mark.parametrize("idle", [2, 100])
def test_neither_order_nor_units_nor_the_target_change_the_filling(filled, idle):
    table, rng = correlated(120, idle)
    table = blank(table, rng, x=0.3, z=0.2, idle1=0.1, site=0.1)
    expected, order = filled(table), rng.permutation(120)
    other = table.assign(x=table.x * -1e200, w=table.w / 1e9 + 1e-6, y=rng.normal(size=120))
    found = filled(other.iloc[order, ::-1]).set_axis(order).sort_index()
    np.testing.assert_allclose(found.x / -1e200, expected.x, atol=1e-6)
    np.testing.assert_allclose(found[["z", "idle1"]], expected[["z", "idle1"]], atol=1e-6)


def test_awkward_columns_are_filled_with_sensible_numbers(filled):
    table, rng = correlated(200)
    first = table.index < 100
    table = table.assign(
        total=table.x + table.z,
        copy=table.w,
        flag=1.0,
        early=table.z.where(first) + table.y,
        late=table.z.mask(first) - table.y,
        pair=table.w[:2],
    )
    gappy = blank(table, rng, total=0.2, x=0.2, w=0.2, flag=0.5)
    found = filled(gappy)
    np.testing.assert_allclose(found.w, table.w, atol=0.02)
    np.testing.assert_allclose(found.total, found.x + found.z, atol=0.02)
    assert (found.flag == 1).all() and found.abs().max().max() < 15


def test_intervals_cover_the_effect_and_correlates_are_not_discovered(record):
    found = []
    for seed in range(40):
        table, rng = correlated(300, seed=seed)
        result = record(blank(table, rng, x=0.3))
        x = result["coefficients"]["x"]
        found.append([x["low"] < 1 < x["high"], "z" in result["discoveries"]])
    covered, discovered = np.sum(found, axis=0)
    assert covered >= 34 and discovered <= 6  # at the nominal 5%, each fails once in 300 runs
