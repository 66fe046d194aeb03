"""Real tables, saved again as a spreadsheet would. Each is read as far as its command goes before it opens images."""

from pathlib import Path

import numpy as np
import pytest

from nisure.anomaly.change.pairing import find_pairs
from nisure.anomaly.covariates import Coding
from nisure.decoding.options import DataOptions
from nisure.decoding.timeline import read_timeline
from nisure.decoding.trials import read_schedule
from nisure.inputs.confounds import read_confounds
from nisure.inputs.tables import as_number, read_table
from nisure.inputs.tags import table_tags
from tests.robustness.forms import FORMS, as_text
from validation.datasets import DATA


def labels(path):
    timeline = read_timeline(np.ones(len(read_table(path))), path, DataOptions(), [])[1]
    return folded(timeline.labels), timeline.runs.codes, timeline.times, timeline.blocks


def events(column, classes=None):
    def read(path):
        n_volumes = int(max(map(as_number, read_table(path).text("onset"))) / 2) + 10
        options = DataOptions(
            events=[path] * 2, runs=np.repeat([1, 2], n_volumes), t_r=2, condition_column=column, classes=classes
        )
        schedule = read_schedule(*read_timeline(np.ones(2 * n_volumes), None, options, []), options, [])
        return [name.casefold() for name in schedule.conditions], schedule.unit, vars(schedule.units[0])

    return read


def confounds(path):
    n_rows = len(read_table(path))
    return read_confounds([path], ["run"], [n_rows], [])[0].values.astype(np.float32)


def maps(path):
    table = read_table(path)
    roles = [folded(table.categories(role)) for role in ("subject", "condition") if table.has(role)]
    return [image.relative_to(path.parent) for image in table.images()], roles, table.has("tags") and table_tags(table)


def covariates(path):
    table = read_table(path)
    design = Coding.of(table, ["age", "sex"], np.arange(len(table)), log_interval=True).design(table)
    return design, table.has("image") and maps(path)


def scans(path):
    pairs = find_pairs(read_table(path), 0, [])[0]
    return [(pair.subject.casefold(), pair.rows, pair.age, pair.interval, pair.obstacle) for pair in pairs]


def folded(categories):
    return [name.casefold() for name in categories.names], categories.codes


READERS = {
    "haxby_sub1/labels.txt": labels,
    "haxby_sub1/vt/samples.tsv": labels,
    "haxby_sub1/runs/*run-01_events.tsv": events(None),
    "fingers_7t/sub-0[12]_samples.tsv": labels,
    "woo2014_pain_rejection/maps.tsv": maps,
    "wager2008_emotionreg/participants.tsv": maps,
    "ptbp_repeat_t1/scans.tsv": maps,
    "ixi_t1/participants.tsv": covariates,
    "ms_longitudinal_t1/sessions.tsv": scans,
    "companions/bids/ds[01][0][258]/participants.tsv": covariates,
    "companions/bids/ds10?/sub-*/func/*run-01_events.tsv": events(None),
    "companions/bids/ds002/sub-*/func/*events.tsv": events("Correct", ["0", "1"]),
    "companions/bids/ds005/sub-*/func/*events.tsv": events("respcat"),
    "companions/bids/ds000117/sub-*/*/func/*events.tsv": events("stim_type"),
    "companions/fmriprep/*.tsv": confounds,
}


@pytest.mark.parametrize(
    "pattern", [pytest.param(pattern, marks=pytest.mark.data(Path(pattern).parts[0])) for pattern in READERS]
)
def test_a_real_table_reads_the_same_however_it_was_saved(tmp_path, pattern):
    paths, read = sorted(DATA.glob(pattern)), READERS[pattern]
    assert paths
    for path in paths:
        frame = as_text(path)
        if read is confounds:  # there are more columns than volumes, so users choose some
            frame = frame.filter(regex="^(trans|rot)_.(_derivative1)?$|framewise")
            path = FORMS["crlf"](frame, tmp_path / "chosen")
        for name, save in FORMS.items():
            np.testing.assert_equal(read(save(frame, tmp_path / "table")), read(path), f"{path.name}, {name}")
