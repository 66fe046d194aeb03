"""Every built-in test, design and aim on real noise with a known effect: mirrored Woo residuals at 8 mm."""

import sys

from joblib import Parallel, delayed

from validation.power.pilots import Plans, design
from validation.power.populations import mirrored, real, region
from validation.power.truth import true_power
from validation.rates import show

CELLS = [  # test, times the heat effect, pilot sizes, options
    ("max-t", 1, [(12,), (30,)], {}),
    ("max-t", 0.5, [(30,)], {}),
    ("max-t", 0, [(20,)], {}),
    ("max-t", 1, [(15, 15), (30, 30)], {}),
    ("max-t", 1, [(20, 40)], {"ratio": 2}),
    ("max-t", 1, [(12,), (20,)], {"generator": "gaussian"}),
    ("max-t", 1, [(20, 20)], {"generator": "gaussian"}),
    ("max-t", 1, [(20,)], {"roi": "aINS"}),
    ("max-t", 1, [(20,)], {"roi": "dACC"}),
    ("max-t", 1, [(15,), (30,)], {"roi": "aINS", "aim": 0.5}),
    ("max-t", 1, [(30,)], {"roi": "S2_dpINS", "aim": 0.5}),
    ("max-t", 1, [(30,)], {"roi": "dACC", "aim": 0.25}),
    ("cluster", 0.7, [(12,), (30,)], {}),
    ("cluster", 0.7, [(30, 30)], {}),
    ("t-fdr", 0.7, [(12,), (30,)], {}),
    ("t-fdr", 0.7, [(30, 30)], {}),
    ("roi-mean", 1, [(12,), (30,)], {"roi": "dACC"}),
    ("roi-mean", 1, [(20, 20)], {"roi": "S2_dpINS"}),
    ("hotelling", 0.67, [(30,)], {"n_components": 10}),
    ("hotelling", 1, [(15, 15), (30, 30)], {"n_components": 10}),
    ("mmd", 0.67, [(15,), (30,)], {}),
    ("mmd", 1, [(15, 15), (30, 30)], {}),
    ("mmd", 1, [(20, 20)], {"generator": "gaussian"}),
    ("mmd-l1", 1, [(15,), (30,)], {}),
    ("mmd-l1", 1, [(30, 30)], {}),
]


def cell(test, scale, pilots, options):
    # A region's mean is heavy-tailed in the real residuals, and mirroring would hide that.
    population = (real("heat") if test == "roi-mean" else mirrored()).scaled(scale)
    roi = region(options["roi"], population) if "roi" in options else None
    truth = true_power(population, test, design(pilots[0]), roi=roi, share=options.get("aim", 0))
    label = ", ".join([test, *(f"{name} {value}" for name, value in options.items())])
    return [
        {"test": label, **Plans.of(population, sizes, truth, test=test, **options | {"roi": roi}).row()}
        for sizes in pilots
    ]


if __name__ == "__main__":
    chosen = [each for each in CELLS if each[0] in sys.argv[1:] or len(sys.argv) == 1]
    show([row for rows in Parallel(-1)(delayed(cell)(*each) for each in chosen) for row in rows])
