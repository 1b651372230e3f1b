"""What every script needs from the `snakemake` object that describes its job."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from spectrisk.paper.streams import Streams

RECORD = Path("figures/settings.json")  # the settings of the committed figures
REPORT, VERDICT = Path("report.html"), Path("results/verdict.txt")


@contextmanager
def logged(job: Any) -> Iterator[SimpleNamespace]:
    """Run a script's body, and give it the job's settings.

    A failure's cause goes to the terminal, and its details to the log.
    """
    words = (word for name, word in job.wildcards.items() if name != "key")
    name, log, start = " ".join([job.rule, *words]), Path(job.log[0]), time.process_time()
    try:
        if receipt := job.output.get("receipt"):
            for earlier in Path(receipt).parent.iterdir():
                earlier.unlink()
        yield SimpleNamespace(**job.params.get("job", {}))
        log.write_text(f"{name}: done in {time.process_time() - start:.1f} CPU-seconds\n", "utf-8")
    except Exception as error:
        with suppress(OSError):  # a full disk may be the very cause
            if job.rule not in ("verdict", "verify"):  # whose failure is the verdict
                withdraw_verdict()
            log.write_text(traceback.format_exc(), "utf-8")
        sys.exit(f"{name} failed: {str(error) or type(error).__name__}\n(details in {log})")


def withdraw_verdict(folder: Path = Path()) -> None:
    """So that an earlier run's claims cannot pass for those of a run that does not finish."""
    for file in ("results/claims.csv", "results/claims.passed", REPORT, VERDICT):
        (folder / file).unlink(missing_ok=True)


def span(batch: str) -> range:
    """The draws of a batch, which is named "start-stop"."""
    return range(*map(int, batch.split("-")))


def batch_streams(seed: int, wildcards: Any) -> list[Streams]:
    """The stream of each draw in a job's batch."""
    return [Streams(seed, wildcards.name, draw) for draw in span(wildcards.batch)]
