"""
Correct a segmentation with a few strokes.

  braintumorseg refine case/ --segmentation tumour.nii.gz --strokes strokes.nii.gz -o corrected.nii.gz

The strokes are a label image on the segmentation's grid: 0 for untouched, the output labels (by default 1 for necrotic
or non-enhancing core, 2 for edema and 3 for enhancing tumour), and 255 for "not tumour"; or a .seg.nrrd whose
segments have such names. With --labels brats2024, 4 paints a resection cavity.

Each stroke is obeyed, and carried through the connected mistake that it lies in. The result lies on the segmentation's
grid. With --probabilities, as 'segment' wrote them, the scans are not segmented again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.labels import ALL_REGIONS, Convention, Region, Tissue
from ..core.meanings import declared_by
from ..core.provenance import Evidence
from ..core.segmentation import Segmentation
from ..core.volume import Volume
from ..corrections import CaseMemory, refine
from ..corrections.strokes import check_strokes
from ..dicom_export import series_of
from ..io.cases import read_study
from ..io.images import read_frames
from ..io.label_files import read_labels, read_strokes
from ..io.outputs import overwrite_conflict
from ..measure.grids import in_order_of, in_space_of
from .options import (
    add_case_arguments,
    add_declaration_argument,
    add_labels_argument,
    add_overwrite_argument,
    given_case,
)
from .output import LabelOutput, add_output_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    parser.add_argument("--segmentation", metavar="LABELS", type=Path, required=True, help="the labels to correct")
    parser.add_argument("--strokes", metavar="STROKES", type=Path, required=True, help="the stroke image")
    add_output_arguments(parser)
    parser.add_argument("--probabilities", metavar="FILE", type=Path, help="from 'segment --probabilities'")
    parser.add_argument("--model", metavar="FILE", type=Path, help="a model from 'train', in place of the shipped one")
    add_labels_argument(parser, "the strokes and the output")
    add_declaration_argument(parser, "--segmentation-labels", "the labels to correct")
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    case = given_case(arguments)
    given = (*case.scan_files, case.labels, arguments.model, arguments.segmentation, arguments.strokes)
    overwrite = arguments.overwrite or not overwrite_conflict(arguments.output, by_refine=True)
    output = LabelOutput.checked(arguments, series_of(case), (*given, arguments.probabilities), overwrite=overwrite)
    with declared_by("--segmentation-labels"):
        labels = read_labels(arguments.segmentation, case, arguments.segmentation_labels)
    reading = labels.provenance.reading
    numbering = reading and reading.convention
    if numbering is Convention.DECATHLON and Region.CORE in labels.regions and not arguments.labels:
        raise InputError(
            f"{arguments.segmentation} is {labels.reading}, so a stroke of 1 could be edema or core. "
            "Give the strokes' convention with --labels; if the file is misread, also --segmentation-labels."
        )
    is_after_surgery = numbering is Convention.BRATS_2024 or labels.cavity
    convention = arguments.labels or (Convention.BRATS_2024 if is_after_surgery else None)
    strokes = read_strokes(arguments.strokes, convention)
    if reading and reading.evidence is Evidence.SHAPE and (strokes.array == Tissue.ENHANCING).any():
        labels = replace(labels, regions=ALL_REGIONS)  # the strokes tell the enhancement that two labels could not
    check_strokes(strokes, labels.regions)
    in_order_of(strokes, labels.tissues)
    probabilities = _read_probabilities(arguments.probabilities, labels) if arguments.probabilities else None
    print(*case.choice, f"{arguments.segmentation.name} read as {labels.reading}.", sep="\n", flush=True)
    study = in_space_of(labels.tissues, read_study(case))
    memory = CaseMemory.of(
        study, arguments.model, trust_sequences=arguments.trust_sequences, probabilities=probabilities
    )
    del study  # the scans as given may be far larger than the prepared ones
    after = refine(memory, labels, strokes)
    output.save(after, convention)
    for (region, volume), earlier in zip(after.volumes_ml.items(), labels.volumes_ml.values(), strict=True):
        print(f"{region.display_name}: {volume:.1f} mL (was {earlier:.1f})")


def _read_probabilities(path: Path, labels: Segmentation) -> dict[Region, Volume]:
    frames = read_frames(path)[0]
    regions = ALL_REGIONS if len(frames) == len(ALL_REGIONS) else labels.regions
    if len(frames) != len(regions):
        names = ", ".join(region.display_name for region in regions)
        raise InputError(f"{path} must hold one frame of probabilities for each of the labels' regions: {names}.")
    in_order_of(frames[0], labels.tissues)
    return dict(zip(regions, frames, strict=True))
