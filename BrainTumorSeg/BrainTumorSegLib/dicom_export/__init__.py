"""
Labels as DICOM, for PACS and radiotherapy: a Segmentation, an RT Structure Set, or a structured report.

highdicom is an extra and pydicom is slow to import, so both are loaded only for writing.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import InputError
from ..core.segmentation import Segmentation, UserSegment
from ..core.sequences import REFERENCE_ORDER
from ..core.volume import Volume
from ..io.cases import CaseFiles
from ..io.dicom.series import Series
from ..io.outputs import check_output, output_file
from ..io.whole_files import written_whole
from ..measure.grids import placed_on

if TYPE_CHECKING:
    from ..measure.measurements import Measurements

FORMATS = ("seg", "rtstruct", "sr")
_HIGHDICOM = {"pydicom": "pydicom>=3.0.1", "highdicom": "highdicom>=0.27"}
DICOM_PACKAGES = {"seg": _HIGHDICOM, "sr": _HIGHDICOM, "rtstruct": _HIGHDICOM | {"contourpy": "contourpy>=1.2"}}
"""What writing each format needs, as {import name: requirement}."""


def dicom_format(path: Path, format: str | None = None) -> str | None:
    """Which of `FORMATS` an output is, or None for an image file. ``.dcm`` alone means a Segmentation."""
    is_dicom = path.suffix.lower() == ".dcm"
    if format and not is_dicom:
        raise InputError(f"The output {path} must end in .dcm to be written as {format}.")
    return (format or "seg") if is_dicom else None


def series_of(case: CaseFiles, *, only_reference: bool = False) -> list[Series]:
    """The case's DICOM series, in the order in which labels prefer their grids."""
    sequences = [sequence for sequence in REFERENCE_ORDER if sequence in case.scans][: 1 if only_reference else None]
    return [case.series[sequence] for sequence in sequences if sequence in case.series]


def check_dicom_output(
    path: Path, format: str, series: Iterable[Series], inputs: Iterable[Path] = (), *, overwrite: bool = False
) -> None:
    """Refuse, before any work, a DICOM output that could not be written, or whose writing would lose something."""
    if not (files := [file for each in series for file in each.files]):
        raise InputError(
            f"{path} must refer to the DICOM series that the labels lie on, but that scan is not DICOM or was not "
            "given. Without it, write .nii.gz or .seg.nrrd."
        )
    for module in DICOM_PACKAGES[format]:
        if find_spec(module) is None:
            raise InputError(f'Writing {path} takes {module}: pip install "braintumorseg[dicom-seg]".')
    check_output(path, [*files, *inputs], overwrite=overwrite)


def save_dicom(
    result: Segmentation,
    scans: CaseFiles | Iterable[Series],
    path: str | Path,
    format: str = "seg",
    *,
    measurements: "Measurements | None" = None,
    overwrite: bool = False,
) -> None:
    """
    Write labels, with the user's own segments, as a new series in the patient's study.

    Parameters
    ----------
    result
        From `segment`, `refine` or `read_labels`; edited or not, and in any axis order.
    scans
        The case from `find_case`, or its series. The file refers to the first on whose voxels the labels lie.
    format
        "seg" for a Segmentation, "rtstruct" for an RT Structure Set, "sr" for the measurements as a TID 1500 report.
    measurements
        For "sr", where they hold the user's lines and targets. By default the labels are measured.
    overwrite
        Whether to replace a file that this program did not write, or that holds edited labels.
    """
    if format not in FORMATS:
        raise InputError(f"There is no DICOM format {format!r}; the formats are {', '.join(FORMATS)}.")
    path, candidates = Path(path), series_of(scans) if isinstance(scans, CaseFiles) else list(scans)
    check_dicom_output(path, format, candidates, overwrite=overwrite)
    from ..io.dicom.headers import quietly
    from ..io.dicom.label_objects import add_private_note
    from .content import ExportContent
    from .source import Source

    series, placed = _on_their_series(result, candidates)
    with quietly():
        content, source = ExportContent(placed), Source.of(series)
        if format == "sr":
            from ..io.dicom.voxels import read_series
            from ..measure.measurements import measure
            from .structured_report import structured_report

            measurements = measurements or measure(placed.tissues, placed.regions, read_series(series))
            with output_file(path, overwrite=overwrite) as partial:
                structured_report(content, source, measurements).save_as(partial)
            return
        if format == "seg":
            from .seg import segmentation_object

            file = segmentation_object(content, source)
        else:
            from .rtstruct import structure_set

            file = structure_set(content, source)
        add_private_note(file, placed, [segment.meaning for segment in content.segments])
        with written_whole(path) as partial:  # like any label file, it is known as ours by its provenance
            file.save_as(partial)


def save_dicom_seg(result: Segmentation, case: CaseFiles, path: str | Path, *, overwrite: bool = False) -> None:
    """`save_dicom` as a Segmentation."""
    save_dicom(result, case, path, overwrite=overwrite)


def _on_their_series(result: Segmentation, candidates: list[Series]) -> tuple[Series, Segmentation]:
    labels = result.tissues
    for series in candidates:
        grid = series.grid()
        with suppress(InputError):
            tissues = Volume(placed_on(labels, grid), grid.ijk_to_ras, labels.name)
            own = []
            for each in result.user_segments:
                placed = UserSegment.of(
                    each.name, placed_on(replace(labels, array=each.mask(labels.array.shape)), grid)
                )
                own.append(replace(each, box=placed.box, voxels=placed.voxels))
            return series, replace(result, tissues=tissues, user_segments=tuple(own))
    names = " or the ".join(map(str, candidates))
    raise InputError(f"{labels.name} does not lie on the grid of the {names}. Give the series that it was drawn on.")
