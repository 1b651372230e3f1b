"""Sphinx's settings for `make docs`. The source is the whole clone, so links are GitHub's."""

import re
from pathlib import Path

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util.logging import getLogger

project = "spectrisk"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "results", "site", "docs/site"]
templates_path = [str(Path(__file__).parent / "templates")]
smartquotes = False  # it would turn --option into a dash

myst_heading_anchors = 3
myst_fence_as_directive = ["math"]

default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False  # a module's page gives each method once, on its base class
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_title = project
html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_math_renderer = "mathml"
html_additional_pages = {"index": "index.html"}
html_show_search_summary = False  # it needs a server
html_copy_source = False
html_show_copyright = False


def add_contents(app, name, source):
    """The README is the first page. The site's contents follow it here, and not on GitHub."""
    if name == root_doc:
        source[0] += (app.confdir / "contents.txt").read_text("utf-8")


def typeset(writer, node):
    """MathML needs no script or network. On a narrow screen, a line may break at each \\qquad."""
    parts = [convert(part, display="block") for part in node.astext().split(r"\qquad")]
    if unknown := re.findall(r"\\[A-Za-z]+", "".join(parts)):
        getLogger(__name__).warning("unknown LaTeX commands %s", unknown, location=node)
    writer.body.append(f'<div class="formula">{"".join(parts)}</div>')
    raise nodes.SkipNode


def keep_bars(app, what, name, obj, options, lines):
    """In a docstring |x| is an absolute value, not one of reStructuredText's substitutions."""
    lines[:] = [re.sub(r"(?<![^\s(])\|(?=\S)", r"\\|", line) for line in lines]


def skip_fields(app, what, name, obj, skip, options):
    """A named tuple's fields are in its class's docstring."""
    return True if (obj.__doc__ or "").startswith("Alias for field") else None


def setup(app):
    app.add_html_math_renderer("mathml", (typeset, None), (typeset, None))
    app.connect("source-read", add_contents)
    app.connect("autodoc-process-docstring", keep_bars)
    app.connect("autodoc-skip-member", skip_fields)
