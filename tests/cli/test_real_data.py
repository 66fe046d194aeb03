import pandas as pd
import pytest

from validation.datasets import HAXBY, IXI, WAGER, WOO

# Correct predictions of 216 from converged scikit-learn 1.9, and ridge's exact p-value times 2,048.
HAXBY_COUNTS = {
    "face house": ({"ridge": 213, "gnb": 204, "logistic": 210, "svm": 213}, 1),
    "face scrambledpix": ({"ridge": 197, "gnb": 177, "logistic": 203, "svm": 202}, 1),
    "bottle shoe": ({"ridge": 157, "gnb": 156, "logistic": 164, "svm": 160}, 1),
    "bottle scissors": ({"ridge": 137, "gnb": 128, "logistic": 141, "svm": 135}, 98),
    "chair scissors": ({"ridge": 171, "gnb": 148, "logistic": 172, "svm": 172}, 2),
}
SLICE = (HAXBY / "slice/bold.nii.gz", "--labels", HAXBY / "labels.txt", "--mask", HAXBY / "slice/mask.nii.gz")


@pytest.mark.data("haxby_sub1")
@pytest.mark.parametrize("pair", HAXBY_COUNTS)
def test_haxby_counts_and_exact_pvalues(command, pair):
    counts, rank = HAXBY_COUNTS[pair]
    for classifier, count in counts.items():
        record = command("decode", *SLICE, "--classes", *pair.split(), "--classifier", classifier)
        assert 216 * record["accuracy"] == pytest.approx(
            count, abs=1.001 if classifier in ("svm", "logistic") else 1e-9
        )
        assert (record["exact"], record["n_permutations"]) == (True, 2048)
        if classifier == "ridge":
            assert record["pvalue"] == rank / 2048


@pytest.mark.data("haxby_sub1")
def test_where_leaves_out_a_run_without_shifting_labels(command):
    record = command("decode", *SLICE, "--classes", "face", "house", "--where", "chunks!=0", "--classifier", "ridge")
    assert (record["n_samples"], record["n_permutations"]) == (198, 1024)
    assert record["accuracy"] > 0.9


@pytest.mark.data("woo2014_pain_rejection")
@pytest.mark.parametrize(("pair", "lowest", "highest"), [("heat warmth", 24, 32), ("rejection friend", 85, 130)])
def test_woo_sample_sizes(command, pair, lowest, highest):
    record = command("power", WOO / "maps.tsv", "--compare", *pair.split(), "--mask", WOO / "mask.nii.gz")
    assert (record["design"], record["pilot_sizes"]) == ("paired", [59])
    assert lowest <= record["sample_size"] == record["total_subjects"] <= highest


@pytest.mark.data("wager2008_emotionreg")
def test_wager_sample_size(command):
    assert 28 <= command("power", WAGER / "participants.tsv", "--mask", WAGER / "mask.nii.gz")["sample_size"] <= 38


@pytest.mark.data("ixi_t1")
def test_the_ixi_outlier_is_flagged_beside_the_ventricles(command, tmp_path):
    table = IXI / "participants.tsv"
    command("normative", table, "--covariates", "age", "--slice", "coronal", "--where", "subject!=IXI175", out="model")
    record = command("detect", tmp_path / "model", table)
    assert (record["n_tested"], record["n_flagged"]) == (1, 1)
    assert pd.read_csv(tmp_path / "out/subjects.tsv", sep="\t").query("flagged").subject.tolist() == ["sub-IXI175"]
    top = pd.read_csv(tmp_path / "out/regions.tsv", sep="\t").iloc[0]
    assert top["sign"] == -1
    assert abs(top.peak_x) < 35
    assert 5 < top.peak_z < 45
