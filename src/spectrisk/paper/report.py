"""The text of the HTML report, as reStructuredText in which users' words stay words."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path
from typing import Any

import yaml

# Snakemake centres a narrow first page, which would cut the top off a long table.
_LAYOUT = """.. raw:: html

   <style>
   .prose:has(table) { max-width: 58rem }
   div:has(> div > .prose table) { align-self: flex-start }
   .prose td:last-child { white-space: nowrap }
   </style>
"""


def caption(text: str, settings: dict[str, Any]) -> str:
    """A figure's caption, followed by its parameters."""
    listing = yaml.safe_dump(settings, default_flow_style=None, sort_keys=False, allow_unicode=True)
    return f"{text}\nParameters::\n\n{textwrap.indent(listing, '    ')}"


def provenance(seed: int, scale: str, source: Path) -> dict[str, object]:
    """What it takes to make the same numbers again, beside the jobs' versions."""
    commit = "none (not a git checkout)"
    if (source / ".git").exists() and shutil.which("git"):
        git = ["git", "-C", str(source)]
        commit = subprocess.run([*git, "rev-parse", "HEAD"], capture_output=True, text=True).stdout
        # A run may rewrite the figures, which does not change what made them.
        edited = subprocess.run([*git, "diff", "--quiet", "HEAD", "--", ":!figures"]).returncode
        commit = commit.strip() + (", with uncommitted changes" if edited else "")
    return {"seed": seed, "scale": scale, "commit": commit}


def summary(claims: list[dict[str, Any]], provenance: dict[str, object]) -> str:
    """The first page: the claims, failed ones first, and then how they were made."""
    rows = [
        [
            c["status"].replace("failed", "FAILED"),
            c["figure"],
            c["claim"],
            c["measured"],
            f"{c['relation']} {c['tolerance']:g}",
        ]
        for c in sorted(claims, key=lambda claim: claim["status"])
    ]
    runs = " and ".join(sorted({claim["run"] for claim in claims}))
    passed = sum(claim["status"] == "passed" for claim in claims)
    return "\n".join(
        [
            _LAYOUT,
            f"**{passed} of {len(claims)} claims passed in this {runs} run.** "
            "Figures_ has each figure with its caption, parameters and data.\n",
            _table(["verdict", "figure", "claim", "measured", "wanted"], rows),
            _table(["provenance", "value"], [list(item) for item in provenance.items()]),
        ]
    )


def _table(header: list[Any], rows: list[list[Any]]) -> str:
    lines = [".. list-table::", "   :widths: auto", "   :header-rows: 1", ""]
    for row in [header, *rows]:
        lines += [f"   {'*' if k == 0 else ' '} - {_escaped(cell)}" for k, cell in enumerate(row)]
    return "\n".join(lines) + "\n"


def _escaped(cell: object) -> str:
    """Safe from reStructuredText, and from the Jinja pass that Snakemake makes first."""
    text = f"{cell:.3g}" if isinstance(cell, float) else " ".join(str(cell).split())
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
