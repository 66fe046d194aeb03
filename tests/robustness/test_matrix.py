"""Each kind of untidy or faulty input, through each analysis that can meet it."""

from dataclasses import replace

import nibabel
import numpy as np
import pytest
from nibabel import orientations

from nisure import InputError
from tests.robustness.analyses import AFFINE, ANALYSES, image
from tests.robustness.forms import FORMS

HALF_STEPS = np.diag([0.5, 0.5, 0.5, 1])


def second(change):
    """Change the second image. `change` takes its values and a folder."""

    def apply(case, folder):
        values = nibabel.load(case.images[1]).get_fdata()
        return replace(case, images=[case.images[0], change(values, folder), *case.images[2:]])

    return apply


def mask(change):
    return lambda case, folder: replace(case, mask=change(nibabel.load(case.mask).get_fdata(), folder))


def saved(img, path):
    img.to_filename(path)
    return path


def turned(values, axes="LIA"):
    return image(values).as_reoriented(
        orientations.ornt_transform(*(orientations.axcodes2ornt(codes) for codes in ("RAS", axes)))
    )


def finer(values, _):
    return image(values.repeat(2, 0).repeat(2, 1).repeat(2, 2), AFFINE @ HALF_STEPS)


def moved(millimetres):
    return lambda values, _: image(values, AFFINE + np.outer([1, 1, 1, 0], [0, 0, 0, millimetres]))


def scaled(values, folder):
    img = nibabel.Nifti1Image(np.int16(4 * values - 400), AFFINE)
    img.header.set_slope_inter(0.25, 100)
    return img


def in_metres(values, _):
    img = image(values, np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE)
    img.header.set_xyzt_units("meter")
    return img


def nan_at(*index):
    def blank(values, _):
        values[index] = np.nan
        return image(values)

    return blank


def left_for_right(values, _):
    img = image(values)
    img.set_qform(AFFINE @ np.diag([-1, 1, 1, 1]), code=1, update_affine=False)
    return img


def cut_short(values, folder):
    path = saved(image(values), folder / "cut.nii.gz")
    path.write_bytes(path.read_bytes()[:-60])
    return path


def pointer(_, folder):
    (folder / "lfs.nii").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    return folder / "lfs.nii"


def broken_link(_, folder):
    (folder / "link.nii").symlink_to(".git/annex/objects/none")
    return folder / "link.nii"


def copied(case, folder):
    """Under another name, in another orientation and precision."""
    img = turned(nibabel.load(case.images[0]).get_fdata())
    img.set_data_dtype(np.float64)
    return replace(case, images=[case.images[0], img, *case.images[2:]])


def other_spaces(case, folder):
    names = ("space-MNI152NLin6Asym_map.nii", "space-T1w_map.nii")
    paths = [saved(nibabel.load(path), folder / name) for path, name in zip(case.images, names, strict=False)]
    return replace(case, images=[*paths, *case.images[2:]])


def cases(kinds):
    """A kind is a change, what is expected, and the analyses that it does not apply to."""
    return [
        pytest.param(name, change, expected, id=f"{kind}-{name}")
        for kind, (change, expected, *others) in kinds.items()
        for name in ANALYSES
        if name not in others
    ]


HARMLESS = {
    "affines 0.0001 mm apart": (second(moved(1e-4)), ""),
    "LIA beside RAS": (second(lambda values, _: turned(values)), ""),
    "a mask in LAS": (mask(lambda values, _: turned(values, "LAS")), "", "detect"),
    "an extra axis": (second(lambda values, _: image(np.expand_dims(values, 3))), ""),
    "uint8": (second(lambda values, _: nibabel.Nifti1Image(np.uint8(values), AFFINE)), ""),
    "scaled int16": (second(scaled), ""),
    "metres": (second(in_metres), ""),
    "Analyze": (second(lambda values, to: saved(nibabel.Spm2AnalyzeImage(values, AFFINE), to / "a.img")), ""),
    "MGZ": (second(lambda values, to: saved(nibabel.MGHImage(np.float32(values), AFFINE), to / "a.mgz")), ""),
    "big-endian NIfTI-2": (
        second(lambda values, _: nibabel.Nifti2Image(values, AFFINE, nibabel.Nifti2Header(endianness=">"))),
        "",
    ),
    "NaN outside the mask": (second(nan_at(-1)), "", "normative", "detect", "change"),
    "a mask with NaN and noise": (mask(lambda values, _: image(np.where(values, 1 - 1e-6, np.nan))), "", "detect"),
    "a mask on another grid": (mask(finer), "Resampled mask.nii", "detect", "change"),
    "a map on another grid": (second(finer), "Resampled 1 image", "group", "change"),
}
REFUSED = {
    "an identity affine": (
        second(lambda values, _: image(values, np.eye(4))),
        "identity affine|different grids|across",
    ),
    "no orientation": (second(lambda values, _: image(values, None)), "neither a qform|different grids|across"),
    "qform against sform": (second(left_for_right), "disagree on left and right"),
    "a map elsewhere": (second(moved(400)), "does not overlap|no voxel in common", "change"),
    "a map in another space": (other_spaces, "different spaces", "change"),
    "a mask elsewhere": (mask(moved(400)), "not overlap", "detect", "change"),
    "a probability map as the mask": (
        mask(lambda values, _: image(values * np.linspace(0.1, 1, values.shape[2]))),
        "threshold it|0s and 1s",
        "detect",
    ),
    "an atlas as the mask": (mask(lambda values, _: image(values.cumsum(axis=1))), "atlas|0s and 1s", "detect"),
    "a cut file": (second(cut_short), r"(cut.nii.gz|last scan).*cut short"),
    "a pointer": (second(pointer), r"(lfs.nii|last scan).*pointer"),
    "a broken link": (second(broken_link), r"(link.nii|last scan).*broken link"),
    "one image twice": (lambda case, _: replace(case, images=[case.images[0], *case.images[:-1]]), "same (image|data)"),
    "a copy of an image": (copied, "same image", "group", "change"),  # those two leave it out
}


@pytest.mark.parametrize(("name", "change", "note"), cases(HARMLESS))
def test_untidy_images_give_the_clean_result(clean, assert_as_clean, tmp_path, name, change, note):
    result = ANALYSES[name].run(change(clean(name)[0], tmp_path), tmp_path)
    assert_as_clean(name, result)
    assert [each[: len(note)] for each in result.notes if each.startswith("Resampled")] == [note] * bool(note)


@pytest.mark.parametrize(("name", "change", "message"), cases(REFUSED))
def test_faulty_images_are_refused_with_their_cause(clean, tmp_path, name, change, message):
    with pytest.raises(InputError, match=message):
        ANALYSES[name].run(change(clean(name)[0], tmp_path), tmp_path)


@pytest.mark.parametrize("name", [name for name in ANALYSES if name not in ("change", "detect")])
@pytest.mark.parametrize("fault", ["NaN in one map", "constant"])
def test_an_unusable_voxel_is_counted_and_as_good_as_masked(clean, tmp_path, name, fault):
    case, analysis = clean(name)[0], ANALYSES[name]
    spoilt = second(nan_at(1, 1, 1))(case, tmp_path)
    if fault == "constant":
        volumes = [nibabel.load(path).get_fdata() for path in case.images]
        for values in volumes:
            values[1, 1, 1] = 0 if name == "group" else 7
        spoilt = replace(case, images=list(map(image, volumes)))
    result = analysis.run(spoilt, tmp_path)
    assert any(note.startswith("Left out 1 ") for note in result.notes) or (name, fault) == ("group", "constant")
    if name != "normative":  # whose mask is only where to search
        masked = analysis.run(mask(nan_at(1, 1, 1))(case, tmp_path), tmp_path)
        for found, expected in zip(*map(analysis.numbers, (result, masked)), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-5)


def bare_ids(frame):
    """Every other row loses its sub-."""
    if "subject" in frame:
        frame.loc[::2, "subject"] = frame["subject"][::2].str.removeprefix("sub-")
    return frame


UNTIDY_TABLES = {
    "from a spreadsheet": (lambda frame: frame, "all at once"),
    "xlsx": (lambda frame: frame, "xlsx"),
    "001 beside sub-001, and conditions NA and 1": (
        lambda frame: bare_ids(frame).replace({"face": "1", "house": "NA"}),
        "bom",
    ),
    "synonyms": (
        lambda frame: frame.rename(columns={"subject": "PTID", "run": "chunks", "image": "Path", "date": "EXAMDATE"}),
        "crlf",
    ),
}


@pytest.mark.parametrize("name", [name for name in ANALYSES if name != "group"])
@pytest.mark.parametrize("kind", UNTIDY_TABLES)
def test_untidy_tables_give_the_clean_result(clean, assert_as_clean, tmp_path, name, kind):
    change, form = UNTIDY_TABLES[kind]

    def save(frame, folder):
        return FORMS[form](change(frame.astype(str)), folder / "table")

    assert_as_clean(name, ANALYSES[name].run(clean(name)[0], tmp_path, save))


@pytest.mark.parametrize("name", ["group", "change"])
def test_a_copy_among_subjects_or_visits_is_left_out(clean, tmp_path, name):
    result = ANALYSES[name].run(copied(clean(name)[0], tmp_path), tmp_path)
    assert result.n_subjects == 3 if name == "group" else not result.pairs["used"].any()
