import numpy as np
import pytest

import nisure
from nisure import InputError
from validation.datasets import WOO
from validation.power import unseen_tags


def test_a_generators_pool_gives_about_the_pilots_own_plan(rng):
    a, b = rng.normal(0.5, 1, (40, 10)), rng.normal(0, 1, (40, 10))
    for test in ("max-t", "mmd", "hotelling"):
        plain, drawn = (nisure.power_analysis(a, b, test=test, generator=each, rng=0) for each in (None, "gaussian"))
        assert drawn.pilot_pvalue == plain.pilot_pvalue
        assert drawn.sample_size == pytest.approx(plain.sample_size, rel=0.25)


def test_a_generator_of_noise_promises_nothing(rng):
    generator = nisure.GaussianGenerator(rng=0).fit(rng.normal(size=(40, 30)), ["a", "b"] * 20)
    plan = nisure.power_analysis(generator=generator, tags="a", rng=0)
    assert (plan.mode, plan.sample_size) == ("pilot", None)
    assert plan.uncorrected_size < 100


def test_a_fitted_generator_needs_no_pilot_and_keeps_the_pairing(rng, tmp_path):
    people = 5 * rng.normal(size=(30, 8))
    a, b = people + rng.normal(0.7, 1, (30, 8)), people + rng.normal(0, 1, (30, 8))
    generator = nisure.GaussianGenerator(rng=0).fit(np.r_[a, b], ["a"] * 30 + ["b"] * 30, [*range(30)] * 2)
    plan = nisure.power_analysis(generator=generator.save(tmp_path), compare=["a", "b"], test="hotelling")
    direct = nisure.power_analysis(a, b, paired=True, test="hotelling")
    assert (plan.design, plan.sample_size) == ("paired", direct.sample_size)
    assert plan.uncorrected_size == pytest.approx(direct.uncorrected_size, rel=0.3)


def test_an_unseen_combination_is_discounted_and_seldom_misleads(rng):
    maps, tags, contrast, _ = unseen_tags.study(0.7, rng)
    generator = nisure.GaussianGenerator(rng=0).fit(maps, tags)
    plan = nisure.power_analysis(generator=generator, tags=contrast, test="hotelling", rng=0)
    assert (plan.mode, len(plan.held_out_scales)) == ("extrapolation", 17)
    assert plan.sample_size > plan.uncorrected_size
    assert "extrapolation" in plan.verdict
    assert "MISSED" not in str(unseen_tags.cell("hotelling", 0.7, n_studies=15))
    with pytest.raises(InputError, match="tag 'z'"):
        nisure.power_analysis(generator=generator, tags=["a", "z"])


@pytest.mark.data("woo2014_pain_rejection")
def test_with_nothing_to_hold_out_there_are_curves_but_no_size(command, tmp_path):
    command("generator", "fit", WOO / "maps.tsv", "--where", "condition!=rejection", "--model", "gaussian", out="model")
    record = command("power", "--generator", tmp_path / "model", "--compare", "social,aversive", "social,control")
    assert (record["mode"], record["sample_size"], record["held_out_scales"]) == ("extrapolation", None, [])
    assert record["uncorrected_size"] < 100


def test_an_unseen_combination_seldom_gets_a_size_for_a_tag_with_no_effect():
    (row,) = unseen_tags.cell("hotelling", 0, has_effect=False, n_studies=20)
    assert float(row["gets an n"]) <= 0.2


def test_tags_mean_the_same_for_a_generator_as_for_its_maps(rng):
    tags = [["pain", "hot"], ["pain", "warm"], ["loss", "hot"], ["loss", "warm"]] * 15
    maps = rng.normal(size=(60, 6)) + np.array(["hot" in own for own in tags])[:, None]
    generator = nisure.GaussianGenerator(rng=0).fit(maps, tags)
    direct = nisure.power_analysis(maps[::2], maps[1::2], test="hotelling").sample_size
    for spelling in ("hot", ("hot", "warm"), (["hot"], ["warm"])):
        assert nisure.power_analysis(generator=generator, tags=spelling, test="hotelling").sample_size == direct
    alone = nisure.GaussianGenerator(rng=0).fit(maps[::2], [["hot"]] * 30)
    for spelling in ("hot", None):
        plan = nisure.power_analysis(generator=alone, tags=spelling, test="hotelling")
        assert (plan.design, plan.sample_size) == (
            "one-sample",
            nisure.power_analysis(maps[::2], test="hotelling").sample_size,
        )
