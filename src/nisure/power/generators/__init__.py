"""Generative models of tagged maps. Only a network's training or sampling imports torch."""

from pathlib import Path
from typing import Any

from nisure.inputs.files import is_path
from nisure.power.generators.base import Generator
from nisure.power.generators.gaussian import GaussianGenerator
from nisure.power.generators.icwgan import ICWGAN
from nisure.power.generators.mlp import MLPGAN
from nisure.power.generators.result import FittedGenerator
from nisure.runtime.errors import InputError
from nisure.runtime.storage import read_record, restore

GENERATORS: dict[str, type[Generator]] = {each.name: each for each in (GaussianGenerator, MLPGAN, ICWGAN)}


def as_generator(value: Any) -> Generator:
    """A generator as it is, an unfitted one by name, or a saved one from its folder."""
    if isinstance(value, Generator):
        return value
    if isinstance(value, str) and value.strip().lower() in GENERATORS:
        return GENERATORS[value.strip().lower()]()
    if not is_path(value) or not (folder := Path(value).expanduser()).is_dir():
        raise InputError(
            f"The generator is {str(value)!r}. Give a saved generator's folder, or one of: {', '.join(GENERATORS)}."
        )
    record = read_record(folder)
    if record.get("kind") != FittedGenerator.kind:
        raise InputError(
            f"{folder} holds another kind of result ({record.get('kind')}). "
            "Give the folder that `nisure generator fit` wrote."
        )
    return restore(FittedGenerator, record, folder).unpacked()
