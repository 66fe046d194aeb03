"""Folders written in format 1 must open in every later release. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

import nisure
from nisure.catalog import KINDS

STORED = Path(__file__).parent / "stored/format-1"


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_folder_of_each_kind_opens_whole(kind, tmp_path):
    stored = json.loads((STORED / kind / "result.json").read_text())
    again = json.loads((nisure.load(STORED / kind).save(tmp_path) / "result.json").read_text())
    for name in stored.keys() - {
        "nisure_version",
        "format_version",
        "verdict",
        "files",
        "arrays_sha256",
        "command",
        "versions",
    }:
        assert again[name] == stored[name]


def test_a_stored_model_still_gives_its_stored_findings():
    model, findings = nisure.load(STORED / "normative-model"), nisure.load(STORED / "findings")
    rng = np.random.default_rng(7)
    maps = rng.normal(size=(2, 8, 8))
    maps[0, 2:5, 2:5] += 6
    again = model.detect(maps, {"age": [40, 60]})
    np.testing.assert_allclose(again.residuals, findings.residuals, atol=1e-4)
    assert again.subjects.pvalue.tolist() == findings.subjects.pvalue.tolist()
