"""Designs whose order, or whose table, invites a wrong result."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection

import nisure
from nisure import InputError
from nisure.decoding.order import judge_order
from tests.decoding.oracles import block_design


def decode(rng, labels, **options):
    return nisure.decode(rng.normal(size=(len(labels), 6)), labels, classifier="ridge", n_permutations=300, **options)


@pytest.mark.parametrize(
    ("orders", "is_fixed"),
    [
        (["012"] * 11 + ["12"], True),
        (["012"] * 11 + ["210"], True),
        (["01"] * 19 + ["10"], True),
        (["01"] * 5 + ["10"], False),
        (["012", "021", "12", "201"], False),
    ],
)
def test_a_missing_block_or_one_odd_run_does_not_hide_a_fixed_order(orders, is_fixed):
    assert judge_order([np.array(list(order), int) for order in orders]).is_fixed == is_fixed


def test_early_runs_against_late_runs_get_no_pvalue(rng):
    runs, is_task = np.repeat(range(8), 12), np.tile(np.arange(12) < 8, 8)
    assert decode(rng, np.where(is_task, np.where(runs < 4, "a", "b"), "rest"), runs=runs).pvalue is None
    assert decode(rng, np.where(is_task, np.where(runs % 3, "a", "b"), "rest"), runs=runs).pvalue is not None


def test_rest_between_a_blocks_stimuli_does_not_break_it_up(rng):
    labels, runs = block_design(rng, blocks="aabb", lengths={"a": 10, "b": 10}, rest=8)
    labels[::2] = "rest"
    result = nisure.decode(
        rng.normal(size=(len(labels), 6)), labels, runs=runs, classifier="ridge", n_permutations=10**5
    )
    assert (result.unit, result.n_permutations) == ("block", 6**6 // 2)


def test_an_id_column_is_no_subject_and_sessions_keep_runs_apart(rng):
    labels, runs = block_design(rng)
    result = decode(rng, pd.DataFrame({"id": range(len(runs)), "label": labels, "session": runs // 3, "run": runs % 3}))
    assert (result.unit, result.held_out, len(result.fold_names)) == ("block", "run", 6)


def test_folds_that_split_runs_do_not_leak_through_centring(rng):
    labels, runs = rng.permuted(np.tile([0, 1], (8, 4)), axis=1).ravel(), np.repeat(range(8), 8)
    options = {"classifier": "ridge", "n_permutations": 50, "cv": selection.KFold(10, shuffle=True), "rng": 0}
    result = nisure.decode(rng.normal(size=(64, 1500)), labels, runs=runs, **options)
    assert result.null_distribution.mean() < 0.55


def test_listed_folds_refer_to_the_users_own_rows(rng):
    labels, runs = block_design(rng)
    data, options = rng.normal(size=(len(labels), 6)), {"runs": runs, "classifier": "ridge"}
    expected = nisure.decode(data, labels, **options).null_distribution
    for cv in (
        selection.PredefinedSplit(runs),
        selection.PredefinedSplit(runs[labels != "rest"]),
        selection.LeaveOneGroupOut().split(data, groups=runs),
    ):
        np.testing.assert_array_equal(
            np.sort(nisure.decode(data, labels, cv=cv, **options).null_distribution), np.sort(expected)
        )


def test_small_sites_still_have_swaps_and_a_confounded_site_is_named(rng):
    assert decode(rng, np.tile([0, 0, 1, 1], 6), subjects=range(24), sites=np.arange(24) // 4).n_permutations == 300
    with pytest.raises(InputError, match="Each site has only one class"):
        decode(rng, np.arange(24) // 12, subjects=range(24), sites=np.arange(24) // 6)


def test_files_must_match_the_runs_that_their_names_give(rng, save_image):
    files = [save_image(f"sub-01_run-{run}_bold.nii", rng.normal(size=(2, 2, 2, 14))) for run in range(1, 7)]
    labels, runs = block_design(rng)
    with pytest.raises(InputError, match="not in the order"):
        nisure.decode(files[::-1], pd.DataFrame({"label": labels, "run": runs}))

    events = pd.DataFrame(
        {"run": np.repeat(range(6), 2), "onset": [0, 14] * 6, "duration": 10, "trial_type": labels[::7]}
    )
    options = {"t_r": 2, "lag": 0, "classifier": "ridge"}
    expected = nisure.decode(files, labels, classifier="ridge").accuracy
    assert nisure.decode(files[::-1], events=events, **options).accuracy == expected
    with pytest.raises(InputError, match="None of the runs of events"):
        nisure.decode(files, events=events.assign(run=events.run + 2), **options)
    others = [file.with_name(f"sub-02_run-{run}_events.tsv") for run, file in enumerate(files, start=1)]
    for run, path in enumerate(others):
        events[events.run == run].to_csv(path, sep="\t", index=False)
    with pytest.raises(InputError, match="another sub"):
        nisure.decode(files, events=others, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": 5}, "set shift"),
        ({"groups": 1}, "no option 'groups'"),
        ({"confounds": True}, "confounds is True"),
        ({"cv": "loo"}, "cv must be"),
    ],
)
def test_options_that_would_be_ignored_or_crash(rng, options, message):
    labels, runs = block_design(rng)
    with pytest.raises(InputError, match=message):
        decode(rng, labels, runs=runs, **options)
