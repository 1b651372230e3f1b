"""A result's key: a digest of the settings, data, code and libraries that decide it.

The key is part of a path, so a result is reused only if it would come out the same, whatever the
files' dates and with or without Snakemake's hidden records.
"""

import ast
import hashlib
import json
import platform
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

_LIBRARIES = "spectrisk numpy scipy cvxpy daqp numba scikit-learn pandas matplotlib snakemake"


def key(settings: Any, *code: Path | str, skip: tuple[str, ...] = ()) -> str:
    """A digest of `settings`, the user's files that they name, and the `sources` of `code`."""
    files = sources(*code, *dict.fromkeys(_users_own(settings)), skip=skip)
    everything = json.dumps([settings, [_digest(file) for file in sorted(files)], versions()])
    return hashlib.sha256(everything.encode()).hexdigest()[:12]


@cache
def versions() -> dict[str, str]:
    """The versions of Python and of the libraries in this process."""
    return {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES.split()}


def sources(*starts: Path | str, skip: tuple[str, ...] = ()) -> set[Path]:
    """These files and modules, and what they import of spectrisk and of the user's own code.

    `skip` names modules that are imported lazily, and that this job never loads.
    """
    files = {start for start in starts if isinstance(start, Path)}
    pending = [start for start in starts if isinstance(start, str)]
    pending += [name for file in files if file.suffix == ".py" for name in _imports(file, "")]
    # The package's own __init__ only names what it loads on demand.
    seen = {"", "spectrisk"}
    while pending:
        module = pending.pop()
        if module not in seen and not module.startswith(skip) and (file := _file(module)):
            files.add(file)
            parent = module.rpartition(".")[0]
            pending += [parent, *_imports(file, module if file.stem == "__init__" else parent)]
        seen.add(module)
    return files


def _users_own(settings: Any) -> Iterator[Path | str]:
    """Each `file`, and the module of each `kind: module.Class`, at any depth."""
    if isinstance(settings, dict):
        for name, value in settings.items():
            if name in ("file", "kind") and isinstance(value, str):
                yield Path(value) if name == "file" else value.rpartition(".")[0]
            yield from _users_own(value)
    elif isinstance(settings, list | tuple):
        for value in settings:
            yield from _users_own(value)


@cache
def _digest(file: Path) -> str:
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest()


@cache
def _file(module: str) -> Path | None:
    """A module's source file, found without importing it."""
    top, *inner = module.split(".")
    if top in sys.stdlib_module_names or not (spec := find_spec(top)):
        return None
    places = [Path(folder, *inner) for folder in spec.submodule_search_locations or []]
    found = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    found += [Path(spec.origin)] if spec.origin and not inner else []
    return next((file for file in found if file.suffix == ".py" and file.is_file()), None)


@cache
def _imports(file: Path, package: str) -> list[str]:
    """The modules that a file may import, other than installed libraries."""
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Constant) and re.fullmatch(r"spectrisk(\.\w+)+", str(node.value)):
            names.append(str(node.value))  # for `import_module`, as a solver's back end is
    own = {"spectrisk", package.partition(".")[0]}
    return [n for n in names if (top := n.partition(".")[0]) in own or not _installed(top)]


def _installed(package: str) -> bool:
    file = _file(package)
    return file is not None and not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
