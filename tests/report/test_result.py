import dataclasses
import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import nisure
from nisure.catalog import KINDS
from tests.report.examples import FORMULA, MARKUP, examples


@pytest.fixture(scope="module")
def results():
    return examples()


@pytest.fixture(params=[kind for kind in KINDS if kind not in ("demo", "normality-reproduction")])
def result(request, results):
    return results[request.param]


def assert_same(loaded, original):
    if dataclasses.is_dataclass(original):
        for field in dataclasses.fields(original):
            assert_same(getattr(loaded, field.name), getattr(original, field.name))
    elif isinstance(original, pd.DataFrame):
        pd.testing.assert_frame_equal(loaded, original)
    else:
        np.testing.assert_equal(loaded, original)


def test_a_saved_result_loads_whole(result, tmp_path):
    loaded = nisure.load(result.save(tmp_path / "out"))
    assert type(loaded) is type(result)
    assert_same(loaded, result)
    assert loaded.summary() == result.summary()
    record = json.loads((tmp_path / "out/result.json").read_text())
    scalars = {name: value for name, value in vars(result).items() if isinstance(value, int | float | str)}
    assert scalars.items() <= record.items()
    assert {"format_version", "settings", "seed", "notes"} <= record.keys()


def test_the_report_stands_alone_and_users_text_stays_text(result, tmp_path):
    page = (result.save(tmp_path) / "report.html").read_text()
    assert "data:image/png" in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "<script" not in page + result._repr_html_()
    assert "\x1b" not in result.summary() + repr(result)
    for table in tmp_path.glob("*.tsv"):
        assert not re.search(r"(^|\t)=", table.read_text(), re.MULTILINE)


def test_names_survive_in_the_result(results, tmp_path):
    assert nisure.load(results["findings"].save(tmp_path)).subjects.subject.tolist() == [MARKUP, FORMULA, "007"]


def test_plot_draws_a_figure(result):
    figure = result.plot()
    figure.canvas.draw()
    assert any(axes.has_data() for axes in figure.axes)
    pyplot.close(figure)
