"""The two ways in which a valid question can go without an answer."""


class ConvergenceError(RuntimeError):
    """A numerical method missed its tolerance, so its result is withheld.

    Examples
    --------
    >>> sr.vamp.run([[1, 2], [3, 5]], [1, 0], sr.penalties.Lasso(0.1), max_iterations=1).x
    Traceback (most recent call last):
    spectrisk.errors.ConvergenceError: VAMP did not converge in 1 iterations
    """


class IllPosedError(ValueError):
    """The problem has no unique, finite solution.

    Examples
    --------
    >>> wide, prior = sr.ensembles.Gaussian(0.5), sr.priors.Rademacher()
    >>> sr.predict(wide, prior, sr.penalties.Ridge(0), 0.1)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    spectrisk.errors.IllPosedError: ill-posed at alpha = 0.5, ...
    """
