"""Finding one case, and reading its scans."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, combinations
from pathlib import Path

from ..core.errors import InputError
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..core.study import Identity, ScansOnDemand, Study
from ..core.threads import in_threads
from ..core.volume import Volume
from .case_files import CaseFiles, choose_files, four_dimensional_case, unused_images
from .descriptions import DECATHLON_FRAMES
from .dicom.choice import by_visit, check_series, choose_series, series_at, series_given
from .dicom.series import Series
from .folders import case_name, is_dicom
from .images import only_frame, read_frames, read_volume, voxel_bytes
from .search import Search

PathLike = str | Path

LEFT_OUT = "none"
"""Given in place of a scan, this leaves a sequence out although the case has it."""

_LARGE_BYTES = 150_000_000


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
    """Find the files that `load_study` reads for the same arguments, and the folder's label file if it has just one."""
    paths = zip(ALL_SEQUENCES, (t1, t1c, t2, flair), strict=True)
    given = {sequence: Path(path) for sequence, path in paths if path is not None}
    mask = None if brain_mask is None else Path(brain_mask)
    if folder is not None and not Path(folder).is_file():
        search = Search(Path(folder), is_one_case=True)
        case = replace(_case_in(search, given), brain_mask=mask)
        return _naming_unused(case, search)

    if folder is not None:
        case = _case_of_file(Path(folder), given)
    elif given:
        first_scan = next(iter(given.values()))
        case = _with_given(CaseFiles(case_name(first_scan.parent), {}), given)
    else:
        raise InputError("No scan was given: name a case's folder, or a file for each sequence.")
    return replace(case, brain_mask=mask)


def find_cases(place: Path) -> list[CaseFiles]:
    """Find a case as `find_case` does. DICOM of several studies gives a case for each, the oldest first."""
    if place.is_file():
        return [find_case(place)]
    search = Search(place, is_one_case=True)
    studies = [] if search.image_cases else by_visit(search.series)
    if len(studies) < 2:
        return [_naming_unused(_case_in(search, {}), search)]

    cases = [_dicom_case(place, series, {}) for series in studies]
    identities = [identity_of(case) or Identity() for case in cases]
    visits = []
    for identity, case in sorted(zip(identities, cases, strict=True), key=lambda pair: pair[0].moment):
        folder = _folder_of_study(case, cases)
        label_files = [image for image in search.all_images if image.is_labels and folder in image.path.parents]
        name = str(identity.date or case_name(folder or place))
        visits.append(replace(case, name=name, labels=choose_files(name, label_files).labels))

    # What belongs to no visit is named with the first.
    in_studies = {series.files[0] for study in studies for series in study}
    others = [series for series in search.series if series.files[0] not in in_studies]
    unused = [f"{series}: of a study without a T1, T2 or FLAIR" for series in others]
    unused += unused_images(search.all_images, [visit.labels for visit in visits], place)
    visits[0] = replace(visits[0], unused=(*visits[0].unused, *unused))
    return visits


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


def _case_in(search: Search, given: Mapping[MriSequence, Path]) -> CaseFiles:
    """Give the one case of a folder. DICOM counts only where no image is named as a scan."""
    folder = search.root
    if len(search.image_cases) > 1:
        first, second = (case.scans[0].path for case in search.image_cases[:2])
        raise InputError(
            f"{folder} holds more than one case, such as {first} and {second}. Give one case's folder, or its files "
            "with --t1, --t1c, --t2 and --flair."
        )
    if search.image_cases:
        case = search.image_cases[0]
        return _with_given(choose_files(case.name, case.images, settled=given), given)

    if search.series:
        uppermost_images = next(iter(search.images.values()), [])
        label_files = [image for image in uppermost_images if image.is_labels]
        labels = choose_files(case_name(folder), label_files).labels
        return replace(_dicom_case(folder, search.series, given), labels=labels)
    if given:
        return _with_given(CaseFiles(case_name(folder), {}), given)

    unnamed = [image.path for image in search.all_images if not image.is_labels]
    if len(unnamed) != 1:
        raise search.no_scan_error()
    return four_dimensional_case(unnamed[0])


def _case_of_file(path: Path, given: Mapping[MriSequence, Path]) -> CaseFiles:
    if is_dicom(path):
        return _dicom_case(path, series_at(path), given)
    return _with_given(four_dimensional_case(path), given)


def _dicom_case(place: Path, series: Sequence[Series], given: Mapping[MriSequence, Path]) -> CaseFiles:
    chosen = _series_among(given, series)
    recognised, reasons, unused = choose_series(place, series, chosen, given)
    case = CaseFiles(case_name(place), {}, series=recognised, reasons=reasons, unused=unused)
    return _with_given(case, given, chosen)


def _folder_of_study(case: CaseFiles, cases: Sequence[CaseFiles]) -> Path | None:
    """Give the outermost folder that holds all scans of one of these cases and none of another, if there is one."""
    shared = set.intersection(*(set(scan.parents) for scan in case.scans.values()))
    of_others = {
        folder for other in cases if other is not case for scan in other.scans.values() for folder in scan.parents
    }
    return min(shared - of_others, default=None)


def _naming_unused(case: CaseFiles, search: Search) -> CaseFiles:
    used = [*case.scans.values(), case.labels, case.brain_mask]
    unused = [*case.unused, *unused_images(search.all_images, used, search.root)]
    with suppress(InputError):  # a case needs none of its by-products to be readable
        if search.image_cases and not case.series and search.first_dicom_file:
            example = search.first_dicom_file.relative_to(search.root).as_posix()
            unused.append(f"DICOM such as {example!r}: the image files are used instead")
    return replace(case, unused=tuple(unused))


def _series_among(given: Mapping[MriSequence, Path], in_case: Sequence[Series]) -> dict[MriSequence, Series]:
    scans = {sequence: path for sequence, path in given.items() if str(path) != LEFT_OUT}
    return {sequence: series for sequence in scans if (series := series_given(sequence, scans[sequence], in_case))}


def _with_given(
    case: CaseFiles, given: Mapping[MriSequence, Path], chosen: Mapping[MriSequence, Series] | None = None
) -> CaseFiles:
    """
    Put the user's choices in place of the scans that were found.

    Parameters
    ----------
    case
        The files that were found.
    given
        What the user gave for each sequence.
    chosen
        The DICOM series that `given` stands for, if they are known already.
    """
    if chosen is None:
        chosen = _series_among(given, [])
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
