"""The baseline, and through it what all generators share."""

import subprocess
import sys

import nibabel
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import MultiLabelBinarizer

import nisure
from nisure import GaussianGenerator, InputError
from nisure.power.generators import as_generator
from nisure.runtime.chunks import Runner
from tests.power.generators.study import COMBINATIONS, study


@pytest.mark.parametrize("n_features", [5, 40])  # fewer than a combination's maps, and more
def test_a_seen_combination_has_its_own_mean_and_covariance(n_features):
    maps, tags, _ = study(12, (n_features,), interaction=3)
    maps[3::4] *= 2
    samples = GaussianGenerator(rng=0).fit(maps, tags).sample(40_000, tags[3])
    np.testing.assert_allclose(samples.mean(axis=0), maps[3::4].mean(axis=0), atol=0.06)
    np.testing.assert_allclose(np.cov(samples.T), np.cov(maps[3::4].T), atol=0.2)


def test_an_unseen_combination_has_the_least_squares_mean_and_the_pooled_covariance(rng):
    seen = [["a"], ["b"], ["c"], ["a", "b"], ["a", "c"], []]
    codes = rng.choice(6, 90, p=[0.4, 0.2, 0.1, 0.1, 0.1, 0.1])
    maps, tags = rng.normal(size=(90, 3)) + 3 * rng.normal(size=(6, 3))[codes], [seen[code] for code in codes]
    samples = GaussianGenerator(rng=0).fit(maps, tags).draw(40_000, ["c", "b"], rng)
    oracle = LinearRegression().fit(MultiLabelBinarizer().fit_transform(tags), maps)
    np.testing.assert_allclose(samples.mean(axis=0), oracle.predict([[0, 1, 1]])[0], atol=0.02)
    pooled = sum(np.cov(maps[codes == code].T) * ((codes == code).sum() - 1) for code in range(6)) / 84
    np.testing.assert_allclose(np.cov(samples.T), pooled, atol=0.03)


def test_an_undetermined_combination_is_sampled_with_a_warning_but_not_drawn_for_power(rng):
    maps, tags, _ = study()
    generator = GaussianGenerator(rng=0).fit(maps, tags)
    with pytest.warns(UserWarning, match="a guess"):
        samples = generator.sample(20_000, "Visual")
    np.testing.assert_allclose(samples.mean(axis=0), maps[["visual" in each for each in tags]].mean(axis=0), atol=0.04)
    with pytest.raises(InputError, match="do not determine the combination 'visual'"):
        generator.draw(5, "visual", rng)
    with pytest.raises(InputError, match="never saw the tag 'motor'"):
        generator.sample(5, ["visual", "motor"])
    with pytest.raises(InputError, match="Say which tags"):
        generator.sample(5)


def test_samples_lie_on_the_inputs_grid_and_in_its_mask(rng):
    affine, mask = np.array([[0, -3, 0, 9], [2, 0, 0, 1], [0, 0, 4, -7], [0, 0, 0, 1.0]]), rng.random((4, 5, 3)) > 0.3
    means = rng.normal(0, 50, (4, 5, 3, 1))
    image = nibabel.Nifti1Image(means + rng.normal(size=(4, 5, 3, 20)), affine)
    samples = GaussianGenerator(rng=0).fit(image, mask=nibabel.Nifti1Image(mask.astype(np.uint8), affine)).sample(9)
    np.testing.assert_array_equal(samples.affine, affine)
    np.testing.assert_allclose(samples.get_fdata(), (means * mask[..., None]).repeat(9, axis=3), atol=6)


def test_the_seed_fixes_samples_and_each_call_gives_new_ones():
    first, second = (GaussianGenerator(rng=4).fit(*study()) for _ in range(2))
    samples = first.sample(3, COMBINATIONS[0])
    np.testing.assert_array_equal(samples, second.sample(3, COMBINATIONS[0]))
    assert not np.isin(first.sample(3, COMBINATIONS[0]), samples).any()


def test_refitting_leaves_the_generator_as_it_is():
    generator = GaussianGenerator(rng=0).fit(*study())
    other = generator.refitted(generator.training.subset(~generator.training.rows_of(COMBINATIONS[0])), Runner(1))
    assert (len(generator.design.counts), len(other.design.counts)) == (4, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tags": COMBINATIONS}, "120 maps but 4 entries"),
        ({"tags": "visual"}, "a list of tags for each map"),
        ({"tags": [[0, 1], [1, 0]] * 60}, "matrix of numbers"),
        ({"tags": range(120)}, "cannot learn how maps vary"),
        ({"subjects": [1, 2]}, "120 for maps, 2 for subject"),
        ({"keep_maps": False}, "has to keep them"),
        ({"maps": {"image": ["a.nii"]}}, "give it alone"),
    ],
)
def test_bad_input_is_refused(change, message):
    maps, tags, _ = study()
    with pytest.raises(InputError, match=message):
        GaussianGenerator().fit(**{"maps": maps, "tags": tags} | change)


def test_misuse_is_refused(tmp_path):
    with pytest.raises(InputError, match="not fitted"):
        GaussianGenerator().sample(3)
    with pytest.raises(InputError, match="number of samples"):
        GaussianGenerator().fit(study()[0]).sample(10**9)
    with pytest.raises(InputError, match="gaussian, mlp, icwgan"):
        as_generator("diffusion")
    with pytest.raises(InputError, match="another kind of result"):
        as_generator(nisure.normality_test(np.arange(100.0), rng=0).save(tmp_path))


def test_the_baseline_needs_no_torch():
    script = (
        "import sys, numpy; from nisure.power.generators import as_generator;"
        "as_generator('gaussian').fit(numpy.eye(5)).sample(2); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
