from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import nisure
from nisure import InputError
from nisure.anomaly import space
from nisure.datasets.template import template
from nisure.runtime.chunks import Runner
from nisure.studies.selective_paper import cohort, experiment, noise


@pytest.fixture
def small(monkeypatch):
    network = replace(experiment.QUICK.network, channels=(4, 4, 8), most_epochs=2)
    monkeypatch.setattr(experiment, "QUICK", replace(experiment.QUICK, network=network))
    monkeypatch.setattr(experiment, "QUICK_MM", 8)
    monkeypatch.setattr(experiment, "N_NOISE_IMAGES", 30)
    monkeypatch.setattr(cohort, "N_HEALTHY", 80)
    monkeypatch.setattr(cohort, "N_PATIENTS", 10)


def test_the_simulated_experiment(small, command, tmp_path):
    command("reproduce", "selective", "--jobs", 1)
    result, page = nisure.load(tmp_path / "out"), (tmp_path / "out/report.html").read_text()
    assert result.subjects.healthy.value_counts().to_dict() == {True: 9, False: 10}
    assert result.noise.naive.median() < result.noise.selective.median()
    patients, table = result.subjects.query("not healthy"), result.comparison.set_index(["method", "alpha"])
    assert table.power["selective", 0.1] == (patients.selective_pvalue.dropna() <= 0.1).mean()
    assert table.power[experiment.DEFAULT_METHOD, 0.05] == (patients.default_pvalue <= 0.05).mean() > 0.5
    assert all(heading in page for heading in ("Tables 1 and 2", "Figure 3", "Figure 4", "simulated"))


def test_a_table_of_ones_own(small, rng):
    people = cohort.simulated_people(8, None, rng)
    table = pd.DataFrame(dict(zip(people.table.header, people.table.columns, strict=True)))
    table["diagnosis"] = np.where(people.healthy, "1", ["5", "6"] * 45)
    with pytest.raises(InputError, match=r"has: 1, 5, 6\. Name the healthy one"):
        experiment.reproduce_selective(table)
    result = experiment.reproduce_selective(table, healthy="1", roi=people.roi, rng=0)
    assert result.rates.groupby("diagnosis").healthy.all().to_dict() == {"1": True, "5": False, "6": False}
    assert not result.is_simulated


def test_the_default_region_is_more_than_a_few_pixels_of_a_coarse_slice():
    people = cohort.listed_people(pd.DataFrame({"diagnosis": ["CN", "AD"]}), None, None, "auto")
    given = template(2).grid
    grid = space.working_grid(given, "coronal", experiment.QUICK_MM, [])
    assert space.read_roi(people.roi, None, given, grid, []).sum() >= 30


def test_the_time_needed_is_scaled_up_from_a_little_work(monkeypatch):
    monkeypatch.setattr(noise, "PAPER_SLICE_PIXELS", 16)
    monkeypatch.setattr(noise, "N_TIMED_STEPS", 1)
    monkeypatch.setattr(noise, "PAPER", replace(noise.PAPER, network=replace(noise.PAPER.network, channels=(2, 2, 2))))
    monkeypatch.setattr(noise, "time", SimpleNamespace(perf_counter=iter([0, 3.6, 3.6 + 7.2]).__next__))
    # 1,000 epochs of 38 steps at 3.6 s, and 1,200 tests at 3.6 s on two workers.
    assert noise.hours_needed(600, 1200, Runner(0, 2), "cpu") == pytest.approx((38, 0.6))
