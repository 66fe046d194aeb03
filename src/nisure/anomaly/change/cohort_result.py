"""A cohort's change maps. The maps themselves are files, however many there are."""

import copy
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from nisure.anomaly.change.checks import CAUTION, CHECKS, OUTCOMES
from nisure.anomaly.change.pictures import CAPTION, TITLES, draw_rates
from nisure.anomaly.change.result import REFERENCES, methods_text
from nisure.report.page import Block, Chart, Code, Columns, Link, Panels, Tabular, Text
from nisure.report.result import Result
from nisure.runtime.phrases import counted, listed, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAPS, PICTURES = "maps", "pictures"
MOST_SHOWN = 24  # pictures within the report; the others are links
MOST_REASONS = 8  # in the terminal
NEXT_STEP = "nisure normative maps.tsv --covariates age interval"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ChangeMaps(Result):
    """Each person's map of yearly change, in percent a year: 100 x the log volume ratio / the interval.

    Attributes
    ----------
    table : DataFrame
        A row for each map: subject, image, age at the first scan, interval in years, and the input's other columns.
    pairs : DataFrame
        A row for each person: whether the pair was used, the checks' outcome with its reason, and their figures.
    """

    kind = "change"
    title = "Change maps"
    references = REFERENCES
    folder: ClassVar[Path | None] = None  # where the files are: no part of the stored record

    n_people: int
    n_maps: int
    placement: str  # as a ChangeMap's, or "either" for a mix of "fit" and "header"
    listing: pd.DataFrame  # `table`, with paths from the folder
    pairs: pd.DataFrame
    shown: tuple[int, ...]  # the rows of `pairs` that `pictures` show
    pictures: np.ndarray

    def located(self, folder: Path) -> "ChangeMaps":
        """This result, with its maps and pictures in `folder`."""
        result = copy.copy(self)
        object.__setattr__(result, "folder", folder.absolute())
        return result

    @property
    def table(self) -> pd.DataFrame:
        return self.listing.assign(image=[str(Path(self.folder or "", name)) for name in self.listing["image"]])

    @property
    def verdict(self) -> str:
        n_out = self.n_people - self.n_maps
        left_out = (
            f"{counted(n_out, 'was', 'were')} left out, for the reasons below." if n_out else "Nobody was left out."
        )
        return f"Made change maps for {self.n_maps:,} of {counted(self.n_people, 'person', 'people')}. {left_out}"

    @property
    def methods(self) -> str:
        shortest = self.settings["min_interval"]
        failed = "" if self.settings["keep_failed"] else ", changed scanner or contrast, or gave a folded flow"
        return (
            "Each person's first and last scans formed a "
            f"pair{f', if at least {shortest:g} y apart' * bool(shortest)}. "
            f"{methods_text(self.settings, self.placement)} Maps were "
            f"divided by the interval, to give percent a year. Pairs that did not align{failed} were left out; "
            f"{self.n_maps:,} of {self.n_people:,} people remained."
        )

    def summary(self) -> str:
        people = self.pairs[~self.pairs["used"]].groupby("reason", sort=False)["subject"]
        lines = [printable(f"  - {listed(names, 4)}: {reason}") for reason, names in people]
        lines[MOST_REASONS:] = ["  - and others: see the report, or pairs.tsv."] * (len(lines) > MOST_REASONS)
        return "\n".join([super().summary(), *(["", "Left out:", *lines] if lines else [])])

    def write_files(self, stage: Path) -> None:
        for name in (MAPS, PICTURES):
            if self.folder and (self.folder / name).is_dir():
                shutil.copytree(self.folder / name, stage / name, copy_function=shutil.copyfile, dirs_exist_ok=True)
        super().write_files(stage)

    def _facts(self) -> Mapping[str, str]:
        used = self.pairs[self.pairs["used"]]
        columns = {
            "Age at the first scan": ("age", ".3g", ""),
            "Interval": ("interval", ".2f", " years"),
            "Ventricles": ("ventricle_rate", "+.1f", "% a year"),
            "Brain mask": ("brain_rate", "+.2f", "% a year"),
        }
        facts = {
            title: f"median {values.median():{form}}{unit}, from {values.min():{form}} to {values.max():{form}}"
            for title, (name, form, unit) in columns.items()
            if len(values := used[name].dropna())
        }
        doubtful = used["subject"][used["outcome"].map(OUTCOMES.index) >= OUTCOMES.index(CAUTION)]
        ageless = used["subject"][used["age"].isna()]
        lists = {"Used, but look at": doubtful, "No age for": ageless}
        return facts | {title: listed(names) for title, names in lists.items() if len(names)}

    def _draw(self, figure: "Figure") -> None:
        draw_rates(figure, self.pairs[self.pairs["used"]])

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        out = self.pairs[~self.pairs["used"]]
        rules = {
            "column": list(CHECKS),
            "check": [each.title for each in CHECKS.values()],
            "limits": [each.rule for each in CHECKS.values()],
        }
        order = f"The worst pairs come first. Any past the first {MOST_SHOWN} are linked from the table of checks."
        step = (
            "maps.tsv lists the maps. Fit a model to the healthy people's rows (--where picks them), and test "
            "others with it:"
        )
        command = NEXT_STEP + " --roi ventricles" * (self.placement not in ("mask", "own"))
        sections: dict[str, Sequence[Block]] = {
            "Left out": [Tabular(out[["subject", "reason"]])] * bool(len(out)),
            "Yearly change": [Chart(self._draw, "The mean of each map."), Text(step), Code(command)]
            * bool(self.n_maps),
            "Pictures": [Text(f"{CAPTION} {order}"), *map(self._panels, self.shown, self.pictures)],
            "Checks": [Tabular(self._check_columns()), Text("What each figure is, and its limits:"), Tabular(rules)],
        }
        return {heading: blocks for heading, blocks in sections.items() if blocks}

    def _panels(self, row: int, picture: np.ndarray) -> Panels:
        pair = self.pairs.iloc[row]
        return Panels(f"{pair['subject']}: {pair['outcome']}", picture, TITLES, pair["reason"])

    def _check_columns(self) -> Columns:
        pairs = self.pairs[self.pairs["file"] != ""]
        measured = [name for name in CHECKS if pairs[name].notna().any()]
        subjects = [
            subject if row in self.shown else Link(subject, f"{PICTURES}/{name}.png")
            for row, subject, name in pairs[["subject", "file"]].itertuples()
        ]
        return {"subject": subjects, **{name.replace("_", " "): pairs[name] for name in ("outcome", *measured)}}

    def _tables(self) -> Mapping[str, Columns]:
        return {"maps": self.listing, "pairs": self.pairs.drop(columns="file")}
