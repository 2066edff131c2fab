"""Later visits, simulated from one study: another scan of the same head, with the tumour unchanged or changed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from BrainTumorSegLib.core import boxes, separable
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.measure.grids import cropped, middle_of, points_of
from BrainTumorSegLib.preprocess.grid import Grid, resample
from BrainTumorSegLib.preprocess.restore import resample_tissues
from support.clinical import rigid

_DISPLACED_MM = 25  # the brain gives way this far around a tumour
_NEW_LESION_MM = 16


@dataclass(frozen=True)
class Head:
    """Skull-stripped scans and their true `Tissue` values, on one grid of 1 mm whose first axis runs upwards."""

    study: Study
    tissues: Volume

    @classmethod
    def of(cls, study, tissues):
        """Without most of the background, which only takes time."""
        box = boxes.grown(boxes.around(study.reference.array != 0), 14, tissues.array.shape)
        scans = {sequence: replace(cropped(scan, box), name=scan.name) for sequence, scan in study.scans.items()}
        return cls(Study(scans), cropped(tissues, box))


def rescanned(head, rng, slice_mm=3):
    """
    The study of another day, and the 4 x 4 transform to it.

    The head is turned by up to 8 degrees about each axis and shifted by up to 10 mm. Each scan gets a gain that changes
    by up to 40% over 15 cm, and noise of 3% of its median.
    """
    source, middle = Grid.of(head.tissues), middle_of(head.tissues, boxes.whole(head.tissues.array.shape))
    turn, shift = rigid(rng.uniform(-8, 8, 3), (0, 0, 0), middle), rigid((0, 0, 0), rng.uniform(-10, 10, 3))
    ijk_to_ras = shift @ source.ijk_to_ras @ rigid((0, 0, 0), (0, 0, (slice_mm - 1) / 2)) @ np.diag([1, 1, slice_mm, 1])
    scans = {}
    for sequence, scan in head.study.scans.items():
        array = resample(scan.array, Grid(source.shape, turn @ source.ijk_to_ras), source)
        array = array[: len(array) // slice_mm * slice_mm].reshape(-1, slice_mm, *array.shape[1:]).mean(axis=1)
        slopes = np.log(1.4) / 150 * rng.uniform(-1, 1, 3) / np.sqrt(3) * (slice_mm, 1, 1)
        places = np.indices(array.shape, np.float32, sparse=True)
        array = array * np.exp(sum(float(slope) * at for slope, at in zip(slopes, places, strict=True)))
        noise = 0.03 * np.median(array[array > 0]) * rng.standard_normal(array.shape, np.float32)
        scans[sequence] = Volume((np.abs(array + noise) * (array > 0)).astype(np.float32), ijk_to_ras, scan.name)
    return Study(scans), shift @ turn


def resized(head, factor):
    """With the tumour's volume multiplied by a factor. It is scaled about its middle, and displaces the brain."""
    tumour, scale = head.tissues.array != 0, factor ** (1 / 3)
    centre = np.array(ndimage.center_of_mass(Region.CORE.mask(head.tissues.array) if tumour.any() else tumour))
    coarse = ndimage.affine_transform(
        tumour, [2 / scale] * 3, centre * (1 - 1 / scale), np.add(tumour.shape, 1) // 2, order=0
    )
    distance = 2 * ndimage.distance_transform_edt(~coarse).astype(np.float32)
    weight = separable.blur((1 - (distance - 4) / _DISPLACED_MM).clip(0, 1), 1)
    box = boxes.scaled(boxes.around(weight > 0), 2)
    box = boxes.grown(box, 0, tumour.shape)
    places = np.array(np.mgrid[box], np.float32)
    weight = ndimage.map_coordinates(weight, places / 2, order=1)
    places -= (places - centre[:, None, None, None]) * (1 - 1 / scale) * weight

    def warped(volume, order):
        array = volume.array.astype(np.float32 if order else np.uint8)
        array[box] = ndimage.map_coordinates(array, places, order=order)
        return replace(volume, array=array)

    return Head(Study({each: warped(scan, 1) for each, scan in head.study.scans.items()}), warped(head.tissues, 0))


def with_new_lesion(head, rng):
    """With a small copy of the tumour's core, 16 mm long, deep in the brain and far from the tumour; and its RAS."""
    brain, tissues = head.study.reference.array != 0, head.tissues.array
    parts, _ = ndimage.label(Region.CORE.mask(tissues))
    core = parts == np.bincount(parts[parts > 0]).argmax()
    depth, apart = (3 * ndimage.distance_transform_edt(each[::3, ::3, ::3]) for each in (brain, tissues == 0))
    room = np.minimum(depth, apart)
    place = 3 * rng.choice(np.argwhere(room >= min(20, room.max())))
    zoom = max(boxes.shape_of(boxes.around(core))) / _NEW_LESION_MM
    middle = np.array([(part.start + part.stop) / 2 for part in boxes.around(core)])
    box = tuple(slice(at - 15, at + 15) for at in place)
    to_source = np.diag([zoom, zoom, zoom, 1])
    to_source[:3, 3] = (middle - 15 * zoom)[::-1]
    source, target = Grid(tissues.shape, np.eye(4)), Grid((30, 30, 30), to_source)
    around = ndimage.binary_dilation(resample(core, source, target) > 0.5, iterations=2)
    weight = separable.blur(around, 0.7) * (resample(brain, source, target) > 0.9)

    def pasted(volume):
        array = volume.array.astype(np.float32)
        array[box] += weight * (resample(array, source, target) - array[box])
        return replace(volume, array=array)

    labels = tissues.copy()
    labels[box] = np.where(weight > 0.5, resample_tissues(tissues, source, target), labels[box])
    study = Study({sequence: pasted(scan) for sequence, scan in head.study.scans.items()})
    return Head(study, replace(head.tissues, array=labels)), points_of(head.tissues, place)
