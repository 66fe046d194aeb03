"""`nisure reproduce`."""

from pathlib import Path

from cyclopts import App

from nisure.cli import anomaly
from nisure.cli.options import RUNNING, Running

reproduce = App(
    name="reproduce", sort_key=100, help="Run a paper's experiment, and set its figures beside the published ones."
)


@reproduce.command
def normality(*, data: Path | None = None, full: bool = False, running: Running = RUNNING) -> str:
    """Al-Rawi et al. (2017): are permutation distributions of fMRI classification normal?

    Parameters
    ----------
    data
        A folder with the Haxby data, as nilearn stores it (subj1, subj2, ...). By default it is downloaded.
    full
        Use the paper's sizes: 1,000 distributions from a pool of 10,000.
    """
    from nisure.studies.normality_paper.experiment import reproduce_normality

    return running.run("normality-reproduction", reproduce_normality, data, full=full)


reproduce.command(anomaly.reproduce_selective, name="selective")
