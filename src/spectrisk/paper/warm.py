"""Run each job's script in a fork of one process, so that the libraries are imported once.

That process is started afresh: Snakemake's own has threads, which makes forking it unsafe.
"""

import gc
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from threading import Lock

_IMPORTS = "cvxpy matplotlib.figure pandas snakemake.logging spectrisk.paper.simulation"
_LIBRARIES = "OMP", "OPENBLAS", "GOTO", "MKL", "NUMEXPR"
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES} | {
    # Or pyarrow's allocator starts a thread, whose locks a fork could inherit while they are held.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    # Or glibc returns each freed matrix to the system, and the next one faults its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
_LONGEST_PATH = 4096


class Forks:
    """The process starts with the first job, and ends with its parent. It needs Linux.

    `native` says whether some job will use the native solver.
    """

    def __init__(self, python: str, search_path: str, native: bool) -> None:
        self._command = [python, "-P", "-m", __name__, *["native"] * native]
        self._environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": search_path}
        self._starting = Lock()
        self._socket: socket.socket | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, script: str) -> bool:
        """Whether the script succeeded. It prints the cause if not."""
        with self._starting:
            if self._socket is None:
                self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
                with theirs:
                    self._process = subprocess.Popen(
                        self._command, stdin=theirs.fileno(), env=self._environment
                    )
        answer, pipe = os.pipe()
        socket.send_fds(self._socket, [os.fsencode(script)], [pipe])
        os.close(pipe)
        with os.fdopen(answer, "rb") as outcome:
            status = outcome.read(1)
        if not status:
            _say("A job was killed, by an interrupt or for lack of memory.")
        return status == b"0"

    def close(self) -> None:
        """Wait for the process, so that the jobs' CPU time counts as the run's."""
        if self._socket and self._process:
            self._socket.close()
            self._process.wait()


def _serve(requests: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends every job, without a traceback
    multiprocessing.set_start_method("fork")  # with any other, a lock outlives a job's `_exit`
    for name in _IMPORTS.split():
        import_module(name)
    if "native" in sys.argv:
        import_module("numba").njit(lambda: 0)()  # or each job would set numba up
    gc.freeze()
    while (request := socket.recv_fds(requests, _LONGEST_PATH, 1))[0]:
        script, (pipe,), *_ = request
        if os.fork() == 0:
            try:
                os.write(pipe, b"0" if _succeeds(os.fsdecode(script)) else b"1")
            finally:
                os._exit(0)
        os.close(pipe)
        _reap(os.WNOHANG)
    _reap(0)
    os._exit(0)  # unloading the libraries would take half a second


def _reap(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _succeeds(script: str) -> bool:
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as failure:
        _say(str(failure))
    except Exception:
        _say(traceback.format_exc())
    else:
        return True
    finally:
        sys.stdout.flush()
    return False


def _say(cause: str) -> None:
    print("\n" * sys.stderr.isatty() + cause, file=sys.stderr)  # a progress bar may hold the line


if __name__ == "__main__":
    _serve(socket.socket(fileno=sys.stdin.fileno()))
