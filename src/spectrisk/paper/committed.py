"""Tell the committed figures from those of any other run, by the settings that made them."""

import json
from pathlib import Path
from typing import Any

from spectrisk.paper.config import Config

RECORD = Path("figures/settings.json")


def recorded(folder: Path) -> dict[str, Any]:
    """The settings of each figure committed in a folder, if any is."""
    record = folder / RECORD
    return json.loads(record.read_text("utf-8")) if record.exists() else {}


def run_labels(config: Config, committed: dict[str, Any]) -> dict[str, str]:
    """For each figure "default" if it has the committed settings, or else the kind of run."""
    other = "custom" if config.scale == "default" else config.scale
    return {
        figure: "default" if committed.get(figure) == settings else other
        for figure, settings in config.figure_settings().items()
    }
