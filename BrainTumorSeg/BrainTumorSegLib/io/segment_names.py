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
    r"|brain|left|right|l|r|residual|recurrent"
)
_PLAIN_WORD = re.compile(f"{_TISSUE_WORD}|{_TUMOUR_WORD}|{_SIDE_WORD}")
_SOME_TUMOUR = re.compile(rf"\b(?:{_TUMOUR_WORD}|necro\w*|(non|un)?enhanc\w*|o?edema\w*)\b")
# Radiotherapy derives these from the tumour: margins, rings, and organs less the tumour.
_DERIVED = re.compile(
    r"\b[cip]tv|margin|\bbed\b|cavity|\bring\b|\bprv\b|\bopt|\d ?[cm]m\b|\+ ?\d|brain\w* ?(-|minus|sub|not?|less) ?gtv"
)


def meaning_of(name: str) -> Meaning | None:
    """Give what one name says by itself. None if it speaks of a tumour, but not plainly of which part."""
    words = _words(name)
    if names_a_cavity(name):
        return Meaning.CAVITY
    if words == "ignore":
        return Meaning.IGNORE
    if NUMBERED_NAME.fullmatch(name):
        return None
    if _DERIVED.search(name.lower().replace("_", " ")):
        return Meaning.OTHER
    if _is_plain(words) and words != "whole brain":
        for pattern, meaning in _TISSUES.items():
            if re.search(pattern, words):
                return meaning
    return None if _SOME_TUMOUR.search(words) else Meaning.OTHER


def meanings_of(names: Sequence[str]) -> list[Meaning | None]:
    """Give what each of a file's names means among the others. None where the user must say."""
    meanings = list(map(meaning_of, names))
    parts = [(name, meaning) for name, meaning in zip(names, meanings, strict=True) if meaning and meaning.is_tumour]
    if len(parts) == 1 and parts[0][1] is Meaning.EDEMA and "edema" not in parts[0][0].lower() and None not in meanings:
        return [Meaning.WHOLE if meaning is Meaning.EDEMA else meaning for meaning in meanings]  # a FLAIR abnormality
    if parts:
        return meanings  # beside "edema", a "tumour" could be the core or the whole
    return [meaning or _whole_if_plain(name) for name, meaning in zip(names, meanings, strict=True)]


def speaks_of_tumour(text: str) -> bool:
    return bool(_SOME_TUMOUR.search(_words(text)))


def _whole_if_plain(name: str) -> Meaning | None:
    return Meaning.WHOLE if speaks_of_tumour(name) and _is_plain(_words(name)) else None


def _is_plain(words: str) -> bool:
    return all(map(_PLAIN_WORD.fullmatch, words.split()))


def _words(name: str) -> str:
    """Split "WholeTumor", "tumor_core" and "GTV1" into words in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{2})(?=\d)", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
