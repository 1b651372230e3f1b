import json
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import yaml
from snakemake.cli import parse_config
from snakemake.utils import update_config

from spectrisk.paper.config import SCALES, load
from spectrisk.paper.simulation import draw
from spectrisk.paper.streams import Streams
from spectrisk.specs.parts import make_prior

ROOT = Path(__file__).parents[2]
LEFT = "experiments.figure1_left"


def changed(config, path, value):
    *parents, key = path.split(".")
    reduce(dict.get, parents, config)[key] = value
    return config


def test_the_committed_figures_have_the_default_settings(raw_config):
    record = json.loads((ROOT / "figures/settings.json").read_text("utf-8"))
    assert record == load(raw_config).figure_settings()


@pytest.mark.parametrize("scale", SCALES)
def test_figure_1_has_the_papers_size_at_each_scale(raw_config, scale):
    panels = load(raw_config | {"scale": scale}).figures()["figure1"].drawn.values()
    solves = sum(experiment.draws * len(experiment.points) for experiment in panels)
    assert solves == {"smoke": 1520, "default": 50_000, "paper": 210_000}[scale]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("sead", 1, "sead: unknown key"),
        ("seed", -1, "seed: Input should be greater than or equal to 0"),
        ("scale", "huge", "scale: must be one of"),
        ("solver", "magic", "^solver: Input should be 'cvxpy' or 'native'"),
        ("only", "figure9", "no figure is named 'figure9'"),
        (f"{LEFT}.noise_varience", 1, "figure1_left.noise_varience: unknown key"),
        (f"{LEFT}.noise_variance", -1, "noise_variance: Input should be greater"),
        (f"{LEFT}.noise_variance", "nan", "noise_variance: Input should be a finite number"),
        (f"{LEFT}.alpha", None, "alpha is missing"),
        (f"{LEFT}.alpha", 0.001, "leaves no rows"),
        (f"{LEFT}.prior.rho", 1.5, "prior: rho must be at least 0 and at most 1"),
        (f"{LEFT}.prior.roh", 0.5, "prior: unknown parameter 'roh'"),
        (f"{LEFT}.penalty", "laso", "unknown kind 'laso'; choose from .*lasso"),
        (f"{LEFT}.penalty", "os.PathLike", "not a subclass of Penalty"),
        (f"{LEFT}.sweep.parameter", "l1", "unknown parameter 'l1'"),
        (f"{LEFT}.sweep.parameter", "alpha.x", "unknown parameter 'alpha.x'"),
        (f"{LEFT}.sweep.values", [0.1, -1], "l1 must be at least 0, got -1"),
        (f"{LEFT}.sweep.values", [0.1, "1e-1"], "values repeat"),
        (f"{LEFT}.sweep.values.count", 10**9, "count: Input should be less than or equal to 1000"),
        (f"{LEFT}.draws.smok", 3, "draws: unknown scale 'smok'"),
        (f"{LEFT}.draws", 10**9, "figure1_left: .* batches"),
        (f"{LEFT}.n_features", 10**6, r"figure1_left: one job would need [\d,.]+ GB of memory"),
        (f"{LEFT}.prior.rho", [0.1, 0.2], "rho must be one number"),
        (f"{LEFT}.compare", None, "control: must differ"),
        (f"{LEFT}.exempt", {"penalty.l11": [0, 1]}, "exempt: penalty.l11"),
        (f"{LEFT}.penalty", {"kind": "lasso", "file": "x.csv"}, "penalty: takes no file"),
        (f"{LEFT}.compare.values", [{"kind": "gaussian_product", "inner": 1e6}], "GB of memory"),
        ("experiments.figure1_right.peak.between", [5, 6], "peak: no swept value"),
        (f"{LEFT}.figure", "../outside", "must be a letter and up to"),
        (f"{LEFT}.figure", "Figure2", "'figure2' is used twice"),
        (f"{LEFT}.prior", {"kind": "empirical", "file": "absent.csv"}, "cannot read absent.csv"),
        ("studies.oracle", {}, "unknown study 'oracle'"),
        ("studies.oracle_vamp.l1", 0, "studies.oracle_vamp.l1: Input should be greater than 0"),
    ],
)
def test_a_fault_gets_one_line_that_names_it(raw_config, path, value, message):
    with pytest.raises((ValueError, OSError), match=message) as fault:
        load(changed(raw_config, path, value))
    assert "\n" not in str(fault.value)


@pytest.mark.parametrize("name", ["../up", "a b", "a;touch x", "$(id)", "{x}", "-rf", "a\n"])
def test_a_name_cannot_leave_its_folder_or_reach_a_shell(raw_config, name):
    raw_config["experiments"][name] = raw_config["experiments"]["figure1_left"]
    with pytest.raises(ValueError, match="must be a letter"):
        load(raw_config)


def test_numbers_in_any_spelling_are_the_same_settings(raw_config):
    def settings(number):
        for path in ("noise_variance", "prior.rho", "sweep.values.start"):
            changed(raw_config, f"{LEFT}.{path}", number)
        return load(raw_config).figure_settings()

    assert settings("1e-4") == settings(1.0e-4) != settings(2e-4)


def test_null_removes_an_entry(raw_config):
    assert "figure1_left" not in load(changed(raw_config, LEFT, None)).experiments


def test_a_draw_depends_on_its_own_coordinates_alone(raw_config):
    def matrices(alphas, experiment="a", draws=(0, 1)):
        config = load(changed(raw_config, "experiments.figure1_right.sweep.values", alphas))
        problem = config.experiments["figure1_right"].groups[alphas.index(0.5)].problem
        return draw(problem, [Streams(1, experiment, index) for index in draws]).F

    first, second = matrices([0.5, 1])
    np.testing.assert_array_equal(matrices([3, 0.5, 1], draws=[1])[0], second)
    assert not np.allclose(first, second)
    assert not np.allclose(matrices([0.5, 1], experiment="b")[0], first)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("release", ["0.1.0", "827fa87"])
def test_a_copy_of_a_released_config_loads_over_this_one(raw_config, release, scale):
    released = yaml.safe_load((ROOT / f"tests/data/config-{release}.yaml").read_text("utf-8"))
    expected = load(raw_config | {"scale": scale}).figure_settings()["figure1"]
    update_config(raw_config, released)
    assert load(raw_config | {"scale": scale}).figure_settings()["figure1"] == expected


def agreements(config):
    found = [
        *(study.tolerances for study in config.studies.values()),
        config.figures()["figure1"].settings,
    ]
    return [each.agreement.standard_errors for each in found if hasattr(each, "agreement")]


@pytest.mark.parametrize("scale", ["smoke", "default"])
def test_the_shared_tolerances_hold_in_every_figure(raw_config, scale):
    changes = {"agreement": {"standard_errors": 2}, "cross_check": {"tolerance": 1e-5}}
    update_config(raw_config, changes | {"scale": scale})
    config = load(raw_config)
    assert len(agreements(config)) >= 5 and set(agreements(config)) == {2}
    for name in ("oracle_vamp", "finite_size"):
        assert config.studies[name].tolerances.solvers == 1e-5


def test_a_users_released_config_loads_and_keeps_its_own_tolerances(raw_config):
    mine = yaml.safe_load((ROOT / "tests/data/user-config-0.1.0.yaml").read_text("utf-8"))
    update_config(raw_config, mine)
    config = load(raw_config)
    assert set(config.figures()) == {"sparsity", "finite_size", "lepskii_replica"}
    own = config.studies["finite_size"].tolerances
    assert (own.agreement.standard_errors, own.agreement.finite_size, own.solvers) == (6, 2, 0.01)
    assert config.studies["lepskii_replica"].tolerances.agreement.standard_errors == 4


@pytest.mark.parametrize(
    "setting",
    [
        "studies={own_data: null}",
        "studies=null",
        "experiments={figure1_left: ~, figure1_right: {peak: null, draws: 7}}",
        "experiments={figure1_left: {prior: {kind: rademacher, rho: null}, sweep: {log: true}}}",
    ],
)
def test_the_command_line_means_what_a_file_does(raw_config, setting):
    before, typed = load(raw_config).figure_settings(), json.loads(json.dumps(raw_config))
    update_config(typed, parse_config([setting]))
    update_config(raw_config, yaml.safe_load(setting.replace("=", ": ")))
    assert load(typed).figure_settings() == load(raw_config).figure_settings() != before


def test_a_title_may_be_the_word_null(raw_config):
    config = load(changed(raw_config, f"{LEFT}.title", "null"))
    assert config.experiments["figure1_left"].title == "null"


def test_compared_files_are_found_from_the_data_folder(raw_config, tmp_path):
    for name in "12":
        (tmp_path / f"{name}.csv").write_text(f"0\n{name}\n")
    raw_config["experiments"]["figure1_left"] |= {
        "prior": "empirical",
        "compare": {"parameter": "prior.file", "values": ["1.csv", "2.csv"]},
        "control": None,
    }
    groups = load(raw_config | {"data_folder": str(tmp_path)}).experiments["figure1_left"].groups
    assert [make_prior(group.problem.prior).second_moment for group in groups] == [0.5, 2]
