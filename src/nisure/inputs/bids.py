"""Finding one participant's runs in a BIDS folder and its fMRIPrep derivatives."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nisure.inputs.entities import entities, inherited
from nisure.inputs.files import natural_key
from nisure.inputs.roles import subject_key
from nisure.runtime.errors import InputError
from nisure.runtime.phrases import counted, listed

USUAL_SPACE = "MNI152NLin2009cAsym"
FMRIPREP_FOLDERS = "[fF][mM][rR][iI][pP]rep*"  # often named with a version
RUN_ENTITIES = {"sub", "ses", "run", "dir"}  # the others tell apart versions of one run


@dataclass(frozen=True)
class BidsRuns:
    """One participant's files. Give it to `decode` as the data."""

    participant: str
    bold: tuple[Path, ...]
    events: tuple[Path, ...]
    masks: tuple[Path, ...]
    is_preprocessed: bool
    notes: tuple[str, ...]


def participants(root: Path) -> list[str]:
    found = sorted((path.name.removeprefix("sub-") for path in root.glob("sub-*") if path.is_dir()), key=natural_key)
    if not found:
        raise InputError(f"{root} has no sub-* folders, so it is not a BIDS data set. Give its top folder.")
    return found


def read_bids(
    root: str | os.PathLike[str],
    *,
    participant: str | None = None,
    task: str | None = None,
    derivatives: str | os.PathLike[str] | None = None,
    space: str | None = None,
    session: str | None = None,
    filters: Mapping[str, str] | None = None,
) -> BidsRuns:
    """Find one participant's runs, events and brain masks. Choices with one option can be left out.

    Parameters
    ----------
    root : path
        The raw data set, which holds the events.
    participant, task, session : str, optional
        Without `session`, the runs of all sessions are used.
    derivatives : path, optional
        fMRIPrep's output. By default ``derivatives/fmriprep*`` or ``derivatives`` in `root`; failing those,
        the raw images are used.
    space : str, optional
        MNI152NLin2009cAsym if there are several. ``"func"`` means images with no space in their name.
    filters : dict, optional
        Other entities, such as ``{"res": "2"}``.
    """
    root = Path(root).expanduser()
    participant = _one_participant(root, participant)
    folder = _derivatives(root, derivatives, participant)
    pattern = "*_desc-preproc_bold.nii*" if folder else "*_bold.nii*"
    top = (folder or root) / f"sub-{participant}"
    files = sorted(
        (path for level in ("func", "ses-*/func") for path in top.glob(f"{level}/sub-{pattern}")), key=natural_key
    )
    if not files:
        raise InputError(f"{top} holds no func/{pattern}. Check the folders.")

    notes = [] if folder else ["Found no fMRIPrep derivatives, so the raw images were used. They may need realigning."]
    wanted = {"task": task, "ses": session, "space": space, **(filters or {})}
    for key, value in wanted.items():
        files = files if value is None else _having(files, key, str(value))
    if {USUAL_SPACE} < {_entity(path, "space") for path in files}:
        files = _having(files, "space", USUAL_SPACE)
        notes.append(f"Of the spaces on offer, {USUAL_SPACE} was used.")
    _refuse_mixtures(files)
    notes.append(f"Found {counted(len(files), 'run')}: {listed((path.name for path in files), 2)}.")

    events = tuple(_events(root / path.relative_to(folder or root)) for path in files)
    masks = tuple(path.with_name(path.name.replace("desc-preproc_bold", "desc-brain_mask")) for path in files if folder)
    return BidsRuns(participant, tuple(files), events, masks, folder is not None, tuple(notes))


def _one_participant(root: Path, wanted: str | None) -> str:
    found = participants(root)
    matches = [name for name in found if wanted is None or subject_key(name) == subject_key(str(wanted))]
    if len(matches) != 1:
        problem = "Choose one participant" if wanted is None else f"There is no participant {wanted!r}"
        raise InputError(f"{problem}; {root.name} has: {listed(found)}.")
    return matches[0]


def _derivatives(root: Path, given: str | os.PathLike[str] | None, participant: str) -> Path | None:
    bases = [root / "derivatives"] if given is None else [Path(given).expanduser(), root / given]
    for base in bases:
        versions = sorted(base.glob(FMRIPREP_FOLDERS))
        for level in (versions, [folder / "fmriprep" for folder in versions], [base]):
            found = [folder for folder in level if (folder / f"sub-{participant}").is_dir()]
            if len(found) > 1:
                raise InputError(f"{base} holds {listed(each.name for each in versions)}. Give one as derivatives.")
            if found:
                return found[0]
    if given is not None or any(bases[0].glob(FMRIPREP_FOLDERS)):
        raise InputError(f"{bases[0]} has no folder sub-{participant}. Give fMRIPrep's output folder as derivatives.")
    return None


def _entity(path: Path, key: str) -> str:
    return entities(path).get(key, "func" if key == "space" else "none")


def _having(files: list[Path], key: str, value: str) -> list[Path]:
    value = entities(Path(f"{key}-{value.removeprefix(key + '-')}")).get(key, value)
    kept = [path for path in files if _entity(path, key).casefold() == value.casefold()]
    if not kept:
        raise InputError(
            f"No run has {key}-{value}. Choose from: {listed(sorted({_entity(path, key) for path in files}))}."
        )
    return kept


def _refuse_mixtures(files: list[Path]) -> None:
    for key in sorted({key for path in files for key in entities(path)} - RUN_ENTITIES):
        if len(values := sorted({_entity(path, key) for path in files})) > 1:
            option = f"--{key} NAME" if key in ("task", "space") else f"--filter {key}=VALUE"
            raise InputError(f"The images differ in {key} ({listed(values)}). Choose one with {option}.")


def _events(raw_image: Path) -> Path:
    found = inherited(raw_image, "events.tsv")
    if not found:
        raise InputError(f"There is no events.tsv for {raw_image.name} in or above {raw_image.parent}.")
    return found[-1]
