"""What an image file's name says that it holds. docs/files.md lists the names."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..core.sequences import MriSequence
from .scanner_words import described_sequence

IMAGE_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


_GAP = "[-_ .]?"
_ROLE = _word(
    rf"(?P<flair>flair{_GAP}t2w?|(?:t2w?{_GAP})?flair|t2f|dark{_GAP}fluid)"
    rf"|(?P<t1c>t1w?(?:c|ce|gd|gad|post)|(?:post|gd|gad|ce){_GAP}t1w?)"
    r"|(?P<t1>t1(?:n|w|pre)?)"
    r"|(?P<t2>t2w?)"
    rf"|(?P<other>(?:brain|head|skull){_GAP}(?:mask|seg|segmentation))"
    rf"|(?P<labels>(?:tumou?r{_GAP})?(?:seg|segm|dseg|segmentation|labels?)|tumou?r{_GAP}mask|truth|gt|(?<=\.)ot)"
)
_CONTRAST = _word(rf"post(?!{_GAP}op)|postcontrast|contrast|gd|gad|ce|c|km")
_NO_CONTRAST = _word("pre|prae|no|non|without|wo")
_DERIVED = _word("mask|sub|subtraction|map|star|hemo|swi")
_SCANNER_NAME = re.compile(r"mprage|spgr|bravo|(?<![a-z])(?:3d|s)(?:t[12]w?|flair)(?![^\W_])", re.IGNORECASE)
_COPY = _word("unstripped|bias|approx")
_BIDS_CASE = re.compile(r"sub-[a-z0-9]+(?:_ses-[a-z0-9]+)?(?=_)", re.IGNORECASE)
_BIDS_CONTRAST = re.compile(r"_ce-(?!no|pre)", re.IGNORECASE)
_SEPARATORS = "-_ ."


@dataclass(frozen=True)
class ImageName:
    """
    Attributes
    ----------
    case
        What is left of the name without the words for the sequence or the labels.
    is_copy
        Marked as another version of a file, to be used only if the plain one is absent.
    """

    path: Path
    case: str
    sequence: MriSequence | None = None
    is_labels: bool = False
    is_copy: bool = False


def image_ending(path: Path) -> str:
    """In lower case, and empty if the name is not an image's."""
    return next((ending for ending in IMAGE_ENDINGS if path.name.lower().endswith(ending)), "")


def image_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(image_ending(path))]


def parse_name(path: Path, case_name: str = "") -> ImageName:
    """The last word that names a sequence or labels decides, since the case's own name may hold such words too."""
    stem = image_stem(path)
    start = len(case_name) if stem.lower().startswith(case_name.lower()) and _ROLE.search(stem, len(case_name)) else 0
    roles = list(_ROLE.finditer(stem, start))
    if not roles:  # perhaps converted from DICOM, under the scanner's name for it
        described = described_sequence(stem) if _SCANNER_NAME.search(stem) else None
        return ImageName(path, stem, described, is_copy=described is not None)
    role = roles[-1]
    before, after = stem[: role.start()], stem[role.end() :]
    bids = _BIDS_CASE.match(stem)
    case = bids[0] if bids else before.removesuffix("_automated_approx_").strip(_SEPARATORS) or after.strip(_SEPARATORS)
    is_copy = bool(_COPY.search(after)) or before.endswith("_approx_")
    if role.lastgroup == "labels":
        return ImageName(path, case, is_labels=True, is_copy=is_copy)
    if role.lastgroup == "other" or _DERIVED.search(after):
        return ImageName(path, case)
    sequence = MriSequence(str(role.lastgroup))
    enhanced = (_CONTRAST.search(after) and not _NO_CONTRAST.search(after)) or (bids and _BIDS_CONTRAST.search(before))
    return ImageName(
        path, case, MriSequence.T1C if sequence is MriSequence.T1 and enhanced else sequence, False, is_copy
    )


def sequence_named(text: str) -> MriSequence | None:
    """The sequence that a channel's or a folder's name stands for."""
    return parse_name(Path(text)).sequence
