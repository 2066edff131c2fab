"""What the program tells the user about a result. Logic goes by a notice's code, never by its words."""

from collections.abc import Iterable
from enum import StrEnum, auto
from functools import partial
from typing import Any


class Code(StrEnum):
    """The values are stored in provenance records."""

    NO_TUMOUR = auto()
    NOT_OUTLINED = auto()
    ONLY_CANDIDATES = auto()
    NO_CONTRAST = auto()
    NO_FLUID_CONTRAST = auto()
    SCAN_GAP = auto()
    REFERENCE_GAP = auto()
    CAVITY_PROPOSED = auto()
    CAVITY_NOT_FOUND = auto()
    STEADIED = auto()  # only in outlines that a follow-up of release 0.2.0 wrote
    PLAQUES = auto()
    LOOK_FIRST = auto()
    LESION_LEFT_OUT = auto()
    AT_SCAN_EDGE = auto()
    MODELS_DIFFER = auto()
    UNLIKE_TRAINING = auto()
    NO_SCAN = auto()
    NO_BRAIN = auto()
    NOT_THESE_SCANS = auto()
    UNCONFIRMED_SCANS = auto()
    LINES_DROPPED = auto()
    TEXT = auto()


_GAP = "The {scan} misses {share:.0%} of the brain, and was used where it has data."
_SENTENCES = {
    Code.NO_TUMOUR: "No tumour found.",
    Code.NOT_OUTLINED: "Suspicious, but not outlined: {place}.",
    Code.ONLY_CANDIDATES: "Nothing is outlined, but a place looks suspicious.",
    Code.NO_CONTRAST: "Only the whole tumour is outlined: telling its core and enhancement takes a contrast T1.",
    Code.NO_FLUID_CONTRAST: (
        "Without a T2 or a FLAIR the edema is a guess, and a tumour that does not enhance is easily missed."
    ),
    Code.SCAN_GAP: _GAP,
    Code.REFERENCE_GAP: f"{_GAP} The labels lie on its grid, and end where that does.",
    Code.CAVITY_PROPOSED: (
        "The resection cavity is a proposal from the signal of fluid: check it against necrosis and the ventricles."
    ),
    Code.CAVITY_NOT_FOUND: "No resection cavity was found. One that is filled with blood looks like tissue: paint it.",
    Code.STEADIED: "Steadied by the outline of another visit, which stands wherever the registered scans agree.",
    Code.PLAQUES: (
        "The FLAIR shows many small lesions in both hemispheres, as in multiple sclerosis or small-vessel disease. "
        "None is outlined as a tumour."
    ),
    Code.LOOK_FIRST: "Look first at the {region}, {where}: the outline is least certain there.",
    Code.LESION_LEFT_OUT: "A suspicious lesion ({volume_ml:.1f} mL, {side}) is not outlined.",
    Code.AT_SCAN_EDGE: "The tumour reaches the {edges} edge of the scan, so its volume may be too small.",
    Code.MODELS_DIFFER: "One model finds {larger_ml:.0f} mL of {region}, and the other only {smaller_ml:.0f} mL.",
    Code.UNLIKE_TRAINING: "This case is unlike the training cases: {differences}.",
    Code.NO_SCAN: "The side and the location are not told: that takes a scan.",
    Code.NO_BRAIN: "The side and the location are not told: the scan shows too little of a brain.",
    Code.NOT_THESE_SCANS: (
        "The outline follows no edge in these scans, which may be of another person or visit: the side and the "
        "location are not told."
    ),
    Code.UNCONFIRMED_SCANS: (
        "The labels lie on another grid than the scans, and nothing in the scans confirms the outline: the side and "
        "the location are not told."
    ),
    Code.LINES_DROPPED: "Lines that the user drew no longer lie on their lesion, which was measured again.",
    Code.TEXT: "{text}",
}


class Notice(str):
    """
    A sentence that is made from a code and its values. It is a string, so it can be printed and joined as it is.

    Attributes
    ----------
    values
        The numbers and texts that fill the sentence.
    """

    code: Code
    values: dict[str, Any]

    def __new__(cls, code: Code, **values: Any) -> "Notice":
        notice = super().__new__(cls, _SENTENCES[code].format(**values))
        notice.code, notice.values = code, values
        return notice

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Notice, self.code, **self.values), ()


def has_code(notices: Iterable[Notice], code: Code) -> bool:
    return any(notice.code is code for notice in notices)


def without(notices: Iterable[Notice], *codes: Code) -> tuple[Notice, ...]:
    return tuple(notice for notice in notices if notice.code not in codes)
