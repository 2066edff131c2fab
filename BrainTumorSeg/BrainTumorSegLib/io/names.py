"""What a file's name or a series' description says that it holds. docs/files.md lists the words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from ..core.sequences import MriSequence

IMAGE_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")
PREPARED_PREFIX = "prepared_"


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
        r"sub(?!-[a-z]*\d|_?\d\d)|subtr\w*|t?[12]?map(?!ped)\w*|(?:deface)?mask|phase(?<!in.phase)|pha|fat.only"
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
_BIDS_CASE = re.compile(r"(?:(?:[^_]+_)?ses-[^_]+|sub-[a-z0-9+]+)(?=_)", re.IGNORECASE)
_BIDS_AGENT = re.compile(r"_ce-([^_]+)", re.IGNORECASE)
_BIDS_NO_AGENT = re.compile(r"no|pre|un|without|(?:false|off|na|0)$", re.IGNORECASE)
_BIDS_BY_PRODUCT = re.compile(r"_mod-|_part-(?:phase|real|imag)", re.IGNORECASE)
_NEGATED_AGENT = _word(rf"(?:pre|no|non|wo|without)[-_ .](?:gd|gad|ce){_JOIN}t1w?")
_PROTOCOL_WORDS = _word(
    r"ax|axial|tra|cor|coronal|sag|sagittal|[23]d|[tf]?se|tirm|space|cube|mprage|mpr|f?spgr|bravo|fs"
)
_TIME_OR_AGENT = _word("pre|post|contrast|gd|gad|ce")
_POST = _word("post")
_PREPARED = re.compile(rf"{PREPARED_PREFIX}(?:t1|t1c|t2|flair|brain_mask)\.nii\.gz")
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

    @property
    def is_prepared(self) -> bool:
        """Whether it has the name of a file that `segment --save-prepared` writes."""
        return bool(_PREPARED.fullmatch(self.path.name))


def image_ending(path: Path) -> str:
    """In lower case, and empty if the name is not an image's."""
    return next((ending for ending in IMAGE_ENDINGS if path.name.lower().endswith(ending)), "")


def image_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(image_ending(path))]


def parse_names(paths: Sequence[Path], folder_name: str) -> list[ImageName]:
    """Read the names of one folder's images. What several of them start with is a case's name, whatever it says."""
    starts: Counter[str] = Counter()
    for stem in map(image_stem, paths):
        if roles := _roles(stem):
            starts[stem[: roles[-1].start()]] += 1
    shared = {start for start, count in starts.items() if count > 1 and not says_contrast(_description_before(start))}

    images = []
    for path in paths:
        shared_starts = [start for start in accumulate(path.name) if start in shared]
        images.append(parse_name(path, [folder_name, *shared_starts]))
    return without_shared_contrast(images)


def without_shared_contrast(images: Sequence[ImageName]) -> list[ImageName]:
    """Make a plain T1 of each scan whose word for contrast is in its FLAIR's or T2's name too, as in P01_post_T1."""
    by_patient = defaultdict(list)
    for image in images:
        by_patient[patient_in_name(image)].append(image)
    return [_beside(image, by_patient[patient_in_name(image)]) for image in images]


def patient_in_name(image: ImageName) -> str:
    """Give what is left of a file's name without the words for the sequence, the protocol and the contrast."""
    name = _PROTOCOL_WORDS.sub("_", image.case.casefold())
    name = _TIME_OR_AGENT.sub("_", name)
    return re.sub(r"[\W_]+", "_", name).strip("_")


def parse_name(path: Path, case_names: Iterable[str] = ()) -> ImageName:
    """
    Read what an image's name says that it holds.

    The last word that names a sequence or labels decides, since the case's own name may hold such words too.
    The words around it are read as those of a series' description are, unless they belong to one of `case_names`.
    """
    stem = image_stem(path)
    bids = _BIDS_CASE.match(stem)
    bids_case = bids[0] if bids else ""
    case_names = [name for name in (*case_names, bids_case) if stem.lower().startswith(name.lower())]
    start = max((len(name) for name in case_names if _roles(stem, len(name))), default=0)
    roles = _roles(stem, start)
    if not roles:
        return _by_scanner_name(path)

    role = roles[-1]
    before, after = stem[: role.start()], role.string[role.end() :]
    case = bids_case or before.removesuffix("_automated_approx_").strip(_SEPARATORS) or after.strip(_SEPARATORS)
    is_copy = bool(_COPY.search(after)) or before.endswith("_approx_")
    if role["labels"]:
        return ImageName(path, case, is_labels=True, is_copy=is_copy)

    if len(roles) > 1:
        start = roles[-2].end()
    leading = "" if bids else _description_before(before[start:])
    if role["other"] or other_kind(leading + role[0] + after) or (bids and _BIDS_BY_PRODUCT.search(stem)):
        return ImageName(path, case)
    sequence = weighting(role[0])
    if (role["t1c"] or sequence is MriSequence.T1) and _has_contrast(role, leading, is_bids=bool(bids)):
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


def _by_scanner_name(path: Path) -> ImageName:
    """Read a name that has no telling word: the file may be converted from DICOM, under its series' description."""
    stem = image_stem(path)
    if not _SCANNER_NAME.search(stem) or other_kind(stem):
        return ImageName(path, stem)
    sequence = weighting(stem)
    if sequence is MriSequence.T1 and says_contrast(stem):
        sequence = MriSequence.T1C
    return ImageName(path, stem, sequence, is_copy=sequence is not None)


def _has_contrast(role: re.Match[str], leading: str, *, is_bids: bool) -> bool:
    """
    Tell whether a T1's name says that it was taken after an injection.

    Parameters
    ----------
    role
        The word for the sequence, matched in the whole name.
    leading
        The words before it that are not the case's name.
    is_bids
        Whether the name is made of BIDS's entities.
    """
    if role["t1c"]:
        return not _NEGATED_AGENT.search(leading + role[0])
    for text in (role.string[role.start() :], leading):
        said = says_contrast(text)
        if said is not None:
            return said
    agent = _BIDS_AGENT.search(role.string)
    if not (is_bids and agent):
        return False
    return not _BIDS_NO_AGENT.match(agent[1]) and says_contrast(agent[1]) is not False


def _beside(image: ImageName, neighbours: Sequence[ImageName]) -> ImageName:
    """Read a contrast T1's name again, without the words that a FLAIR or T2 of the same patient has too."""
    stem = image_stem(image.path)
    is_declared = _BIDS_CASE.match(stem) and _BIDS_AGENT.search(stem)
    if image.sequence is not MriSequence.T1C or is_declared:
        return image

    counts = Counter(neighbour.sequence for neighbour in neighbours if not neighbour.is_copy)
    is_one_visit = max(counts[MriSequence.FLAIR], counts[MriSequence.T2], counts[MriSequence.T1C]) < 2
    if counts[MriSequence.T1] and is_one_visit:  # the word is what tells this visit's two T1s apart
        return image

    for neighbour in neighbours:
        if neighbour.sequence in (MriSequence.FLAIR, MriSequence.T2):
            own_words = _without_words_of(image_stem(neighbour.path), stem)
            if own_words != stem.lower():
                return replace(image, sequence=parse_name(Path(own_words)).sequence, case=neighbour.case)
    return image


def _without_words_of(other_name: str, t1_name: str) -> str:
    """
    Blank out the words for contrast that a T1's name and another have on the same side of the sequence.

    Any such word may be part of a patient's name before the sequence. After it, only "post" may name a visit.
    """
    other_roles = _roles(other_name)
    other_start = other_roles[-1].start() if other_roles else 0
    before, sequence, after = t1_name.lower().rpartition("t1")
    for word in re.findall("[a-z]+", other_name[:other_start].lower()):
        if says_contrast(word):
            before = _words(word).sub("x", before, count=1)
    if _POST.search(other_name, other_start):
        after = _POST.sub("x", after, count=1)
    return before + sequence + after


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
