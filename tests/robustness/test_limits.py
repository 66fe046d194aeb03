import sys

import pytest

from tests.robustness.oversized import REFUSALS, outcomes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    return outcomes(tmp_path_factory.mktemp("oversized"))


@pytest.mark.parametrize("line", REFUSALS)
def test_too_much_is_refused_before_memory_runs_out(refusals, line):
    status, _, message = refusals[line]
    assert (status, REFUSALS[line] in message) == (2, True), message
