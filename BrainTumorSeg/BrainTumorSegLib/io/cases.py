"""One case's files: which is which sequence."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..core.study import Identity, ScansOnDemand, Study
from ..core.threads import in_threads
from ..core.volume import Volume
from .descriptions import DECATHLON_FRAMES, DESCRIPTION_FILE, description_of, numbered_channel
from .dicom.choice import by_visit, check_series, choose_series, series_at, series_given
from .dicom.series import Series
from .folders import case_name, image_folders, is_dicom
from .images import only_frame, read_frames, read_volume, voxel_bytes
from .names import ImageName, image_stem

PathLike = str | Path

LEFT_OUT = "none"
"""Given in place of a scan, this leaves a sequence out although the case has it."""

_LARGE_BYTES = 150_000_000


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
    reasons, unused
        Why a scan is taken for its sequence, unless by its name, and a line about each series that is left out.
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


def load_study(
    folder: PathLike | None = None,
    *,
    t1: PathLike | None = None,
    t1c: PathLike | None = None,
    t2: PathLike | None = None,
    flair: PathLike | None = None,
    brain_mask: PathLike | None = None,
) -> Study:
    """
    Read a case's scans, each on its own grid.

    Parameters
    ----------
    folder
        A folder of images or of DICOM, or a Decathlon 4-D file.
    t1, t1c, t2, flair
        In place of the folder's scan: an image file, a DICOM series' folder or any one of its files, the number of a
        series in `folder` as text, or "none" to leave the sequence out.
    brain_mask
        An image that is not zero in the brain, to be used in place of the extraction.
    """
    return read_study(find_case(folder, t1=t1, t1c=t1c, t2=t2, flair=flair, brain_mask=brain_mask))


def find_case(
    folder: PathLike | None = None,
    *,
    t1: PathLike | None = None,
    t1c: PathLike | None = None,
    t2: PathLike | None = None,
    flair: PathLike | None = None,
    brain_mask: PathLike | None = None,
) -> CaseFiles:
    """The files that `load_study` reads, and the folder's label file if it has just one."""
    paths = zip(ALL_SEQUENCES, (t1, t1c, t2, flair), strict=True)
    given = {sequence: Path(path) for sequence, path in paths if path is not None}
    if folder is None and not given:
        raise InputError("No scan was given: name a case's folder, or a file for each sequence.")
    case = _case_at(None if folder is None else Path(folder), given)
    return case if brain_mask is None else replace(case, brain_mask=Path(brain_mask))


def read_study(case: CaseFiles) -> Study:
    _refuse_one_file_twice(case)
    paths = list(dict.fromkeys(path for sequence, path in case.scans.items() if sequence not in case.series))
    # ITK holds a file's voxels twice as it reads. With the later half read in turn, the peak is one file over all.
    together = (len(paths) + 1) // 2 if paths and voxel_bytes(paths[0]) > _LARGE_BYTES else len(paths)
    read = chain(in_threads(read_frames, paths[:together]), map(read_frames, paths[together:]))
    files = {path: frames for path, (frames, _) in zip(paths, read, strict=True)}
    scans = {one: _scan(case, one, files[path]) for one, path in case.scans.items() if one not in case.series}
    scans |= {sequence: _read_series(series) for sequence, series in case.series.items()}
    return Study(scans, read_volume(case.brain_mask) if case.brain_mask else None, identity=identity_of(case))


def open_study(case: CaseFiles) -> Study:
    """`read_study` for work that may not need every scan: each is read when it is first used."""
    files = {sequence: path for sequence, path in case.scans.items() if sequence not in case.series}
    if case.frames or case.brain_mask or not all(map(voxel_bytes, files.values())):
        return read_study(case)  # which refuses a file that is no image
    _refuse_one_file_twice(case)
    names = {one: files[one].name if one in files else str(case.series[one]) for one in case.scans}

    def read(sequence: MriSequence) -> Volume:
        return read_volume(files[sequence]) if sequence in files else _read_series(case.series[sequence])

    return Study(ScansOnDemand(names, read), identity=identity_of(case))


def identity_of(case: CaseFiles) -> Identity | None:
    """None unless a scan is DICOM."""
    if not case.series:
        return None
    from .dicom.identity import read_identity

    return read_identity({sequence: case.scans[sequence] for sequence in case.series})


def find_cases(place: Path) -> list[CaseFiles]:
    """Like `find_case`, but DICOM of several studies gives a case for each, named after its date."""
    series = [] if _images_at(place, ()) else series_at(place)
    if len(visits := by_visit(series)) < 2:
        return [dicom_case(place, series, {}) if series else find_case(place)]
    cases = [replace(dicom_case(place, own, {}), labels=None) for own in visits]
    dated = sorted(((identity_of(case) or Identity(), case) for case in cases), key=lambda pair: pair[0].moment)
    return [replace(case, name=str(identity.date or "undated")) for identity, case in dated]


def dicom_case(place: Path, found: Sequence[Series], given: Mapping[MriSequence, Path]) -> CaseFiles:
    """The case that these series of a folder make, with the user's own choices."""
    chosen = _series_among(given, found)
    images = next(image_folders(place), (place, []))[1] if place.is_dir() else []
    labels = choose_files(case_name(place), [image for image in images if image.is_labels]).labels
    case = CaseFiles(case_name(place), {}, labels, {}, *choose_series(place, found, chosen, given))
    return _with_given(case, given, chosen)


def cases_among(folder: Path, images: Sequence[ImageName]) -> dict[str, list[ImageName]]:
    """A folder's scans and label files by case: one case, unless their names fall into several sets."""
    images = [_with_channel_named(image) for image in images]
    named = [image for image in images if image.sequence or image.is_labels]
    if not any(image.sequence for image in named):
        return {}
    sizes = Counter(image.case for image in named)
    repeats = Counter(
        image.sequence for image in named if image.sequence and sizes[image.case] > 1 and not image.is_copy
    )
    numbered = any(numbered_channel(image.path) for image in named)
    if not numbered and (sum(size > 1 for size in sizes.values()) < 2 or max(repeats.values(), default=0) < 2):
        return {case_name(folder): named}
    cases = defaultdict(list)
    for image in named:
        cases[image.case].append(image)
    return cases


def choose_files(name: str, images: Sequence[ImageName], settled: Collection[MriSequence] = ()) -> CaseFiles:
    """One file for each sequence that is not settled already."""
    scans = {}
    for sequence in ALL_SEQUENCES:
        candidates = best_candidates([image for image in images if image.sequence is sequence])
        if candidates and sequence not in settled:
            if len(candidates) > 1:
                raise InputError(
                    f"{name} has more than one {sequence.display_name}: {' and '.join(map(str, candidates))}. "
                    f"Keep one in the folder, or choose with --{sequence}."
                )
            scans[sequence] = candidates[0]
    labels = best_candidates([image for image in images if image.is_labels])
    return CaseFiles(name, scans, labels[0] if len(labels) == 1 else None)


def best_candidates(images: Sequence[ImageName]) -> list[Path]:
    return [image.path for image in images if not image.is_copy] or [image.path for image in images]


def four_dimensional_case(path: Path) -> CaseFiles:
    description = description_of(path)
    frames = description.channels if description else DECATHLON_FRAMES
    reasons = dict.fromkeys(frames, f"by {DESCRIPTION_FILE}" if description else "by the Decathlon's order")
    return CaseFiles(image_stem(path), dict.fromkeys(frames, path), frames=frames, reasons=reasons)


def refuse_scanless(folder: Path) -> InputError:
    """The error for a folder in which no scan was recognised."""
    _, images = next(image_folders(folder), (folder, []))
    if any(numbered_channel(image.path) for image in images):
        return InputError(f"The scans in {folder} are numbered, and no {DESCRIPTION_FILE} says what the numbers mean.")
    seen = f" It holds {', '.join(image.path.name for image in images[:5])}." if images else ""
    return InputError(
        f"{folder} holds no image whose name ends in t1, t1c, t2 or flair, as in case_t1c.nii.gz, and no DICOM.{seen}"
    )


def _case_at(place: Path | None, given: Mapping[MriSequence, Path]) -> CaseFiles:
    found = _images_at(place, given) if place else None
    if place and not found:
        if series := series_at(place):
            return dicom_case(place, series, given)
        if not given:
            return _unnamed_case(place)
    name = case_name(place or next(iter(given.values())).parent)
    return _with_given(found or CaseFiles(name, {}), given, _series_among(given, []))


def _series_among(given: Mapping[MriSequence, Path], in_case: Sequence[Series]) -> dict[MriSequence, Series]:
    scans = {sequence: path for sequence, path in given.items() if str(path) != LEFT_OUT}
    return {sequence: series for sequence in scans if (series := series_given(sequence, scans[sequence], in_case))}


def _with_given(case: CaseFiles, given: Mapping[MriSequence, Path], chosen: Mapping[MriSequence, Series]) -> CaseFiles:
    series = {**case.series, **chosen}
    check_series(series)
    scans = {**case.scans, **given} | {sequence: one.files[0] for sequence, one in series.items()}
    return replace(
        case,
        scans={sequence: path for sequence, path in scans.items() if str(path) != LEFT_OUT},
        frames={sequence: frame for sequence, frame in case.frames.items() if sequence not in given},
        series=series,
        reasons=case.reasons | dict.fromkeys(given, "as given"),
    )


def _images_at(place: Path, given: Collection[MriSequence]) -> CaseFiles | None:
    if place.is_file():
        return None if is_dicom(place) else four_dimensional_case(place)
    cases = list(islice(_cases_below(place), 2))
    if len(cases) > 1:
        first, second = (images[0].path for _, images in cases)
        raise InputError(
            f"{place} holds more than one case, such as {first} and {second}. Give one case's folder, or its files "
            "with --t1, --t1c, --t2 and --flair."
        )
    return choose_files(*cases[0], settled=given) if cases else None


def _unnamed_case(place: Path) -> CaseFiles:
    unnamed = [image.path for _, images in islice(image_folders(place), 2) for image in images if not image.is_labels]
    if len(unnamed) == 1:
        return four_dimensional_case(unnamed[0])
    raise refuse_scanless(place)


def _cases_below(root: Path) -> Iterator[tuple[str, list[ImageName]]]:
    for folder, images in image_folders(root):
        cases = cases_among(folder, images)
        yield from cases.items()
        if cases and folder == root:  # subfolders then hold by-products
            return


def _with_channel_named(image: ImageName) -> ImageName:
    if (numbered := numbered_channel(image.path)) and (description := description_of(image.path)):
        case, channel = numbered
        sequences = {number: sequence for sequence, number in description.channels.items()}
        return ImageName(image.path, case, sequences.get(channel))
    return image


def _refuse_one_file_twice(case: CaseFiles) -> None:
    files = [(sequence, path) for sequence, path in case.scans.items() if sequence not in case.frames and path.exists()]
    for (first, path), (second, other) in combinations(files, 2):
        if path.samefile(other):
            raise InputError(
                f"{case.series.get(first, path)} was given as both {first.display_name} and {second.display_name}."
            )


def _read_series(series: Series) -> Volume:
    from .dicom.voxels import read_series  # pydicom is slow to import

    return read_series(series)


def _scan(case: CaseFiles, sequence: MriSequence, frames: Sequence[Volume]) -> Volume:
    path = case.scans[sequence]
    if sequence not in case.frames:
        return only_frame(frames, path)
    if not max(case.frames.values()) < len(frames) <= max(len(DECATHLON_FRAMES), max(case.frames.values()) + 1):
        raise InputError(
            f"{path} is not a whole case: it holds {len(frames)} volume(s), not one for each sequence. "
            "Give a case's folder, or name each scan with --t1, --t1c, --t2 and --flair."
        )
    return replace(frames[case.frames[sequence]], name=f"{sequence.display_name} of {path.name}")
