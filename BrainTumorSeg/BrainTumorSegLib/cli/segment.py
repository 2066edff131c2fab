"""
Outline the tumour in one case.

  braintumorseg segment case/ -o tumour.nii.gz
  braintumorseg segment --t1c post.nii.gz --flair flair.nii.gz -o tumour.seg.nrrd
  braintumorseg segment dicom/ --t1c 9 -o tumour.dcm

A SCAN is an image file, the folder or any file of a DICOM series, the number of a series in CASE_DIR, or "none" to
leave that sequence out.

The labels lie on the grid of the contrast T1, else FLAIR, else T2, else T1. By default 1 is necrotic or
non-enhancing core, 2 edema and 3 enhancing tumour; a result that knows only the whole tumour holds 2.
"""

import argparse
import importlib
import sys
from functools import partial
from pathlib import Path

from ..core.papers import credit_of
from ..core.threads import meanwhile
from ..dicom_export import series_of
from ..io.cases import CaseFiles, read_study
from ..io.label_output import check_image_output, save_image, save_probabilities
from ..io.names import PREPARED_PREFIX
from ..io.provenance import provenance_path
from ..methods.model_file import Model
from ..methods.registry import METHODS
from ..pipeline import load_model, segment
from ..preprocess.template import Template
from .options import (
    add_case_arguments,
    add_labels_argument,
    add_model_arguments,
    add_overwrite_argument,
    check_apart,
    given_case,
)
from .output import LabelOutput, add_output_arguments, volume_lines

_MASK = "brain_mask"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_arguments(parser)
    add_output_arguments(parser)
    add_model_arguments(parser)
    add_labels_argument(parser)
    parser.add_argument("--post-operative", action="store_true", help="propose a resection cavity, as label 4")
    parser.add_argument("--dilate", metavar="MM", type=int, help="widen the outline of superpixel-svm by 1 to 3 mm")
    parser.add_argument(
        "--probabilities", metavar="FILE", type=Path, help="also write the regions' probabilities, one frame each"
    )
    parser.add_argument(
        "--save-prepared", metavar="DIR", type=Path, help="also write the scans as the method saw them, and the mask"
    )
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    case, overwrite = given_case(arguments), arguments.overwrite
    truth = case.labels if case.labels and not provenance_path(case.labels).exists() else None  # not our last result
    inputs = [path for path in (*case.scan_files, truth, arguments.model) if path]
    output = LabelOutput.checked(arguments, series_of(case, only_reference=True), inputs, overwrite=overwrite)
    names = (*case.scans, _MASK) if arguments.save_prepared else ()
    prepared = {name: arguments.save_prepared / f"{PREPARED_PREFIX}{name}.nii.gz" for name in names}
    for path in filter(None, (arguments.probabilities, *prepared.values())):
        check_image_output(path, inputs, overwrite=overwrite)
    check_apart(output.path, arguments.probabilities, *prepared.values())
    print(*case.choice, sep="\n", flush=True)
    with meanwhile(partial(_load_models, arguments, case)) as model:
        result = segment(
            read_study(case),
            model=model(),
            probabilities=bool(arguments.probabilities),
            prepared=bool(prepared),
            trust_sequences=arguments.trust_sequences,
            post_operative=arguments.post_operative,
        )
    output.save(result, arguments.labels)
    if arguments.probabilities:
        save_probabilities(result, arguments.probabilities, overwrite=overwrite)
    if result.prepared:
        for name, image in (*result.prepared.scans.items(), (_MASK, result.prepared.brain_mask)):
            assert image is not None
            save_image(image, prepared[name], overwrite=overwrite)
    credit = credit_of(result.method, result.provenance.as_published)
    print(*filter(None, (*result.preparation, credit, *volume_lines(result), *result.notes)), sep="\n")
    for warning in result.doubts:
        print(f"Check this result. {warning}", file=sys.stderr)


def _load_models(arguments: argparse.Namespace, case: CaseFiles) -> Model:
    """All that does not need the voxels, so that it can run while they are read. Gives the method's model."""
    model = load_model(arguments.method, arguments.model, as_published=arguments.as_published)
    if arguments.dilate:
        from ..methods.superpixel_svm import with_dilation

        model = with_dilation(model, arguments.dilate)
    METHODS[model.method].sequences_to_use(tuple(case.scans))
    Template.load()
    importlib.import_module("numpy.random")  # or its first use would hold up all threads
    return model
