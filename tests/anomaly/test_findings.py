import numpy as np
import pytest
from scipy import stats

import nisure
from nisure.anomaly import detection
from tests.anomaly.people import cohort


@pytest.fixture(scope="module")
def model():
    maps, people = cohort(np.random.default_rng(1), 140)
    return nisure.fit_normative(maps, people.assign(diagnosis="well"), detector="zmap", rng=0)


def test_diagnoses_give_the_papers_tables(model, rng, tmp_path):
    maps, people = cohort(rng, 31)
    maps[:10, 4:9, 4:9] += 4
    findings = model.detect(maps, people.assign(Diagnosis=["<b>AD"] * 10 + ["Well"] * 20 + ["n/a"]))
    rates = findings.rates.set_index(["diagnosis", "method", "alpha"]).sort_index()
    for (name, rows), alpha in zip({"<b>AD": slice(10), "Well": slice(10, 30)}.items(), (0.05, 0.1), strict=True):
        for method, column in {"conformal": "pvalue", "naive": "naive_pvalue", "selective": "selective_pvalue"}.items():
            assert rates.rate[name, method, alpha] == (findings.subjects[column][rows] <= alpha).mean()
    assert rates.healthy.groupby("diagnosis").all().to_dict() == {"<b>AD": False, "Well": True}
    assert np.isnan(rates.rate["Well", "conformal", 0.01])
    page = (findings.save(tmp_path) / "report.html").read_text()
    assert all(text in page for text in ("out of reach", "&lt;b&gt;AD", "research tool"))
    assert nisure.load(tmp_path).rates.equals(findings.rates)


def test_a_large_cohort_keeps_pictures_and_images_of_the_most_abnormal(model, rng, tmp_path, monkeypatch):
    maps, people = cohort(rng, 300)
    maps[[250, 7], 4:9, 4:9] += [[[12]], [[8]]]
    whole = model.detect(maps, people, selective=False)
    monkeypatch.setattr(detection, "MOST_IMAGE_VALUES", 2 * 16 * 20)
    findings = model.detect(maps, people, selective=False)
    assert findings.subjects.query("volume >= 0").volume.to_dict() == {7: 0, 250: 1}
    np.testing.assert_array_equal(findings.residuals, whole.residuals[[7, 250]])
    assert findings.pictured[:2].tolist() == [250, 7]
    assert (findings.save(tmp_path) / "report.html").read_text().count("data:image/png") == 24
    assert findings.most_by_chance == stats.betabinom(300, 2, 38).ppf(0.95)
    assert "about 15," in findings.verdict
    assert "not valid" not in findings.verdict + model.verdict


def test_the_mean_test_is_described_by_its_own_steps(rng, tmp_path):
    maps, people = cohort(rng, 60)
    roi = np.arange(16 * 20).reshape(16, 20) < 40
    model = nisure.fit_normative(maps, people, roi=roi, test="mean", direction="above", detector="zmap", rng=0)
    assert all(text in model.methods for text in ("40 pixels in the region of interest", "one-sided, above", "age"))
    text = model.methods + model.summary() + (model.save(tmp_path) / "report.html").read_text()
    assert not any(word in text for word in ("smoothed", "Threshold", "lesions", "z-map"))
