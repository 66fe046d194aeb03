import nibabel
import numpy as np
import pandas as pd
import pytest

import nisure
from tests.power.generators.study import write_study

AFFINE = np.diag([-3.0, 3, 3, 1])
SMALL = ("--steps", 4, "--width", 2, "--jobs", 1)


@pytest.fixture
def table(tmp_path):
    return write_study(tmp_path, AFFINE, n_subjects=9, shape=(6, 5, 4))


def test_fit_then_sample_an_unseen_combination(table, command, tmp_path):
    record = command("generator", "fit", table, "--where", "tags!=auditory,faces", *SMALL, out="gan")
    assert (record["model"], record["n_subjects"]) == ("icwgan", 9)
    assert not (tmp_path / "gan.unfinished").exists()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "gan").iterdir())
    assert b"patient" not in stored
    assert str(tmp_path).encode() not in stored
    record = command("generator", "sample", tmp_path / "gan", "--tags", "faces", "Auditory", "-n", 3, "--seed", 5)
    assert "extrapolation" in record["verdict"]
    written, expected = nibabel.load(tmp_path / "out/samples.nii.gz"), nisure.load(tmp_path / "gan")
    np.testing.assert_array_equal(written.affine, AFFINE)
    np.testing.assert_array_equal(written.get_fdata(), expected.sample(3, "auditory,faces", rng=5).get_fdata())


def test_a_saved_generator_and_its_table_get_the_same_check(table, command, tmp_path):
    command("generator", "fit", table, "--model", "mlp", *SMALL, out="gan")
    saved = command("generator", "check", tmp_path / "gan", "--n-combinations", 1, "--jobs", 1)
    scores = pd.read_csv(tmp_path / "out/scores.tsv", sep="\t")
    assert scores.model.tolist() == ["mlp", "not recentred", "gaussian"]
    assert "Unseen tag combinations" in (tmp_path / "out/report.html").read_text()
    direct = nisure.check_generator(nisure.MLPGAN(steps=4, width=2), table, n_combinations=1, rng=0)
    assert (saved["verdict"], saved["variance_ratio"]) == (direct.verdict, direct.variance_ratio)


def test_vectors_are_sampled_to_an_array_file(command, tmp_path, rng):
    nisure.GaussianGenerator().fit(rng.normal(size=(9, 4))).save(tmp_path / "vectors")
    command("generator", "sample", tmp_path / "vectors")
    assert np.load(tmp_path / "out/samples.npy").shape == (20, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "TABLE", "--model", "gaussian", "--steps", 5), "has no --steps"),
        (("fit", "TABLE", "--model", "gaussian", "--no-keep-maps"), "has to keep them"),
        (("check", "TABLE", "--held-out", 3), "held_out is 3"),
        (("check", "FOLDER", "TABLE", "--steps", 5), "its own options"),
        (("sample", "TABLE", "--tags", "faces"), "saved generator's folder"),
    ],
)
def test_bad_input_exits_with_one_message(arguments, message, table, command, capsys):
    with pytest.raises(SystemExit, match="2"):
        command("generator", *({"TABLE": table, "FOLDER": table.parent}.get(each, each) for each in arguments))
    assert message in capsys.readouterr().err
