"""The two ways in which a valid question can go without an answer."""


class ConvergenceError(RuntimeError):
    """A numerical method missed its tolerance, so its result is withheld."""


class IllPosedError(ValueError):
    """The problem has no unique, finite solution."""
