"""Damping that adapts to a run, and Anderson's extrapolation for a run that circles its limit."""

from collections import deque

import numpy as np

from spectrisk.arrays import TINY, Array

# A step that turns and hardly shrinks cuts the new message's share. Any other cuts the damping.
_SHRINKS, _STRAIGHT, _BRAKE, _RELEASE, _MOST = 0.9, 0.8, 0.7, 0.9, 0.9
# Damping cannot stop an outward spiral. So after this many iterations it stays at one value, and
# each message is the mixture of the last few that leaves the least residual.
_PATIENCE, _STEADY, _MEMORY, _RIDGE = 100, 0.5, 5, 1e-6


class Damper:
    def __init__(self) -> None:
        self.damping, self._count, self._length = 0.0, 0, np.inf
        self._past: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)

    def watch(self, move: Array) -> float:
        """Adapt to a move of the estimate. Return the root mean square that it has undamped."""
        move /= 1 - self.damping
        length = float(np.linalg.norm(move))
        self._count += 1
        if self._count > _PATIENCE:
            self.damping = _STEADY
        elif (
            length > _SHRINKS * self._length
            and move @ self._move < _STRAIGHT * length * self._length
        ):
            self.damping = min(1 - _BRAKE * (1 - self.damping), _MOST)
        else:
            self.damping *= _RELEASE
        self._move: Array = move
        self._length = length
        return length / len(move) ** 0.5

    def extrapolate(self, old: Array, new: Array) -> Array:
        """The message to use in place of `new`, which the iteration has made of `old`."""
        if self._count <= _PATIENCE:
            return new
        self._past.append((new, new - old))
        gram = np.array([[a @ b for _, a in self._past] for _, b in self._past])
        gram = gram / (gram.trace() + TINY) + _RIDGE * np.eye(len(gram))
        shares = np.linalg.solve(gram, np.ones(len(gram)))
        pairs = zip(shares / shares.sum(), self._past, strict=True)
        return sum((share * message for share, (message, _) in pairs), np.zeros(()))
