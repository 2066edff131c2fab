import pytest

from support.desktop import desktop, open_panel, run, settle  # noqa: F401
from support.mrml import add_scans, scene, segmentations  # noqa: F401
from support.segmenter import importable_in_workers, segmenter  # noqa: F401


@pytest.fixture
def panel(segmenter, open_panel):  # noqa: F811
    return open_panel().panel


@pytest.fixture
def scans(panel):
    """Four scans, which the panel has recognised by their names."""
    nodes = add_scans()
    panel.settings.method.currentText = "any-scan"
    settle()
    return nodes


@pytest.fixture
def result(panel, scans):
    """Their segmentation, under review."""
    run(panel.segment)
    return segmentations()[0]
