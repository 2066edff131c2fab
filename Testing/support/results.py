"""Segmentations and visits as the product would make them."""

from dataclasses import fields, replace

from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.provenance import Provenance
from BrainTumorSegLib.core.segmentation import Segmentation
from BrainTumorSegLib.measured_visit import MeasuredVisit
from BrainTumorSegLib.visit import Visit

_OF_PROVENANCE = {each.name for each in fields(Provenance)}


def result_of(tissues, regions=ALL_REGIONS, method="cascade", **changes):
    return changed(Segmentation(tissues, regions, Provenance(method)), **changes)


def changed(result, **changes):
    """Replace fields of a result or of its provenance. Notes and doubts may be plain text."""
    for name in changes.keys() & {"notes", "doubts"}:
        changes[name] = tuple(
            each if isinstance(each, Notice) else Notice(Code.TEXT, text=each) for each in changes[name]
        )
    of_provenance = {name: changes.pop(name) for name in changes.keys() & _OF_PROVENANCE}
    return replace(result, **changes).with_provenance(**of_provenance)


def visit_of(tissues, regions=ALL_REGIONS, study=None, *, provenance=None, choices=(), user_segments=()):
    outline = Segmentation(tissues, regions, provenance or Provenance(), user_segments=user_segments)
    return Visit("", study, outline=outline, choices=choices)


def measured(*arguments, **options):
    return MeasuredVisit.of(visit_of(*arguments, **options))
