"""What a run shows in the terminal: progress, faults and the verdict.

Snakemake's log file keeps everything.
"""

import logging
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event, Thread
from typing import Any

from tqdm import tqdm

from spectrisk.paper.jobs import REPORT, VERDICT, job_name

_LINES = 10  # of progress, where the output is no terminal
_HEARTBEAT = 30  # seconds between messages while an environment is installed
# How some of Snakemake's messages begin.
_INSTALLING = "Creating conda environment", "Pulling singularity image"
_SIGNALS = {"Will exit after finishing": "SIGTERM", "Terminating processes on user": "Ctrl-C"}


class Console(logging.Filter):
    """A filter for Snakemake's terminal handler. `receipt` marks this run's claims as done."""

    def __init__(self, receipt: str, figures_folder: Callable[[], str]) -> None:
        self._figures_folder = figures_folder
        self._receipt, self._running, self._shown = Path(receipt), False, -1
        self._bar: Any = None
        self._jobs: dict[int, str] = {}  # the names of those that are running
        self._earlier_logs: set[tuple[Path, int]] = set()
        self._installed, self._signal = Event(), ""

    def filter(self, record: Any) -> bool:
        event, text = getattr(record, "event", None), str(record.msg)
        self._running |= event == "workflow_started"  # which --lint and the like never announce
        if event == "job_error":
            self._explain(record)
            return False
        if not self._running or record.levelno > logging.INFO:
            return "SpawnedJobError" not in text
        if event == "run_info" and hasattr(record, "stats"):
            self._start(record.stats["total"])
        elif event == "progress":
            self._advance(record.done, record.total)
        elif event == "job_info":
            self._jobs[record.jobid] = job_name(record.rule_name, record.wildcards)
            self._earlier_logs |= _logs(record)
        elif event == "job_finished":
            self._jobs.pop(record.job_id, None)
        elif text.startswith(_INSTALLING):
            _say(f"{text} This is done once, and may take several minutes.")
            Thread(target=self._show_life, daemon=True).start()
        elif text.startswith(tuple(_SIGNALS)) and not self._signal:
            self._signal = next(name for start, name in _SIGNALS.items() if text.startswith(start))
            _say(f"Got {self._signal} during: {', '.join(self._jobs.values()) or 'no job'}.")
        elif text.startswith("Nothing to be done"):
            _say(text)
            self.finish()
        return False

    def _explain(self, failure: Any) -> None:
        """Print why a job failed. A local job has done so itself; a cluster job's log may say."""
        name = self._jobs.pop(failure.jobid, failure.rule_name)
        written = _logs(failure) - self._earlier_logs
        if not written:
            _say(f"{name} failed and left no log: it was killed, or could not start.")
        elif failure.rule_msg:
            _say(min(written)[0].read_text("utf-8").partition("\n\n")[0])
        if failure.rule_msg:
            _say(f"The executor says: {failure.rule_msg}\n(logs: {', '.join(failure.log)})")

    def _show_life(self) -> None:
        start = time.monotonic()
        while not self._installed.wait(_HEARTBEAT):
            _say(f"Still installing, after {time.monotonic() - start:.0f} s")

    def _start(self, total: int) -> None:
        self._installed.set()
        layout = "{percentage:3.0f}%|{bar}| {n} of {total} jobs, {elapsed}"
        self._bar = tqdm(total=total, bar_format=layout, mininterval=0, miniters=1, disable=None)
        self._advance(0, total)

    def _advance(self, done: int, total: int) -> None:
        if self._bar is not None and not self._bar.disable:
            self._bar.update(done - self._bar.n)
        elif (step := _LINES * done // total) > self._shown:
            self._shown = step
            _say(f"[{'#' * step:<{_LINES}}] {done} of {total} jobs")

    def finish(self, logs: Sequence[str] = (), failed: bool = False) -> None:
        if self._bar is not None:
            self._bar.close()
        lines = []
        if self._receipt.exists() and VERDICT.exists():
            figures = Path(self._figures_folder()).resolve()  # `reproduce` works in another folder
            lines += ["", VERDICT.read_text("utf-8"), f"Figures: {figures}/"]
            lines.append(f"Report: {REPORT.resolve()}")
        lines += [f"Log: {log}" for log in logs]
        if failed and self._signal:
            lines.append(f"The run was STOPPED by {self._signal}. The same command finishes it.")
        elif failed:
            lines.append("The run FAILED. The cause is above.")
        print("\n".join(lines), flush=True)


def _logs(record: Any) -> set[tuple[Path, int]]:
    """A job's own log if it has one, and when that was written."""
    return {(log, log.stat().st_mtime_ns) for log in map(Path, record.log[:1]) if log.is_file()}


def _say(text: str) -> None:
    tqdm.write(text, sys.stderr)  # above the progress bar
