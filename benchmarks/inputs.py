"""The studies that speed.py times, made from a labelled data set, from everyday to extreme."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core.labels import Tissue
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.io.cases import read_study
from BrainTumorSegLib.io.datasets import find_labelled_cases
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.preprocess.grid import Grid
from BrainTumorSegLib.preprocess.restore import restore_tissues
from layout import Input
from support.clinical import make_clinical
from support.dicom_writer import write_study

TYPICAL, RAW = "typical", "raw DICOM"


def write_inputs(dataset: Path, folder: Path) -> Iterator[tuple[str, Input]]:
    def whole_voxels(case) -> int:
        return np.count_nonzero(read_label_file(case.labels).tissues.array)

    cases = sorted(find_labelled_cases(dataset), key=whole_voxels)
    small, typical, large = (
        (read_study(case), read_label_file(case.labels).tissues)
        for case in (cases[0], cases[len(cases) // 2], cases[-1])
    )
    makers: dict[str, Callable[[], tuple[Study, Volume]]] = {
        TYPICAL: lambda: typical,
        "small tumour": lambda: small,
        "huge, multifocal": lambda: _on_both_sides(*large),
        "22 slices": lambda: _resampled(*typical, (22, *typical[1].array.shape[1:])),
        "10 x the voxels": lambda: _resampled(
            *typical, tuple(round(n * 10 ** (1 / 3)) for n in typical[1].array.shape)
        ),
        RAW: lambda: _clinical(*typical),
    }
    for number, (name, make) in enumerate(makers.items()):
        study, truth = make()
        files = Input(folder / str(number))
        if name == RAW:
            write_study(study, files.scans)
        else:
            for sequence, scan in study.scans.items():
                write_volume(scan, files.scans / f"case_{sequence}.nii.gz")
        write_volume(truth, files.file("truth"))
        write_volume(_stroke(truth), files.file("strokes"))
        yield name, files


def _on_both_sides(study: Study, truth: Volume) -> tuple[Study, Volume]:
    """The tumour copied to its mirror image in the other hemisphere, on a grid whose last axis runs sideways."""
    copied = (truth.array[..., ::-1] > 0) & (truth.array == 0) & (study.reference.array != 0)

    def doubled(volume: Volume) -> Volume:
        return replace(volume, array=np.where(copied, volume.array[..., ::-1], volume.array))

    return Study({sequence: doubled(scan) for sequence, scan in study.scans.items()}), doubled(truth)


def _resampled(study: Study, truth: Volume, shape: tuple[int, ...]) -> tuple[Study, Volume]:
    steps = np.divide(truth.array.shape, shape)[::-1]
    to_old = np.diag([*steps, 1])
    to_old[:3, 3] = (steps - 1) / 2

    def zoomed(volume: Volume, order: int) -> Volume:
        array = ndimage.zoom(volume.array, 1 / steps[::-1], order=order, mode="nearest", grid_mode=True)
        return Volume(array, volume.ijk_to_ras @ to_old)

    return Study({sequence: zoomed(scan, 1) for sequence, scan in study.scans.items()}), zoomed(truth, 0)


def _clinical(study: Study, truth: Volume) -> tuple[Study, Volume]:
    case = make_clinical(study, seed=2027)
    return case.study, restore_tissues(truth.array, Grid.of(case.as_scanned(truth)), case.study.reference)


def _stroke(truth: Volume) -> Volume:
    """A stroke of core, 4 mm in radius, in the edema."""
    edema = np.argwhere(truth.array == Tissue.EDEMA)
    k, j, i = edema[len(edema) // 2]
    rows, columns = np.indices(truth.array.shape[1:])
    strokes = np.zeros_like(truth.array)
    strokes[k][np.hypot((rows - j) * truth.spacing[1], (columns - i) * truth.spacing[2]) <= 4] = Tissue.NECROSIS
    return replace(truth, array=strokes)
