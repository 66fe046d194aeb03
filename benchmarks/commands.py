"""Whole commands on all cores: start-up, reading files and writing the report included."""

import os
import subprocess
import sys
import tempfile
import time

from validation.datasets import HAXBY, IXI, WOO
from validation.rates import show

HAXBY_PAIR = [
    "decode",
    HAXBY / "vt/bold_task_volumes.nii.gz",
    "--labels",
    HAXBY / "vt/samples.tsv",
    "--mask",
    HAXBY / "vt/mask_vt.nii.gz",
    "--classes",
    "face",
    "house",
]
COMMANDS = {
    "`--help`": ["--help"],
    "`decode`, Haxby, SVM, first run (compiles)": [*HAXBY_PAIR, "--out", "first"],
    "`decode`, Haxby, SVM": HAXBY_PAIR,
    "`power`, Woo, 118 maps": ["power", WOO / "maps.tsv", "--compare", "heat", "warmth", "--mask", WOO / "mask.nii.gz"],
    "`normative`, 180 IXI slices, CVAE": [
        "normative",
        IXI / "participants.tsv",
        "--covariates",
        "age",
        "--slice",
        "coronal",
        "--where",
        "subject!=IXI175",
    ],
    "`detect`, one IXI slice": ["detect", "nisure-normative", IXI / "participants.tsv", "--where", "subject=IXI175"],
    "`normality`, Haxby, the paper's whole audit": ["normality", *HAXBY_PAIR[1:]],
    "`reproduce power`, GANs included": ["reproduce", "power"],
    "`demo`": ["demo"],
}


def run(name, arguments, folder):
    started, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": folder}
    subprocess.run(
        [sys.executable, "-m", "nisure", *arguments], cwd=folder, env=environment, check=True, capture_output=True
    )
    return {"command": name, "s": f"{time.perf_counter() - started:.1f}"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        show([run(name, arguments, folder) for name, arguments in COMMANDS.items()])
