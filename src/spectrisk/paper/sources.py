"""The library files that a job runs, so that an edit reruns what it affects and nothing else."""

import ast
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def sources(*starts: Path | str, skip: tuple[str, ...] = ()) -> list[Path]:
    """The files of the package that these scripts or modules import, directly or not.

    `skip` names modules that are imported only on demand, by a demand that the job never makes.
    """
    pending = [name for s in starts for name in (_imports(s) if isinstance(s, Path) else [s])]
    seen: set[str] = set()
    files = []
    while pending:
        module = pending.pop()
        if module not in seen and not module.startswith(skip) and (file := _file(module)):
            files.append(file)
            pending += [module.rpartition(".")[0], *_imports(file)]
        seen.add(module)
    return sorted(files)


def digest(files: list[Path]) -> str:
    """Changes when one of the files does, wherever they are and whatever their dates."""
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@cache
def _file(module: str) -> Path | None:
    package, *inner = module.split(".")
    if package != PACKAGE.name or not inner:
        return None
    path = PACKAGE.joinpath(*inner)
    return next((f for f in (path.with_suffix(".py"), path / "__init__.py") if f.is_file()), None)


@cache
def _imports(file: Path) -> tuple[str, ...]:
    return tuple(_imported_names(ast.parse(file.read_bytes())))


def _imported_names(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
