"""What other programs' names for segments mean. Only a name that is plainly a tumour's counts as one."""

import re
from collections.abc import Sequence

from ..core.meanings import Meaning
from ..core.segmentation import names_a_cavity

NUMBERED_NAME = re.compile(r"(?:Segment|Label)?[_ ]?([1-4]|255)")
"""As Slicer names the labels of a file."""

# The first that fits a name decides. The abbreviations are those of BraTS.
_TISSUES = {
    r"not tumou?r": Meaning.HEALTHY,
    r"whole|\bwt\b": Meaning.WHOLE,
    r"\b(flair|t2w?)\b.*(abnormal|hyperintens|lesion|signal)|\bsnfh\b": Meaning.EDEMA,
    r"necro|\bncr\b": Meaning.NECROSIS,
    r"(non ?|un)(contrast )?enhanc|\bnetc?\b": Meaning.NECROSIS,
    r"edema|\bed\b": Meaning.EDEMA,
    r"enhanc|\bet\b": Meaning.ENHANCING,
    r"core|\btc\b": Meaning.CORE,
}
_TISSUE_WORD = r"whole|wt|snfh|necro\w*|ncr|(non|un)?enhanc\w*|netc?|o?edema\w*|ed|et|core|tc"
_TUMOUR_WORD = r"tumou?rs?|lesions?|mass|neoplasm|gbm|[lh]gg|gtvp?|\w*(glioma|blastoma|cytoma)|meningioma|metastas[ie]s"
_SIDE_WORD = (
    r"this|is|not|non|or|and|the|of|\d|gd|contrast|flair|t2w?|abnormal\w*|hyperintens\w*|signal|surrounding|primary|gross"
    r"|peritumou?ral|peri|tumou?ral|vasogenic|inva\w+|infiltrat\w+|tissue|region|area|volume|mask|seg|segmentation|label"
    r"|brain|left|right|l|r|residual|recurrent|ring|rim"
)
_PLAIN_WORD = re.compile(f"{_TISSUE_WORD}|{_TUMOUR_WORD}|{_SIDE_WORD}")
_SOME_TUMOUR = re.compile(rf"\b(?:{_TUMOUR_WORD}|necro\w*|(non|un)?enhanc\w*|o?edema\w*)\b")
# Radiotherapy derives these from the tumour: margins, rings, and organs less the tumour.
_DERIVED = re.compile(
    r"\b[cip]tv|margin|\bbed\b|cavity|\bring\b(?!.enhanc)|\bprv\b|\bopt(?!ic)|\d ?[cm]m\b|\+ ?\d"
    r"|brain\w*\W*(minus|sub|less)?\W*gtv|\b(not?|non|minus|without)\W*(gtv|tumou?r|lesion)"
)
_TISSUE_IN_DERIVED = re.compile(r"(?<!non )\b(enhanc|o?edema|necro)")
_ANATOMY = re.compile(
    r"brain|stem|chiasm|ventric|lens|eye|globe|optic|nerve|hippocamp|cochlea|pituitar|lacrimal|cord|matter|csf|skull|skin"
    r"|body|external|background"
)
_OUTER, _INNER = {Meaning.WHOLE, Meaning.EDEMA}, {Meaning.NECROSIS, Meaning.ENHANCING}


def meaning_of(name: str) -> Meaning | None:
    """Give what one name says by itself. None if it speaks of a tumour, but not plainly of which part."""
    words = _words(name)
    if names_a_cavity(name):
        return Meaning.CAVITY
    if words == "ignore":
        return Meaning.IGNORE
    if NUMBERED_NAME.fullmatch(name):
        return None
    if _is_derived(name) and not re.fullmatch(r"(this is )?not tumou?r", words):
        return None if _TISSUE_IN_DERIVED.search(words) else Meaning.OTHER

    is_of_brain = "brain" in words and not _SOME_TUMOUR.search(words)
    if _is_plain(words) and not is_of_brain:
        for pattern, meaning in _TISSUES.items():
            if re.search(pattern, words):
                return meaning
    return None if _SOME_TUMOUR.search(words) else Meaning.OTHER


def meanings_of(names: Sequence[str]) -> list[Meaning | None]:
    """Give what each of a file's names means among the others. None where the user must say."""
    meanings = list(map(meaning_of, names))
    parts = [(name, meaning) for name, meaning in zip(names, meanings, strict=True) if meaning and meaning.is_tumour]
    if not parts:
        return _with_whole_tumours(names, meanings)

    if len(parts) == 1 and parts[0][1] is Meaning.EDEMA and "edema" not in parts[0][0].lower() and None not in meanings:
        return [Meaning.WHOLE if meaning is Meaning.EDEMA else meaning for meaning in meanings]  # a FLAIR abnormality
    if _lacks_a_tissue({meaning for _, meaning in parts}):  # which a name that we do not know may be
        return [None if _is_unknown(name) else meaning for name, meaning in zip(names, meanings, strict=True)]
    return meanings  # beside "edema", a "tumour" could be the core or the whole


def speaks_of_tumour(text: str) -> bool:
    return bool(_SOME_TUMOUR.search(_words(text)))


def _with_whole_tumours(names: Sequence[str], meanings: list[Meaning | None]) -> list[Meaning | None]:
    """Take plain names of a tumour for the whole, if they differ in no more than a number or a side."""
    unclear = [name for name, meaning in zip(names, meanings, strict=True) if meaning is None]
    plain = {name for name in unclear if speaks_of_tumour(name) and _is_plain(_words(name))}
    kinds = {re.sub(r"\b(\d|left|right|l|r)\b", "#", _words(name)) for name in plain}
    if len(kinds) > 1:
        return meanings
    return [Meaning.WHOLE if name in plain else meaning for name, meaning in zip(names, meanings, strict=True)]


def _lacks_a_tissue(parts: set[Meaning]) -> bool:
    """Tell whether these parts would be measured as if the tumour had none of some tissue. A lone region is not."""
    if parts in ({Meaning.WHOLE}, {Meaning.CORE}, {Meaning.ENHANCING}):
        return False
    return not (parts & _OUTER and (Meaning.CORE in parts or parts >= _INNER))


def _is_unknown(name: str) -> bool:
    return meaning_of(name) is Meaning.OTHER and not (_is_derived(name) or _ANATOMY.search(name.lower()))


def _is_derived(name: str) -> bool:
    return bool(_DERIVED.search(name.lower().replace("_", " ")))


def _is_plain(words: str) -> bool:
    return all(map(_PLAIN_WORD.fullmatch, words.split()))


def _words(name: str) -> str:
    """Split "WholeTumor", "tumor_core" and "GTV1" into words in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
