"""The studies that speed.py times, made from a labelled data set, from everyday to extreme."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core.labels import NOT_TUMOUR
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import CaseFiles, find_case, read_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.grids import moved
from BrainTumorSegLib.preprocess.grid import Grid
from BrainTumorSegLib.preprocess.restore import restore_tissues
from layout import DATES, Input
from support.clinical import make_clinical, rigid
from support.dicom_writer import write_study

TYPICAL, HUGE, RAW = "typical", "huge, multifocal", "generated head"
TEN_TIMES = " x 10"

Labelled = tuple[Study, Volume]


def write_inputs(dataset: Path, heads: Sequence[Path], folder: Path) -> dict[str, Input]:
    """Those that are not in the folder yet. Heads are written as DICOM, and the first at ten times its voxels too."""

    @cache
    def by_tumour_size() -> list[CaseFiles]:
        return sorted(find_labelled_cases(dataset), key=lambda case: np.count_nonzero(_truth(case).array))

    def ranked(share: float) -> Labelled:
        cases = by_tumour_size()
        return _read(cases[round(share * (len(cases) - 1))])

    as_images: dict[str, Callable[[], Labelled]] = {
        TYPICAL: lambda: ranked(0.5),
        "small tumour": lambda: ranked(0),
        HUGE: lambda: _on_both_sides(*ranked(1)),
        "22 slices": lambda: _with_slices(*ranked(0.5), 22),
        TYPICAL + TEN_TIMES: lambda: _ten_times(*ranked(0.5)),
    }
    as_dicom = {RAW: lambda: _clinical(*ranked(0.5))} | {head.name: partial(_read, find_case(head)) for head in heads}
    as_dicom |= {head.name + TEN_TIMES: lambda: _ten_times(*_read(find_case(heads[0]))) for head in heads[:1]}
    inputs = {}
    for name, make in (as_images | as_dicom).items():
        inputs[name] = Input(folder / name.replace(",", "").replace(" ", "_"))
        if not inputs[name].file("strokes").exists():
            _write(*make(), inputs[name], name in as_dicom)
    return inputs


def _write(study: Study, truth: Volume, files: Input, as_dicom: bool) -> None:
    """At the later visit the head only lies otherwise."""
    later = Study({sequence: moved(scan, rigid((4, -3, 6), (5, 8, -4))) for sequence, scan in study.scans.items()})
    for visit, place, date in zip((study, later), (files.scans, files.later), DATES, strict=True):
        if as_dicom:
            write_study(visit, place, StudyDate=date.replace("-", ""))
        else:
            for sequence, scan in visit.scans.items():
                write_volume(scan, place / f"case_{sequence}.nii.gz")
    write_volume(truth, files.file("truth"))
    write_volume(_stroke(truth), files.file("strokes"))


def _read(case: CaseFiles) -> Labelled:
    return read_study(case), _truth(case)


def _truth(case: CaseFiles) -> Volume:
    assert case.labels, f"{case.name} has no label file"
    return read_label_file(case.labels).tissues


def _with_slices(study: Study, truth: Volume, count: int) -> Labelled:
    return _resampled(study, truth, (count, *truth.array.shape[1:]))


def _ten_times(study: Study, truth: Volume) -> Labelled:
    return _resampled(study, truth, tuple(round(length * 10 ** (1 / 3)) for length in truth.array.shape))


def _on_both_sides(study: Study, truth: Volume) -> Labelled:
    """The tumour copied to its mirror image in the other hemisphere, on a grid whose last axis runs sideways."""
    copied = (truth.array[..., ::-1] > 0) & (truth.array == 0) & (study.reference.array != 0)

    def doubled(volume: Volume) -> Volume:
        return replace(volume, array=np.where(copied, volume.array[..., ::-1], volume.array))

    return Study({sequence: doubled(scan) for sequence, scan in study.scans.items()}), doubled(truth)


def _resampled(study: Study, truth: Volume, shape: tuple[int, ...]) -> Labelled:
    steps = np.divide(truth.array.shape, shape)[::-1]
    to_old = np.diag([*steps, 1])
    to_old[:3, 3] = (steps - 1) / 2

    def zoomed(volume: Volume, order: int) -> Volume:
        array = ndimage.zoom(volume.array, 1 / steps[::-1], order=order, mode="nearest", grid_mode=True)
        return Volume(array, volume.ijk_to_ras @ to_old)

    return Study({sequence: zoomed(scan, 1) for sequence, scan in study.scans.items()}), zoomed(truth, 0)


def _clinical(study: Study, truth: Volume) -> Labelled:
    case = make_clinical(study, seed=2027)
    return case.study, restore_tissues(truth.array, Grid.of(case.as_scanned(truth)), case.study.reference)


def _stroke(truth: Volume) -> Volume:
    """A stroke of "not tumour", 4 mm in radius, in the tumour."""
    tumour = np.argwhere(truth.array)
    k, j, i = tumour[len(tumour) // 2]
    rows, columns = np.indices(truth.array.shape[1:])
    strokes = np.zeros_like(truth.array)
    strokes[k][np.hypot((rows - j) * truth.spacing[1], (columns - i) * truth.spacing[2]) <= 4] = NOT_TUMOUR
    return replace(truth, array=strokes)
