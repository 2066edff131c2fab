"""
Glioma segmentation in MRI.

    from BrainTumorSegLib import load_study, save_labels, segment

    result = segment(load_study("case"))
    save_labels(result, "tumour.nii.gz")
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.errors import InputError as InputError
    from .core.labels import Convention as Convention, Region as Region
    from .core.notices import Notice as Notice
    from .core.provenance import Provenance as Provenance, Status as Status
    from .core.segmentation import Segmentation as Segmentation
    from .core.sequences import MriSequence as MriSequence
    from .core.study import Study as Study
    from .core.volume import Volume as Volume
    from .corrections import CaseMemory as CaseMemory, refine as refine
    from .dicom_export import save_dicom as save_dicom, save_dicom_seg as save_dicom_seg
    from .follow_up import FollowUp as FollowUp, find_visits as find_visits, follow_patient as follow_patient
    from .io.cases import (
        CaseFiles as CaseFiles,
        find_case as find_case,
        load_study as load_study,
        read_study as read_study,
    )
    from .io.images import read_volume as read_volume
    from .io.label_files import read_labels as read_labels
    from .io.label_output import save_labels as save_labels
    from .measure.measurements import Measurements as Measurements
    from .measure.scores import score as score
    from .measured_visit import measure_tumour as measure_tumour
    from .methods.model_file import Model as Model
    from .methods.superpixel_svm import with_dilation as with_dilation
    from .pipeline import load_model as load_model, segment as segment
    from .report.course.folder import save_follow_up as save_follow_up
    from .report.page import write_report as write_report
    from .visit import Visit as Visit, VisitInput as VisitInput

# Imported on first use: Slicer loads this package at every start, and the command line before `--help`.
_HOMES = {
    "CaseFiles": "io.cases",
    "CaseMemory": "corrections",
    "Convention": "core.labels",
    "FollowUp": "follow_up",
    "InputError": "core.errors",
    "Measurements": "measure.measurements",
    "Model": "methods.model_file",
    "MriSequence": "core.sequences",
    "Notice": "core.notices",
    "Provenance": "core.provenance",
    "Region": "core.labels",
    "Segmentation": "core.segmentation",
    "Status": "core.provenance",
    "Study": "core.study",
    "Visit": "visit",
    "VisitInput": "visit",
    "Volume": "core.volume",
    "find_case": "io.cases",
    "find_visits": "follow_up",
    "follow_patient": "follow_up",
    "load_model": "pipeline",
    "load_study": "io.cases",
    "measure_tumour": "measured_visit",
    "read_labels": "io.label_files",
    "read_study": "io.cases",
    "read_volume": "io.images",
    "refine": "corrections",
    "save_dicom": "dicom_export",
    "save_dicom_seg": "dicom_export",
    "save_follow_up": "report.course.folder",
    "save_labels": "io.label_output",
    "score": "measure.scores",
    "segment": "pipeline",
    "with_dilation": "methods.superpixel_svm",
    "write_report": "report.page",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # or a type checker would take any misspelt name for an export

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
