"""What a file's name or a series' description says that it holds. docs/files.md lists the words."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..core.sequences import MriSequence

IMAGE_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)


def _words(pattern: str) -> re.Pattern[str]:
    """Digits end a word, and so does an underscore: 3DT1, t1_mpr and FLAIR16SL all hold one."""
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_GAP = "[-_ ./]*"
_OTHER_KINDS = {
    "a localiser": _words(r"loc|locali[sz]er\w*|locator|\w*scout\w*|survey|pilot|(?:3|tri).?pl(?:ane)?|smartbrain"),
    "a calibration": _words(r"cal|calib\w*|ref.?scan|b[01].?map|field.?map\w*"),
    "diffusion": _words(r"[de]?dwi|dw|[de]?dti|diff|diffusion|[de]?adc|tracew?|tensor|b.?1000"),
    "perfusion or functional": _words(r"perf\w*|pwi|dsc|dce|p?c?asl|dyn|dynamic|r?cb[fv]|bold|fmri|ep2d|epi"),
    "T2* or susceptibility": re.compile(
        rf"t2w?{_GAP}(?:\*|star|ffe|gre|fl2d)|(?<![a-z])(?:v?swip?|swan|hemo|haem|merge|medic|mpgr)(?![a-z])"
    ),
    "angiography": _words(r"tof|mr[av]|angio\w*|pca"),
    "a projection or a picture": _words(r"mip|minip|screen\w*|capture"),
    "a subtraction or a map": _words(r"sub(?!-[a-z]*\d)|subtr\w*|t?[12]?map\w*|mask|phase(?<!in.phase)|pha|fat.only"),
    "another contrast": _words(r"stir|dir|psir|ciss|ci3d|fiesta|trufi|b.?ffe|inv[12]|mrs|svs|csi|spectro\w*"),
    "not of the brain": _words(r"[ctl]?.?spine"),
}
_FLAIR = re.compile(rf"flair|dark{_GAP}fl|(?<![a-z])(?:da.?fl|t2f)(?![a-z])")
_T1 = re.compile(r"t1(?!\d)")
_T2 = re.compile(r"t2(?!\d)")
_T1_FAMILY = re.compile(rf"mp2?{_GAP}rage?|spgr|bravo|(?<![a-z])(?:rage|tfl|tfe|vibe|fl3d)(?![a-z])")
_AGENT = r"gad\w*|gd|gado|dotarem|magnevist|multihance|omniscan|prohance|clariscan|contrast\w*|kontrast\w*|km|ce|mdc|c"
_NO_CONTRAST = _words(
    rf"(?:t1w?)?pr(?:e|ae|ä)(?!{_GAP}(?:op|surg))(?:gad|gd|con\w*)?|nativ\w*|plain|unenhanced|w/?o|without|[-]c$|c-$"
    rf"|(?:no|non|ohne|vor|sans|sin|sem|senza){_GAP}(?:{_AGENT}|con)"
)
_CONTRAST = _words(
    rf"(?:t1w?)?(?:p[o0]st(?!{_GAP}(?:op|surg|rt(?![a-z])))(?:gad\w*|gd|con\w*)?|(?!c/)(?:{_AGENT}))"
    r"|enh|enhanced|pg|inj|(?<=\+) ?cm"
)
_JOIN = "[-_ .]?"
_ROLE = _word(
    rf"(?P<flair>flair{_JOIN}t2w?|(?:t2w?{_JOIN})?flair|t2f|dark{_JOIN}fluid)"
    rf"|(?P<t1c>t1w?(?:c|ce|gd|gad|post)|(?:post|gd|gad|ce){_JOIN}t1w?)"
    r"|(?P<t1>t1(?:n|w|pre)?)"
    r"|(?P<t2>t2w?)"
    rf"|(?P<other>(?:brain|head|skull){_JOIN}(?:mask|seg|segmentation))"
    rf"|(?P<labels>(?:tumou?r{_JOIN})?(?:seg|segm|dseg|segmentation|labels?)|tumou?r{_JOIN}mask|truth|gt|(?<=\.)ot)"
)
_NAMED_CONTRAST = _word(rf"post(?!{_JOIN}op)|postcontrast|contrast|gd|gad|ce|c|km")
_NAMED_PLAIN = _word("pre|prae|no|non|without|wo")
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
        described = weighting(stem) if _SCANNER_NAME.search(stem) and not other_kind(stem) else None
        described = MriSequence.T1C if described is MriSequence.T1 and says_contrast(stem) else described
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
    enhanced = (_NAMED_CONTRAST.search(after) and not _NAMED_PLAIN.search(after)) or (
        bids and _BIDS_CONTRAST.search(before)
    )
    return ImageName(
        path, case, MriSequence.T1C if sequence is MriSequence.T1 and enhanced else sequence, False, is_copy
    )


def sequence_named(text: str) -> MriSequence | None:
    """The sequence that a channel's or a folder's name stands for."""
    return parse_name(Path(text)).sequence


def other_kind(text: str) -> str | None:
    """What the series is, if its words rule out all four sequences."""
    return next((kind for kind, words in _OTHER_KINDS.items() if words.search(text.lower())), None)


def weighting(text: str) -> MriSequence | None:
    """T1, T2 or FLAIR, with or without contrast. A "T1 FLAIR" is a T1."""
    text = text.lower()
    t1, t2 = _T1.search(text), _T2.search(text)
    if _FLAIR.search(text):
        return MriSequence.T1 if t1 and not t2 else MriSequence.FLAIR
    if t2:
        return None if t1 else MriSequence.T2
    return MriSequence.T1 if t1 or _T1_FAMILY.search(text) else None


def says_contrast(text: str) -> bool | None:
    """Whether the series was taken after an injection, or None if its words do not tell."""
    text = text.lower()
    if _NO_CONTRAST.search(text):
        return False
    return True if _CONTRAST.search(text) else None
