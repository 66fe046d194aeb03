"""Files and options that ask for too much, and a phrase of each refusal."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import nibabel
import numpy as np

from tests.robustness.analyses import ANALYSES, model

ON_RUNS = ("decode", "searchlight", "normality")
ON_TABLES = ("power", "compare", "generator fit --model gaussian", "normative --detector zmap", "detect model")
REFUSALS = {
    **{
        f"{command} {name}.nii --labels decode.tsv": phrase
        for command in ON_RUNS
        for name, phrase in (("wide", "past the limit"), ("hollow", "too small for"))
    },
    **{
        f"{command} {name}.tsv": phrase
        for command in ON_TABLES
        for name, phrase in (("wide", "past the limit"), ("hollow", "too small for"), ("long", "limit for a table"))
    },
    "change wide.tsv --voxel-mm 4 --aligned-to mask.nii": "past the limit",
    "group hollow.nii wide.nii": "too small for",
    "decode decode.tsv --mask wide.nii": "past the limit",
    "decode hollow.nii.gz --labels decode.tsv": "too small for",
    "decode hollow.npy --labels decode.tsv": "Cannot read hollow.npy",
    "decode decode.tsv --confounds long.tsv": "limit for a table",
    "power packed.xlsx": "limit for a table",
    "power ragged.tsv": "limit for a table",
    "decode sparse.nii --labels many.tsv": "needs about",
    "power sparse.tsv": "needs about",
    "normative sparse.tsv --detector zmap --resolution 1": "needs about",
    "normative sparse.tsv --detector zmap --resolution 0.1": "past the limit",
    "normative normative.tsv --detector zmap --resolution 0.1": "needs about",
    "decode decode.tsv --n-permutations 1000000000": "whole number",
    "decode decode.tsv --cv 1000000000": "whole number",
    "decode many.npy --labels many.tsv --n-permutations 10000000": "needs about",
    "decode trials.npy --labels trials.tsv": "needs about",
    "searchlight decode.tsv --n-permutations 1000000000": "whole number",
    "searchlight decode.tsv --radius 1000000": "Give a number",
    "normality decode.tsv --n-distributions 1000000000": "whole number",
    "normality decode.tsv --networks 1000000000": "whole number",
    "generator sample generator --tags face -n 1000000000": "whole number",
    "generator fit power.tsv --width 1024 --batch-size 2000": "needs about",
    "power power.tsv --sizes 1000000000": "whole number",
    "power power.tsv --n-studies 1000000000": "whole number",
    "compare power.tsv --n-permutations 1000000000": "whole number",
    "normative normative.tsv --epochs 1000000000": "whole number",
}


def write_inputs(folder):
    for name in ("decode", "power", "normative"):
        (folder / name).mkdir()
        case = ANALYSES[name].case().written(folder / name)
        case.frame(folder).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    ANALYSES["change"].case().mask.to_filename(folder / "mask.nii")
    model().save(folder / "model")
    ANALYSES["generator"].call(folder / "power.tsv", None).save(folder / "generator")
    (folder / "wide.nii").write_bytes(_header((30_000, 30_000, 30_000)))
    (folder / "hollow.nii").write_bytes(_header((500, 500, 500, 16)))
    (folder / "hollow.nii.gz").write_bytes(gzip.compress(_header((500, 500, 500, 16))))
    (folder / "sparse.nii").write_bytes(_header((180, 180, 180, 100)))
    os.truncate(folder / "sparse.nii", 352 + 180**3 * 100)  # zeros that take no room on the disk
    with (folder / "hollow.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (16, 10**9)})
    _write_tables(folder)


def _write_tables(folder):
    for name in ("wide", "hollow"):
        rows = f"{name}.nii\ts1\t70\nmask.nii\ts1\t72\n"
        (folder / f"{name}.tsv").write_text("image\tsubject\tage\ttags\n" + rows)
    (folder / "sparse.tsv").write_text("image\n" + "sparse-0.nii\n" * 100)
    (folder / "sparse-0.nii").write_bytes(_header((180, 180, 180)))
    os.truncate(folder / "sparse-0.nii", 352 + 180**3)
    (folder / "long.tsv").write_text("image\n" + "a\n" * 10**7)
    (folder / "ragged.tsv").write_text("image" + "\tx" * 10**4 + "\na" * 10**5)
    with zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/worksheets/sheet1.xml", bytes(101 * 2**20))
    rng = np.random.default_rng(0)
    for name, shape in (("many", (100, 3)), ("trials", (12_000, 300))):
        np.save(folder / f"{name}.npy", rng.standard_normal(shape, np.float32))
        rows = (f"{label}\t{at % 5}\n" for at, label in enumerate(rng.choice(list("abc"), shape[0])))
        (folder / f"{name}.tsv").write_text("label\trun\n" + "".join(rows))


def _header(shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_data_dtype(np.uint8)
    header.set_sform(np.diag([-1.0, 1, 1, 1]))
    header.set_data_offset(352)
    return header.binaryblock + bytes(4)


def outcomes(folder):
    """For each line: its status, CPU seconds and message."""
    write_inputs(folder)
    output = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("capped.py")],
        input="\n".join(REFUSALS),
        cwd=folder,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return dict(zip(REFUSALS, map(json.loads, output.stdout.splitlines()), strict=False))
