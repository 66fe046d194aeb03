from functools import cache

import numpy as np
import pytest

from tests.robustness.analyses import ANALYSES


@pytest.fixture(scope="session")
def clean(tmp_path_factory):
    """By an analysis's name: its clean files, and the numbers that they give."""

    @cache
    def made(name):
        folder, analysis = tmp_path_factory.mktemp(name), ANALYSES[name]
        case = analysis.case().written(folder)
        return case, analysis.numbers(analysis.run(case, folder))

    return made


@pytest.fixture
def assert_as_clean(clean):
    def check(name, result):
        for found, expected in zip(ANALYSES[name].numbers(result), clean(name)[1], strict=True):
            np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), rtol=1e-3, atol=1e-9)

    return check
