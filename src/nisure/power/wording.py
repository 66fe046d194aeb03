"""A plan in words: the verdict, the main figures and the methods paragraph."""

import math
from typing import TYPE_CHECKING

from nisure.power.sizes import group_sizes
from nisure.runtime.phrases import counted, pvalue_text

if TYPE_CHECKING:
    from nisure.power.result import PowerPlan

CAPTIONS = {
    "pilot": (
        "Plan with the safeguard curve. The estimate is as likely to be too high as too low. The uncorrected "
        "curve takes the pilot as it is, as in Zhuang et al., and finds an effect even in pure noise. "
        "The assurance is over all pilots: among those that get an n for a weak effect, it is lower."
    ),
    "stated effect": "Power if the effect is as stated. The pilot gives only the noise.",
    "extrapolation": (
        "An extrapolation: no real maps stand behind this contrast. The uncorrected curve believes the generator. "
        "The others are discounted by its errors on combinations that were held out, if there are any."
    ),
}


def verdict(plan: "PowerPlan") -> str:
    if plan.sample_size is None:
        return _refusal(plan)
    subjects = f"{plan.sample_size:,} subjects"
    if plan.design == "paired":
        subjects += ", each in both conditions,"
    elif plan.ratio == 1:
        subjects += f" in each group ({plan.total_subjects:,} in all)"
    elif plan.ratio is not None:
        first, second = plan.conditions or ("the first group", "the second")
        other = group_sizes(plan.sample_size, plan.ratio)[1]
        subjects += f" in {first} and {other:,} in {second} ({plan.total_subjects:,} in all)"
    risk = f"{100 * (1 - plan.assurance):.3g}%"
    promise = {
        "pilot": (
            f"This allows for a lucky pilot: at most about {risk} of pilots get an n that is too small, though most "
            "do among small pilots that only just reach significance. It does not promise to find more of the "
            "effect than that, nor to hold if this pilot was picked for its result."
        ),
        "stated effect": f"This holds if the effect is at least as stated ({plan.stated_effect}).",
        "extrapolation": (
            "This is an extrapolation to tags that were never collected together. It is discounted by the generator's "
            f"errors on {len(plan.held_out_scales)} held-out combinations, and is too small at most about {risk} of "
            "the time if the new combination is like those."
        ),
    }
    goal = f"{100 * plan.power:g}% power to find {plan.success} at alpha = {plan.alpha:g}"
    goal += f", for {_sides(plan)}" * bool(plan.conditions)
    return f"Plan for {subjects} to have {goal}. {promise[plan.mode]}"


def _refusal(plan: "PowerPlan") -> str:
    """Why there is no n, and what would help."""
    limit = f"No sample size up to {plan.largest_size:,}"
    state = "state the smallest effect that matters (--effect)"
    narrow = "choose a region in advance and test its mean (--roi, --test roi-mean), " * (plan.test != "roi-mean")
    if plan.mode == "stated effect":
        share = "aim at less of the region (--aim), " * (plan.settings["aim"] != "any")
        return (
            f"{limit} gives {100 * plan.power:g}% power to find {plan.success} with the stated effect "
            f"({plan.stated_effect}). It would help to {share}{narrow}or search larger sizes (--sizes)."
        ).replace("to or ", "to ")
    if plan.mode == "extrapolation":
        needed, found = math.ceil(1 / (1 - plan.assurance) - 1 - 1e-9), len(plan.held_out_scales)
        is_flat = plan.pilot_pvalue is not None and plan.pilot_pvalue > plan.alpha
        cause = (
            "the predicted contrast is compatible with no effect"
            if is_flat and found >= needed
            else (
                f"the generator's error can be measured on {counted(found, 'held-out combination')}, and that takes "
                f"{needed}"
                if found < needed
                else "once discounted by the generator's errors, the effect is too small to find"
            )
        )
        return (
            f"No sample size can be promised for this extrapolation: {cause}. It would help to run a pilot of these "
            f"conditions, to fit the generator to more combinations and keep its maps, or to {state}."
        )
    assert plan.pilot_pvalue is not None
    evidence, pilot = f"p = {pvalue_text(plan.pilot_pvalue)}", "enlarge the pilot"
    if plan.estimated_size and plan.estimated_size > plan.pilot_sizes[0]:
        pilot += (
            f" (the best guess, which promises nothing, is that about {plan.estimated_size:,} would show the effect)"
        )
    remedy = f"It would help to {state}, {narrow}or {pilot}."
    if plan.pilot_pvalue > plan.alpha:
        return f"No sample size can be promised: this pilot is compatible with no effect ({evidence}). {remedy}"
    return f"{limit} can be promised: the pilot shows an effect ({evidence}), but it may be too small to find. {remedy}"


def facts(plan: "PowerPlan") -> dict[str, str]:
    def size(n: int | None) -> str:
        return f"over {plan.largest_size:,}" if n is None else f"{n:,}"

    each = whose(plan)
    headline = "none" if plan.sample_size is None else size(plan.sample_size) + each
    band = f"90% band: {size(plan.band_smallest_size)} to {size(plan.band_largest_size)}"
    design = ", ".join(filter(None, [plan.design, _sides(plan), plan.test]))
    if plan.mode == "stated effect":
        return {
            "Sample size": headline,
            "Stated effect": f"{plan.stated_effect}",
            "Design": design,
            "Noise from": _basis(plan),
        }
    scales, rows = plan.held_out_scales, {"Safeguard n": headline}
    if plan.mode == "pilot" or scales:
        rows["Estimated n"] = f"{size(plan.estimated_size)} ({band})"
    rows["Uncorrected n"] = f"{size(plan.uncorrected_size)} (takes noise for effect; do not plan with it)"
    rows["Design"] = design
    if plan.pilot_pvalue is not None and plan.mode == "extrapolation":
        rows["Predicted contrast"] = f"p = {pvalue_text(plan.pilot_pvalue)}, from the training maps"
    elif plan.pilot_pvalue is not None:
        rows["Pilot"] = f"{_basis(plan)}, p = {pvalue_text(plan.pilot_pvalue)}"
    if scales:
        rows["Held out"] = (
            f"{len(scales)} combinations: real effects {scales[0]:.2f} to {scales[-1]:.2f} times as predicted"
        )
    return rows


def methods(plan: "PowerPlan") -> str:
    components, n_studies, generator = (plan.settings[name] for name in ("n_components", "n_studies", "generator"))
    features = counted(plan.n_features, "voxel or feature", "voxels or features")
    features = f"{components} principal components of {features}" if components else features
    engine = "the noncentral F distribution"
    if n_studies:
        origin = generator if generator and plan.mode != "stated effect" else "the pilot's residuals"
        engine = f"{n_studies:,} studies at each of several sizes, simulated from {origin}"
    power, assurance = f"{100 * plan.power:g}% power", f"{100 * plan.assurance:g}%"
    outcome = f"That is {plan.sample_size:,} subjects{whose(plan)}." if plan.sample_size else "No size met this rule."
    sizing = {
        "pilot": (
            "The observed effect was rescaled to a lower confidence bound, at which a study as large as the pilot "
            f"would seldom match the pilot's evidence. The sample size is the smallest that has {power} at that "
            f"bound, so about {assurance} of pilots or more do not understate it."
        ),
        "stated effect": f"The effect was stated ({plan.stated_effect}), and n is the smallest size with {power}.",
        "extrapolation": (
            f"The effect was extrapolated by {generator}, and discounted by the ratio of real to predicted effect that "
            f"{assurance} of new combinations should reach, judging by {len(plan.held_out_scales)} that were each left "
            f"out of a fresh fit. The sample size is the smallest with {power} at that discount."
        ),
    }
    return (
        f"We planned a {plan.design} study{f' of {_sides(plan)}' * bool(plan.conditions)} to find {plan.success} "
        f"with {plan.test_description}, at alpha = {plan.alpha:g}, from {_basis(plan)} ({features}). Power came from "
        f"{engine}. {sizing[plan.mode]} {outcome}"
    )


def whose(plan: "PowerPlan") -> str:
    """What a sample size counts."""
    return "" if plan.ratio is None else " in each group" if plan.ratio == 1 else " in the first group"


def _basis(plan: "PowerPlan") -> str:
    return " and ".join(map(str, plan.pilot_sizes)) + " pilot subjects" if plan.pilot_sizes else "synthetic maps"


def _sides(plan: "PowerPlan") -> str:
    return " against ".join(plan.conditions)
