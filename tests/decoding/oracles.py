"""The slow, obvious way: SciPy to preprocess, and one scikit-learn fit for each fold and labelling."""

import numpy as np
from scipy import signal, stats
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

ESTIMATORS = {
    "svm": SVC(kernel="linear", tol=1e-7),
    "logistic": LogisticRegression(solver="newton-cholesky", tol=1e-10),
    "ridge": RidgeClassifier(),
    "gnb": GaussianNB(),
}


def cleaned(data, runs):
    return np.concatenate([stats.zscore(signal.detrend(data[runs == run], axis=0)) for run in np.unique(runs)])


def accuracy(classifier, samples, labels, runs):
    predictions = cross_val_predict(ESTIMATORS[classifier], samples, labels, groups=runs, cv=LeaveOneGroupOut())
    return balanced_accuracy_score(labels, predictions)


def block_design(rng, n_runs=6, blocks="ab", lengths=None, rest=2):
    """Labels and runs, with blocks in random order and rest after each."""
    lengths = lengths or dict.fromkeys(blocks, 5)
    runs = [
        np.concatenate([[name] * lengths[name] + ["rest"] * rest for name in rng.permutation(list(blocks))])
        for _ in range(n_runs)
    ]
    return np.concatenate(runs), np.repeat(range(n_runs), len(runs[0]))
