import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nisure
from nisure import InputError
from nisure.power.paper.smoothing import conservative_offset
from nisure.power.paper.trials import _from_running_sums
from nisure.studies.power_paper import experiment


def test_the_resampling_curve_matches_the_noncentral_f():
    n = np.array([0, 5, 20, 40, 60])
    result = nisure.power_curves(
        *experiment.gaussians(), test="hotelling", strategies="resampling", sizes=n, n_trials=4000, rng=0
    )
    dof = 2 * n[2:] - 11
    exact = stats.ncf.sf(stats.f.isf(0.05, 10, dof), 10, dof, 0.45 * n[2:])
    np.testing.assert_allclose(result.curves.power, [0, 0, *exact], atol=0.025)
    np.testing.assert_allclose(experiment.true_hotelling_power(n[2:]), exact)


@pytest.mark.parametrize("test", ["t-fdr", "hotelling"])
def test_running_sums_give_each_studys_own_p_value(rng, test):
    rows, sizes = rng.normal(1e6, 1, (2, 3, 30, 4)), np.array([5, 12, 30])
    slow = [[nisure.two_sample_test(*trial[:, :n], test=test).pvalue for n in sizes] for trial in rows.swapaxes(0, 1)]
    np.testing.assert_allclose(_from_running_sums(rows, sizes, test == "hotelling"), slow, rtol=1e-6)


def test_the_bootstrap_and_a_generator_find_an_effect_in_noise():
    result = nisure.power_curves(
        *experiment.gaussians(0), generator="gaussian", sample_size=30, sizes=[100], n_trials=200, rng=0
    )
    power = result.curves.set_index("strategy").power
    assert power["resampling"] < 0.1
    assert power[["bootstrap", "synthetic"]].min() > 0.9
    assert "not valid for planning" in result.verdict


def test_the_automatic_offset_is_the_least_that_is_conservative(rng):
    real, synthetic = rng.beta(0.5, 3, (2, 200, 5)) * np.array([1, 0.5])[:, None, None]
    offset = conservative_offset(synthetic, real, 0.05)

    def is_conservative(constant):
        return ((synthetic + constant <= 0.05).sum(axis=0) <= (real <= 0.05).sum(axis=0)).all()

    assert is_conservative(offset)
    assert not is_conservative(offset - 1e-9)
    assert conservative_offset(real, synthetic, 0.05) == 0


def test_strategies_that_cannot_run_are_refused(rng):
    with pytest.raises(InputError, match="known distributions"):
        nisure.power_curves(*rng.normal(size=(2, 9, 2)), strategies="resampling")
    with pytest.raises(InputError, match="two samples"):
        nisure.power_curves(rng.normal(size=(9, 2)))


@pytest.fixture
def short_experiments(monkeypatch):
    monkeypatch.setitem(nisure.power_curves.__wrapped__.__kwdefaults__, "n_trials", 2)


@pytest.mark.usefixtures("short_experiments")
def test_the_gaussian_experiment_through_the_command(command, tmp_path):
    command("reproduce", "power", "--generator", "gaussian", "--offset", "0.01")
    result = nisure.load(tmp_path / "out")
    assert set(result.experiments[0].curves.strategy) == {"truth", "resampling", "bootstrap", "synthetic"}
    assert result.experiments[0].offsets["t-fdr"] == 0.01
    assert result.claims.claim.nunique() == 3


@pytest.mark.usefixtures("short_experiments")
def test_the_tag_experiment_on_a_table_and_on_a_download(command, rng, save_image, tmp_path, monkeypatch):
    tags = ["visual", "auditory", "visual,auditory", "motor"] * 6
    images = [save_image(f"{at}.nii", rng.normal(3 * ("visual" in own), 1, (3, 3, 3))) for at, own in enumerate(tags)]
    pd.DataFrame({"image": images, "tags": tags}).to_csv(tmp_path / "maps.tsv", sep="\t")
    monkeypatch.setattr(experiment, "fetch_collection", lambda number: experiment.open_table(tmp_path / "maps.tsv"))
    assert command("reproduce", "power", "--neurovault", "--generator", "gaussian")["names"] == ["visual", "auditory"]
    assert nisure.load(tmp_path / "out").experiments[0].curves.power.min() > 0.4
    with pytest.raises(InputError, match="No map has the tag 'taste'"):
        experiment.reproduce_power(tmp_path / "maps.tsv", tags=["motor", "taste"])
