"""What every script needs from the `snakemake` object that describes its job."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spectrisk.paper.streams import Streams


@contextmanager
def logged(job: Any) -> Iterator[None]:
    """Run a script's body. A failure's cause goes to the terminal, and its details to the log."""
    name, log = " ".join([job.rule, *job.wildcards]), Path(job.log[0])
    start = time.process_time()
    try:
        yield
        log.write_text(f"{name}: done in {time.process_time() - start:.1f} CPU-seconds\n", "utf-8")
    except Exception as error:
        with suppress(OSError):  # a full disk may be the very cause
            log.write_text(traceback.format_exc(), "utf-8")
        sys.exit(f"{name} failed: {str(error) or type(error).__name__}")


def span(batch: str) -> range:
    """The draws of a batch, which is named "start-stop"."""
    return range(*map(int, batch.split("-")))


def batch_streams(job: Any) -> list[Streams]:
    """The stream of each draw in the job's batch."""
    seed, wildcards = job.params.seed, job.wildcards
    return [Streams(seed, wildcards.experiment, draw) for draw in span(wildcards.batch)]
