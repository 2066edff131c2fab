"""
Glioma segmentation in MRI.

    from BrainTumorSegLib import load_study, save_labels, segment

    result = segment(load_study("case"))
    save_labels(result, "tumour.nii.gz")
"""

import importlib
from typing import Any

# Imported on first use: Slicer loads this package at every start, and the command line before `--help`.
_HOMES = {
    "CaseMemory": "corrections",
    "InputError": "core.errors",
    "MriSequence": "core.sequences",
    "Region": "core.labels",
    "Segmentation": "core.segmentation",
    "Study": "core.study",
    "VisitInput": "follow_up",
    "Volume": "core.volume",
    "find_case": "io.cases",
    "find_visits": "follow_up",
    "follow_patient": "follow_up",
    "load_study": "io.cases",
    "read_labels": "io.label_files",
    "read_study": "io.cases",
    "refine": "corrections",
    "save_dicom": "dicom_export",
    "save_dicom_seg": "dicom_export",
    "save_follow_up": "follow_up.outputs",
    "save_labels": "io.label_output",
    "segment": "pipeline",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
