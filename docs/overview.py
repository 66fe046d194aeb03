"""Draw the README's picture from the demo's results: `python docs/overview.py nisure-demo`."""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import nisure
from nisure.report.style import BLUE, GREY, SKY, VERMILION, panels

decoding, plan = (nisure.load(Path(sys.argv[1]) / name) for name in ("decode", "power"))
figure = Figure(layout="constrained")
left, right = panels(figure, 2)
figure.set_size_inches(8, 2.3)

left.hist(100 * decoding.null_distribution, 24, color=BLUE, label="relabelled")
left.axvline(100 * decoding.accuracy, color=VERMILION, linewidth=2, label="observed")
left.set(title=f"Above chance: p = {decoding.pvalue:.3f}", xlabel="Accuracy (%)", ylabel="Relabellings")
left.legend(frameon=False, loc=(0.62, 0.72), fontsize="small", handlelength=1)

curve = plan.curve[plan.curve.n <= 2.5 * plan.sample_size]
right.fill_between(curve.n, curve.lower, curve.upper, color=SKY, alpha=0.3, linewidth=0, label="90% band")
right.plot(curve.n, curve.uncorrected, "--", color=GREY, label="uncorrected")
right.plot(curve.n, curve.safeguard, color=VERMILION, linewidth=2, label="safeguard")
right.plot(plan.sample_size, 0.8, "o", color=VERMILION)
right.set(title=f"Plan for {plan.sample_size} subjects, not {plan.uncorrected_size}", xlabel="Subjects", ylabel="Power")
right.legend(frameon=False, loc="lower right", fontsize="small")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=110)
