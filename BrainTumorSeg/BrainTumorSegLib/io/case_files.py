"""One case's files: which is which sequence, and which are not used."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence
from .descriptions import DECATHLON_FRAMES, DESCRIPTION_FILE, description_of
from .dicom.series import Series
from .label_tables import is_of_anatomy
from .names import ImageName, image_stem


@dataclass(frozen=True)
class CaseFiles:
    """
    Attributes
    ----------
    scans
        Each sequence's file, or the first file of its DICOM series.
    frames
        Which volume each sequence is, where they share one 4-D file.
    series
        The sequences that are DICOM.
    reasons
        Why a scan is taken for its sequence, unless by its name.
    unused
        A line about each series or image that is left out.
    brain_mask
        The user's own, in place of the extraction.
    """

    name: str
    scans: dict[MriSequence, Path]
    labels: Path | None = None
    frames: dict[MriSequence, int] = field(default_factory=dict)
    series: dict[MriSequence, Series] = field(default_factory=dict)
    reasons: dict[MriSequence, str] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    brain_mask: Path | None = None

    @property
    def scan_files(self) -> list[Path]:
        """Every file that the study is read from: the scans in the order of the sequences, then the mask."""
        groups = (self.series[one].files if one in self.series else [self.scans[one]] for one in self._sequences)
        return [path for group in groups for path in group] + ([self.brain_mask] if self.brain_mask else [])

    @property
    def choice(self) -> list[str]:
        """Lines that tell the user which scan is which sequence, and why."""
        used = [
            f"{sequence.display_name}: {self._source(sequence)}, {self.reasons.get(sequence, 'by its name')}"
            for sequence in self._sequences
        ]
        return used + [f"Not used: {line}" for line in self.unused]

    @property
    def _sequences(self) -> list[MriSequence]:
        return [sequence for sequence in ALL_SEQUENCES if sequence in self.scans]

    def _source(self, sequence: MriSequence) -> str:
        if series := self.series.get(sequence):
            return f"{series} ({series.layout})"
        frame = f"frame {self.frames[sequence] + 1} of " if sequence in self.frames else ""
        return frame + self.scans[sequence].name.encode(errors="replace").decode()


def choose_files(name: str, images: Sequence[ImageName], settled: Collection[MriSequence] = ()) -> CaseFiles:
    """
    Choose one file for each sequence, and the label file if there is just one.

    Parameters
    ----------
    name
        The case's name.
    images
        The images that belong to the case.
    settled
        The sequences that the user has chosen already.
    """
    scans = {}
    for sequence in ALL_SEQUENCES:
        candidates = best_candidates([image for image in images if image.sequence is sequence])
        if not candidates or sequence in settled:
            continue
        if len(candidates) > 1:
            raise InputError(
                f"{name} has more than one {sequence.display_name}: {' and '.join(map(str, candidates))}. "
                f"Keep one in the folder, or choose with --{sequence}."
            )
        scans[sequence] = candidates[0]
    labels = best_candidates([image for image in images if _may_outline_tumour(image)])
    return CaseFiles(name, scans, labels[0] if len(labels) == 1 else None)


def best_candidates(images: Sequence[ImageName]) -> list[Path]:
    return [image.path for image in images if not image.is_copy] or [image.path for image in images]


def four_dimensional_case(path: Path) -> CaseFiles:
    description = description_of(path)
    frames = description.channels if description else DECATHLON_FRAMES
    reasons = dict.fromkeys(frames, f"by {DESCRIPTION_FILE}" if description else "by the Decathlon's order")
    return CaseFiles(image_stem(path), dict.fromkeys(frames, path), frames=frames, reasons=reasons)


def unused_images(images: Iterable[ImageName], used: Iterable[Path | None], folder: Path) -> tuple[str, ...]:
    """
    Give a line about each image that is not used.

    Parameters
    ----------
    images
        The images that were seen.
    used
        The files that are used, however their paths are spelled.
    folder
        The folder that holds the images. The lines name them from there.
    """
    used_files = {path.resolve() for path in used if path}
    lines = []
    for image in images:
        if image.path.resolve() not in used_files:
            name = image.path.relative_to(folder).as_posix().encode(errors="replace").decode()
            lines.append(f"{name}: {_what_it_is(image)}")
    return tuple(lines)


def _may_outline_tumour(image: ImageName) -> bool:
    with suppress(InputError):  # a damaged table is refused when the labels are read
        return image.is_labels and not is_of_anatomy(image.path)
    return True


def _what_it_is(image: ImageName) -> str:
    if image.is_prepared:
        return "written by --save-prepared"
    if image.sequence:
        return f"a spare {image.sequence.display_name}"
    if image.is_labels:
        return "a spare label file" if _may_outline_tumour(image) else "labels of anatomy, and of no tumour"
    return "not named as a T1, contrast T1, T2 or FLAIR"
