"""Record the current settings as those of the committed figures."""

import json

from spectrisk.outputs import atomic
from spectrisk.paper.jobs import RECORD, logged

with logged(snakemake) as job:
    RECORD.parent.mkdir(exist_ok=True)
    figures = (f"{json.dumps(k)}: {json.dumps(v)}" for k, v in vars(job).items())
    with atomic(RECORD) as path:  # a line for each figure, so that a diff names what changed
        path.write_text("{\n" + ",\n".join(figures) + "\n}\n")
