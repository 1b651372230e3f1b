"""The `spectrisk` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import atexit
import gc
import os
import sys
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

from spectrisk.errors import ConvergenceError

COMMANDS = {
    "predict": "print the predicted error along a curve, and its optimum",
    "fit": "tune a regression on a table of data",
    "apply": "predict the rows of a table with a saved model",
    "reproduce": "run the paper's pipeline in a folder",
}
_OBJECTS_PER_COLLECTION = 200_000
_INTERRUPTED = 130  # as a shell reports Ctrl-C


class _StoreOnce(Action):
    """Every option's default action. argparse's own would drop all values but the last."""

    def __call__(self, _: ArgumentParser, args: Namespace, value: Any, flag: Any = None) -> None:
        if self.dest in args.given:
            raise ArgumentError(self, "may be given only once")
        args.given |= {self.dest}
        setattr(args, self.dest, value)


@contextmanager
def _few_collections() -> Iterator[None]:
    """Collect garbage rarely: scanning the imported modules for it takes a third of a small run."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)  # or else the interpreter would search them once more as it exits
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_few_collections()
def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return _run(sys.argv[1:] if arguments is None else arguments)
    except KeyboardInterrupt:
        print("spectrisk: interrupted", file=sys.stderr)
        return _INTERRUPTED


def _run(arguments: Sequence[str]) -> int:
    parser = ArgumentParser(prog="spectrisk")
    parser.add_argument("--version", action="version", version=version("spectrisk"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in arguments[:1]:  # only the chosen command pays for its imports
            module = import_module(f"{__name__}.{name}")
            for action in (None, "store"):
                command.register("action", action, _StoreOnce)
            command.set_defaults(given=frozenset())  # the options that the user gave a value
            module.configure(command)
    args, further = parser.parse_known_args(arguments)
    if "further" in args:
        args.further = further
    elif further:
        parser.error(f"unrecognized arguments: {' '.join(further)}")
    try:
        return module.run(args)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ValueError, OSError, MemoryError, ConvergenceError) as error:
        print(f"spectrisk {args.command}: {error}", file=sys.stderr)
        return 1
