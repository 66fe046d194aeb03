import pandas as pd
import pytest
from sklearn.svm import LinearSVC

import nisure
from validation.datasets import DATA, FINGERS, HAXBY, IXI, WAGER, WOO, haxby_slice

# Correct predictions of 216 from converged scikit-learn 1.9; then ridge's exact p-value times 2,048.
CLASSIFIERS = ("ridge", "gnb", "lda", "logistic", "svm", "smlr", "network", "linearsvc")
HAXBY_COUNTS = {
    "face house": ([213, 204, 215, 210, 213, 212, 204, 209], 1),
    "face scrambledpix": ([197, 177, 204, 203, 202, 193, 194, 201], 1),
    "bottle shoe": ([157, 156, 165, 164, 160, 174, 159, 161], 1),
    "bottle scissors": ([137, 128, 138, 141, 135, 143, 143, 137], 98),
    "chair scissors": ([171, 148, 173, 172, 172, 184, 175, 169], 2),
}
SLICE = (HAXBY / "slice/bold.nii.gz", "--labels", HAXBY / "labels.txt", "--mask", HAXBY / "slice/mask.nii.gz")


@pytest.mark.data("haxby_sub1")
@pytest.mark.parametrize("pair", HAXBY_COUNTS)
def test_haxby_counts_and_exact_pvalues(command, pair):
    counts, rank = HAXBY_COUNTS[pair]
    counts = dict(zip(CLASSIFIERS, counts, strict=True))
    record = command("decode", *SLICE, "--classes", *pair.split(), "--classifier", "ridge")
    assert (record["n_correct"], record["pvalue"], record["exact"]) == (counts["ridge"], rank / 2048, True)

    record = command(
        "decode", *SLICE, "--classes", *pair.split(), "--classifier", *CLASSIFIERS[:-1], "--n-permutations", 1
    )
    refitted = nisure.decode(
        *haxby_slice(),
        classes=pair.split(),
        classifier=LinearSVC(dual=True, tol=1e-8, max_iter=100_000),
        n_permutations=1,
    )
    for name, accuracy in (record["classifier_accuracies"] | {"linearsvc": refitted.accuracy}).items():
        assert round(216 * accuracy) == pytest.approx(counts[name], abs=name in ("svm", "logistic", "smlr"))


@pytest.mark.data("haxby_sub1")
def test_labels_events_and_fsl_onsets_agree_at_lag_0(command):
    runs = (
        *sorted(HAXBY.glob("runs/*acq-slice*")),
        "--mask",
        HAXBY / "slice/mask.nii.gz",
        "--classifier",
        "ridge",
        "--classes",
        "bottle",
        "scissors",
    )
    events = sorted(HAXBY.glob("runs/*events.tsv"), reverse=True)
    for timing in (
        ["--labels", HAXBY / "labels.txt"],
        ["--lag", 0, "--events", *events],
        ["--lag", 0, "--events", *HAXBY.glob("fsl_onsets/*")],
    ):
        record = command("decode", *runs, *timing)
        assert (record["n_correct"], record["pvalue"]) == (137, 98 / 2048)
    shifted, lagged = (
        command("decode", *runs, *timing)
        for timing in (["--labels", HAXBY / "labels.txt", "--shift", 2], ["--events", *events])
    )
    assert shifted["n_correct"] == lagged["n_correct"] != 137


@pytest.mark.data("haxby_sub1")
@pytest.mark.data("companions")
def test_one_row_for_each_stimulus_gives_eight_blocks_a_run(command):
    events = sorted(DATA.glob("companions/bids/ds105/sub-1/func/*events.tsv"))
    record = command(
        "decode",
        *sorted(HAXBY.glob("runs/*acq-slice*")),
        "--events",
        *events,
        "--classifier",
        "ridge",
        "--n-permutations",
        99,
    )
    assert (record["unit"], len(record["classes"]), record["pvalue"]) == ("block", 8, 0.01)
    assert any("joined into 96 blocks" in note for note in record["notes"])


@pytest.mark.data("fingers_7t")
def test_five_fingers_from_one_estimate_in_each_run(command):
    record = command(
        "decode", FINGERS / "sub-02_betas.npy", "--labels", FINGERS / "sub-02_samples.tsv", "--n-permutations", 99
    )
    assert (record["unit"], len(record["classes"]), record["pvalue"]) == ("sample", 5, 0.01)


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
