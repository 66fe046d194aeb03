import numpy as np
import pytest

from nisure.decoding.classifiers import CLASSIFIERS
from nisure.decoding.folds import leave_one_run_out
from tests.decoding.oracles import ESTIMATORS

RUNS, UNITS = np.repeat(range(4), 24), np.repeat(range(32), 3)


@pytest.mark.parametrize("classifier", ESTIMATORS)
@pytest.mark.parametrize(
    ("n_features", "scale", "signal"),
    [(3, 1, 1), (20, 1, 0.5), (72, 1, 0), (500, 1, 0), (300, 1, 2), (200, 0.01, 0), (200, 50, 0)],
)
def test_decisions_match_converged_scikit_learn(rng, classifier, n_features, scale, signal):
    labels = np.tile(np.arange(32) % 2, (12, 1)).astype(np.int8)
    labels[6:, :12] = 1  # unequal classes
    labels[1:] = rng.permuted(labels[1:], axis=1)
    samples = scale * (
        rng.normal(size=(96, n_features)) + signal * labels[0, UNITS, None] * rng.normal(size=n_features)
    )
    folds = leave_one_run_out(RUNS, UNITS)
    solver = CLASSIFIERS[classifier].prepare(samples + 7 * scale, folds)

    train, test = folds[1].train, folds[1].test
    ours = solver.decide(folds[1], labels[:, train.units])
    for row, decisions in zip(labels, ours, strict=True):
        fitted = ESTIMATORS[classifier].fit(samples[train.rows], row[UNITS][train.rows])
        if classifier == "gnb":
            theirs = fitted.predict_joint_log_proba(samples[test.rows]) @ [-1, 1]
        else:
            theirs = fitted.decision_function(samples[test.rows])
        tolerance = 1e-8 if classifier in ("ridge", "gnb") else 0.03
        np.testing.assert_allclose(decisions, theirs, atol=tolerance * np.abs(theirs).max())
        assert np.all(((decisions > 0) == (theirs > 0)) | (np.abs(theirs) < tolerance * np.abs(theirs).max() / 10))
