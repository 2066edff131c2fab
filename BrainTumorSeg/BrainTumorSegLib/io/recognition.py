"""Which sequence each scan of a study is, by its name and its DICOM fields. docs/dicom.md gives the rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.sequences import MriSequence
from .names import ImageName, other_kind, parse_name, says_contrast, weighting, without_shared_contrast

DICOM_FIELDS = {
    "Modality": "0008,0060",
    "ImageType": "0008,0008",
    "SeriesDescription": "0008,103e",
    "ProtocolName": "0018,1030",
    "AcquisitionContrast": "0008,9209",
    "ScanningSequence": "0018,0020",
    "RepetitionTime": "0018,0080",
    "EchoTime": "0018,0081",
    "InversionTime": "0018,0082",
    "ContrastBolusAgent": "0018,0010",
    "ContrastBolusAgentAdministered": "0018,9342",
}
"""The keywords that `recognise` looks at, and their tags."""

MR_MODALITIES = ("MR", "OT", "")
"""Programs that convert images to DICOM often call them "other"."""

Fields = Mapping[str, str]

_OTHER_IMAGE_TYPES = re.compile(
    r"LOCALIZER|PROJECTION|SCREEN|MOSAIC|DIFFUSION|PERFUSION|SUBTRACT"
    r"|\b(?:P|PHASE|FAT|OPP_PHASE|SUB|ADC|FA|\w*MIP\w*|MNIP|SWI|(?:T[12]|B[01]|FIELD)[ _]MAP|B[01])\b"
)
_NO_AGENT = re.compile(r"[\W0]*((no|non|none|n|n/?a|nil|null|native?|ohne|kein\w*|without)\b.*)?", re.IGNORECASE)
_SHORTEST_T1_TR_MS = 5  # without an inversion; field maps and calibration scans are faster
_SERIES_NODE = re.compile(r"\d+: ")  # how Slicer names a volume that it loads from DICOM


@dataclass(frozen=True)
class Guess:
    """
    Attributes
    ----------
    sequence
        None for a scan that is none of the four.
    reason
        What showed the sequence, or else what the scan is, in a few words for the user.
    is_second_choice
        To be used only if no other scan is this sequence: a reformatted copy, or a guess that no name supports.
    """

    sequence: MriSequence | None
    reason: str
    is_second_choice: bool = False


def recognise(scans: Sequence[tuple[str, Fields]]) -> list[Guess]:
    """
    A guess for each of one study's scans.

    A scan is the name of its file, folder or node, and whichever of the `DICOM_FIELDS` it has, by keyword and as text,
    with backslashes between values.
    """
    guesses = _first_guesses(scans)
    headers = [fields for _, fields in scans]
    # Some scanners copy the agent into every series of the study.
    agent_tells = not all(map(_has_agent, headers)) or all(guess.sequence is not MriSequence.T1C for guess in guesses)
    normalised = {fields.get("SeriesDescription") for fields in headers if "NORM" in fields.get("ImageType", "")}
    for number, ((name, fields), guess) in enumerate(zip(scans, guesses, strict=True)):
        is_unmarked_t1 = guess.sequence is MriSequence.T1 and _stated_contrast(name, fields) is None
        if is_unmarked_t1 and agent_tells and _has_agent(fields):
            guesses[number] = replace(guess, sequence=MriSequence.T1C, reason=f"{guess.reason} and its contrast agent")
        # Siemens can store a scan twice, with and without correcting for the coils' sensitivity.
        if fields.get("SeriesDescription") in normalised and "NORM" not in fields.get("ImageType", ""):
            guesses[number] = replace(guesses[number], is_second_choice=True)
    return guesses


def parse_scan_names(names: Sequence[str]) -> list[ImageName]:
    """Read the names of volumes that lie together as those of a folder's files are read."""
    return without_shared_contrast([parse_name(Path(name.replace("/", " "))) for name in names])


def _first_guesses(scans: Sequence[tuple[str, Fields]]) -> list[Guess]:
    """Guess by the rules for files where a scan has nothing but a name, and otherwise by those for series."""
    images = parse_scan_names([name for name, _ in scans])
    guesses = []
    for (name, fields), image in zip(scans, images, strict=True):
        if any(fields.values()) or _SERIES_NODE.match(name):
            guesses.append(_guess(name, fields))
        elif image.sequence:
            guesses.append(Guess(image.sequence, "by its name"))
        else:
            guesses.append(Guess(None, "not named as a sequence"))
    return guesses


def _guess(name: str, fields: Fields) -> Guess:
    description, image_type = fields.get("SeriesDescription", ""), fields.get("ImageType", "").upper()
    if (modality := fields.get("Modality", "")) not in MR_MODALITIES:
        return Guess(None, f"{modality}, not MRI")
    # A protocol may be named after the whole examination, so it counts only where nothing else tells.
    if kind := other_kind(description or (name if weighting(name) else f"{name} {fields.get('ProtocolName', '')}")):
        return Guess(None, kind)
    if marked := _OTHER_IMAGE_TYPES.search(image_type):
        return Guess(None, f"marked as {marked[0]}")
    guess = _by_words(name, fields) or _by_parameters(fields)
    if guess.sequence is MriSequence.T1 and _stated_contrast(name, fields):
        guess = replace(guess, sequence=MriSequence.T1C)
    is_copy = "DERIVED" in image_type or bool(re.search(r"_ND\b|(?i:reformat)", description or name))
    return replace(guess, is_second_choice=guess.is_second_choice or is_copy)


def _texts(name: str, fields: Fields) -> dict[str, str]:
    texts = {"description": fields.get("SeriesDescription", ""), "protocol": fields.get("ProtocolName", "")}
    return texts | {"name": name}


def _by_words(name: str, fields: Fields) -> Guess | None:
    for source, text in _texts(name, fields).items():
        if (sequence := weighting(text)) and not other_kind(text):
            return _corrected(Guess(sequence, f"by its {source}"), fields)
    return None


def _corrected(guess: Guess, fields: Fields) -> Guess:
    """Operators leave out the T1 of a "T1 FLAIR", and call much by the name of T2."""
    repetition, echo, inversion = _timings(fields)
    if guess.sequence is MriSequence.FLAIR and 0 < echo < 40 and 0 < inversion < 1500:
        return Guess(MriSequence.T1, "by its short echo and inversion times")
    if guess.sequence is MriSequence.T2:
        if inversion >= 1500:
            return Guess(MriSequence.FLAIR, "by its long inversion time")
        if inversion > 50 or (0 < echo < 50 and (repetition > 1000 or _is_gradient_echo(fields))):
            return Guess(None, "not timed as a T2")
    return guess


def _by_parameters(fields: Fields) -> Guess:
    """Scanners state the contrast T1 for any fast gradient echo, so that is no surer than the timings."""
    repetition, echo, inversion = _timings(fields)
    if 0 < repetition < _SHORTEST_T1_TR_MS and not inversion:
        return Guess(None, f"timed as a field map or a calibration (TR {repetition:g} ms)")
    stated = fields.get("AcquisitionContrast", "").replace("FLUID_ATTENUATED", "FLAIR").replace("T2_STAR", "")
    if (named := weighting(stated)) and "EP" not in fields.get("ScanningSequence", ""):
        return replace(_corrected(Guess(named, "by its stated contrast"), fields), is_second_choice=True)
    sequence = None
    if echo >= 70 and repetition >= 2000:
        sequence = MriSequence.FLAIR if inversion >= 1500 else MriSequence.T2 if inversion <= 50 else None
    elif 0 < echo < (10 if _is_gradient_echo(fields) else 30) and (0 < repetition <= 800 or 300 <= inversion < 1500):
        sequence = MriSequence.T1
    if sequence is None or "EP" in fields.get("ScanningSequence", ""):
        return Guess(None, "not named or timed as a T1, T2 or FLAIR")
    return Guess(sequence, f"by its timings (TR {repetition:g} ms, TE {echo:g} ms)", is_second_choice=True)


def _stated_contrast(name: str, fields: Fields) -> bool | None:
    if _agent_was_withheld(fields):
        return False
    # A protocol or a folder may be named after the whole examination, as in "BRAIN W/WO CONTRAST".
    texts = (text for source, text in _texts(name, fields).items() if source == "description" or weighting(text))
    return next((said for said in map(says_contrast, texts) if said is not None), None)


def _agent_was_withheld(fields: Fields) -> bool:
    """Enhanced MR may list the examination's agents, and mark each as not administered for these frames."""
    answers = fields.get("ContrastBolusAgentAdministered", "").upper().split("\\")
    return set(answers) == {"NO"}


def _has_agent(fields: Fields) -> bool:
    return not _agent_was_withheld(fields) and not _NO_AGENT.fullmatch(fields.get("ContrastBolusAgent", "").strip())


def _is_gradient_echo(fields: Fields) -> bool:
    return "GR" in fields.get("ScanningSequence", "")


def _timings(fields: Fields) -> list[float]:
    """In milliseconds, and 0 where there is none."""
    texts = (fields.get(keyword, "") for keyword in ("RepetitionTime", "EchoTime", "InversionTime"))
    return [float(found[0]) if (found := re.search(r"\d*\.?\d+(?:[eE][-+]?\d+)?", text)) else 0 for text in texts]
