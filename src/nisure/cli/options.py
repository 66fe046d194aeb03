"""Options that the commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from nisure.runtime.folders import check_destination

if TYPE_CHECKING:
    from nisure.inputs.tables import Table
    from nisure.report.result import Result

# What a command stores, where that has another name.
KINDS = {
    "compare": "comparison",
    "decode": "decoding",
    "normality": "normality-audit",
    "normative": "normative-model",
    "detect": "findings",
}
Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@Parameter(name="*", group=Group("Running", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Running:
    out: Path | None = None
    "The output folder. By default, nisure-COMMAND."
    overwrite: bool = False
    "Replace a result that is already there."
    seed: int = 0
    "The same seed gives the same result."
    jobs: int = -1
    "Workers; -1 uses every core."

    def folder(self, command: str) -> Path:
        """The output folder, checked before any work is done."""
        folder = (self.out or Path(f"nisure-{command}")).expanduser()
        check_destination(folder, KINDS.get(command, command), self.overwrite)
        return folder

    def run(self, command: str, analysis: Callable[..., "Result"], *data: Any, **options: Any) -> str:
        """Run an analysis and save it. Returns what to print."""
        import inspect

        from nisure.runtime.checkpoints import clear_checkpoints

        folder = self.folder(command)
        unfinished = Path(f"{folder.absolute()}.unfinished")
        if "checkpoint" in inspect.signature(analysis).parameters:
            options["checkpoint"] = unfinished
        result = analysis(*data, **options, rng=self.seed, n_jobs=self.jobs, progress=True)
        result.save(folder, overwrite=self.overwrite)
        clear_checkpoints(unfinished)
        return f"{result.summary()}\n\nReport: {folder / result.report_name}"


@Parameter(name="*", group=Group("Tables", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    where: Annotated[Words, Parameter(metavar="COLUMN=VALUE")] = None
    "Keep the rows with COLUMN=VALUE, or with COLUMN!=VALUE. May be repeated."
    column: Annotated[Words, Parameter(metavar="ROLE=NAME")] = None
    "Say which column has a role, as in subject=PTID. May be repeated."

    def table(self, path: Path, expected: list[str] | None = None) -> "Table":
        from nisure.inputs.tables import read_table

        return read_table(path, where=self.where or (), columns=self.column or (), expected=expected or ())

    def maps(self, path: Path) -> "Table":
        """From a table, or from the folder of a NeuroVault collection."""
        from nisure.inputs.neurovault import open_table

        return open_table(path, self.where or (), self.column or ())


RUNNING, READING = Running(), Reading()
