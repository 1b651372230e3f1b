"""What every script needs from the `snakemake` object that describes its job."""

import re
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from spectrisk.paper.streams import Streams

RECORD = Path("figures/settings.json")  # the settings of the committed figures
REPORT, VERDICT = Path("report.html"), Path("results/verdict.txt")
# Snakemake's options with which it only looks at the workflow or tidies up, and runs no job.
_NO_RUN = re.compile(
    r"dryrun|lint|list_.*|.*summary|(d3)?dag|(rule|file)graph|print_compilation|archive|containerize"
    r"|unlock|cleanup_(metadata|shadow)|conda_(cleanup_envs|create_envs_only)|delete_.*_output"
)


@contextmanager
def logged(job: Any) -> Iterator[SimpleNamespace]:
    """Run a script's body, and give it the job's settings.

    A failure's cause goes to the terminal. The log starts with it, and has the details.
    """
    name, log, start = job_name(job.rule, job.wildcards), Path(job.log[0]), time.process_time()
    try:
        if receipt := job.output.get("receipt"):
            for earlier in Path(receipt).parent.iterdir():
                earlier.unlink()
        yield SimpleNamespace(**job.params.get("job", {}))
        log.write_text(f"{name}: done in {time.process_time() - start:.1f} CPU-seconds\n", "utf-8")
    except Exception as error:
        cause = f"{name} failed: {str(error) or type(error).__name__}"
        with suppress(OSError):  # a full disk may be the very cause
            if job.rule not in ("verdict", "verify"):  # whose failure is the verdict
                withdraw_verdict()
            log.write_text(f"{cause}\n\n{traceback.format_exc()}", "utf-8")
        sys.exit(f"{cause}\n(details in {log})")


def job_name(rule: str, wildcards: Any) -> str:
    return " ".join([rule, *(word for name, word in wildcards.items() if name != "key")])


def withdraw_verdict(folder: Path = Path()) -> None:
    """Delete the last run's claims and report, so that they are not mistaken for this run's."""
    for file in ("results/claims.csv", "results/claims.passed", REPORT, VERDICT):
        (folder / file).unlink(missing_ok=True)


def runs_jobs(arguments: Sequence[str]) -> bool:
    """Whether Snakemake would run jobs with this command line. If not, the last verdict stays."""
    from snakemake.cli import get_argument_parser  # slow to import

    options = vars(get_argument_parser().parse_known_args(list(arguments))[0])
    given = (name for name, value in options.items() if value)
    return options["executor"] != "dryrun" and not any(map(_NO_RUN.fullmatch, given))


def span(batch: str) -> range:
    """The draws of a batch, which is named "start-stop"."""
    return range(*map(int, batch.split("-")))


def batch_streams(seed: int, wildcards: Any) -> list[Streams]:
    """The stream of each draw in a job's batch."""
    return [Streams(seed, wildcards.name, draw) for draw in span(wildcards.batch)]
