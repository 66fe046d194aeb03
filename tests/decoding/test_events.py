import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import make_first_level_design_matrix
from nilearn.signal import clean
from scipy import stats

import nisure
from nisure import InputError
from nisure.decoding.options import DataOptions
from nisure.decoding.study import read_study
from nisure.runtime.chunks import Runner
from validation.datasets import DATA

N_RUNS, N_VOLUMES, T_R = 6, 60, 2.0


def study(data, **options):
    notes = []
    return read_study(data, options.pop("labels", None), DataOptions(**options), Runner(0), notes), " ".join(notes)


def schedule(rng, onsets, duration):
    kinds = np.resize(["a", "b"], len(onsets))
    return [
        pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": rng.permutation(kinds)})
        for _ in range(N_RUNS)
    ]


@pytest.fixture
def series(rng):
    return {
        "data": rng.normal(100, 1, (N_RUNS * N_VOLUMES, 8)),
        "runs": np.repeat(range(N_RUNS), N_VOLUMES),
        "t_r": T_R,
    }


@pytest.mark.parametrize(("lag", "volumes"), [(5, range(8, 16)), (0, range(5, 13)), ("hrf", range(8, 16))])
def test_a_block_labels_the_volumes_after_its_lag(series, rng, lag, volumes):
    design = study(**series, events=schedule(rng, [10, 60], 16), lag=lag)[0].design
    assert design.unit == "block"
    assert design.rows[design.units == 0].tolist() == list(volumes)


def test_brief_trials_get_the_nearest_volume_and_are_relabelled_singly(series, rng):
    design = study(**series, events=schedule(rng, 0.3 + 9 * np.arange(12), 0))[0].design
    assert design.rows[:4].tolist() == [3, 7, 12, 16]
    assert (design.unit, design.units.max() + 1) == ("trial", 12 * N_RUNS)


def test_stimuli_are_joined_into_blocks_and_a_break_parts_two_of_one_class(series, rng):
    onsets = np.add.outer([4, 34, 64, 94], 2 * np.arange(8)).ravel()
    events = [
        pd.DataFrame({"onset": onsets, "duration": 0.5, "trial_type": np.repeat(rng.permutation(list("aabb")), 8)})
        for _ in range(N_RUNS)
    ]
    design = study(**series, events=events)[0].design
    assert (design.unit, design.units.max() + 1) == ("block", 4 * N_RUNS)


@pytest.mark.parametrize("kind", [None, "run"])
def test_overlapping_trials_are_estimated_by_least_squares(series, rng, kind):
    events = schedule(rng, 4 + 4.0 * np.arange(24), 1)
    events[0].loc[5, "trial_type"] = "catch"
    confounds = [rng.normal(size=(N_VOLUMES, 2)) for _ in range(N_RUNS)]
    found, notes = study(
        **series, events=events, estimates=kind, classes=["a", "b"], confounds=confounds, standardize=False
    )
    first = (
        events[0]
        if kind
        else events[0].assign(
            trial_type=[name if name == "catch" else f"a{row:02}" for row, name in events[0].trial_type.items()]
        )
    )
    design = make_first_level_design_matrix(
        T_R * np.arange(N_VOLUMES), first, "spm", high_pass=1 / 128, add_regs=confounds[0]
    )
    count = 2 if kind else 23
    np.testing.assert_allclose(
        found.features[np.argsort(found.design.labels[:2]) if kind else range(count)],
        np.linalg.lstsq(design, series["data"][:N_VOLUMES])[0][:count],
        atol=1e-6,
    )
    assert found.design.unit == "sample"
    assert ("overlap" in notes) == (kind is None)


def test_one_order_in_every_run_gets_no_pvalue_even_from_estimates(series, rng):
    events = schedule(rng, 4 + 4.0 * np.arange(24), 1)[:1] * N_RUNS
    assert nisure.decode(**series, events=events, classifier="ridge", n_permutations=20).pvalue is None


def test_confounds_are_removed_as_nilearn_does(series, rng):
    confounds = rng.normal(size=(N_RUNS * N_VOLUMES, 3))
    found, _ = study(**series, events=schedule(rng, [10, 60], 16), confounds=confounds)
    expected = stats.zscore(clean(series["data"][:N_VOLUMES], confounds=confounds[:N_VOLUMES], standardize=None))
    np.testing.assert_allclose(found.features[:16], expected[found.design.rows[:16]], atol=1e-8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda events: [each.assign(onset=1000 * each.onset) for each in events], "must be in seconds"),
        (lambda events: [each.assign(onset=["n/a", 60]) for each in events], "'n/a' under 'onset'"),
        (lambda events: [each.rename(columns={"trial_type": "stim"}) for each in events], "--condition-column"),
        (lambda events: events[1:], "5 events files but 6 runs"),
    ],
)
def test_bad_events(series, rng, change, message):
    with pytest.raises(InputError, match=message):
        study(**series, events=change(schedule(rng, [10, 60], 16)))


def test_an_untimed_event_of_another_condition_is_skipped(series, rng):
    events = schedule(rng, [10, 60], 16)
    events[2].loc[2] = [np.nan, np.nan, "missed"]
    assert "Skipped 1 event" in study(**series, events=events, classes=["a", "b"])[1]


@pytest.mark.parametrize(
    ("zoom", "units", "sidecar", "expected"),
    [
        (2, "sec", None, "2 s, from the header"),
        (2000, "msec", None, "2 s, from the header"),
        (1, "sec", 2, "2 s, from the sidecar"),
        (1, "unknown", None, None),
        (2000, "sec", None, None),
        (0, "sec", None, None),
    ],
)
def test_the_repetition_time(series, rng, tmp_path, zoom, units, sidecar, expected):
    image = nibabel.Nifti1Image(series["data"].T.reshape(2, 2, 2, -1), np.diag([3, 3, 3, 1]))
    image.header.set_zooms((3, 3, 3, zoom))
    image.header.set_xyzt_units("mm", units)
    image.to_filename(tmp_path / "bold.nii")
    if sidecar:
        (tmp_path / "bold.json").write_text(json.dumps({"RepetitionTime": sidecar}))
    options = {"runs": series["runs"], "events": schedule(rng, [10, 60], 16)}
    if expected:
        assert expected in study(tmp_path / "bold.nii", **options)[1]
    else:
        with pytest.raises(InputError, match="--t-r"):
            study(tmp_path / "bold.nii", **options)


def test_a_block_never_swallows_another_condition(series, rng):
    orders = [list("acacacbcbcbc"), list("bcbcbcacacac")] * 3
    events = [pd.DataFrame({"onset": 8 * np.arange(12), "duration": 8, "trial_type": order}) for order in orders]
    assert len(study(**series, events=events, classes=["a", "b"])[0].design.rows) == N_RUNS * 6 * 4


@pytest.mark.data("companions")
def test_a_rapid_design_with_immediate_repeats_is_not_taken_for_blocks(rng):
    path = next(DATA.glob("companions/bids/ds000117/**/*events.tsv"))
    data, runs = rng.normal(size=(416, 5)), np.repeat([1, 2], 208)
    found, _ = study(data, runs=runs, t_r=2, events=[path, path], condition_column="stim_type")
    assert len(found.features) == 2 * 93
