"""Change maps against known warps of real scans, and the checks on sound and faulty pairs. About 4 minutes."""

import time

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage, stats

import nisure
from nisure.anomaly.change.alignment import distance_mm
from nisure.anomaly.change.space import choose_space
from nisure.datasets.scan_pairs import Scanner, deformed, displacement, region_growth, true_change
from nisure.inputs.grids import Grid, Sampler
from validation.datasets import DATA, IXI
from validation.follow_ups import ixi_anatomy, people
from validation.rates import show

PTBP, CLINIC = DATA / "ptbp_repeat_t1", DATA / "ms_longitudinal_t1"
GROWTHS = np.log([1, 1.02, 1.05, 1.15, 1.3])
SUBJECTS = list(people().subject[10::17])  # none of those on whom the settings were chosen
WARP_SIGMA_MM = 4
CENTRE = np.s_[18:62, 16:80, 20:60]
WHOLE_SLICES = np.s_[..., 5:13]  # of a PTBP slab


def row(what, value, low=-np.inf, high=np.inf, form=".3g"):
    limits = [f"{side} {limit:g}" for side, limit in (("at least", low), ("at most", high)) if np.isfinite(limit)]
    target = f"{low:g}" if low == high else ", ".join(limits)
    return {"figure": what, "target": target, "measured": f"{value:{form}}" + " MISSED" * (not low <= value <= high)}


def on(grid, change):
    """The map on `grid`, by the headers alone, as a user would lay it."""
    values = Sampler(change.grid, grid, np.ones(grid.shape, bool)).linear(change.volume[None])
    return np.nan_to_num(values).reshape(grid.shape)


def true_growth(region, grid, field):
    """The log ratio of a region's volumes after and before `field`, by counting voxels."""
    soft = ndimage.gaussian_filter(region.astype(np.float32), 0.5)
    return np.log(deformed(soft, field, grid, np.eye(4)).sum() / soft.sum())


def ixi_trial(subject, growth, gamma, rng, sigma_mm=WARP_SIGMA_MM):
    """The first scan lies where IXI has it, under IXI's masks. The last is warped and moved."""
    (anatomy, ventricles), scanner = ixi_anatomy(subject), Scanner(shift_mm=4, turn_degrees=4)
    grid, atlas = anatomy.grid, nibabel.load(IXI / "lateral_ventricles_mask.nii.gz").get_fdata() > 0
    field, pose = displacement(region_growth(ventricles, growth, sigma_mm / 2)), scanner.pose(grid, rng)
    first, last = (scanner.acquire(t1, rng) for t1 in (anatomy.t1, deformed(anatomy.t1, field, grid, pose)))
    change = nisure.change_map(grid.image(first), grid.image(last**gamma))
    values, truth = on(grid, change), true_change(field)
    return {
        "growth": growth,
        "gamma": gamma,
        "true": 100 * true_growth(ventricles, grid, field),
        "measured": 100 * values[ventricles].mean(),
        "true_atlas": 100 * true_growth(atlas, grid, field),
        "measured_atlas": 100 * values[atlas].mean(),
        "map_r": stats.pearsonr(values[CENTRE].ravel(), truth[CENTRE].ravel())[0] if growth else np.nan,
        "rigid_mm": distance_mm(change.poses[0], pose @ change.poses[1], choose_space(None, 2).points),
        "in_place": np.allclose(change.poses[0], np.eye(4)),
        "outcome": change.outcome,
    }


def ixi_rows(rng):
    cases = [*((growth, 1) for growth in GROWTHS), (0, 1.2)]
    trials = pd.DataFrame([ixi_trial(subject, *case, rng) for subject in SUBJECTS for case in cases])
    warped, contrast = trials[trials.gamma == 1], trials[trials.gamma > 1]
    own, atlas = (stats.linregress(warped[f"true{end}"], warped[f"measured{end}"]) for end in ("", "_atlas"))
    still = warped[warped.growth == 0].measured
    broad = [ixi_trial(subject, GROWTHS[-1], 1, rng, 2 * WARP_SIGMA_MM)["map_r"] for subject in SUBJECTS]
    return [
        row("IXI, own ventricles: slope", own.slope, 0.8, 1.1),
        row("IXI, own ventricles: r", own.rvalue, 0.97),
        row("IXI, the group's ventricle mask: slope", atlas.slope, 0.8, 1.1),
        row("IXI, the group's ventricle mask: r", atlas.rvalue, 0.97),
        row("IXI, no change: mean (%)", still.mean(), -1, 1, ".2f"),
        row("IXI, no change: sd (%)", still.std(), high=1.2, form=".2f"),
        row("IXI, gamma 1.2: largest false change (%)", contrast.measured.abs().max(), high=4, form=".2f"),
        row("IXI, 30% growth: r of the map's centre", warped[warped.growth == GROWTHS[-1]].map_r.mean(), 0.85),
        row("IXI, 30% growth spread twice as wide: r of the map's centre", np.mean(broad), 0.85),
        row("IXI, rigid error: mean (mm)", trials.rigid_mm.mean(), high=0.25, form=".2f"),
        row("IXI, rigid error: worst (mm)", trials.rigid_mm.max(), high=0.5, form=".2f"),
        row(f"IXI, pairs of {len(trials)} left where the first scan lay", trials.in_place.sum()),
        row(f"IXI, pairs of {len(trials)} that fail a check", trials.outcome.isin(["failed", "refused"]).sum(), high=0),
    ]


def ptbp_ventricles(name):
    """The large pools of fluid in the slab, less the midline's cistern. Only slices 5 to 12 are whole."""
    labels = nibabel.load(PTBP / name.replace("T1w", "dseg")).get_fdata()[..., np.arange(18).clip(5, 12)]
    central = ndimage.distance_transform_edt(ndimage.binary_fill_holes(labels[..., 9] > 0))[..., None] > 25
    pools, count = ndimage.label(ndimage.binary_opening((labels == 1) & central, np.ones((3, 3, 1))))
    x, y, _ = np.transpose(ndimage.center_of_mass(pools > 0, pools, range(1, count + 1)))
    is_ventricle = (np.bincount(pools.ravel())[1:] >= 800) & ((np.abs(x - 74) > 12) | (y > 100))
    return np.isin(pools, 1 + np.flatnonzero(is_ventricle))


def smooth_warp(ventricles):
    """As for IXI: the brain around the ventricles gives way."""
    return displacement(region_growth(ventricles, 0.1, WARP_SIGMA_MM))


def wall_warp(ventricles):
    """The hardest case: the walls alone move, and the tissue just behind them is squeezed."""
    return -np.array(np.gradient(ndimage.gaussian_filter(ventricles * 1.0, WARP_SIGMA_MM)))


def ptbp_trials(scans, warp, rng):
    """The real last scan is warped, then moved in its plane, biased and noised."""
    first, last = (nibabel.load(PTBP / name) for name in scans.image.iloc[[0, -1]])
    grid, t1, ventricles = (
        Grid(last.shape, last.affine),
        last.get_fdata(dtype="f4"),
        ptbp_ventricles(scans.image.iloc[-1]),
    )
    outward = warp(ventricles) * np.reshape((1, 1, 0), (3, 1, 1, 1))  # the slab holds neither roof nor floor
    outward /= true_growth(ventricles, grid, outward)
    for growth in GROWTHS:
        pose, field = Scanner().pose(grid, rng), growth * outward
        pose[2], pose[:2, 2] = (0, 0, 1, 0), 0
        moved = deformed(t1, field, grid, pose) / np.percentile(t1[t1 > 0], 85)
        change = nisure.change_map(first, grid.image(Scanner(gamma_sd=0).acquire(moved, rng) * (moved > 0.02)))
        yield {
            "growth": growth,
            "true": 100 * true_growth(ventricles, grid, field),
            "measured": 100 * change.volume[WHOLE_SLICES][ventricles[WHOLE_SLICES]].mean(),
            "outcome": change.outcome,
        }


def ptbp_rows(rng):
    table = pd.read_csv(PTBP / "scans.tsv", sep="\t")
    repeated = [scans for _, scans in table.groupby("subject") if len(scans) > 1]
    rows = []
    for name, warp in (("smooth warp", smooth_warp), ("walls alone", wall_warp)):
        trials = pd.DataFrame([trial for scans in repeated for trial in ptbp_trials(scans, warp, rng)])
        fit = stats.linregress(trials.true, trials.measured)
        rows += [row(f"PTBP, {name}: slope", fit.slope, 0.8, 1.1), row(f"PTBP, {name}: r", fit.rvalue, 0.92)]
    still, firsts = trials[trials.growth == 0], [PTBP / name for name in table.groupby("subject").image.first()]
    return [
        *rows,
        row("PTBP, no warp, but any real change: mean (%)", still.measured.mean(), -1, 1, ".2f"),
        row("PTBP, no warp, but any real change: sd (%)", still.measured.std(), form=".2f"),
        row(f"PTBP, unwarped pairs of {len(still)} that fail a check", (still.outcome == "failed").sum(), high=0),
        row("PTBP, two people: pairs refused", sum(map(is_refused, firsts[1:], firsts)), len(firsts) - 1),
    ]


def clinical_scan(subject, session):
    return CLINIC / f"sub-{subject}_ses-{session}_T1w.nii.gz"


def clinical_rows():
    rows = []
    for subject, should_pass in (("01", False), ("12", True)):
        scans, started = (clinical_scan(subject, 1), clinical_scan(subject, 2)), time.process_time()
        change = nisure.change_map(*scans)
        seconds, swapped = time.process_time() - started, nisure.change_map(*scans[::-1])
        rows += [
            row(f"Raw pair {subject}: processor seconds", seconds, high=15, form=".1f"),
            row(f"Raw pair {subject}: r with the template", change.checks["template_r"], 0.6),
            row(f"Raw pair {subject}: r between the scans", change.checks["pair_r"], 0.9),
            row(f"Raw pair {subject}: passes (1) or fails (0)", int(change.passed), should_pass, should_pass),
            row(
                f"Raw pair {subject}: largest of map + swapped map",
                np.abs(change.volume + swapped.volume).max(),
                high=1e-3,
            ),
        ]
    return rows


def blurred(scan, sigma_mm):
    image = nibabel.load(scan)
    values = ndimage.gaussian_filter(image.get_fdata(dtype="f4"), sigma_mm / np.array(image.header.get_zooms()))
    return nibabel.Nifti1Image(values, image.affine)


def blur_rows():
    first, last = clinical_scan("12", 1), clinical_scan("12", 2)
    changes = {sigma: nisure.change_map(first, blurred(last, sigma)) for sigma in (0, 0.7, 1, 1.5, 2.5)}
    return [
        row(
            f"Raw pair 12, blurred by {sigma} mm ({change.outcome}): ventricles (%)",
            change.ventricle_change,
            form=".1f",
        )
        for sigma, change in changes.items()
    ]


def is_refused(first, last):
    try:
        nisure.change_map(first, last)
    except nisure.InputError:
        return True
    return False


def refusal_rows():
    scans = [IXI / f"T1w/{subject}_T1w.nii.gz" for subject in SUBJECTS]
    strangers = [*zip(scans[1:], scans[:-1], strict=True), (clinical_scan("01", 1), clinical_scan("12", 1))]
    good = nibabel.load(clinical_scan("12", 2))
    values, turns = good.get_fdata(), ((1, -1, -1, 1), (-1, -1, 1, 1), (-1, 1, 1, 1), (2, 2, 2, 1))
    spoiled = [nibabel.Nifti1Image(values, np.diag(turn) @ good.affine) for turn in turns]
    spoiled.append(nibabel.Nifti1Image((values > values.mean()) * (values.max() - values), good.affine))
    return [
        row("Two people: pairs refused", sum(is_refused(*pair) for pair in strangers), len(strangers)),
        row(
            "Upside down, back to front, mirrored, twice the size, inverted contrast: refused",
            sum(is_refused(clinical_scan("12", 1), scan) for scan in spoiled),
            len(spoiled),
        ),
    ]


if __name__ == "__main__":
    warped = [*ixi_rows(np.random.default_rng(0)), *ptbp_rows(np.random.default_rng(0))]
    show([*warped, *clinical_rows(), *blur_rows(), *refusal_rows()])
