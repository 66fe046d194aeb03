"""`nisure power`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nisure.cli.options import READING, RUNNING, Reading, Running, Words


def power(
    table: Path,
    /,
    *,
    compare: Words = None,
    mask: Path | None = None,
    test: str = "max-t",
    n_components: int | None = None,
    sizes: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    alpha: float = 0.05,
    power: float = 0.8,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """How many subjects do I need? A sample size from pilot maps.

    Parameters
    ----------
    table
        A row for each map: image, and as needed subject and condition.
    compare
        Two conditions, paired if the same subjects have both. With one condition, maps are tested against zero.
    mask
        The voxels that the study will analyse.
    test
        max-t, hotelling or mmd.
    n_components
        Test this many principal components in place of the voxels.
    sizes
        The group sizes to tabulate. By default, every size up to 500.
    alpha
        The study's significance level.
    power
        The power that the study should have.
    """
    from nisure.power.api import power_analysis

    return running.run(
        "power",
        power_analysis,
        reading.table(table),
        compare=compare,
        mask=mask,
        test=test,
        n_components=n_components,
        sizes=sizes,
        alpha=alpha,
        power=power,
    )
