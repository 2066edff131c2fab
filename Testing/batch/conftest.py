from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.phantom import make_phantom


@pytest.fixture(scope="session")
def phantom_cases(tmp_path_factory):
    """Three labelled cases of 2 mm voxels that differ in their sequences."""
    root, phantom = tmp_path_factory.mktemp("phantoms"), make_phantom()
    volumes = {**phantom.study.scans, "seg": phantom.tissues}
    for case, names in {"a": ("t1c", "flair"), "b": ("flair",), "c": ("t2",)}.items():
        for name in (*names, "seg"):
            volume = volumes[name]
            coarse = replace(
                volume, array=volume.array[::2, ::2, ::2], ijk_to_ras=volume.ijk_to_ras * np.r_[2, 2, 2, 1]
            )
            write_volume(coarse, root / case / f"{case}_{name}.nii")
    return root


@pytest.fixture(scope="session")
def unbroken(phantom_cases, tmp_path_factory):
    """The results of those cases, from real workers and the shipped model."""
    output = tmp_path_factory.mktemp("unbroken")
    assert main(["batch", str(phantom_cases), "-o", str(output), "--workers", "2"]) == 0
    return output
