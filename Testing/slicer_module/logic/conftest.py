from functools import partial

import pytest

from BrainTumorSegLib.slicer_module.logic.logic import Logic
from support.desktop import desktop, entry  # noqa: F401
from support.mrml import scene  # noqa: F401
from support.segmenter import importable_in_workers, segmenter  # noqa: F401


@pytest.fixture
def segment(scene, segmenter):  # noqa: F811
    """The Logic's `segment`, with a segmenter that echoes the reference scan."""
    return partial(Logic().segment, method="any-scan")
