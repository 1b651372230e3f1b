"""Sort the claims into the results of results.yaml, and say what was reproduced."""

import re
from base64 import b64encode
from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup, escape

from spectrisk.paper.results import read_rows

# The first seven are those of version 0.1.0.
COLUMNS = [
    *("claim", "measured", "relation", "tolerance", "passed", "figure", "run"),
    *("id", "kind", "result", "status", "resolution", "worst_resolution"),
]
_MEDIA = {"png": "image/png", "pdf": "application/pdf", "csv": "text/csv"}
_NO_EVIDENCE = "A smoke run shows that the pipeline works. It is no evidence for any result."
_REPRODUCED, _WITH_DIFFERENCES = "reproduced", "reproduced, with differences"
_NOT_MEASURED = "[not in this run]"


@dataclass
class Result:
    """An entry of results.yaml, and the `rows` of claims.csv that it owns."""

    title: str
    claims: list[str]
    statement: str = ""
    code: list[str] = field(default_factory=list)
    work: str | None = None
    source: str = ""
    differences: dict[str, str] = field(default_factory=dict)  # from the publication, by title
    notes: list[str] = field(default_factory=list)
    credits: dict[str, str] = field(default_factory=dict)  # what we take from each reference
    rows: list[dict[str, Any]] = field(default_factory=list)

    def owns(self, claim: str) -> bool:
        return any(fnmatchcase(claim, pattern) for pattern in self.claims)

    @property
    def is_complete(self) -> bool:
        """Whether the run has claims for each pattern."""
        return all(any(fnmatchcase(row["id"], p) for row in self.rows) for p in self.claims)

    @property
    def figures(self) -> list[str]:
        return list(dict.fromkeys(row["figure"] for row in self.rows))

    @property
    def verdict(self) -> str:
        statuses = {row["status"] for row in self.rows}
        if "failed" in statuses:
            return "FAILED"
        if "untested" in statuses:
            return "partly tested" if "passed" in statuses else "untested"
        if not (self.work and {row["run"] for row in self.rows} <= {"default", "paper"}):
            return "passed"
        return _WITH_DIFFERENCES if self.differences else _REPRODUCED

    @property
    def tally(self) -> str:
        return _tally(self.rows)


def _tally(rows: list[dict[str, Any]]) -> str:
    counts = Counter(row["status"] for row in rows)
    return ", ".join(f"{counts[s]} {s}" for s in ("failed", "passed", "untested") if counts[s])


class Report:
    """The report on one run's `claims`, from the texts and the template in `folder`."""

    def __init__(self, claims: pd.DataFrame, folder: Path, smoke: bool) -> None:
        texts = yaml.safe_load((folder / "results.yaml").read_text("utf-8"))
        self.folder, self.smoke = folder, smoke
        self.works, self.comparison = texts["works"], texts["comparison"]
        self.references, self.numbers = texts["references"], texts["numbers"]
        self.checks = Result("Numerical self-checks", texts["self_checks"])
        listed = {name: Result(**entry) for name, entry in texts["results"].items()}
        own = {f"yours.{f}": Result(f"Your experiment: {f}", []) for f in claims.figure.unique()}
        owners = {"self_checks": self.checks} | listed | own
        self.rows = claims.to_dict("records")
        for row in self.rows:
            matching = (name for name, result in owners.items() if result.owns(row["id"]))
            result = owners[name := next(matching, f"yours.{row['figure']}")]
            kind = "published" if result.work else "extension"
            row |= {"result": name, "kind": "self-check" if result is self.checks else kind}
            result.rows.append(row)
        self.results = {name: result for name, result in (listed | own).items() if result.rows}
        self.not_run = sum(not result.rows for result in listed.values() if result.work)
        self.failed = any(row["status"] == "failed" for row in self.rows)

    def table(self) -> pd.DataFrame:
        """The contents of claims.csv."""
        return pd.DataFrame(self.rows, columns=COLUMNS)

    def of(self, work: str | None) -> dict[str, Result]:
        """The results of one publication, or with None those that go beyond the publications."""
        return {name: result for name, result in self.results.items() if result.work == work}

    def headline(self) -> str:
        published = [result.verdict for result in self.results.values() if result.work]
        runs = " and ".join(sorted({row["run"] for row in self.rows}))
        claims = f"Claims of this {runs} run: {_tally(self.rows)}."
        same, different = published.count(_REPRODUCED), published.count(_WITH_DIFFERENCES)
        if not same + different:
            return claims
        counts = {"reproduced": same, "reproduced with differences": different}
        counts["not reproduced by this run"] = len(published) - same - different
        listed = ", ".join(f"{count} {words}" for words, count in counts.items() if count)
        return f"Published results: {listed}. {claims}"

    def caveats(self) -> list[str]:
        notes = [_NO_EVIDENCE] if self.smoke else []
        changed = {row["figure"] for row in self.rows if row["run"] == "custom"}
        if changed := changed & {f for r in self.results.values() if r.work for f in r.figures}:
            notes.append(f"Not the committed settings: {', '.join(sorted(changed))}.")
            notes.append("The texts describe the committed settings, but quote this run's numbers.")
        if self.not_run:
            notes.append(f"This run leaves out {self.not_run} of the published results.")
        if cut := [r.title for r in self.results.values() if r.work and not r.is_complete]:
            notes.append(f"This run has only some of the claims of: {'; '.join(cut)}.")
        return notes

    def verdict(self) -> str:
        """For the terminal: a line for each result."""
        width = max(len(result.verdict) for result in [self.checks, *self.results.values()])

        def line(result: Result) -> str:
            return f"  {result.verdict:<{width}}  {result.title} ({result.tally})"

        headings = {name: f"{w['authors']}, {w['venue']}" for name, w in self.works.items()}
        lines = []
        for work, heading in [*headings.items(), (None, "Beyond the publications")]:
            if results := self.of(work):
                lines += [heading, *map(line, results.values())]
        lines += ["Our own numerics", line(self.checks)] if self.checks.rows else []
        return "\n".join([*lines, "", self.headline(), *self.caveats()])

    def quoted(self, stems: dict[str, str]) -> dict[str, str]:
        """Each of the texts' numbers, from the table `stems[figure]`.csv."""
        found: dict[str, str] = {}
        for figure, numbers in self.numbers.items():
            table = read_rows(f"{stems[figure]}.csv") if figure in stems else pd.DataFrame()
            found |= {name: _number(table, *recipe) for name, recipe in numbers.items()}
        return found

    def page(self, figures: dict[str, dict[str, Any]], provenance: dict[str, object]) -> str:
        """report.html. Each figure has a `caption`, its `settings`, and its files' `stem`."""
        jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        prose = partial(_prose, numbers=self.quoted({n: f["stem"] for n, f in figures.items()}))
        jinja.filters |= {"prose": prose, "embedded": _embedded, "yaml": _listing}
        template = jinja.from_string((self.folder / "page.html").read_text("utf-8"))
        return template.render(report=self, figures=figures, provenance=provenance)


def _number(table: pd.DataFrame, rows: str, expression: str, style: str) -> str:
    """One formatted number from a table, or a placeholder if this run's table does not fix it."""
    try:
        chosen = table.query(rows, engine="python")
        # The expression is the workflow's own. pandas 2.2's `eval` cannot call a result's methods.
        values = np.unique(eval(expression, {"__builtins__": {"abs": abs}}, dict(chosen.items())))
    except NameError:  # a column that this run lacks
        return _NOT_MEASURED
    if chosen.empty or len(values) != 1 or np.isnan(values[0]):
        return _NOT_MEASURED
    text = re.sub(r"e\+?(-?)0?", r"e\1", format(values[0], style))  # 1e-7, not 1e-07
    return re.sub("^-", "−", text)


def _prose(text: str, numbers: dict[str, str]) -> Markup:
    text = re.sub(r"{(\w+)}", lambda name: numbers.get(name[1], name[0]), text)
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _embedded(stem: str, kind: str) -> str:
    return f"data:{_MEDIA[kind]};base64,{b64encode(Path(f'{stem}.{kind}').read_bytes()).decode()}"


def _listing(settings: dict[str, Any]) -> str:
    return yaml.safe_dump(settings, default_flow_style=None, sort_keys=False, allow_unicode=True)
