"""What a claim says of itself, and what the report and the verdict make of the claims."""

import re
from io import BytesIO
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from matplotlib.figure import Figure

import spectrisk as sr
from spectrisk.paper.claims import Claim
from spectrisk.paper.config import load
from spectrisk.paper.report import Report
from spectrisk.paper.results import claims_table
from spectrisk.paper.style import stamp

ROOT = Path(__file__).parents[2]
TEXTS = ROOT / "workflow/report"
LISTED = yaml.safe_load((TEXTS / "results.yaml").read_text("utf-8"))
GOOD, BAD = Claim.at_most("", "x", 0.5, 1), Claim.at_most("", "x", 2, 1)


def report(claims, run="default"):
    named = [claim._replace(id=name) for name, claim in claims.items()]
    table = claims_table(named, run == "smoke").assign(figure="f", run=run)
    return Report(table, TEXTS, smoke=run == "smoke")


@pytest.fixture
def page(tmp_path):
    for kind in ("png", "pdf", "csv"):
        (tmp_path / f"f.{kind}").touch()

    def render(report, words="A caption."):
        figure = {"stem": str(tmp_path / "f"), "caption": words, "settings": {"title": words}}
        return report.page({"f": figure}, {"seed": 1})

    return render


def test_the_resolution_is_the_smallest_error_that_is_caught():
    theory, allowed = np.array([1.0, 10, 100]), np.array([0.02, 0.5, 20])
    claim = Claim.agrees("id", "x", theory, theory, allowed)
    assert (claim.resolution, claim.worst_resolution) == (0.05, 0.2)
    for error, holds in [(0.049, True), (0.051, False)]:
        assert Claim.agrees("id", "x", theory * [1, 1 + error, 1], theory, allowed).holds == holds


def test_what_cannot_be_tested_is_not_passed():
    for claim in (GOOD, BAD):
        assert claim._replace(sampled=True).status(smoke=True) == "untested"
        assert claim._replace(sampled=True).status() == claim.status(smoke=True) != "untested"
    assert BAD._replace(sampled=True, measured=np.nan).status(smoke=True) == "failed"
    one = np.ones(1)
    assert [Claim.agrees("", "", m * one, one, one / 2).status() for m in (1, 2)] == [
        "untested",
        "failed",
    ]


def test_no_tolerance_depends_on_the_scale(raw_config):
    smoke, default = (load(raw_config | {"scale": scale}) for scale in ("smoke", "default"))
    assert smoke.agreement == default.agreement
    for name, study in default.studies.items():
        assert getattr(smoke.studies[name], "tolerances", 0) == getattr(study, "tolerances", 0)


def test_claims_get_their_kind_and_keep_the_released_columns():
    names = ["figure1_left.agrees", "figure1_left.solvers", "own_data.bias", "mine.agrees"]
    table = report(dict.fromkeys(names, GOOD)).table()
    assert list(table.kind) == ["published", "self-check", "extension", "extension"]
    assert list(table)[:7] == [
        "claim",
        "measured",
        "relation",
        "tolerance",
        "passed",
        "figure",
        "run",
    ]


@pytest.mark.parametrize(
    ("run", "claims", "word"),
    [
        ("default", [GOOD, GOOD], "reproduced"),
        ("custom", [GOOD, GOOD], "passed"),
        ("smoke", [GOOD, GOOD], "passed"),
        ("smoke", [GOOD, GOOD._replace(sampled=True)], "partly tested"),
        ("default", [GOOD, BAD], "FAILED"),
    ],
)
def test_only_the_committed_settings_reproduce_a_result(run, claims, word):
    verdict = report({f"figure1_left.{k}": claim for k, claim in enumerate(claims)}, run).verdict()
    assert verdict.splitlines()[1].startswith(f"  {word} ") and "leaves out" in verdict
    assert ("reproduced" in verdict) == (word == "reproduced")
    assert ("no evidence" in verdict) == (run == "smoke")


def test_a_difference_in_substance_shows_in_the_verdict_and_the_overview(page):
    claims = {"figure1_left.agrees": GOOD, "oracle_vamp.converges": GOOD, "finite_size.a": BAD}
    made = report(claims)
    verdicts = {name: result.verdict for name, result in made.results.items()}
    assert made.results["formula"].notes and verdicts == {
        "formula": "reproduced",
        "contraction": "reproduced, with differences",
        "finite_size": "FAILED",
    }
    assert "1 reproduced, 1 reproduced with differences, 1 not reproduced" in made.headline()
    assert "only some of the claims of: A large ridge term" in made.caveats()[-1]
    assert "LASSO" not in made.caveats()[-1]
    overview = page(made).split("<main>")[0]
    assert ">reproduced, with differences<" in overview and "Divergence is far slower" in overview


def test_what_is_ours_or_only_quoted_is_not_counted_as_published():
    ours = [
        *("lepskii_rules.validation", "lepskii_rates.landweber1.lepskii.prediction"),
        *("lepskii_inverse.recovery", "lepskii_inverse.noise.split", "logistic_bias.published"),
        *("gallery_dct.agrees", "gallery_empirical.agrees", "gallery_mine.agrees"),
    ]
    made = report(dict.fromkeys(ours, GOOD))
    assert set(made.table().kind) == {"extension"} and "reproduced" not in made.verdict()


def prose():
    """The results' texts and the captions."""
    texts = [file.read_text("utf-8") for file in TEXTS.glob("*.txt")]
    for result in LISTED["results"].values():
        texts += [result["statement"], *result.get("differences", {}).values()]
        texts += result.get("notes", [])
    return " ".join(" ".join(texts).split())


def test_each_quoted_number_is_in_the_committed_tables():
    stems = {name: ROOT / "figures" / name for name in LISTED["numbers"]}
    quoted = report({"a": GOOD}).quoted(stems)
    assert sorted(set(re.findall(r"{(\w+)}", prose()))) == sorted(
        name for numbers in LISTED["numbers"].values() for name in numbers
    )
    assert [name for name, text in quoted.items() if not re.search(r"\d", text)] == []


def test_no_measured_share_or_factor_is_typed_into_a_text():
    levels = r"10% to 90% range|90% prediction"
    assert re.findall(r"\S*\d(?:%| times)", re.sub(levels, "", prose())) == []


@pytest.mark.parametrize(
    ("alpha", "quoted"),
    [([0.8, 2], "−12.5%"), ([1, 2], "[not in this run]"), ([0.8, 0.81], "[not in this run]")],
)
def test_a_text_quotes_the_table_of_its_own_run(tmp_path, alpha, quoted):
    table = {"panel": "right", "l1": 0.1, "alpha": alpha, "mean": [7, 9], "theory": 8}
    pd.DataFrame(table).to_csv(tmp_path / "f.csv")
    for kind in ("png", "pdf"):
        (tmp_path / f"f.{kind}").touch()
    figure = {"stem": str(tmp_path / "f"), "caption": "", "settings": {}}
    text = report({"figure1_right.agrees": GOOD}).page({"f": figure, "figure1": figure}, {})
    assert f"differs from the formula by {quoted}, with" in text


def test_each_reference_is_credited_and_can_be_cited(page):
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["references"]
    cited = {work["title"]: work for work in cited}
    results = LISTED["results"].values()
    assert {name for r in results for name in r.get("credits", {})} == set(LISTED["references"])
    for work in LISTED["references"].values():
        entry = cited[work["title"]]
        names = [f"{a['given-names']} {a['family-names']}" for a in entry["authors"]]
        assert names == re.split(", | and ", work["authors"])
        assert work["venue"].endswith(str(entry["year"]))
    assert "Y. Kabashima, <cite>Inference from" in page(report({"outliers.agrees": GOOD}))


@pytest.mark.parametrize(("check", "start"), [(GOOD, ">"), (BAD, " open>")])
def test_the_self_checks_come_last_and_are_folded_unless_one_fails(page, check, start):
    text = page(report({"a.solvers": check, "own_data.bias": GOOD, "figure1_left.agrees": GOOD}))
    parts = ["not with the papers", 'id="formula"', 'id="own_data"', f'id="self_checks"{start}']
    places = [text.index(part) for part in parts]
    assert places == sorted(places) and ("verdict failed" in text) == (check is BAD)


def test_text_in_the_report_stays_text_and_nothing_is_loaded(page):
    words = "<b>{{ 6 * 7 }}</b>"
    text = page(report({"mine.agrees": GOOD._replace(claim=words)}), words)
    assert text.count("&lt;b&gt;{{ 6 * 7 }}&lt;/b&gt;") == 3 and "<b>" not in text
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', text)
    )


def test_each_result_names_code_that_exists():
    for result in LISTED["results"].values():
        for name in result["code"]:
            assert attrgetter(name)(sr)


def test_a_legend_at_the_foot_is_clear_of_both_the_stamp_and_the_axes():
    figure, clashes = Figure(layout="constrained"), []
    figure.subplots().plot([0, 1], label="a series")
    legend = figure.legend(loc="outside lower right")
    stamp(figure, "smoke run: no evidence")

    def look(_):
        others = figure.texts[0].get_window_extent(), figure.axes[0].get_tightbbox()
        clashes.append(legend.get_window_extent().count_overlaps(others))

    figure.canvas.mpl_connect("draw_event", look)
    figure.savefig(BytesIO(), bbox_inches="tight", pad_inches=0.04)
    assert clashes and not any(clashes)


def test_state_evolution_has_the_cycle_that_explains_figure_2s_difference():
    penalty = sr.penalties.ElasticNet(0.1, 0.05)
    model = sr.ensembles.Gaussian(0.1), sr.priors.GaussBernoulli(0.3), penalty, 0.01
    assert sorted(sr.vamp.state_evolution(*model, 200).A1[-2:].round(2)) == [0.01, 0.92]
    assert round(sr.predict(*model).A1, 3) == 0.044
