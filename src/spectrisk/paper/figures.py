"""Write a figure, its numbers and its claims."""

from collections.abc import Callable
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from spectrisk.outputs import atomic
from spectrisk.paper.claims import Claim
from spectrisk.tables import write_table


def read_draws(files: list[str], draws: int) -> pd.DataFrame:
    """The rows of the first `draws` draws. A reused batch may hold more."""
    rows = pd.concat(
        (pd.read_csv(f, float_precision="round_trip") for f in files), ignore_index=True
    )
    return rows[rows.draw < draws]


def write_figure(
    job: Any, table: pd.DataFrame, claims: list[Claim], draw: Callable[[], Figure]
) -> None:
    """The same input gives the same bytes, whatever the date or the user's matplotlibrc."""
    write_table(table, job.output.csv)
    write_table(pd.DataFrame(claims), job.output.claims)
    with matplotlib.style.context(job.input.style, after_reset=True):
        figure = draw()
        if job.params.stamp:
            figure.text(1, 0, job.params.stamp, ha="right", va="top", color="0.45", size=7)
        for file, metadata in [(job.output.pdf, {"CreationDate": None}), (job.output.png, {})]:
            with atomic(file) as path:
                figure.savefig(path, metadata=metadata, bbox_inches="tight", pad_inches=0.04)
            figure.set_layout_engine("none")  # laid out once, so both files agree
