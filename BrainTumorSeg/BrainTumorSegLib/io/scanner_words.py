"""What the words that scanners and their operators give a series say about it."""

import re

from ..core.sequences import MriSequence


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


def described_sequence(text: str) -> MriSequence | None:
    sequence = None if other_kind(text) else weighting(text)
    return MriSequence.T1C if sequence is MriSequence.T1 and says_contrast(text) else sequence
