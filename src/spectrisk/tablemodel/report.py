"""A fit as a summary for people."""

import math
from collections.abc import Iterable
from textwrap import fill, wrap
from typing import Any

import pandas as pd
from scipy.special import entr

from spectrisk.tablemodel.checks import counted
from spectrisk.tablemodel.encoding import Factor
from spectrisk.tablemodel.fitting import SMALLEST_P, Fit
from spectrisk.tablemodel.record import as_record, largest_first

_WIDTH = 100
_UNNAMED = "the unnamed column"
_SHOWN = 10  # names in a line of the summary
_SHOWN_FEATURES = 20
_LARGEST_EXPONENT = 700  # whose exponential is a float
_ENCODED = {
    "percentage": ("Percentages", "as fractions"),
    "boolean": ("Booleans", "True is 1"),
    "date": ("Dates", "in days since 1970"),
    "duration": ("Times", "in hours"),
}
_ROLES = {
    "groups": "rows with the same {} are held out together",
    "time": "each is later, by {}, than the rows fitted",
    "weights": "rows are weighted by {}",
    "frequencies": "each row is repeated as often as {} says",
}


def summary(fit: Fit, fdr: float) -> str:
    record = as_record(fit, fdr)
    size = f"{counted(record['n_samples'], 'row')} and {counted(record['n_features'], 'feature')}"
    sections = [
        [f"How well {_printable(record['target'])} will be predicted", *_lines(_accuracy(record))],
        _features(fit, record),
        [f"The table: {size}", *_lines(_preparation(record))],
        ["The fit", *_lines(_method(fit, record))],
    ]
    return "\n\n".join("\n".join(section) for section in sections)


def _accuracy_in_numbers(record: dict[str, Any]) -> list[tuple[str, str]]:
    rmse, r2 = (_uncertain(record[name], record[f"{name}_std"]) for name in ("rmse", "r2"))
    within = "too few rows to bound 95% of new values"
    if record["margin"] is not None:
        within = f"95% of new values lie within {_number(record['margin'])} of the prediction"
        within += ", or more in the far future" * (record["time"] is not None)
    return [
        ("RMSE", f"{rmse}, the typical miss on a new row"),
        ("R²", f"{r2}, where 1 is perfect and 0 is no better than the average"),
        ("Range", within),
    ]


def _accuracy_in_classes(record: dict[str, Any]) -> list[tuple[str, str]]:
    other, positive = (_printable(str(x)) for x in record["classes"])
    share, std = record["positive_share"], record["error_rate_std"]
    wrong = _uncertain(100 * record["error_rate"], std and 100 * std, "%")
    commoner = positive if share > 0.5 else other
    guess = f"{100 * min(share, 1 - share):.3g}% for always saying {commoner}"
    loss = _uncertain(record["log_loss"], record["log_loss_std"])
    plain = f"the shares alone give {entr([share, 1 - share]).sum():.3g}"
    return [
        ("Classes", f"{positive} ({100 * share:.3g}%) against {other} ({100 - 100 * share:.3g}%)"),
        ("Wrong class", f"{wrong} of new rows, against {guess}"),
        ("Log-loss", f"{loss} for the probabilities: 0 is perfect, and {plain}"),
    ]


def _accuracy(record: dict[str, Any]) -> list[tuple[str, str]]:
    # Times decide the folds alone.
    roles = ("groups" if record["time"] is None else "time", "weights", "frequencies")
    how = [_ROLES[x].format(_printable(record[x])) for x in roles if record[x] is not None]
    how = ["on rows that the model had not seen", *how, "+/- is one standard error"]
    ahead = [record["forecast"]["summary"]] if record["forecast"] else []
    coded = " That is its squared error, with the classes as 0 and 1." * ("classes" in record)
    return [
        *(_accuracy_in_classes if "classes" in record else _accuracy_in_numbers)(record),
        ("Tested", "; ".join(how)),
        *(("More rows", line + coded) for line in ahead),
        *(("Note", _printable(note)) for note in record["notes"]),
    ]


def _features(fit: Fit, record: dict[str, Any]) -> list[str]:
    found, chosen = fit.coefficients, record["discoveries"]
    if found.empty:
        return [f"The {record['kernel']} kernel gives a curved fit, which has no coefficients."]
    target, classes = _printable(record["target"]), fit.model.classes
    effect, legend = "effect", f"An effect is the change in {target} per unit of a feature"
    if classes:
        outcome = f"{target} = {_printable(str(classes[1]))}"
        effect = "odds ratio"
        legend = f"A ratio above 1 makes {outcome} likelier: it multiplies the odds for each unit"
        legend += " of a feature"
    if chosen is None:
        why = "see the note above" if record.get("reason") else "--method lepskii gives none"
        title = f"The largest coefficients. Without intervals, any may be chance: {why}"
        shown = largest_first(found[found["coefficient"] != 0])
        headings = {"coefficient": effect, "per_sd": "per SD"}
        legend += "; per SD is that for one standard deviation of it."
    else:
        count, rate = f"{len(chosen) or 'none'} of {record['n_features']:,}", 100 * record["fdr"]
        title = f"Features that matter: {count}, at a false discovery rate of {rate:g}%"
        shown = found.loc[chosen]
        headings = {"debiased": effect, "low": "95% from", "high": "to", "p_value": "p-value"}
        legend += (
            ", with the other features held fixed. It need not be a cause. "
            f"On average, at most {rate:g}% of such a list is there by chance."
        )
    if shown.empty:
        return [fill(title, _WIDTH), "  No feature stands out from the noise by itself."]

    factors = (column for column in fit.design.columns if isinstance(column, Factor))
    against = {name: f" vs {c.reference}" for c in factors for name in c.features()}
    styles = dict.fromkeys(headings, _odds if classes else _number) | {"p_value": _p_value}
    table = pd.DataFrame(
        {heading: shown[x][:_SHOWN_FEATURES].map(styles[x]) for x, heading in headings.items()}
    )
    table.index = pd.Index([_printable(name + against.get(name, "")) for name in table.index])
    with pd.option_context("display.max_colwidth", None):
        lines = table.to_string(col_space=9).splitlines()
    if len(shown) > _SHOWN_FEATURES:
        lines.append(f"and {len(shown) - _SHOWN_FEATURES:,} more; --coefficients writes them all")
    return [fill(title, _WIDTH), *(f"  {line}" for line in [*lines, *wrap(legend, _WIDTH - 2)])]


def _preparation(record: dict[str, Any]) -> list[tuple[str, str]]:
    encoded, lines = record["encoded"], []
    if count := record["rows_without_target"]:
        lines.append(("Left out", f"{counted(count, 'row')} without a target"))
    labels = (f"{name or _UNNAMED} ({why})" for name, why in record["left_out"].items())
    filled = (f"{name} ({count:,})" for name, count in record["filled"].items())
    factors = (
        f"{name} ({how['levels']:,} levels, against {how['reference']}"
        + ("; those that occur once count as one)" if "pooled" in how else ")")
        for name, how in encoded.items()
        if how["kind"] == "factor"
    )
    untested = (
        name
        for name, found in record["coefficients"].items()
        if found.get("p_value", 0) is None and name not in record["constant"]
    )
    lines += [
        ("Left out", _some(labels)),
        ("Constant", _some(record["constant"], ": not fitted")),
        ("Not tested", _some(untested, ": their effects cannot be told apart")),
        ("Gaps", _some(filled, ": filled, and marked by a feature of their own")),
        ("Factors", _some(factors)),
    ]
    for kind, (label, meaning) in _ENCODED.items():
        names = (name for name, how in encoded.items() if how["kind"] == kind)
        lines.append((label, _some(names, f": {meaning}")))
    return [(label, text) for label, text in lines if text]


def _method(fit: Fit, record: dict[str, Any]) -> list[tuple[str, str]]:
    if record["method"] == "replica":
        nonzero = counted((fit.coefficients["coefficient"] != 0).sum(), "nonzero coefficient")
        model = f"{'elastic net' if record['l2'] else 'LASSO'} with {nonzero}"
        model = f"logistic {model}" if fit.model.classes else model
        penalty = f"l1 = {record['l1']:.4g}, l2 = {record['l2']:.4g}, chosen by cross-validation"
    else:
        model = f"a dense fit with the {record['kernel']} kernel"
        penalty = f"lambda = {record['lambda']:.4g}, chosen by the Lepskii rule"
    if record["boundary"]:
        penalty += f" (the {record['boundary']} that it considers)"
    scale = "standardized features" if record["standardized"] else "features in their own units"
    lines = [("Model", f"{model}, on {scale}"), ("Penalty", penalty)]
    if (noise := record.get("noise_variance")) is not None:
        origin = "estimated" if fit.estimator.noise_variance is None else "given"
        lines.append(("Noise", f"standard deviation {_number(noise**0.5)} ({origin})"))
    lines.append(
        ("Intercept", f"{record['intercept']:.6g}" + " in log-odds" * ("classes" in record))
    )
    return lines + [("Intervals", f"for {record.get('assumption')}")] * bool(
        record.get("assumption")
    )


def _lines(facts: Iterable[tuple[str, str]]) -> list[str]:
    """Wrapped text beside its label."""
    return [
        fill(f"  {label:13}{text}", _WIDTH, subsequent_indent=" " * 15) for label, text in facts
    ]


def _some(items: Iterable[str], ending: str = "") -> str:
    names = [_printable(item) for item in items]
    more = f" and {len(names) - _SHOWN:,} more (see --json)" if names[_SHOWN:] else ""
    return ", ".join(names[:_SHOWN]) + more + ending if names else ""


def _uncertain(value: float, std: float | None, unit: str = "") -> str:
    """A value with as many decimals as the first two digits of its standard error."""
    if not std or not 1e-5 < std < 1e12:
        return f"{_number(value)}{unit} +/- {'unknown' if std is None else f'{std:.2g}'}"
    digits = 1 - math.floor(math.log10(std))
    return " +/- ".join(f"{round(x, digits):,.{max(digits, 0)}f}{unit}" for x in (value, std))


def _number(value: float) -> str:
    if math.isinf(value):
        return "no limit"
    return f"{float(f'{value:.3g}'):,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def _p_value(p: float) -> str:
    return f"<{SMALLEST_P:g}" if p <= SMALLEST_P else _number(p)


def _odds(log_odds: float) -> str:
    """The odds, with enough digits to tell them from 1."""
    if math.inf > abs(log_odds) > _LARGEST_EXPONENT:
        return f"exp({log_odds:.3g})"
    if 0 < abs(log_odds) < 0.1:
        return f"{math.exp(log_odds):.{min(1 - math.floor(math.log10(abs(log_odds))), 15)}f}"
    return _number(math.exp(log_odds))


def _printable(text: str) -> str:
    """Text that cannot break a line or send a command to the terminal."""
    return (text or _UNNAMED) if text.isprintable() else repr(text)
