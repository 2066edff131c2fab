"""The labels that a command writes, as an image or as DICOM, and their volumes on the terminal."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.meanings import Declared
from ..core.segmentation import Segmentation
from ..dicom_export import FORMATS, check_dicom_output, dicom_format, save_dicom
from ..io.dicom.series import Series
from ..io.label_output import check_image_output, save_labels


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="OUT", type=Path, required=True, help=".nii.gz, .nii, .nrrd, .seg.nrrd, .mha or .dcm"
    )
    parser.add_argument("--format", choices=FORMATS, help="what a .dcm output is (seg); sr holds the measurements")


@dataclass(frozen=True)
class LabelOutput:
    """`format` is DICOM's, or None for an image. `series` are those that a DICOM output may refer to."""

    path: Path
    format: str | None
    series: Sequence[Series]
    overwrite: bool

    @classmethod
    def checked(
        cls, arguments: argparse.Namespace, series: Sequence[Series], inputs: Iterable[Path | None], *, overwrite: bool
    ) -> "LabelOutput":
        """Refuses, before any work, an output that cannot be written or whose writing would lose something."""
        path, given = arguments.output, filter(None, inputs)
        if format := dicom_format(path, arguments.format):
            check_dicom_output(path, format, series, given, overwrite=overwrite)
        else:
            check_image_output(path, given, overwrite=overwrite)
        return cls(path, format, series, overwrite)

    def save(self, result: Segmentation, convention: Declared) -> None:
        if self.format:
            save_dicom(result, self.series, self.path, self.format, overwrite=self.overwrite)
        else:
            save_labels(result, self.path, convention, overwrite=self.overwrite)


def volume_lines(result: Segmentation) -> Iterator[str]:
    for region, volume in result.volumes_ml.items():
        yield f"{region.display_name}: {volume:.1f} mL"
    for own in result.user_segments:
        yield f"{own.name}: {result.volume_ml_of(own):.1f} mL, not counted as tumour"
