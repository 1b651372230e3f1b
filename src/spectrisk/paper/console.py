"""What a run shows in the terminal: progress, faults and the verdict.

Snakemake's log file keeps everything.
"""

import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from spectrisk.paper.jobs import REPORT, VERDICT

_LINES = 10  # of progress, where the output is no terminal


class Console(logging.Filter):
    """A filter for Snakemake's terminal handler. `receipt` is that of this run's claims."""

    def __init__(self, receipt: str, figures_folder: Callable[[], str]) -> None:
        self._figures_folder = figures_folder
        self._receipt, self._running, self._shown = Path(receipt), False, -1
        self._bar: Any = None

    def filter(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        self._running |= event == "workflow_started"  # which --lint and the like never announce
        if not self._running or record.levelno > logging.INFO:
            # A job has printed its own cause, so its files and its command are left to the log.
            return event != "job_error" and "SpawnedJobError" not in str(record.msg)
        if event == "run_info" and hasattr(record, "stats"):
            self._start(record.stats["total"])
        elif event == "progress":
            self._advance(record.done, record.total)
        elif str(record.msg).startswith("Nothing to be done"):
            print(record.msg, file=sys.stderr)
            self.finish()
        return False

    def _start(self, total: int) -> None:
        layout = "{percentage:3.0f}%|{bar}| {n} of {total} jobs, {elapsed}"
        self._bar = tqdm(total=total, bar_format=layout, mininterval=0, miniters=1, disable=None)
        self._advance(0, total)

    def _advance(self, done: int, total: int) -> None:
        if self._bar is not None and not self._bar.disable:
            self._bar.update(done - self._bar.n)
        elif (step := _LINES * done // total) > self._shown:
            self._shown = step
            print(f"[{'#' * step:<{_LINES}}] {done} of {total} jobs", file=sys.stderr)

    def finish(self, logs: Sequence[str] = (), failed: bool = False) -> None:
        if self._bar is not None:
            self._bar.close()
        lines = []
        if self._receipt.exists() and VERDICT.exists():
            figures = Path(self._figures_folder()).resolve()  # `reproduce` works in another folder
            lines += ["", VERDICT.read_text("utf-8"), f"Figures: {figures}/"]
            lines.append(f"Report: {REPORT.resolve()}")
        lines += [f"Log: {log}" for log in logs]
        lines += ["The run FAILED. The cause is above."] if failed else []
        print("\n".join(lines), flush=True)
