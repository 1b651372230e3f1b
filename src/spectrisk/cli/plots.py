"""The `--plot` option that the commands share."""

from argparse import ArgumentTypeError
from pathlib import Path
from typing import TYPE_CHECKING

from spectrisk.outputs import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".pdf", ".png", ".svg")


def plot_path(text: str) -> Path:
    if Path(text).suffix.lower() not in _FORMATS:
        raise ArgumentTypeError(f"{text} must end in one of {', '.join(_FORMATS)}")
    return Path(text)


def save_plot(figure: "Figure", path: Path) -> None:
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=200)
