"""Writing results so that nothing is lost: no half-written file, no overwritten input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

PathLike = str | os.PathLike[str]

_NOT_CSV = ".xlsx .xlsm .xlsb .xls .ods .parquet .pq .npy .npz .json .gz .bz2 .xz .zip"


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds.

    A link is followed, and a device or a pipe is written to directly.
    """
    path = Path(path)
    try:
        if path.exists() and not path.is_file():
            yield path
            return
        target = path.resolve()
        temporary = target.with_name(f".partial-{token_hex(6)}{path.suffix}")
        try:
            temporary.touch(exist_ok=False)
            yield temporary
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()
    except OSError as error:
        failure = type(error)(f"cannot write {path}: {error.strerror or error}")
        failure.errno = error.errno
        raise failure from error


def check_csv_name(path: PathLike) -> None:
    """Raise ValueError if a file of this name would be taken for another format."""
    if (suffix := Path(path).suffix.lower()) in _NOT_CSV.split():
        raise ValueError(f"{path} would hold CSV text, not {suffix}; give it the suffix .csv")


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Raise ValueError if an output is an input or another output. None stands for no file."""
    taken = {_identity(path): f"the input {path}" for path in inputs if path is not None}
    for path in outputs:
        if path is not None:
            if (identity := _identity(path)) in taken:
                raise ValueError(f"the output {path} would overwrite {taken[identity]}")
            taken[identity] = f"the other output {path}"


def _identity(path: PathLike) -> tuple[int, int] | str:
    """What all names of one file have in common, whether it exists yet or not."""
    resolved = os.path.realpath(path)
    try:
        status = Path(resolved).stat()
    except OSError:
        return resolved
    return status.st_dev, status.st_ino
