"""A skull-stripped case as a clinic would have scanned it. `dicom_writer.write_study` stores the result as DICOM."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import affine_transform
from scipy.spatial.transform import Rotation

from BrainTumorSegLib.core import separable
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.preprocess.grid import Grid
from support.heads import grow_head

_SLICE_AXIS = {"axial": 0, "coronal": 1, "sagittal": 2}


@dataclass(frozen=True)
class Protocol:
    """`slice_mm` is from one slice to the next; over 3 mm, a sixth of that is a gap."""

    plane: str = "axial"
    slice_mm: float = 1.0
    pixel_mm: float = 1.0


@dataclass(frozen=True)
class ClinicalCase:
    """`poses` holds for each sequence the matrix from the original study's space to where the head lay."""

    study: Study
    poses: dict
    brain: Volume

    def as_scanned(self, volume):
        """A volume of the original study, where it lay during the reference scan."""
        return Volume(volume.array, self.poses[self.study.reference_sequence] @ volume.ijk_to_ras, volume.name)

    def alignment_errors(self, motions):
        """For each scan but the reference, the mean millimetres by which its motion leaves the brain's voxels off."""
        points = self.brain.ijk_to_ras @ np.insert(8 * np.argwhere(self.brain.array[::8, ::8, ::8]).T[::-1], 3, 1, 0)
        reference = self.study.reference_sequence
        return [
            np.linalg.norm((motions.get(each, np.eye(4)) @ pose - self.poses[reference]) @ points, axis=0).mean()
            for each, pose in self.poses.items()
            if each != reference
        ]


def make_clinical(study, seed, protocols=None, *, tilt=15, motion=(15, 20), bias=0.2):
    """
    By default the contrast T1 is a 1 mm volume, and the others have 5 mm slices with gaps, in different planes.

    The head is tilted by up to `tilt` degrees about each axis, and moves by up to `motion` degrees and millimetres
    between the reference and each other scan. `bias` is the spread of the logarithm of the coil's sensitivity.
    """
    rng = np.random.default_rng(seed)
    head = grow_head(study, rng)
    if protocols is None:
        thick = zip(("t1", "t2", "flair"), rng.permutation(["axial", "axial", "coronal", "sagittal"]), strict=False)
        protocols = {name: Protocol(plane, 6, 0.9) for name, plane in thick} | {"t1c": Protocol()}
    centre = (head.grid.ijk_to_ras @ (*np.argwhere(head.brain).mean(axis=0)[::-1], 1))[:3]
    tilted = rigid(rng.uniform(-tilt, tilt, 3), (0, 0, 0), centre)
    scans, poses = {}, {}
    for sequence in study.sequences:
        moved = rigid(*(_direction(rng) * rng.uniform(0, most) for most in motion), centre)
        poses[sequence] = tilted if sequence == study.reference_sequence else moved @ tilted
        image, ijk_to_ras = _acquired(head.images[sequence], head, poses[sequence], protocols[sequence], rng)
        signal = image * _sensitivity(image.shape, bias, rng)
        noise = rng.standard_normal((2, *image.shape), np.float32) * rng.uniform(0.02, 0.05)
        array = (np.hypot(signal + noise[0], noise[1]) * rng.uniform(200, 900)).clip(0, 32000).astype(np.int16)
        scans[sequence] = Volume(array, ijk_to_ras, f"clinical {sequence}")
    return ClinicalCase(Study(scans), poses, Volume(head.brain.view(np.uint8), head.grid.ijk_to_ras, "brain"))


def mask_on(volume, other):
    """Where a volume is not zero, at the voxels of another."""
    to_source = Grid.of(other).indices_in(Grid.of(volume))
    return affine_transform(volume.array != 0, *to_source, other.array.shape, order=0, mode="grid-constant")


def dice(first, second):
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def rigid(degrees, shift, centre=(0, 0, 0)):
    """The matrix that turns about a centre by a rotation vector, then shifts."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix()
    matrix[:3, 3] = np.add(centre, shift) - matrix[:3, :3] @ centre
    return matrix


def _acquired(image, head, pose, protocol, rng):
    """Thick slices stop at the ends of the brain, or up to 5 mm short of them, as planned on a localiser."""
    axis = _SLICE_AXIS[protocol.plane]
    to_head, offset = head.grid.indices_in(Grid(head.grid.shape, np.linalg.inv(pose) @ head.grid.ijk_to_ras))
    brain = 4 * np.argwhere(head.brain[::4, ::4, ::4]) @ to_head.T + offset
    low, high = brain.min(axis=0) - (55, 35, 25), brain.max(axis=0) + 25
    steps, parts = np.full(3, protocol.pixel_mm, float), np.ones(3, int)
    steps[axis] = protocol.slice_mm
    if protocol.slice_mm > 3:
        low[axis], high[axis] = brain[:, axis].min() + rng.uniform(-8, 5), brain[:, axis].max() + rng.uniform(-5, 8)
        parts[axis] = 3
    shape = np.ceil((high - low) / steps).astype(int)
    to_voxels = np.diag([*steps[::-1], 1])
    to_voxels[:3, 3] = (low + steps / 2)[::-1]
    ijk_to_ras = head.grid.ijk_to_ras @ to_voxels
    linear, start = Grid(shape, np.linalg.inv(pose) @ ijk_to_ras).indices_in(head.grid)
    across = [0] if parts[axis] == 1 else (-5 / 18, 0, 5 / 18)
    layers = [affine_transform(image, linear, start + at * linear[:, axis], tuple(shape), order=1) for at in across]
    order = [axis, *(other for other in range(3) if other != axis)]
    columns = [2 - other for other in order[::-1]]
    return np.mean(layers, axis=0).transpose(order).copy(), ijk_to_ras[:, [*columns, 3]]


def _sensitivity(shape, spread, rng):
    field = separable.apply(
        rng.standard_normal((4, 4, 4)), [separable.interpolation_matrix(np.linspace(0, 3, n), 4, 1.8) for n in shape]
    )
    return np.exp((field - field.mean()) * np.float32(spread / field.std()))


def _direction(rng):
    vector = rng.standard_normal(3)
    return vector / np.linalg.norm(vector)
