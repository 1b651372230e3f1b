"""Random streams that depend on what is drawn, never on when or where."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np


@dataclass(frozen=True)
class Streams:
    """The randomness of one draw of one experiment."""

    seed: int
    experiment: str
    draw: int

    def __call__(self, *point: object) -> np.random.Generator:
        """The stream of the point with these coordinates: the same whatever other points exist."""
        words = [f"{part:.12g}" if isinstance(part, float) else str(part) for part in point]
        digest = sha256(repr((self.seed, self.experiment, self.draw, words)).encode()).digest()
        return np.random.default_rng(int.from_bytes(digest))
