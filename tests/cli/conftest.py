import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spectrisk.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run `spectrisk fit` on a table, and return its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(table, *options, **dialect):
        table.to_csv("data.csv", **{"index": False, **dialect})
        target = [] if "--target" in options else ["--target", "y"]
        return main(["fit", "data.csv", *target, *options]), *capsys.readouterr()

    return run


@pytest.fixture
def record(run):
    def record(table, *options, **dialect):
        code, out, err = run(table, "--json", *options, **dialect)
        assert code == 0, err
        return json.loads(out, parse_constant=pytest.fail)

    return record


@pytest.fixture
def apply(tmp_path, monkeypatch, capsys):
    """Apply a model to a table or a text, and return the predictions or None, and stderr."""
    monkeypatch.chdir(tmp_path)

    def apply(table, *options, model="model.json"):
        Path("new.csv").write_text(table if isinstance(table, str) else table.to_csv(index=False))
        code = main(["apply", str(model), "new.csv", *options])
        out, err = capsys.readouterr()
        assert (code == 0) == bool(out)
        return pd.read_csv(io.StringIO(out), dtype={"id": str}) if out else None, err

    return apply


@pytest.fixture
def raw():
    """A table of every kind of column, with noise of standard deviation 0.5."""
    rng, n = np.random.default_rng(0), 400
    dose, share, days = rng.normal(size=n), rng.integers(0, 100, n), rng.integers(0, 900, n)
    site = rng.choice(["north", "south", "west"], n, p=[0.25, 0.5, 0.25])
    treated = rng.random(n) < 0.5
    y = 2 * dose + 3 * (site == "north") - treated + 4 * share / 100 + days / 300
    columns = {
        "id": [f"{i:04}" for i in range(n)],
        "dose": dose,
        "site": site,
        "treated": treated,
        "share": [f"{x}%" for x in share],
        "day": pd.to_datetime(19_000 + days, unit="D"),
        "idle": rng.normal(size=n),
        "y": y + rng.normal(0, 0.5, n),
    }
    return pd.DataFrame(columns)
