import json

import nibabel
import numpy as np
import pytest
from nilearn import datasets

import nisure
from nisure.inputs.neurovault import fetch_collection, open_table, read_collection
from nisure.inputs.tags import table_tags

NUMBERS = range(95, 107)  # across a power of ten, so that order as text would differ
TAGS = [("left hand", "visual"), ("auditory",)] * 6


def write_collection(root, describe):
    folder = root / "neurovault/collection_1952"
    folder.mkdir(parents=True)
    (folder / "collection_metadata.json").write_text(json.dumps({"id": 1952, "relative_path": folder.name}))
    for row, number in enumerate(NUMBERS):
        values = np.random.default_rng(row).normal(5 * (row % 2), 1, (4, 4, 3))
        nibabel.save(nibabel.Nifti1Image(values, np.diag([3.0, 3, 3, 1])), folder / f"image_{number}.nii.gz")
        record = {"id": number, "collection_id": 1952, "file": f"media/images/1952/map_{row}.nii.gz", **describe(row)}
        (folder / f"image_{number}_metadata.json").write_text(json.dumps(record))
    return folder


def tagged(row):
    return {
        "tags": "".join(f"{tag}," for tag in TAGS[row]),
        "study": f"ds{row // 6}",
        "name": f"sub{row // 2 % 3:03}_z",
    }


@pytest.fixture
def folder(tmp_path):
    return write_collection(tmp_path, tagged)


@pytest.fixture
def offline_fetcher(monkeypatch):
    """nilearn's own fetcher, held to what is on disk."""
    fetch = datasets.fetch_neurovault_ids
    monkeypatch.setattr(datasets, "fetch_neurovault_ids", lambda **options: fetch(mode="offline", **options))


def test_a_folder_gives_images_tags_and_subjects_within_studies(folder):
    table = read_collection(folder)
    assert [path.name for path in table.images()] == [f"image_{number}.nii.gz" for number in NUMBERS]
    assert table_tags(table) == TAGS
    assert table.categories("subject").codes.tolist() == np.repeat(range(6), 2).tolist()


def test_nilearn_reads_the_same_collection(folder, tmp_path, offline_fetcher):
    fetched, stored = fetch_collection(1952, tmp_path), read_collection(folder)
    assert (fetched.images(), table_tags(fetched)) == (stored.images(), TAGS)
    assert fetched.text("subject") == stored.text("subject")
    bunch = datasets.fetch_neurovault_ids(collection_ids=[1952], data_dir=tmp_path, verbose=0)
    assert nisure.GaussianGenerator().fit(bunch).design.counts == (6, 6)


def test_a_download_that_gave_nothing_is_an_error(tmp_path, offline_fetcher):
    with pytest.raises(nisure.InputError, match="no image for collection 7"):
        fetch_collection(7, tmp_path)


def test_an_images_number_is_no_subject_and_a_contrast_stands_in_for_tags(tmp_path):
    folder = write_collection(tmp_path, lambda row: {"name": "subtraction 2", "contrast_definition": f"a, b{row % 2}"})
    table = read_collection(folder)
    assert not table.has("subject")
    assert table_tags(table)[:2] == [("a b0",), ("a b1",)]


def test_metadata_serves_where_and_column(folder):
    assert len(open_table(folder, where=["study=ds1"])) == 6
    assert open_table(folder, columns=["subject=study"]).categories("subject").names == ("ds0", "ds1")


def test_the_command_takes_a_folder_with_resampled_images(folder, command, tmp_path):
    (folder / "image_95.nii.gz").rename(folder / "image_95_resampled.nii.gz")
    record = command("generator", "fit", folder, "--model", "gaussian")
    assert (record["n_subjects"], record["settings"]["maps"]) == (6, "collection_1952")
    assert nisure.load(tmp_path / "out").sample(50, "auditory").get_fdata().mean() == pytest.approx(5, abs=0.3)


def test_other_folders_and_damaged_metadata_are_named(folder):
    with pytest.raises(nisure.InputError, match=r"one of its collections: .*collection_1952"):
        open_table(folder.parent)
    (folder / "image_99_metadata.json").write_text("{")
    with pytest.raises(nisure.InputError, match=r"image_99_metadata\.json is damaged"):
        open_table(folder)
