"""Bad input, side effects, imports and the cache of compiled code."""

import _thread
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numba import njit

import spectrisk
from spectrisk.ensembles import Gaussian
from spectrisk.penalties import ElasticNet, Huber, Lasso, Ridge
from spectrisk.solvers import convex, solve
from spectrisk.solvers.native import active_set, hooks

EYE, ONES = np.eye(3), np.ones(3)


@pytest.mark.parametrize(
    ("F", "y", "message"),
    [
        (EYE * np.nan, ONES, "F contains NaN"),
        (EYE, ONES * np.inf, "y contains NaN or infinity"),
        (EYE, ONES[:2], "3 rows but y has 2"),
        (ONES, ONES, "F must be 2-dimensional"),
        (EYE, EYE, "y must be 1-dimensional"),
        (EYE[:, :0], ONES, "F is empty"),
        (EYE * 1j, ONES, "F must hold real numbers"),
        (EYE, ONES * 1e-170, "rescale y"),
        (EYE * 1e-170, ONES, "rescale F"),
    ],
)
def test_bad_data_is_named(solver, F, y, message):
    with pytest.raises(ValueError, match=message):
        solve(F, y, Huber(1.0), solver)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match='"native" or "cvxpy", got \'fast\''):
        solve(EYE, ONES, Lasso(0.1), "fast")
    with pytest.raises(TypeError, match="such as Lasso"):
        solve(EYE, ONES, 0.1)


@pytest.mark.parametrize("alpha", [0.5, 2])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("penalty", [ElasticNet([0.1, 0.0, 0.01], 0.1), Huber([0.1, 1.0])])
def test_calls_change_nothing_and_repeat_bit_for_bit(solver, draw, alpha, order, penalty):
    F, y = draw(Gaussian(alpha), 30)
    F = np.asarray(F, order=order)
    before = F.tobytes(), y.tobytes(), repr(penalty)
    first = solve(F, y, penalty, solver)
    solve(*draw(Gaussian(alpha), 30), penalty, solver)
    assert (F.tobytes(), y.tobytes(), repr(penalty)) == before
    assert solve(F, y, penalty, solver).x.tobytes() == first.x.tobytes()


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def test_import_loads_no_back_end():
    code = "import sys, spectrisk.solvers; print(*{'cvxpy', 'numba'} & set(sys.modules), 'none')"
    assert python(code).communicate()[0] == "none\n"


def test_the_kernels_run_uncompiled():
    code = """
import numpy as np, spectrisk as sr
from scipy import sparse
from spectrisk.solvers import design
from spectrisk.solvers.native import elastic_net
F, y = np.split(np.random.default_rng(0).normal(size=(20, 31)), [30], axis=1)
fits = [sr.solve(A, y[:, 0], sr.penalties.Lasso(0.5)).x for A in (F, F[:, :10])]
elastic_net.SMALL = elastic_net.FEW = design.MOST_DENSIFIED = 0
fits += [sr.solve(A, y[:, 0], sr.penalties.Lasso(3)).x for A in (F, sparse.csc_array(F))]
print(*np.concatenate(fits))
"""
    plain, compiled = (python(code, NUMBA_DISABLE_JIT=flag).communicate()[0] for flag in "10")
    plain, compiled = (np.array(text.split(), float) for text in (plain, compiled))
    assert len(plain) == 100
    np.testing.assert_allclose(plain, compiled, atol=1e-5)


def test_the_active_set_kernel_returns_to_python_between_rounds(draw, monkeypatch):
    F, y = draw(Gaussian(0.8), 60)
    expected, follow, calls = solve(F, y, Lasso([0.1, 1e-4])).x, active_set._follow, []
    monkeypatch.setattr(active_set, "WORK", 0)
    monkeypatch.setattr(active_set, "_follow", lambda *given: calls.append(0) or follow(*given))
    assert np.array_equal(solve(F, y, Lasso([0.1, 1e-4])).x, expected)
    assert len(calls) > 10


def test_ctrl_c_abandons_a_long_library_call(solver, monkeypatch):
    release = threading.Event()

    def endless(*_, **__):
        assert threading.current_thread() is not threading.main_thread(), "C would not hear it"
        _thread.interrupt_main()
        release.wait(60)
        release.set()

    monkeypatch.setattr(np.linalg, "svd", endless)
    with pytest.raises(KeyboardInterrupt):
        solve(np.eye(800), np.ones(800), Ridge(1e-12), solver)
    assert not release.is_set()
    release.set()


def test_numba_still_switches_off_reference_counts():
    allocate = hooks.helper(lambda: np.zeros(1))
    with pytest.raises(Exception, match="NRT required but not enabled"):
        njit(lambda: allocate())()


def test_numba_still_calls_lapack_on_part_of_an_array():
    potrf, lower = hooks.dpotrf, hooks.LOWER
    matrix, status = np.array([[9.0, 9, 9], [9, 4, 2], [9, 2, 10]]), np.ones(1, np.int32)
    njit(lambda U, status: potrf((lower, 2, U[1, 1:], 3, status)))(matrix, status)
    assert matrix.tolist() == [[9, 9, 9], [9, 2, 1], [9, 2, 3]] and status[0] == 0


def test_cvxpy_still_reads_the_linear_term_from_its_compiled_data(draw, monkeypatch):
    monkeypatch.setattr(convex, "CONIC_BACK_ENDS", {})  # Nothing may cover for the dual.
    F, y = draw(Gaussian(0.5), 40)
    x = solve(F, y, Lasso([0.1, 0.01]), "cvxpy").x
    np.testing.assert_allclose(x, solve(F, y, Lasso([0.1, 0.01])).x, atol=1e-8)


SOLVE = """
import spectrisk as sr
from spectrisk.solvers.native.active_set import _follow
x = sr.solve([[1, 0], [0, 1]], [3, 0.5], sr.penalties.Lasso(1)).x
print(*x.round(9), "cached" if _follow.stats.cache_hits else "compiled")
"""


def test_cache_survives_concurrent_first_runs_of_a_read_only_install(tmp_path):
    package = tmp_path / "spectrisk"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(spectrisk.__file__).parent, package, ignore=ignored)
    blocked = package / "solvers/native/__pycache__"
    blocked.touch()  # A file in the folder's place stops even root from writing there.

    def start(home, code=SOLVE):
        homes = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "NUMBA_CACHE_DIR": ""}
        return python(code, PYTHONPATH=str(tmp_path), **homes)

    racers = [start(tmp_path / "home") for _ in range(2)]
    assert [racer.communicate()[0][:7] for racer in racers] == ["2.0 0.0"] * 2
    assert start(tmp_path / "home").communicate()[0] == "2.0 0.0 cached\n"

    # Editing a helper in another file must not leave the kernel stale.
    with (package / "solvers/native/cholesky.py").open("a") as source:
        source.write("# Edited.\n")
    assert start(tmp_path / "home").communicate()[0] == "2.0 0.0 compiled\n"

    # With nowhere to write at all, the kernels still load.
    assert start(blocked, "import spectrisk.solvers.native; print(1)").communicate()[0] == "1\n"


def test_a_kernel_runs_though_the_disk_is_too_full_to_cache_it(tmp_path):
    (tmp_path / "double.py").write_text(
        "import resource\nfrom spectrisk.compiled import kernel\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "print(kernel(lambda x: 2 * x)(21))"
    )
    done = subprocess.run([sys.executable, tmp_path / "double.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("42\n", "")
