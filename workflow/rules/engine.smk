# Two adjustments to Snakemake: a quiet terminal, and jobs that do not each import the libraries.

import atexit

from snakemake.exceptions import SpawnedJobError
from snakemake.script import PythonScript

from spectrisk.paper.console import Console
from spectrisk.paper.warm import Forks

CONSOLE = Console(
    rules.claims.output.receipt, lambda: RUN.figures_folder(rules.publish.output.receipt)
)
OUTPUT = workflow.output_settings
WANTS_DETAIL = OUTPUT.dryrun or OUTPUT.verbose or OUTPUT.printshellcmds or OUTPUT.show_failed_logs
if workflow.is_main_process and not WANTS_DETAIL:
    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(CONSOLE)

FORKS = Forks(PYTHON, SEARCH_PATH, RUN.uses_native())
atexit.register(FORKS.close)


def execute_in_a_fork(script, file, edit=False):
    if not FORKS.run(file):
        raise SpawnedJobError()  # which Snakemake takes as already explained


# Elsewhere, and in an environment of their own, jobs start afresh.
if sys.platform == "linux" and not workflow.deployment_settings.deployment_method:
    if workflow.is_main_process:
        PythonScript.execute_script = execute_in_a_fork
