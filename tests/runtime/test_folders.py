import json
from pathlib import Path

import numpy as np
import pytest

import nisure
from nisure import InputError


def plan(seed):
    return nisure.power_analysis(np.random.default_rng(seed).normal(0.6, 1, (30, 2)), test="hotelling", rng=seed)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_result_is_replaced_only_on_request_and_other_files_stay(tmp_path):
    plan(0).save(tmp_path)
    (tmp_path / "mine.txt").write_text("keep")
    with pytest.raises(InputError, match="--overwrite"):
        plan(1).save(tmp_path)
    assert nisure.load(tmp_path).seed == 0
    plan(1).save(tmp_path, overwrite=True)
    assert nisure.load(tmp_path).seed == 1
    assert (tmp_path / "mine.txt").read_text() == "keep"


@pytest.mark.parametrize("name", ["curve.tsv", "result.json"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text('{"files": []}')
    with pytest.raises(InputError, match=name):
        plan(0).save(tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b'{"files": []}'}


def test_a_failed_save_leaves_the_earlier_result_or_nothing(tmp_path, monkeypatch):
    plan(0).save(tmp_path / "old")
    before = contents(tmp_path / "old")

    def full_disk(*args, **kwargs):
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    for name in ("old", "new"):
        with pytest.raises(OSError, match="No space"):
            plan(1).save(tmp_path / name, overwrite=True)
    assert contents(tmp_path / "old") == before
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("moves", range(4))
def test_an_interrupted_replacement_is_finished_on_loading(tmp_path, monkeypatch, moves):
    plan(0).save(tmp_path)
    allowed, replace = iter(range(moves)), Path.replace

    def interrupted(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        plan(1).save(tmp_path, overwrite=True)
    assert nisure.load(tmp_path).curve.equals(plan(1).curve)


def test_overwriting_touches_nothing_outside_the_folder(tmp_path):
    folder = plan(0).save(tmp_path / "result")
    (tmp_path / "thesis.txt").write_text("keep")
    record = json.loads((folder / "result.json").read_text())
    (folder / "result.json").write_text(json.dumps(record | {"files": [*record["files"], "../thesis.txt"]}))
    plan(1).save(folder, overwrite=True)
    assert (tmp_path / "thesis.txt").exists()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("result.json", lambda data: data[:50], "damaged"),
        ("result.json", lambda data: data.replace(b'"format_version": 1', b'"format_version": 99'), "Upgrade"),
        ("result.json", lambda data: data.replace(b'"design"', b'"other"'), "damaged"),
        ("arrays.safetensors", lambda data: data[:-1] + b"x", "damaged"),
    ],
)
def test_damaged_and_newer_results_are_refused(tmp_path, name, damage, message):
    plan(0).save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        nisure.load(tmp_path)
