"""Damping that adapts to a run, and Anderson's extrapolation for a run that oscillates."""

from collections import deque

import numpy as np

from spectrisk.arrays import TINY, Array

# A step oscillates if it is over 0.9 times as long as the last, at a cosine below 0.8 to it. Then
# 1 − damping is multiplied by 0.7. After any other step the damping is multiplied by 0.9.
_MIN_RATIO, _MAX_COSINE, _TIGHTEN, _RELAX, _MAX_DAMPING = 0.9, 0.8, 0.7, 0.9, 0.9
# Damping cannot stop an outward spiral. So after 100 iterations it is fixed, and each message is
# the affine combination of the last five that has the least residual (Anderson acceleration).
_ADAPTIVE_STEPS, _FIXED_DAMPING, _MEMORY, _RIDGE = 100, 0.5, 5, 1e-6


class Damper:
    def __init__(self) -> None:
        self.damping, self._count, self._length = 0.0, 0, np.inf
        self._past: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)

    def adapt(self, move: Array) -> float:
        """Adapt the damping to a change in x. Return its root mean square, were it undamped."""
        move /= 1 - self.damping
        length = float(np.linalg.norm(move))
        self._count += 1
        if self._count > _ADAPTIVE_STEPS:
            self.damping = _FIXED_DAMPING
        elif (
            length > _MIN_RATIO * self._length
            and move @ self._move < _MAX_COSINE * length * self._length
        ):
            self.damping = min(1 - _TIGHTEN * (1 - self.damping), _MAX_DAMPING)
        else:
            self.damping *= _RELAX
        self._move: Array = move
        self._length = length
        return length / len(move) ** 0.5

    def extrapolate(self, old: Array, new: Array) -> Array:
        """The next message, given that one iteration has mapped `old` to `new`."""
        if self._count <= _ADAPTIVE_STEPS:
            return new
        self._past.append((new, new - old))
        gram = np.array([[a @ b for _, a in self._past] for _, b in self._past])
        gram = gram / (gram.trace() + TINY) + _RIDGE * np.eye(len(gram))
        shares = np.linalg.solve(gram, np.ones(len(gram)))
        pairs = zip(shares / shares.sum(), self._past, strict=True)
        return sum((share * message for share, (message, _) in pairs), np.zeros(()))
