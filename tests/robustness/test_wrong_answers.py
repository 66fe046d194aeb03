"""Ordinary use that would end in a confident wrong result, if it were taken at its word."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest

import nisure
from nisure import InputError
from nisure.inputs.images import open_stack
from nisure.inputs.masks import read_atlas
from tests.robustness.analyses import AFFINE, ANALYSES, SHAPE, image

LABELS, RUNS = np.tile(["face", "house"], 6), np.repeat(range(1, 7), 2)
DECODING = {"decode": nisure.decode, "searchlight": nisure.searchlight, "normality": nisure.audit_normality}


@pytest.fixture
def files(tmp_path, rng):
    def write(names, shifts=0.0, volumes=()):
        paths = [tmp_path / f"{name}.nii" for name in names]
        for path, shift in zip(paths, np.broadcast_to(shifts, len(paths)), strict=True):
            path.parent.mkdir(exist_ok=True)
            image(rng.normal(shift, 1, (*SHAPE, *volumes))).to_filename(path)
        return paths

    return write


@pytest.mark.parametrize(
    "analysis",
    [
        *(lambda maps, each=each: each(maps, LABELS[1:], runs=RUNS[1:]) for each in DECODING.values()),
        lambda maps: nisure.power_analysis(maps, subjects=range(11)),
        lambda maps: nisure.two_sample_test(maps, subjects=range(11)),
        lambda maps: nisure.GaussianGenerator().fit(maps, LABELS[1:]),
        lambda maps: nisure.fit_normative(maps, {"age": range(11)}),
        lambda maps: (
            ANALYSES["normative"]
            .call({"image": (case := ANALYSES["normative"].case()).images, **case.columns}, None)
            .detect(maps, {"age": range(11)})
        ),
    ],
)
def test_one_row_too_few_is_refused_with_both_counts(files, analysis):
    with pytest.raises(InputError, match=r"12\b.*\b11\b"):
        analysis(files(range(12)))


@pytest.mark.parametrize("name", DECODING)
def test_labels_that_the_file_names_contradict_are_refused(files, name):
    paths = files(f"{label}_run{run}" for label, run in zip(LABELS, RUNS, strict=True))
    with pytest.raises(InputError, match=r"Row 2 .* 'house' .* its image would be face_run2.nii"):
        DECODING[name](sorted(paths), LABELS, runs=RUNS)
    with pytest.raises(InputError, match="not in the order of the runs"):
        DECODING[name](sorted(paths), sorted(LABELS), runs=RUNS)


def test_a_list_sorted_as_text_meets_a_file_of_labels_in_natural_order(files, tmp_path):
    paths = files((f"beta_{number}" for number in range(1, 13)), 3 * (LABELS == "face"))
    pd.DataFrame({"label": LABELS, "run": RUNS}).to_csv(tmp_path / "labels.csv", index=False)
    for data in (sorted(paths), tmp_path / "beta_*.nii"):
        result = nisure.decode(data, [tmp_path / "labels.csv"], classifier="ridge")
        assert result.accuracy == 1
        assert "beta_1.nii, beta_2.nii, beta_3.nii" in " ".join(result.notes)


def test_people_named_in_files_are_held_out_whole(files):
    paths = files(f"sub-{who}_{name}" for who in range(6) for name in ("x1", "x2"))
    labels, folds = np.repeat(["patient", "control"] * 3, 2), np.tile([1, 2], 6)
    result = nisure.decode(paths, labels, runs=folds, classifier="ridge")
    assert (result.unit, result.held_out, result.n_permutations) == ("subject", "subject", 10)


def test_each_of_a_subjects_files_is_a_run(files):
    paths = files((f"{number}" for number in range(6)), volumes=(2,))
    result = nisure.decode(paths, LABELS, subjects=np.repeat(list("xyz"), 4), classifier="ridge")
    assert (result.stratum, result.held_out, result.n_permutations) == ("run", "subject", 32)


def test_repeated_measures_named_in_files_are_not_counted_as_people(files):
    paths = files(f"sub-{who}_run-{run}" for who in range(6) for run in (1, 2))
    expected = nisure.two_sample_test(paths, subjects=RUNS, rng=0)
    for maps in (paths, {"image": paths}):
        found = nisure.two_sample_test(maps, rng=0)
        assert (found.sizes, found.pvalue) == ((6,), expected.pvalue)
    assert nisure.two_sample_test({"image": paths, "condition": LABELS}).design == "paired"
    for maps in (paths, {"image": paths, "tags": LABELS}):
        assert nisure.GaussianGenerator().fit(maps).training.n_subjects == 6


def test_paired_lists_are_joined_on_the_ids_in_their_names(files):
    first, second = (files((f"{side}/sub-{who}" for who in range(8)), 10.0 * np.arange(8)) for side in "ab")
    in_order, shuffled = (nisure.two_sample_test(first, each, paired=True, rng=0) for each in (second, second[::-1]))
    np.testing.assert_array_equal(shuffled.t, in_order.t)
    assert nisure.two_sample_test(first, second).sizes == (8, 8)
    with pytest.raises(InputError, match="named for one subject, but lie in different folders"):
        nisure.two_sample_test({"image": first + second, "condition": np.repeat(["a", "b"], 8)})


def test_a_group_takes_each_person_once_and_in_one_space(files):
    with pytest.raises(InputError, match="would count as two people"):
        nisure.group_test(files(["sub-1_ses-1", "sub-1_ses-2", "sub-2_ses-1"], volumes=(3,)))
    with pytest.raises(InputError, match="different spaces"):
        nisure.power_analysis(files(f"sub-{who}_space-T1w_con" for who in range(5)))


def test_a_mask_is_in_the_datas_space(files, tmp_path):
    (bold,) = files(["sub-1_space-T1w_bold"], volumes=(12,))
    for name in ("space-T1w_mask.nii", "space-MNI152NLin6Asym_mask.nii"):
        image(np.ones(SHAPE)).to_filename(tmp_path / name)
    assert nisure.decode(bold, LABELS, runs=RUNS, mask=[tmp_path / "space-T1w_mask.nii"]).n_features == 120
    with pytest.raises(InputError, match="different spaces"):
        nisure.decode(bold, LABELS, runs=RUNS, mask=tmp_path / name)


@pytest.mark.parametrize(
    ("field", "values", "message"),
    [
        ("analysis_level", ["single-subject", "group"], "analysis_level!=group"),
        ("map_type", ["T map", "ROI/mask"], "map_type!=ROI/mask"),
        ("map_type", ["T map", "univariate-beta map"], "mixes T map, univariate-beta map"),
    ],
)
def test_neurovaults_other_maps_are_not_subjects(files, field, values, message):
    with pytest.raises(InputError, match=message):
        nisure.power_analysis({"image": files(range(6)), field: values * 3})


@pytest.mark.parametrize(
    ("onsets", "duration", "message"),
    [([2, 12, 22, 32], 6, "seem to count volumes"), ([4, 24, 44, 64], 500, "far longer than the run")],
)
def test_events_in_other_units_are_refused(rng, onsets, duration, message):
    events = [{"onset": onsets, "duration": [duration] * 4, "trial_type": rng.permutation(LABELS[:4])}] * 2
    with pytest.raises(InputError, match=message):
        nisure.decode(rng.normal(size=(80, 3)), events=events, runs=np.repeat([1, 2], 40), t_r=2)


def test_the_repetition_time_of_an_mgz_a_bare_sidecar_and_uneven_volumes(rng, tmp_path):
    def notes(name):
        events = [{"onset": [2, 20], "duration": [10, 10], "trial_type": order} for order in (["a", "b"], ["b", "a"])]
        return nisure.decode(tmp_path / name, events=events, runs=np.repeat([1, 2], 20), classifier="ridge").notes

    series = nibabel.MGHImage(np.float32(rng.normal(size=(*SHAPE, 40))), AFFINE)
    series.header["tr"] = 2500
    series.to_filename(tmp_path / "f.mgz")
    assert "The repetition time is 2.5 s, from the header." in notes("f.mgz")
    nibabel.save(series, tmp_path / "sub-1_bold.nii")
    (tmp_path / "bold.json").write_text('{"RepetitionTime": 2}')
    assert "The repetition time is 2 s, from the sidecar." in notes("sub-1_bold.nii")
    (tmp_path / "bold.json").write_text(json.dumps({"VolumeTiming": [at**1.2 for at in range(40)]}))
    with pytest.raises(InputError, match="VolumeTiming"):
        notes("sub-1_bold.nii")


@pytest.mark.parametrize("names", [["one", "two", "three"], ["Background", "one", "two", "three"], ["one", "three"]])
def test_an_absent_region_does_not_shift_an_atlass_names(names):
    assert read_atlas([1, 3, 0], names, open_stack(np.ones((2, 3))).grid, [])[1] == {1: "one", 3: "three"}


@pytest.mark.parametrize("name", ["searchlight", "normality"])
def test_odd_designs_are_seen_as_decode_sees_them(rng, name):
    small = {"n_permutations": 40, "n_distributions": 2, "distribution_size": 8} if name == "normality" else {}
    volumes = rng.normal(size=(24, 2, 2, 2))
    designs = {
        "labels constant within runs": (np.repeat(list("abbaabab"), 3), {"runs": np.repeat(range(8), 3)}),
        "a class missing from a run": (list("abaabbaaababaabbaababaaa"), {"runs": np.repeat(range(8), 3)}),
        "several maps of each subject": (np.repeat(list("abbaabab"), 3), {"subjects": np.repeat(range(8), 3)}),
    }
    for labels, design in designs.values():
        options = {"classifier": "ridge", "samples": "estimates", "rng": 0, **design}
        expected = nisure.decode(volumes, labels, n_permutations=small.get("n_permutations", 2048), **options)
        found = DECODING[name](volumes, labels, **options, **(small or {"radius": 10}))
        assert found.notes == expected.notes
        assert (found.claims["accuracy"][0] if small else found.accuracy) == pytest.approx(expected.accuracy)


def test_what_nilearns_fetchers_return(files, tmp_path):
    from nilearn.datasets.atlas import Atlas
    from sklearn.utils import Bunch

    (bold,), regions = files(["bold"], volumes=(12,)), np.indices(SHAPE)[2] * 1000
    image(regions > 0).to_filename(tmp_path / "mask.nii")
    pd.DataFrame({"labels": LABELS, "chunks": RUNS}).to_csv(tmp_path / "labels.txt", sep=" ", index=False)
    haxby = Bunch(func=[str(bold)], session_target=[str(tmp_path / "labels.txt")], mask_vt=[str(tmp_path / "mask.nii")])
    whole, apart = nisure.decode(haxby), nisure.decode(haxby.func, haxby.session_target, mask=haxby.mask_vt)
    assert (whole.n_features, whole.accuracy) == (90, apart.accuracy)
    lut = pd.DataFrame({"index": [0, 1000, 2000, 3000], "name": ["Background", "low", "middle", "high"]})
    atlas = Atlas(maps=image(regions), description="", atlas_type="deterministic", lut=lut, labels=list(lut["name"]))
    assert nisure.decode(haxby, atlas=atlas, classifier="ridge").regions["region"].tolist() == ["low", "middle", "high"]


def test_one_odd_run_tells_a_shared_drift_from_an_effect(rng):
    labels = np.repeat([["rest", *("ba" if run == 0 else "ab"), "rest"] for run in range(12)], 9)
    drift, noise = np.tile(np.sin(np.linspace(0, 2 * np.pi, 36)), 12), rng.normal(size=(432, 30))
    drifting, responding = (
        nisure.decode(noise + np.outer(signal, noise[0]), labels, runs=np.arange(432) // 36, classifier="ridge")
        for signal in (drift, labels == "a")
    )
    assert (drifting.accuracy > 0.65, drifting.pvalue, responding.pvalue) == (True, None, 1 / 2048)


def fit_on(columns, maps=None):
    maps = np.random.default_rng(0).normal(size=(60, 5, 5)) if maps is None else maps
    return nisure.fit_normative(maps, pd.DataFrame(columns), detector="zmap", threshold=2, rng=0)


def test_ages_are_converted_if_their_column_names_the_unit(rng):
    years, maps = np.arange(20, 80), rng.normal(size=(2, 5, 5))
    findings = [
        fit_on(healthy).detect(maps, pd.DataFrame(new)).subjects
        for healthy in ({"age": years}, {"age_months": 12 * years})
        for new in ({"age": [30, 50]}, {"age_in_months": [360, 600]})
    ]
    for each in findings[1:]:
        pd.testing.assert_frame_equal(each, findings[0])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"age": np.arange(240, 960, 12)}, "in years; .* age_months"),
        ({"interval": np.arange(300, 900, 10)}, "in years; .* interval_days"),
        ({"label": ["control", "patient"] * 30}, "--where label=VALUE"),
        ({"CDR": [0, 0, 0.5] * 20}, "--where CDR=VALUE"),
    ],
)
def test_a_healthy_cohort_in_other_units_or_with_patients_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        fit_on(columns)


def test_a_healthy_cohort_counts_the_people_that_its_files_name(files):
    with pytest.raises(InputError, match=r"\b30\b"):
        fit_on({"age": np.arange(20, 80)}, files(f"sub-{row // 2}_ses-{row % 2}" for row in range(60)))
