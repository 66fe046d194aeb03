import numpy as np
import pytest

import nisure
from nisure.report.provenance import command_line, recording, undated


def test_a_command_is_recorded_without_paths_or_dates(command, rng, save_image, tmp_path):
    bold = save_image("sub-01_ses-20200304_bold.nii", rng.normal(size=(3, 3, 3, 24)))
    rows = (f"{label}\t{run}\t2020-03-04" for run in range(6) for label in "abab")
    (tmp_path / "labels.tsv").write_text("\n".join(["label\trun\tdate", *rows]))
    options = ["--where", "date=2020-03-04", "--seed", "20200101", "--jobs", "1"]
    record = command("decode", bold, f"--labels={tmp_path / 'labels.tsv'}", *options)
    page = (tmp_path / "out/report.html").read_text()

    expected = "nisure decode .../sub-01_ses-DATE_bold.nii --labels=.../labels.tsv --where date=DATE --seed 20200101"
    assert record["command"] == expected
    assert expected in page
    assert not any(private in page for private in (str(tmp_path), "20200304", "2020-03-04"))
    assert record["versions"]["numpy"] == np.__version__
    assert f"numpy {np.__version__}" in page
    assert "<pre>nisure" not in (nisure.load(tmp_path / "out").save(tmp_path / "python") / "report.html").read_text()


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("data/a.nii", "data/a.nii"),
        ("{here}/data/a.nii", "data/a.nii"),
        ("{here}/../name/a.nii", ".../a.nii"),
        ("../../home/name/a.nii", ".../a.nii"),
        ("~/name/a.nii", ".../a.nii"),
        ("image=/home/name/a.nii", "image=.../a.nii"),
        ("demo/.nisure-stage-12ab/inputs/a.nii", "inputs/a.nii"),
        ("age>=60", "'age>=60'"),
    ],
)
def test_paths_are_shown_from_the_working_folder(word, shown, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with recording(["power", word.format(here=tmp_path), "--scheduler", "ADDRESS", "--jobs=2"]):
        assert command_line() == f"nisure power {shown}"
    assert command_line() is None


def test_dates_go_and_other_numbers_stay():
    assert undated("a_20200304101500.nii b.2020.03.04.nii 1999_12_31") == "a_DATE.nii b.DATE.nii DATE"
    assert undated("0.20200304 20201304 2048 of 120200304") == "0.20200304 20201304 2048 of 120200304"
