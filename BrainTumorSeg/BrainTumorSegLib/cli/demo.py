"""
Generate a brain with a tumour, segment it like any other case, and score the result against the known truth.

The folder gets case/ (four scans and the truth), tumour.nii.gz, overlay.png and scores.json.
"""

import argparse
import json
import tempfile
from itertools import count
from pathlib import Path

from ..core.papers import title_of
from ..core.progress import Progress
from ..core.sequences import ALL_SEQUENCES, MriSequence
from ..io.cases import load_study
from ..io.checksums import record_output
from ..io.images import write_volume
from ..io.label_output import check_image_output, save_labels
from ..io.outputs import check_output
from ..io.provenance import provenance_path
from ..measure.overlay import overlay_picture
from ..measure.scores import Scores, score
from ..methods.model_file import Model
from ..methods.registry import DEFAULT_METHOD, METHODS
from ..phantom import make_phantom
from ..pipeline import load_model, segment
from .evaluate import score_table
from .options import add_overwrite_argument, add_published_argument
from .progress_bar import progress_bar

_DEFAULT_FOLDER = "braintumorseg-demo"
_CASE, _LABELS, _PICTURE, _SCORES = "case", "tumour.nii.gz", "overlay.png", "scores.json"
_IMAGES = {name: f"{_CASE}/phantom_{name}.nii.gz" for name in (*ALL_SEQUENCES, "seg")}
_OTHER_FILES = (*_IMAGES.values(), _PICTURE, _SCORES)
_RECORD = provenance_path(Path(_LABELS)).name
_CONTENTS = {
    _CASE: "the generated scans and their true labels",
    _LABELS: "the segmentation",
    _RECORD: "how it was made",
    _PICTURE: "a picture of it",
    _SCORES: "the scores",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, help=f"default: ./{_DEFAULT_FOLDER}, numbered if that exists"
    )
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s")
    add_published_argument(parser)
    add_overwrite_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    model = load_model(arguments.method, None, as_published=arguments.as_published)
    defaults = (Path(f"{_DEFAULT_FOLDER}-{number}" if number > 1 else _DEFAULT_FOLDER) for number in count(1))
    folder = arguments.output or next(each for each in defaults if not each.exists())
    check_image_output(folder / _LABELS, overwrite=arguments.overwrite)
    for name in _OTHER_FILES:
        check_output(folder / name, overwrite=arguments.overwrite)
    # Made out of sight on the same disk, so that a failure leaves nothing.
    nearest = next(parent for parent in (folder / _LABELS).absolute().parents if parent.exists())
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=nearest) as partial, progress_bar() as progress:
        scores = _fill(Path(partial), model, progress)
        (folder / _CASE).mkdir(parents=True, exist_ok=True)
        for name in _OTHER_FILES:
            record_output(folder / name, Path(partial, name))
        for name in (*_OTHER_FILES, _RECORD, _LABELS):
            Path(partial, name).replace(folder / name)
    print(title_of(model.method, model.as_published), score_table(scores), sep="\n")
    print("\nA generated brain is easier than a patient's: these scores show that the program works, not how well.")
    print(f"\nWritten to {folder}:", *(f"  {name:<31}{meaning}" for name, meaning in _CONTENTS.items()), sep="\n")


def _fill(folder: Path, model: Model, progress: Progress) -> Scores:
    progress("Generating a brain", 0)
    phantom = make_phantom()
    for name, volume in (*phantom.study.scans.items(), ("seg", phantom.tissues)):
        write_volume(volume, folder / _IMAGES[name])

    study = load_study(folder / _CASE)
    result = segment(study, model=model, progress=progress)
    save_labels(result, folder / _LABELS)

    progress("Drawing and scoring", 0)
    shown = {sequence.display_name: study.scans[sequence] for sequence in (MriSequence.T1C, MriSequence.FLAIR)}
    overlay_picture(shown, result.tissues, result.regions).save(folder / _PICTURE)
    scores = score(result.tissues, phantom.tissues, result.regions)
    (folder / _SCORES).write_text(json.dumps(scores, indent=2) + "\n", encoding="utf-8")
    return scores
