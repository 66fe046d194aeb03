"""Classifier lists, refits, splitters, margins, subjects and atlases."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import model_selection as selection
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.pipeline import make_pipeline

import nisure
from nisure import InputError
from tests.decoding.oracles import block_design, cleaned, estimator


@pytest.fixture
def study(rng):
    labels, runs = block_design(rng, blocks="abc", lengths={"a": 5, "b": 4, "c": 3})
    return {
        "data": rng.normal(size=(len(labels), 12)) + 0.8 * (labels == "a")[:, None],
        "labels": labels,
        "runs": runs,
        "rng": 0,
    }


def analysed(study, classes="abc"):
    kept = np.isin(study["labels"], list(classes))
    return cleaned(study["data"], study["runs"])[kept], study["labels"][kept], study["runs"][kept]


def predictions(model, samples, labels, runs, cv=None, **options):
    return selection.cross_val_predict(
        model, samples, labels, groups=runs, cv=cv or selection.LeaveOneGroupOut(), **options
    )


def test_three_unequal_classes_with_their_confusion_matrix_and_runs(study):
    result = nisure.decode(**study, classifier="ridge", n_permutations=20)
    _, labels, runs = analysed(study)
    predicted = predictions(RidgeClassifier(), *analysed(study))
    assert result.accuracy == pytest.approx(balanced_accuracy_score(labels, predicted))
    np.testing.assert_array_equal(result.confusion, confusion_matrix(labels, predicted))
    np.testing.assert_allclose(
        result.fold_accuracies,
        [balanced_accuracy_score(labels[runs == run], predicted[runs == run]) for run in range(6)],
    )


@pytest.mark.parametrize("statistic", ["accuracy", "margin"])
@pytest.mark.parametrize("classes", [["b", "a"], None])
def test_refits_see_the_same_relabellings_as_the_batched_solver(study, statistic, classes):
    options = study | {"classes": classes, "statistic": statistic, "n_permutations": 40}
    batched = nisure.decode(**options, classifier="ridge", penalty=30)
    refitted = nisure.decode(**options, classifier=RidgeClassifier(30), n_jobs=2)
    np.testing.assert_allclose(refitted.null_distribution, batched.null_distribution)
    assert refitted.pvalue == batched.pvalue


def test_a_pipeline_with_selection_weights_and_nested_tuning_by_run(study):
    pipeline = make_pipeline(SelectKBest(k=3), RidgeClassifier(class_weight={"a": 1, "b": 3, "c": 1}))
    search = selection.GridSearchCV(pipeline, {"selectkbest__k": [2, 6]}, cv=selection.GroupKFold(2))
    samples, labels, runs = analysed(study)
    expected = predictions(search, samples, labels, runs, params={"groups": runs})
    result = nisure.decode(**study, classifier=search, n_permutations=1)
    assert np.take(result.classes, result.predictions[0]).tolist() == expected.tolist()


def test_a_list_is_scored_by_its_mean_on_shared_relabellings(study):
    options = study | {"n_permutations": 50}
    alone = [nisure.decode(**options, classifier=name) for name in ("ridge", "gnb")]
    group = nisure.decode(**options, classifier=["ridge", "gnb"])
    np.testing.assert_allclose(group.null_distribution, np.mean([each.null_distribution for each in alone], axis=0))
    assert group.classifier_accuracies == {each.classifier: each.accuracy for each in alone}


def test_networks_start_apart_and_get_every_labelling(study):
    result = nisure.decode(**study, classes=["b", "c"], classifier=["network"] * 3)
    assert result.n_permutations == 2**6
    assert len(np.unique(result.predictions, axis=0)) == 3


def test_the_margin_is_the_class_balanced_mean_of_signed_decisions(study):
    samples, labels, runs = analysed(study, "ac")
    decisions = predictions(RidgeClassifier(), samples, labels, runs, method="decision_function")
    result = nisure.decode(**study, classes=["a", "c"], classifier="ridge", statistic="margin")
    assert result.margin == pytest.approx((decisions[labels == "c"].mean() - decisions[labels == "a"].mean()) / 2)
    assert result.pvalue == np.mean(result.null_distribution >= result.margin)


@pytest.mark.parametrize("name", ["ridge", "svm"])
@pytest.mark.parametrize(
    "splitter",
    [selection.LeavePGroupsOut(2), selection.GroupShuffleSplit(3, train_size=3, test_size=1, random_state=0)],
)
def test_other_splitters_pool_their_test_sets(study, name, splitter):
    study["data"] = np.tile(study["data"], 8) + np.random.default_rng(1).normal(size=(len(study["data"]), 96))
    samples, labels, runs = analysed(study)
    pairs = list(splitter.split(samples, labels, runs))
    predicted = [estimator(name).fit(samples[train], labels[train]).predict(samples[test]) for train, test in pairs]
    expected = balanced_accuracy_score(np.concatenate([labels[test] for _, test in pairs]), np.concatenate(predicted))
    assert nisure.decode(**study, classifier=name, cv=splitter, n_permutations=5).accuracy == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": selection.KFold(5, shuffle=True)}, "splits a block"),
        ({"cv": selection.GroupKFold(9)}, "cannot split"),
        ({"cv": 7}, "from 2 to 6"),
        ({"classifier": LinearRegression()}, "not a scikit-learn classifier"),
        ({"classifier": RidgeClassifier(alpha=-1)}, "classifier failed"),
        ({"classifier": "gnb", "penalty": 3}, "does not apply"),
        ({"estimates": "run"}, "made from events"),
    ],
)
def test_refusals(study, options, message):
    with pytest.raises(InputError, match=message):
        nisure.decode(**study, **options)


def test_whole_subjects_are_relabelled_and_held_out(rng):
    subjects = np.repeat(range(10), 3)
    data, labels = rng.normal(size=(10, 30))[subjects] + 0.1 * rng.normal(size=(30, 30)), subjects < 4
    result = nisure.decode(data, labels, subjects=subjects, classifier="ridge")
    assert (result.unit, result.n_permutations) == ("subject", 210)
    assert result.accuracy == pytest.approx(
        balanced_accuracy_score(labels, predictions(RidgeClassifier(), stats.zscore(data), labels, subjects))
    )
    with pytest.raises(InputError, match="splits a subject"):
        nisure.decode(data, labels, subjects=subjects, cv=selection.KFold(4))


def test_a_site_effect_passes_for_a_group_effect_unless_sites_are_given(rng):
    table = pd.DataFrame(
        {
            "subject": range(60),
            "site": np.repeat(["x", "y"], 30),
            "diagnosis": np.repeat(["AD", "CN", "AD", "CN"], [25, 5, 5, 25]),
        }
    )
    pvalues = []
    for _ in range(30):
        data = rng.normal(size=(60, 5)) + 3 * (table.site == "x").to_numpy()[:, None]
        pvalues.append(
            [
                nisure.decode(data, each, classifier="ridge", n_permutations=99, rng=rng).pvalue
                for each in (table, table.drop(columns="site"))
            ]
        )
    within_site, ignoring_site = np.sum(np.array(pvalues) <= 0.05, axis=0)
    assert within_site <= stats.binom.ppf(0.995, 30, 0.05)
    assert ignoring_site == 30


def test_folds_chosen_by_the_labels_keep_the_level(rng):
    options = {"subjects": range(12), "classifier": "ridge", "cv": selection.StratifiedKFold(6), "rng": rng}
    results = [nisure.decode(rng.normal(size=(12, 40)), np.repeat([0, 1], 6), **options) for _ in range(200)]
    assert results[0].n_permutations == 2**5
    assert sum(result.pvalue <= 0.05 for result in results) <= stats.binom.ppf(0.995, 200, 1 / 32)


def test_subjects_with_both_classes_are_held_out_whole(rng):
    labels, runs = block_design(rng, n_runs=8)
    data = rng.normal(size=(len(labels), 6))
    result = nisure.decode(data, labels, runs=runs % 2, subjects=runs // 2, classifier="ridge")
    kept = labels != "rest"
    assert (result.held_out, len(result.fold_names), result.n_permutations) == ("subject", 4, 2**7)
    assert result.accuracy == pytest.approx(
        balanced_accuracy_score(
            labels[kept], predictions(RidgeClassifier(), cleaned(data, runs)[kept], labels[kept], runs[kept] // 2)
        )
    )


def test_regions_are_corrected_by_the_largest_standardised_accuracy(rng):
    labels, runs = block_design(rng, n_runs=9)
    data, atlas = rng.normal(size=(len(labels), 30)), np.repeat([7, 2, 0, 5], [10, 4, 6, 10])
    data[:, :10] += (labels == "a")[:, None]
    options = {"runs": runs, "classifier": "ridge"}
    result = nisure.decode(data, labels, atlas=atlas, atlas_labels=["none", "two", "five", "seven"], **options)
    alone = [nisure.decode(data, labels, mask=atlas == number, **options) for number in (2, 5, 7)]
    nulls = stats.zscore([each.null_distribution for each in alone], axis=1)
    assert result.regions.region.tolist() == ["two", "five", "seven"]
    assert result.regions.uncorrected_pvalue.tolist() == [each.pvalue for each in alone]
    np.testing.assert_allclose(result.regions.pvalue, (nulls.max(axis=0) >= nulls[:, :1] - 1e-9).mean(axis=1))
    assert (result.region, result.accuracy, result.pvalue) == ("seven", alone[2].accuracy, result.regions.pvalue.min())
