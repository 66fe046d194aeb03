import pytest

from nisure.catalog import KINDS
from tests.report.examples import examples


@pytest.fixture(scope="session")
def results():
    return examples()


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    return tmp_path_factory.mktemp("reports")


@pytest.fixture(params=KINDS)
def result(request, results):
    return results[request.param]


@pytest.fixture
def folder(result, reports):
    """Where the result is saved: once, for all tests, which only read it."""
    folder = reports / result.kind
    return folder if folder.exists() else result.save(folder)
