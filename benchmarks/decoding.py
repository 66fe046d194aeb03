"""The exact test on Haxby's ventral temporal mask, against bare scikit-learn loops. One thread each.

nisure's time is the whole `decode` call on raw arrays. A peer gets clean data, no validation and its
fastest form of the features; it is timed on a few labellings and scaled to all 2,048.
"""

import warnings

import numpy as np
import sklearn
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import nisure
from benchmarks.measure import peak_mb, ratio, seconds
from nisure.decoding.classifiers import CLASSIFIERS
from nisure.decoding.folds import leave_one_run_out
from nisure.decoding.scoring import predict
from validation.datasets import haxby_ventral_temporal
from validation.rates import show

N_SCORES, N_TIMED, N_CHECKED = 2048, 8, 200
PEERS = {
    "svm": [(SVC(kernel="precomputed"), "kernel")],
    "logistic": [
        (LogisticRegression(solver=solver), "row space") for solver in ("lbfgs", "newton-cg", "newton-cholesky")
    ],
    "gnb": [(GaussianNB(), "float32"), (GaussianNB(), "voxels")],
    "ridge": [(RidgeClassifier(solver="cholesky"), form) for form in ("row space", "voxels", "float32")],
}
CONVERGED = {
    "svm": (SVC(kernel="precomputed", tol=1e-7), "kernel"),
    "logistic": (LogisticRegression(solver="newton-cholesky", tol=1e-10), "row space"),
    "gnb": (GaussianNB(), "voxels"),
    "ridge": (RidgeClassifier(), "voxels"),
}
TARGETS = {"svm": 150, "logistic": 150, "gnb": 150, "ridge": 1000}


def splits(samples, folds):
    """Each form of the features, cut into training and test parts for each fold."""
    kernel = samples @ samples.T
    values, vectors = np.linalg.eigh(kernel)
    forms = {"voxels": samples, "float32": samples.astype(np.float32), "row space": vectors * np.sqrt(values.clip(0))}
    parts = [(fold.train.rows, fold.test.rows) for fold in folds]
    cut = {name: [(form[a], form[b], a) for a, b in parts] for name, form in forms.items()}
    return cut | {"kernel": [(kernel[np.ix_(a, a)], kernel[np.ix_(b, a)], a) for a, b in parts]}


def loop(estimator, parts, labellings):
    return np.hstack(
        [[estimator.fit(train, labels[rows]).predict(test) for labels in labellings] for train, test, rows in parts]
    )


def main():
    raw, table = haxby_ventral_temporal()
    pair = table.label.isin(["face", "house"]).to_numpy()
    cleaned = np.empty_like(raw)
    for rows in table.groupby("run").indices.values():
        trend = np.vander(table.volume[rows], 2)
        cleaned[rows] = stats.zscore(raw[rows] - trend @ np.linalg.lstsq(trend, raw[rows])[0])
    samples, runs = cleaned[pair], table.run[pair].to_numpy()
    flips = np.random.default_rng(0).integers(2, size=(N_SCORES, 12))
    flips[0] = 0
    labellings = ((table.label[pair] == "face").to_numpy() ^ flips[:, runs]).astype(np.int8)
    folds = leave_one_run_out(runs, np.arange(len(runs)) // 9)
    parts, rows = splits(samples, folds), []

    for name, peers in PEERS.items():

        def ours(name=name):
            return nisure.decode(raw, table, classes=["face", "house"], classifier=name)

        times = [
            seconds(lambda e=estimator, f=form: loop(e, parts[f], labellings[1 : N_TIMED + 1]), 3)
            for estimator, form in peers
        ]
        peer, our_time = min(times) * N_SCORES / N_TIMED, seconds(ours, 15)
        solver = CLASSIFIERS[name].prepare(samples, folds)
        predicted = np.hstack(
            [predict(solver, fold, labellings[:N_CHECKED, ::9][:, fold.train.units]) for fold in folds]
        )
        equal = np.mean(predicted == loop(CONVERGED[name][0], parts[CONVERGED[name][1]], labellings[:N_CHECKED]))
        estimator, form = peers[np.argmin(times)]
        rows.append(
            {
                "classifier": name,
                "peer": f"`{estimator}`, {form}",
                "peer, s": f"{peer:.1f}",
                "nisure, ms": f"{1e3 * our_time:.0f}",
                "ratio": ratio(peer / our_time, TARGETS[name]),
                "equal predictions": f"{equal:.3%}" + " MISSED" * bool(equal < 0.999),
                "MB": peak_mb(ours),
            }
        )

    targets = 2.0 * labellings.T - 1
    peer = min(
        seconds(
            lambda f=form: [
                Ridge().fit(train, targets[at].astype(train.dtype)).predict(test) for train, test, at in parts[f]
            ]
        )
        for form in ("row space", "voxels")
    )
    rows.append(
        {
            "classifier": "ridge",
            "peer": "one multi-output `Ridge()`",
            "peer, s": f"{peer:.2f}",
            "nisure, ms": f"{1e3 * our_time:.0f}",
            "ratio": ratio(peer / our_time, 10),
        }
    )
    show(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sklearn.exceptions.ConvergenceWarning)
    with threadpool_limits(1), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        main()
