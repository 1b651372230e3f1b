"""What the figures share beyond the style file."""

from typing import Any

PAGE_WIDTH = 7.2  # inches
_MARKERS = "os^DvPX"
_DASHES = ["-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 2))]


def line(series: int) -> dict[str, Any]:
    """How to draw a series' theory."""
    return {"color": f"C{series}", "linestyle": _DASHES[series % len(_DASHES)]}


def points(series: int) -> dict[str, Any]:
    """How to draw a series' simulation."""
    return {"color": f"C{series}", "marker": _MARKERS[series % len(_MARKERS)], "linestyle": "none"}


def stamp(figure: Any, text: str) -> None:
    """Write a line under the figure, which a tight bounding box then takes in."""
    if figure.legends:
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # which makes no room for an anchored legend
    for legend in figure.legends:  # or it follows the enlarged page's edge, onto the line
        legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
    figure.text(1, 0, text, ha="right", va="top", color="0.45", size=7)
