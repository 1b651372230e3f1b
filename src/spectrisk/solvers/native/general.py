"""Choose a method for a loss other than the squared one."""

from itertools import pairwise
from typing import cast

import numpy as np

from spectrisk.arrays import Array
from spectrisk.losses import Segments
from spectrisk.penalties import Penalty, PiecewiseQuadratic
from spectrisk.solvers.certificates import MAX_GAP
from spectrisk.solvers.design import LARGEST_GRAM
from spectrisk.solvers.multipliers import NARROWEST, Candidate, better, minimize, polish
from spectrisk.solvers.native.interior import interior_point
from spectrisk.solvers.native.logistic import LogisticPath
from spectrisk.solvers.nets import Nets
from spectrisk.solvers.risk import Risk


def any_loss(risk: Risk, penalty: Penalty) -> tuple[Array, Array]:
    """A row of x and its duality gap for each penalty of a path."""
    shape, N = penalty.shape, risk.width
    x, gap = np.zeros((*shape, N)).reshape(-1, N), np.full(shape, np.inf).ravel()
    if risk.loss.is_logistic and (strengths := penalty.as_elastic_net()):
        nets = Nets.of(*strengths, shape, N)
        rows = np.lexsort((-nets.l1, -nets.l2))
        x[rows], _, gap[rows] = LogisticPath(risk.data).follow(nets[rows])
    last = cold = Candidate(np.zeros(N), np.zeros_like(risk.y), np.inf)
    for i in np.flatnonzero(~(gap <= MAX_GAP)):
        last = _solve(risk, penalty.at(np.unravel_index(i, shape)), last)
        x[i], gap[i], last = last.x, last.gap, last if last.gap <= MAX_GAP else cold
    return x, gap


def _solve(risk: Risk, penalty: Penalty, last: Candidate) -> Candidate:
    found, own = last._replace(gap=np.inf), risk.loss.segments(risk.y)
    can_factor = not risk.data.is_sparse or min(risk.data.shape) <= LARGEST_GRAM
    if own and penalty.has_closed_form and can_factor:
        other = cast(PiecewiseQuadratic, penalty).segments()
        # Newton's method finds kinks a few at a time. An interior point finds them all at once,
        # which is 8 to 46 times as fast for the hinge and absolute losses.
        if _has_kink(own) or _has_kink(other):
            found = polish(risk, penalty, interior_point(risk, own, other))
        else:
            found = minimize(risk, penalty, last.x, last.slope, NARROWEST)
    if found.gap <= MAX_GAP:
        return found
    return better(found, minimize(risk, penalty, last.x, last.slope))


def _has_kink(segments: Segments) -> bool:
    """Whether the function has a bound, or a jump in its slope."""
    return bool(np.isfinite(segments[0][0]).any() or np.isfinite(segments[-1][1]).any()) or any(
        not np.allclose(a[2] * a[1] + a[3], b[2] * b[0] + b[3], atol=0)
        for a, b in pairwise(segments)
    )
