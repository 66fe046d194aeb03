"""`nisure generator`."""

import inspect
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Group, Parameter

from nisure.cli.options import READING, RUNNING, Reading, Running, Words
from nisure.runtime.errors import InputError, check_choice

if TYPE_CHECKING:
    from nisure.inputs.tables import Table
    from nisure.power.generators.base import Generator

generator = App(name="generator", sort_key=4.5, help="Fit, sample and check a generative model of tagged maps.")


@Parameter(name="*", group=Group("The model", sort_key=0.5))
@dataclass(frozen=True, kw_only=True)
class Model:
    model: str | None = None
    "icwgan (the paper's 3-D GAN, and the default), mlp (its GAN for vectors) or gaussian (the baseline)."
    preset: str | None = None
    "default, which trains on a laptop, or paper."
    steps: int | None = None
    "Training steps, in place of the preset's."
    batch_size: int | None = None
    "Maps in each step."
    width: int | None = None
    "Channels in icwgan's finest hidden layer, or mlp's hidden units."
    learning_rate: float | None = None
    "The generator network's learning rate."
    resolution: int | None = None
    "For icwgan: the most voxels along an axis of its grid. By default, 24."
    n_components: int | None = None
    "For mlp: the most principal components. By default, 64."
    recentre: Annotated[bool | None, Parameter(negative="--no-recentre")] = None
    "Move a GAN's mean to the training maps'. On, except in the paper's preset."
    device: str | None = None
    "auto, cpu or cuda."

    def made(self) -> "Generator":
        from nisure.power.generators import GENERATORS

        given = {name: value for name, value in asdict(self).items() if value is not None}
        kind = GENERATORS[check_choice("The model", given.pop("model", "icwgan"), GENERATORS)]
        for name in given.keys() - inspect.signature(kind).parameters.keys():
            raise InputError(f"The {kind.name} model has no --{name.replace('_', '-')}. Leave it out.")
        return kind(**given)


MODEL = Model()


@generator.command(sort_key=0)
def fit(
    table: Path,
    /,
    *,
    mask: Path | None = None,
    keep_maps: Annotated[bool, Parameter(negative="--no-keep-maps")] = True,
    model: Model = MODEL,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Learn a generator from tagged maps. If it is stopped, the same command resumes.

    Parameters
    ----------
    table
        A row for each map: image, tags (or condition) and subject. Or a NeuroVault collection's folder.
    mask
        The voxels to model.
    keep_maps
        Store the maps, without IDs, with the generator; a power analysis needs them. Turn it off to share a GAN.
    """
    unfitted = model.made()

    def analysis(maps: "Table", *, checkpoint: Path, **options: Any) -> Any:
        return unfitted.fit(maps, mask=mask, keep_maps=keep_maps, checkpoint=checkpoint, **options).record

    return running.run("generator", analysis, reading.maps(table))


@generator.command(sort_key=1)
def sample(
    folder: Path,
    /,
    *,
    tags: Words = None,
    n: Annotated[int, Parameter(name=["--n", "-n"])] = 20,
    device: str = "auto",
    running: Running = RUNNING,
) -> str:
    """Draw synthetic maps for a combination of tags, seen or not.

    Parameters
    ----------
    folder
        What `nisure generator fit` wrote.
    tags
        The tags that each map has.
    n
        The number of maps.
    device
        auto, cpu or cuda.
    """
    from nisure.power.generators.samples import draw_samples

    return running.run("generator-samples", draw_samples, _loaded(folder, device), n, tags or ())


@generator.command(sort_key=2)
def check(
    source: Path,
    table: Path | None = None,
    /,
    *,
    mask: Path | None = None,
    held_out: Annotated[float, Parameter(show_default=False)] = 1 / 3,
    n_combinations: int = 4,
    model: Model = MODEL,
    reading: Reading = READING,
    running: Running = RUNNING,
) -> str:
    """Score a generator on held-out subjects and tag combinations, beside the Gaussian baseline.

    It trains the model twice, and once more for each combination that it leaves out.

    Parameters
    ----------
    source
        A saved generator, whose options and maps are used. Or a table or collection, with --model and its options.
    table
        Maps in place of a saved generator's own.
    mask
        The voxels to model.
    held_out
        The share of the subjects to hold out. By default, a third.
    n_combinations
        The most tag combinations to leave out.
    """
    from nisure.power.generators.check.api import check_generator
    from nisure.runtime.folders import RECORD

    if table is None and not (source.expanduser() / RECORD).is_file():
        checked, table = model.made(), source
    elif replace(model, device=None) != MODEL:
        raise InputError("A saved generator is checked with its own options. To try others, give a table in its place.")
    elif table is None and reading != READING:
        raise InputError("--where and --column apply to a table. Give one after the generator.")
    else:
        checked = _loaded(source, model.device or "auto")
    maps = None if table is None else reading.maps(table)
    options = {"mask": mask, "held_out": held_out, "n_combinations": n_combinations}
    return running.run("generator-check", check_generator, checked, maps, **options)


def _loaded(folder: Path, device: str) -> "Generator":
    from nisure.power.generators import as_generator

    loaded = as_generator(folder)
    loaded.device = check_choice("device", device, ("auto", "cpu", "cuda"))
    return loaded
