import shutil

import numpy as np
import pandas as pd
import pytest

import nisure
from nisure import InputError
from nisure.cli import main
from nisure.inputs.confounds import DEFAULT_STRATEGY, read_confounds
from tests.inputs.bids_tree import write_bids
from validation.datasets import DATA

OPTIONS = ("--condition-column", "picture", "--classifier", "gnb")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_bids(tmp_path_factory.mktemp("bids") / "study", np.random.default_rng(0), ("01", "02"))


def test_masks_and_confounds_are_used_by_default(root, command):
    record = command("decode", root, "--participant-label", "sub-02", *OPTIONS)
    assert (record["n_features"], record["n_samples"], record["pvalue"]) == (78, 160, 1 / 128)
    assert record["accuracy"] > 0.9
    assert "MNI152NLin2009cAsym" in record["settings"]["data"]
    assert command("decode", root, "--participant-label", "02", *OPTIONS, "--confounds", "none")["accuracy"] < 0.7


def test_scrubbed_volumes_take_their_labels_with_them(root, command):
    choices = ("--derivatives", root / "derivatives", "--task", "see", "--space", "T1w", "--session", "2")
    record = command("decode", root, "--participant-label", "01", *choices, *OPTIONS, "--confounds", "motion", "scrub")
    assert (record["n_samples"], record["n_permutations"]) == (4 * 19, 8)
    assert record["accuracy"] > 0.85


@pytest.mark.parametrize("name", ["decode", "searchlight"])
def test_each_participant_gets_a_folder_and_then_the_group(root, tmp_path, name):
    main([name, str(root), *OPTIONS, "--out", str(tmp_path)])
    assert [nisure.load(tmp_path / f"sub-0{number}").settings["data"][:6] for number in (1, 2)] == ["sub-01", "sub-02"]
    group = nisure.load(tmp_path)
    assert group.subjects.subject.tolist() == ["sub-01", "sub-02"]
    assert group.pvalue < 0.01


def test_raw_images_take_the_inherited_repetition_time(root, tmp_path):
    raw = shutil.copytree(root, tmp_path / "raw", ignore=shutil.ignore_patterns("derivatives"))
    notes = nisure.decode(nisure.read_bids(raw, participant="01"), condition_column="picture", classifier="ridge").notes
    assert "raw images" in notes[0]
    assert "The repetition time is 2 s, from the sidecar." in notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Choose one participant"),
        ({"participant": "03"}, "has: 01, 02"),
        ({"participant": "01", "task": "hear"}, "Choose from: see"),
        ({"participant": "01", "derivatives": "nowhere"}, "no folder sub-01"),
    ],
)
def test_choices_that_do_not_fit(root, options, message):
    with pytest.raises(InputError, match=message):
        nisure.read_bids(root, **options)


@pytest.mark.data("companions")
def test_fmripreps_real_file_names(tmp_path):
    for name in (DATA / "companions/fmriprep/file_names_20.2.txt").read_text().split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "raw/sub-10").mkdir(parents=True)
    for name in ("dataset_description.json", "task-balloonanalogrisktask_events.tsv"):
        (tmp_path / "raw" / name).touch()
    runs = nisure.read_bids(tmp_path / "raw", derivatives=tmp_path / "ds000001-fmriprep")
    assert len(runs.bold) == 3
    assert all(path.exists() for path in (*runs.masks, *runs.events))


@pytest.mark.data("companions")
@pytest.mark.parametrize("name", ["test_desc-confounds_regressors", "test-v21_desc-confounds_timeseries"])
def test_fmripreps_real_confounds(tmp_path, name):
    source, image = DATA / f"companions/fmriprep/{name}.tsv", tmp_path / "sub-01_task-a_desc-preproc_bold.nii.gz"
    image.touch()
    shutil.copy(source, tmp_path / f"sub-01_task-a_{name.partition('_')[2]}.tsv")
    (tmp_path / f"sub-01_task-a_{name.partition('_')[2]}.json").write_text("{}")
    (confounds,) = read_confounds(DEFAULT_STRATEGY, [str(image)], [30], [])
    table = pd.read_csv(source, sep="\t")
    np.testing.assert_array_equal(confounds.kept, table.filter(like="non_steady").sum(axis=1) == 0)
    design, wanted = np.c_[np.ones(30), confounds.values], table.filter(regex="^(trans_.|rot_.|cosine..)$")
    assert wanted.shape[1] > 6
    np.testing.assert_allclose(design @ np.linalg.lstsq(design, wanted)[0], wanted, atol=1e-8)


def test_a_versioned_fmriprep_folder_is_found_and_two_need_a_choice(tmp_path, rng):
    root = write_bids(tmp_path / "study", rng, n_runs=1)
    first = (root / "derivatives/fmriprep").rename(root / "derivatives/fmriprep-23.2.0")
    assert first in nisure.read_bids(root).bold[0].parents
    (root / "derivatives/fMRIPrep_24/sub-01").mkdir(parents=True)
    with pytest.raises(InputError, match="Give one as derivatives"):
        nisure.read_bids(root)
