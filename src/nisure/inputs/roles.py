"""What a column is for, by the names that it usually goes by."""

import re
import unicodedata

# The first name that a table has wins.
SYNONYMS = {
    "image": "image images img path file filename filepath imagepath imagefile map maps nifti",
    "subject": (
        "subject participantid subjectid participant subjects subjid subid subj sub ptid patient patientid person id"
    ),
    "condition": "condition conditions cond contrast trialtype",
    "tags": "tags tag",
    "group": "group diagnosis dx groups researchgroup",
    "label": "label labels target targets class condition conditions trialtype category group diagnosis dx",
    "run": "run runs chunks chunk runid runnumber",
    "block": "block blocks blockid",
    "volume": "volume volumes vol",
    "site": "site sites siteid scanner centre center",
    "session": "session sessionid ses sessions",
    "date": "date examdate scandate acqdate acqtime acquisitiondate studydate",
    "onset": "onset onsets",
    "duration": "duration durations",
    "trialtype": "trialtype condition label",
    "index": "index value number id",
    "name": "name label region",
}
KNOWN_NAMES = frozenset(name for names in SYNONYMS.values() for name in names.split()) - {"value", "number"} | {"age"}


def header_key(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name_key(name))


def name_key(name: str) -> str:
    """The same for spellings that differ in case, spacing, Unicode form or a closing full stop."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return key.rstrip(".") or key


def subject_key(name: str) -> str:
    """The same for `001`, `sub-001` and `SUB-001`."""
    return name_key(name).removeprefix("sub-")
