"""False positives of `decode` on real fMRI with made-up labels, for each kind of design. Ridge, alpha = 0.05.

Time series are the 12 Haxby runs (one slice of 530 voxels); subjects are the Woo maps.
"""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nisure
from validation.datasets import DATA, haxby_slice, woo_maps
from validation.rates import rate, show

N_NULLS, N_PERMUTATIONS, RUN_LENGTH, T_R = 2000, 399, 121, 2.5


def series(n_runs=12):
    data, table = haxby_slice()
    return {"data": data[: n_runs * RUN_LENGTH], "runs": table.run[: n_runs * RUN_LENGTH]}


def stimulus_blocks(rng):
    """Two of each run's eight real blocks, at random."""
    table = haxby_slice()[1]
    chosen = np.array([rng.permutation(sorted(set(table.label) - {"rest"}))[:2] for _ in range(12)])[table.run]
    return series() | {
        "labels": np.select([table.label == chosen[:, 0], table.label == chosen[:, 1]], ["a", "b"], "rest")
    }


def blocks(**lengths):
    """Blocks of these lengths (a list for each class), in random order and with random rest between them."""
    pieces = [[name] * length for name, own in lengths.items() for length in own]

    def run(rng):
        rests = rng.multinomial(RUN_LENGTH - sum(map(len, pieces)), rng.dirichlet(np.ones(len(pieces) + 1)))
        ordered = [pieces[at] for at in rng.permutation(len(pieces))] + [[]]
        return [label for rest, piece in zip(rests, ordered, strict=True) for label in ["rest"] * rest + piece]

    def draw(rng):
        labels = np.concatenate([run(rng) for _ in range(12)])
        return series() | {"labels": labels}

    return draw


def stimulus_rows(rng):
    """The events of OpenNeuro's ds000105, with the categories renamed at random in each run."""
    events = []
    for path in sorted(DATA.glob("companions/bids/ds105/sub-1/func/*events.tsv")):
        table = pd.read_csv(path, sep="\t")
        names = dict(zip(table.trial_type.unique(), rng.permutation(list("abcdefgh")), strict=True))
        events.append(table.assign(trial_type=table.trial_type.map(names)))
    return series() | {"events": events, "t_r": T_R, "classes": ["a", "b"]}


def trials(n_runs, n_trials, shortest_gap, **options):
    def draw(rng):
        events = [
            {
                "onset": np.cumsum(rng.uniform(shortest_gap, 2 * shortest_gap, n_trials)),
                "duration": [1] * n_trials,
                "trial_type": rng.permutation(np.resize(["a", "b"], n_trials)),
            }
            for _ in range(n_runs)
        ]
        return series(n_runs) | {"events": events, "t_r": T_R, **options}

    return draw


def subjects(rng):
    """Two maps each of 20 against 39 people."""
    labels = np.tile(rng.permutation(59) < 20, 2)
    return {
        "data": np.r_[woo_maps("heat")[:, ::40], woo_maps("warmth")[:, ::40]],
        "labels": labels,
        "subjects": np.tile(range(59), 2),
    }


def sites(rng):
    """Two "sites" that differ in their task; one has most of the "patients"."""
    site = rng.permutation(59) < 30
    data = np.where(site[:, None], woo_maps("heat")[:, ::40], woo_maps("friend")[:, ::40])
    labels = np.empty(59, bool)
    labels[site], labels[~site] = rng.permutation(30) < 22, rng.permutation(29) < 7
    return {"data": data, "labels": labels, "subjects": range(59), "sites": site}


DESIGNS = {
    "equal blocks": (stimulus_blocks, {}),
    "equal blocks, decision margin": (stimulus_blocks, {"statistic": "margin"}),
    "equal blocks, 5 regions (family-wise)": (stimulus_blocks, {"atlas": 1 + np.arange(530) // 106}),
    "blocks of 10 against 5 volumes": (blocks(a=[10], b=[5]), {}),
    "blocks of 20 against 4": (blocks(a=[20], b=[4]), {}),
    "blocks of 30 against 5": (blocks(a=[30], b=[5]), {}),
    "three blocks against one": (blocks(a=[9, 9, 9], b=[9]), {}),
    "three classes": (blocks(a=[9], b=[9], c=[6]), {}),
    "one event row for each stimulus": (stimulus_rows, {}),
    "event-related, volumes": (trials(12, 20, 7), {}),
    "event-related, trial estimates": (trials(4, 16, 3, estimates="trial"), {}),
    "between subjects": (subjects, {}),
    "between subjects, within sites": (sites, {}),
    "the paper's scheme: volumes": (stimulus_blocks, {"scheme": "volumes"}),
    "the paper's scheme: test set only": (stimulus_blocks, {"scheme": "test-only"}),
}


def row(name):
    (draw, options), rng = DESIGNS[name], np.random.default_rng(0)
    results = (
        nisure.decode(**draw(rng), **options, classifier="ridge", n_permutations=N_PERMUTATIONS, rng=rng)
        for _ in range(N_NULLS)
    )
    pvalues = [result.pvalue or 1 for result in results]  # none is given if the random order is a fixed one
    return {
        "design": name,
        "false positives": rate(np.array(pvalues) <= 0.05, at_most=None if "scheme" in options else 0.05),
    }


if __name__ == "__main__":
    show(Parallel(-1)(map(delayed(row), DESIGNS)))
