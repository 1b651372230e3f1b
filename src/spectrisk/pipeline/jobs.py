"""What every script needs from the `snakemake` object that describes its job."""

import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from spectrisk.experiments.streams import Streams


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
        sys.exit(f"{name} failed: {error or type(error).__name__}")


def batch_streams(job: Any) -> list[Streams]:
    """The streams of the draws in the job's batch, which is named "start-stop"."""
    draws = range(*map(int, job.wildcards.batch.split("-")))
    return [Streams(job.params.seed, job.wildcards.experiment, draw) for draw in draws]
