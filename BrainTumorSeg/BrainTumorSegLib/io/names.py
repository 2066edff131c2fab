"""What a file's name or a series' description says that it holds. docs/files.md lists the words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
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
    "a calibration": _words(r"cal|calib\w*|ref.?scan|b[01].?map|b0.?shim\w*|field.?map\w*|fmap"),
    "diffusion": _words(r"[de]?dwi|dw|[de]?dti|diff|diffusion|[de]?adc|tracew?|tensor|b.?1000"),
    "perfusion or functional": _words(r"perf\w*|pwi|dsc|dce|p?c?asl|dyn|dynamic|r?cb[fv]|bold|fmri|ep2d|epi"),
    "T2* or susceptibility": re.compile(
        rf"t2w?{_GAP}(?:\*|star|ffe|gre|fl2d)|(?<![a-z])(?:v?swip?|swan|hemo|haem|merge|medic|mpgr)(?![a-z])"
    ),
    "angiography": _words(r"tof|mr[av]|angio\w*|pca"),
    "a projection or a picture": _words(r"mip|minip|screen\w*|capture"),
    "a subtraction or a map": _words(
        r"sub(?!-[a-z]*\d|_?\d\d)|subtr\w*|t?[12]?map(?!ped)\w*|mask|phase(?<!in.phase)|pha|fat.only"
    ),
    "another contrast": _words(r"stir|dir|psir|ciss|ci3d|fiesta|trufi|b.?ffe|inv[12]|mrs|svs|csi|spectro\w*"),
    "not of the brain": _words(r"[ctl]?.?spine"),
}
_FLAIR = re.compile(rf"flair|dark{_GAP}fl|(?<![a-z])(?:da.?fl|t2f)(?![a-z])")
_T1 = re.compile(r"t1(?!\d)")
_T2 = re.compile(r"t2(?!\d)")
_T1_FAMILY = re.compile(rf"mp2?{_GAP}rage?|spgr|bravo|(?<![a-z])(?:rage|tfl|tfe|vibe|fl3d)(?![a-z])")
_AGENT = r"gad\w*|gd|gado|dotarem|magnevist|multihance|omniscan|prohance|clariscan|contrast\w*|kontrast\w*|km|ce|mdc|c"
_TREATMENT = rf"{_GAP}(?:op|surg|resect|biops|treat|therap|chemo|radi|rt(?![a-z]))"
_NO_CONTRAST = _words(
    rf"(?:t1w?)?pr(?:e|ae|ä)(?!{_TREATMENT})(?:gad|gd|con\w*)?|nativ\w*|plain|unenhanced|[-]c$|c-$"
    rf"|(?:w[/_]?o|without)(?!{_GAP}(?:skull|bias))"
    rf"|(?:no|non|ohne|vor|sans|sin|sem|senza){_GAP}(?:{_AGENT}|con)"
)
_CONTRAST = _words(
    rf"(?:t1w?)?(?:p[o0]st(?!{_TREATMENT})(?:gad\w*|gd|con\w*)?|(?!c/)(?:{_AGENT}))"
    r"|enh|enhanced|pg|inj|(?<=\+) ?cm"
)
_JOIN = "[-_ .]?"
_TECHNIQUE = rf"(?:(?:ax|axial|tra|sag|cor|[23]d|fs|[ft]?se|ir|tirm|spc|space|prop\w*?|blade){_JOIN})*"
_SEQUENCE = (
    rf"flair{_JOIN}t2w?|(?:t[12]w?{_JOIN}{_TECHNIQUE})?(?:flair|dark{_JOIN}fl(?:uid)?|da{_JOIN}fl)|t2[fw]?"
    rf"|(?P<t1c>t1w?(?:c|ce|gd|gado?|post)|(?:post|gd|gad|ce){_JOIN}t1w?)|t1(?:n|w|pre)?"
)
_ROLE = _word(
    rf"{_SEQUENCE}|(?P<other>(?:brain|head|skull){_JOIN}(?:mask|seg|segmentation))"
    rf"|(?P<labels>(?:tumou?r{_JOIN})?(?:seg|segm|dseg|segmentation|labels?)|tumou?r{_JOIN}mask|truth|gt|(?<=\.)ot)"
)
# The scan that this one was registered to, as in flair_to_t1, flair2t1 and BIDS's space-T1w.
_TARGET = re.compile(
    rf"(?:(?<![^\W_])(?:to|onto|in|on|reg|coreg){_JOIN}|(?<=flair)2|(?<=t[12])2|(?<=t[12][cw])2)"
    rf"(?:t[12][a-z]*|flair)(?:{_JOIN}(?:post|gd|ce|c|flair))?(?![^\W_])",
    re.IGNORECASE,
)
_BIDS_TARGET = re.compile(r"(?<=_)space-t[12]w(?=_)", re.IGNORECASE)
# A number ends a case's name, and one or two letters before the sequence are someone's initials.
_CASE_END = re.compile(r".*\d(?!d|mm)|^[a-z]{1,2}[-_ .]$", re.IGNORECASE)
_SCANNER_NAME = re.compile(
    rf"mp{_JOIN}rage|spgr|bravo|t2flair|(?<![a-z])(?:(?:3d|s)(?:t[12]w?|flair)|t1vol)(?![^\W_])", re.IGNORECASE
)
_COPY = _word("unstripped|bias|approx")
_BIDS_CASE = re.compile(r"sub-[a-z0-9]+(?:_ses-[a-z0-9]+)?(?=_)", re.IGNORECASE)
_BIDS_CONTRAST = re.compile(r"_ce-(?!no|pre)", re.IGNORECASE)
_SEPARATORS = "-_ ."

# On any system, so that the folder can be copied to another.
_UNFIT = re.compile(r'[\\/:*?"<>|\x00-\x1f\x7f]|^\.|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.IGNORECASE)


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


def parse_names(paths: Sequence[Path], folder_name: str) -> list[ImageName]:
    """The images of one folder. What several of their names start with is a case's name, whatever words it holds."""
    starts = Counter(image_stem(path)[: roles[-1].start()] for path in paths if (roles := _roles(image_stem(path))))
    shared = {start for start, count in starts.items() if count > 1 and not says_contrast(_description_before(start))}
    return [parse_name(path, [folder_name, *filter(shared.__contains__, accumulate(path.name))]) for path in paths]


def parse_name(path: Path, case_names: Iterable[str] = ()) -> ImageName:
    """
    The last word that names a sequence or labels decides, since the case's own name may hold such words too.

    The words around it are read as those of a series' description are, unless they belong to one of `case_names`.
    """
    stem = image_stem(path)
    ends = [len(name) for name in case_names if stem.lower().startswith(name.lower()) and _roles(stem, len(name))]
    start = max(ends, default=0)
    if not (roles := _roles(stem, start)):  # perhaps converted from DICOM, under the scanner's name for it
        described = weighting(stem) if _SCANNER_NAME.search(stem) and not other_kind(stem) else None
        described = MriSequence.T1C if described is MriSequence.T1 and says_contrast(stem) else described
        return ImageName(path, stem, described, is_copy=described is not None)
    role, bids = roles[-1], _BIDS_CASE.match(stem)
    before, after = stem[: role.start()], role.string[role.end() :]
    case = bids[0] if bids else before.removesuffix("_automated_approx_").strip(_SEPARATORS) or after.strip(_SEPARATORS)
    is_copy = bool(_COPY.search(after)) or before.endswith("_approx_")
    if role["labels"]:
        return ImageName(path, case, is_labels=True, is_copy=is_copy)
    leading = "" if bids else _description_before(before[roles[-2].end() if roles[1:] else start :])
    if role["other"] or other_kind(leading + role[0] + after):
        return ImageName(path, case)
    sequence = weighting(role[0])
    said = [says_contrast(role[0] + after), says_contrast(leading), bool(bids and _BIDS_CONTRAST.search(before))]
    if role["t1c"] or (sequence is MriSequence.T1 and next(each for each in said if each is not None)):
        sequence = MriSequence.T1C
    return ImageName(path, case, sequence, is_copy=is_copy)


def sequence_named(text: str) -> MriSequence | None:
    """The sequence that a channel's or a folder's name stands for."""
    return parse_name(Path(text)).sequence


def other_kind(text: str) -> str | None:
    """What the series is, if its words rule out all four sequences."""
    return next((kind for kind, words in _OTHER_KINDS.items() if words.search(text.lower())), None)


def weighting(text: str) -> MriSequence | None:
    """T1, T2 or FLAIR, with or without contrast. A "T1 FLAIR" is a T1."""
    text = _without_target(text).lower()
    t1, t2 = _T1.search(text), _T2.search(text)
    if _FLAIR.search(text):
        return MriSequence.T1 if t1 and not t2 else MriSequence.FLAIR
    if t2:
        return None if t1 else MriSequence.T2
    return MriSequence.T1 if t1 or _T1_FAMILY.search(text) else None


def says_contrast(text: str) -> bool | None:
    """Whether the series was taken after an injection, or None if its words do not tell."""
    text = _without_target(text).lower()
    if _NO_CONTRAST.search(text):
        return False
    return True if _CONTRAST.search(text) else None


def _roles(stem: str, start: int = 0) -> list[re.Match[str]]:
    """Each word from `start` on that names a sequence or labels."""
    return list(_ROLE.finditer(_without_target(stem), start))


def _without_target(text: str) -> str:
    """With spaces in place of the sequence that a scan was registered to."""
    for target in (*_BIDS_TARGET.finditer(text), *_TARGET.finditer(text)):
        if target.re is _BIDS_TARGET or _ROLE.search(text[: target.start()]):
            text = text[: target.start()] + " " * len(target[0]) + text[target.end() :]
    return text


def _description_before(start_of_name: str) -> str:
    return _CASE_END.sub("", start_of_name)


def fit_for_a_file(name: str) -> str:
    """A case's name as that of a file, without its ending."""
    return _UNFIT.sub("_", name.encode(errors="replace").decode())
