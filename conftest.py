"""The names that the docstrings' examples take for granted."""

import numpy as np
import pytest

import spectrisk as sr


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    doctest_namespace.update(np=np, sr=sr)
