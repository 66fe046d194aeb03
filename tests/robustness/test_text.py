"""Users' text in names of files, folders, classes and people."""

import csv
import sys
from dataclasses import replace

import nibabel
import pytest

from nisure.inputs.tables import read_table
from nisure.report.export import write_tsv
from tests.robustness.analyses import ANALYSES

AWKWARD = "=<blink>\"'$\\x{$\t\x1b[2J"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such file names")
@pytest.mark.parametrize("name", ANALYSES)
def test_text_stays_text_and_folders_stay_private(clean, tmp_path, name):
    case, folder = clean(name)[0], tmp_path / "private"
    folder.mkdir()
    paths = [folder / f"{AWKWARD.replace(chr(92), '')}{at}.nii" for at in range(len(case.images) + 1)]
    for old, new in zip([*case.images, case.mask], paths, strict=True):
        nibabel.load(old).to_filename(new)
    words = {title: cells for title, cells in case.columns.items() if title in ("label", "condition", "subject", "run")}
    columns = case.columns | {title: [f"{AWKWARD}/../../{cell}" for cell in cells] for title, cells in words.items()}
    result = ANALYSES[name].run(replace(case, images=paths[:-1], mask=paths[-1], columns=columns), folder)

    before = set(tmp_path.rglob("*"))
    out = result.save(tmp_path / "deep/er/out")
    assert {path for path in set(tmp_path.rglob("*")) - before if path.is_file()} <= set(out.rglob("*"))
    page = (out / "report.html").read_text()
    assert "<blink" not in page
    assert "\x1b" not in result.summary()
    assert str(folder) not in page + (out / "result.json").read_text()
    for table in out.glob("*.tsv"):
        cells = [cell for row in csv.reader(table.read_text().splitlines(), delimiter="\t") for cell in row]
        assert [cell for cell in cells if cell.startswith("=") or not cell.isprintable()] == []


def test_a_written_table_reads_back_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "-x", "@a", "+44 20", "-1.5", "it's"]
    write_tsv(tmp_path / "t.tsv", {"subject": cells})
    assert (tmp_path / "t.tsv").read_text().splitlines()[1:] == ["'=1+1", "'-x", "'@a", "'+44 20", "-1.5", "it's"]
    assert read_table(tmp_path / "t.tsv").text("subject") == cells
