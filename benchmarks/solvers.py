"""The native solver against scikit-learn, celer and skglm.

    python benchmarks/solvers.py [WORD ...]    the cases whose names contain every WORD

Every answer must reach a relative duality gap of 1e-7, as computed in problems.py. A peer's
tolerance is tightened just until it does, and it gets Fortran-ordered data for free. It is stopped
once it is slower than another peer, or than PATIENCE times the native solver, which "≥" marks.
"""

import multiprocessing
import signal
import sys
import warnings
from functools import partial
from statistics import geometric_mean

import celer
import numpy as np
import problems
import skglm
from sklearn.linear_model import enet_path, lars_path
from threadpoolctl import threadpool_limits
from timing import best_time, print_table

import spectrisk as sr
from spectrisk.penalties import ElasticNet

PATIENCE = 15


def scikit_learn(gram):
    def run(F, y, l1, l2, tol):
        options = {"tol": tol, "max_iter": 10**7, "check_input": False, "copy_X": False}
        options |= {"precompute": F.T @ F, "Xy": y @ F} if gram else {"precompute": False}
        if not l2:
            return enet_path(F, y, l1_ratio=1.0, alphas=l1 / len(F), **options)[1].T
        x = [np.zeros(F.shape[1])]
        for a in l1:  # Its own paths scale λ₂ along with λ₁.
            step = {"l1_ratio": a / (a + l2), "alphas": [(a + l2) / len(F)]}
            x.append(enet_path(F, y, coef_init=x[-1].copy(), **step, **options)[1][:, 0])
        return np.array(x[1:])

    return run


def lars(gram):
    def run(F, y, l1, l2, tol):
        # Scaled up, because it stops within an absolute 1e-7 of the last penalty.
        scale = 1e4 * len(F) / l1[-1]
        options = {"method": "lasso", "max_iter": 10**5, "Gram": F.T @ F if gram else None}
        knots, _, x = lars_path(F, y * scale, alpha_min=1e4, **options)
        place = np.interp(-l1 * scale / len(F), -knots, np.arange(len(knots)))
        low = place.astype(int)
        high, share = np.minimum(low + 1, len(knots) - 1), place - low
        return (x[:, low] * (1 - share) + x[:, high] * share).T / scale

    return run


def run_celer(F, y, l1, l2, tol):
    options = {"tol": tol, "max_iter": 1000, "max_epochs": 10**6, "prune": True, "p0": 100}
    if not l2:
        return celer.celer_path(F, y, "lasso", alphas=l1 / len(F), **options)[1].T
    x = [None]
    for a in l1:
        step = {"l1_ratio": a / (a + l2), "alphas": np.array([(a + l2) / len(F)])}
        x.append(celer.celer_path(F, y, "lasso", coef_init=x[-1], **step, **options)[1][:, 0])
    return np.array(x[1:])


def run_skglm(F, y, l1, l2, tol):
    solver = skglm.solvers.AndersonCD(
        1000, 10**6, p0=100, tol=tol * np.abs(y).max() / len(F), fit_intercept=False
    )
    w, fit, x = np.zeros(F.shape[1]), np.zeros(len(F)), []
    for a in l1:
        penalty = skglm.penalties.L1_plus_L2((a + l2) / len(F), a / (a + l2))
        solver.solve(F, y, skglm.datafits.Quadratic(), penalty, w, fit)
        x.append(w.copy())
    return np.array(x)


PEERS = {
    "scikit-learn, Gram": scikit_learn(gram=True),
    "skglm": run_skglm,
    "lars_path": lars(gram=False),
    "lars_path, Gram": lars(gram=True),
    "celer": run_celer,
    "scikit-learn": scikit_learn(gram=False),
}


def find_tolerance(name, run, problem, limit, found):
    """Runs in a child process, which the timer ends if one solve takes over `limit` seconds."""
    tol = 1e-6
    while tol > 1e-24:
        signal.setitimer(signal.ITIMER_PROF, limit)
        x = run(*problem, tol)
        signal.setitimer(signal.ITIMER_PROF, 0)
        miss = problem.gap(x) / problems.MAX_GAP
        if miss <= 1:
            found.value = tol
        if miss <= 1 or name.startswith("lars"):  # It has no tolerance.
            return
        tol /= np.clip(miss / 2, 3, 1000)


def race(problem, peers=PEERS, loss=None):
    """Seconds for the native solver and for the fastest peer, and that peer's name."""
    solve = partial(sr.solve, problem.F, problem.y, ElasticNet(problem.l1, problem.l2), loss=loss)
    assert problem.gap(solve().x) <= problems.MAX_GAP
    if isinstance(problem.F, np.ndarray):
        problem = problem._replace(F=np.asfortranarray(problem.F))
    best, winner = max(PATIENCE * best_time(solve, 0.1), 0.1), None
    fork = multiprocessing.get_context("fork")
    for name, run in peers.items():
        if name.startswith("lars") and problem.l2:
            continue
        tol = fork.Value("d", np.nan)
        limit = 1.3 * best + 0.02
        child = fork.Process(target=find_tolerance, args=(name, run, problem, limit, tol))
        child.start()
        child.join()
        assert child.exitcode in (0, -signal.SIGPROF), f"{name} crashed"
        if not np.isnan(tol.value):
            call = partial(run, *problem, tol.value)
            if (seconds := best_time(call, 0.1)) < best:
                best, winner, fastest = seconds, name, call
    # The two finalists take turns, so that a busy machine slows both alike.
    native = np.inf
    for _ in range(2):
        native = min(native, best_time(solve, 0.05))
        if winner and best < 1:
            best = min(best, best_time(fastest, 0.05))
    return native, best, winner


def rows(cases, speedups):
    for name, batch in cases:
        if all(word in name for word in sys.argv[1:]):
            natives, peers, winners = zip(*map(race, batch), strict=True)
            native, peer = 1e3 * np.mean(natives), 1e3 * np.mean(peers)
            speedups.append(peer / native)
            fastest = "; ".join(dict.fromkeys(filter(None, winners))) or "none finished"
            yield name, native, peer, fastest, "≥ " * (None in winners) + f"{peer / native:.1f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    F, y, l1, _ = problems.left_panel()[0]
    run_skglm(np.asfortranarray(F), y, l1, 0.1, 1e-12)  # Compiled before any timing.
    for title, cases in [("Case", problems.tuned()), ("Case not tuned to", problems.untuned())]:
        speedups = []
        header = [title, "Native, ms", "Fastest peer, ms", "Peer", "Speed-up"]
        print_table(header, rows(cases, speedups))
        if speedups:
            print(f"Geometric mean of the speed-ups: {geometric_mean(speedups):.1f}\n")
