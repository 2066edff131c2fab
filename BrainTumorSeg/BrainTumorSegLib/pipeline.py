"""The one way from a study to a segmentation: prepare, apply the method, and go back to the user's grid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .core.brain import Brain
from .core.errors import InputError
from .core.labels import Region
from .core.notices import Code, Notice
from .core.papers import title_of
from .core.places import Place
from .core.progress import Progress, silent
from .core.provenance import Provenance
from .core.segmentation import Segmentation
from .core.sequences import ALL_SEQUENCES, MriSequence, in_words
from .core.study import Study
from .core.volume import Volume
from .methods.cavity import with_cavity
from .methods.flags import at_scan_edge, lesions_left_out
from .methods.model_file import SHIPPED_MODELS, Model
from .methods.novelty import unlike_training
from .methods.places import side_of
from .methods.protocol import LeftOut, Prediction
from .methods.registry import DEFAULT_METHOD, MethodInfo, method_named
from .preprocess.grid import Grid
from .preprocess.preparation import prepare
from .preprocess.prepared import Prepared
from .preprocess.restore import restore_numbers, restore_tissues, restore_values
from .preprocess.sequence_check import check_sequences_match


def segment(
    study: Study,
    method: str | None = None,
    model: str | Path | Model | None = None,
    *,
    as_published: bool | None = None,
    probabilities: bool = False,
    superpixels: bool = False,
    prepared: bool = False,
    trust_sequences: bool = False,
    post_operative: bool = False,
    progress: Progress = silent,
) -> Segmentation:
    """
    Outline the tumour in a study, on the grid of its contrast T1, else FLAIR, else T2, else T1.

    Parameters
    ----------
    study
        The scans, from `load_study`.
    method
        A name from `methods.registry.METHODS`. By default the model's method, or else ``ensemble``.
    model
        A model file from ``braintumorseg train``, or a loaded one. By default the method's shipped model.
    as_published
        For a paper's method: whether the paper's features and classifier decide alone. In the hybrid, our locator
        helps them. By default the model's form, or else the hybrid.
    probabilities, superpixels, prepared
        Whether the result should carry these too. Only ``superpixel-svm`` has superpixels. `prepared` means the scans
        as the method saw them, and the brain's mask.
    trust_sequences
        Take each scan for the sequence that it is given as, even if its content clearly shows another.
    post_operative
        Propose a resection cavity, as a segment of its own.
    progress
        Called with the name of each step and the fraction of it that is done.

    Raises
    ------
    InputError
        If the scans or the model cannot give a right result.
    """
    model = load_model(method, model, as_published=as_published)
    progress("Preparing the scans", 0)
    ready = prepare_for(model, study, trust_sequences=trust_sequences)
    sequences = ready.brain.sequences
    prediction = predict_prepared(ready, model, progress)
    source, reference = ready.grid.cropped(prediction.box), study.reference
    places = tuple(place_on(left_out, ready.grid) for left_out in prediction.places)
    tissues = restore_tissues(prediction.tissues, source, reference)
    scan_notes = _scan_notes(ready, model, study.reference_sequence)
    provenance = Provenance(
        model.method,
        model.as_published,
        model=model.training,
        inputs={sequence: study.scans[sequence].name for sequence in sequences},
        preparation=ready.steps,
        notes=(*outline_notes(places, prediction.tissues), *prediction.notes, *scan_notes),
        doubts=(*lesions_left_out(places, tissues), *at_scan_edge(tissues, reference), *prediction.warnings),
        confidence=prediction.confidence,
    )
    asked = prediction.probabilities if probabilities else {}
    extras = prediction.extras if superpixels else {}
    result = Segmentation(
        tissues,
        model.regions_from(sequences),
        provenance,
        places=places,
        probabilities={region: restore_values(model.calibrated(asked[region]), source, reference) for region in asked},
        extras={name: restore_numbers(numbers, source, reference) for name, numbers in extras.items()},
    )
    if prepared or post_operative:
        result = replace(result, prepared=prepared_study(ready))
    if post_operative:
        result = with_cavity(result, study)
    progress("Segmenting", 1)
    return replace(result, prepared=result.prepared if prepared else None).as_made()


def prepare_for(model: Model, study: Study, *, trust_sequences: bool = False) -> Prepared:
    """The scans that the model uses, checked and on the working grid."""
    sequences = _sequences_to_use(study, method_named(model.method), model)
    # The reference is prepared even if the method does not use it, to be sure that the result lies on it.
    ready = prepare(study.only({*sequences, study.reference_sequence}))
    if not trust_sequences:
        check_sequences_match(ready.brain, {sequence: scan.name for sequence, scan in study.scans.items()})
    return replace(ready, brain=ready.brain.only(sequences))


def prepared_study(ready: Prepared) -> Study:
    """The scans as the method sees them and the brain's mask, as volumes on the working grid."""
    brain, to_ras = ready.brain, ready.grid.ijk_to_ras
    scans = {each: Volume(brain.images[each], to_ras, f"prepared {each}") for each in brain.sequences}
    return Study(scans, Volume(brain.mask, to_ras, "brain mask"))


def predict_prepared(ready: Prepared, model: Model, progress: Progress = silent) -> Prediction:
    """The result on the working grid."""
    progress("Segmenting", 0)
    prediction = method_named(model.method).load().predict(ready.brain, model, ready.gaps)
    return replace(prediction, warnings=prediction.warnings + unlike_training(ready.brain, prediction, model.traits))


def predict(brain: Brain, model: Model) -> Prediction:
    """The result for a brain that every scan covers."""
    return predict_prepared(Prepared(brain, Grid(brain.shape, np.eye(4)), ()), model)


def load_model(
    method: str | None = None, model: str | Path | Model | None = None, *, as_published: bool | None = None
) -> Model:
    """Load the model that `segment` would use for these arguments, to use it for many studies."""
    if model is None:
        info = method_named(method or DEFAULT_METHOD)
        name = info.model_name(as_published)
        if name == "ensemble":
            return info.load().joined(load_model("cascade", None), load_model("unet", None))
        return Model.load(SHIPPED_MODELS / f"{name}.npz")
    loaded = model if isinstance(model, Model) else Model.load(Path(model))
    if method is not None and method_named(method).name != loaded.method:
        raise InputError(f"The model was trained for {loaded.method}, not for {method}.")
    if as_published is not None and as_published != loaded.as_published:
        method_named(loaded.method).check_form(as_published)
        trained, wanted = (title_of(loaded.method, form) for form in (loaded.as_published, as_published))
        raise InputError(f"The model was trained for {trained}, not for {wanted}.")
    return loaded


def _sequences_to_use(study: Study, info: MethodInfo, model: Model) -> tuple[MriSequence, ...]:
    info.sequences_to_use(study.sequences)
    known = tuple(sequence for sequence in study.sequences if sequence in model.sequences)
    if not info.can_use(known):
        raise InputError(f"The model was trained on {in_words(model.sequences)}, not on {in_words(study.sequences)}.")
    if not model.regions_from(known):
        raise InputError(f"The model outlines only the {model.regions[0].display_name}, which takes a contrast T1.")
    return info.sequences_to_use(known)


def place_on(left_out: LeftOut, grid: Grid) -> Place:
    """A place that was left out on this working grid."""
    side = side_of(left_out.box, left_out.tissues > 0, grid.shape)
    return Place.of(Volume(left_out.tissues, grid.cropped(left_out.box).ijk_to_ras), side)


def outline_notes(places: Sequence[Place], tissues: np.ndarray) -> list[Notice]:
    """Name each place that was left out, or say that nothing was found at all."""
    return [place.notice for place in places] or ([] if tissues.any() else [Notice(Code.NO_TUMOUR)])


def _scan_notes(ready: Prepared, model: Model, reference: MriSequence) -> Iterator[Notice]:
    """Say what the scans lack, and what follows from that."""
    sequences = ready.brain.sequences
    if MriSequence.T1C not in sequences and len(model.regions_from(ALL_SEQUENCES)) > 1:
        yield Notice(Code.NO_CONTRAST)
    if Region.WHOLE in model.regions_from(sequences) and not {MriSequence.T2, MriSequence.FLAIR} & set(sequences):
        yield Notice(Code.NO_FLUID_CONTRAST)
    for sequence, gap in ready.gaps.items():
        code = Code.REFERENCE_GAP if sequence is reference else Code.SCAN_GAP
        yield Notice(code, scan=sequence.display_name, share=float(gap.sum() / ready.brain.mask.sum()))
