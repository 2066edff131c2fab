"""A follow-up in sentences and tables, for the page, the terminal and the panel alike."""

from ..core.labels import Region
from ..core.sequences import in_words
from ..measure.change import REPEATABILITY_PERCENT, SMALLEST_CHANGE_ML, LesionChange
from ..report.blocks import Tabular
from ..report.comparison import not_compared
from ..report.wording import findings, in_millilitres, in_per_cent
from .course import FollowedVisit, FollowUp, Origin, Resection

NO_CATEGORY = (
    "This is a size assessment, not a response category, which also needs the steroid dose, the clinical status and "
    "a confirming scan."
)
THRESHOLDS = (
    "RANO 2.0's size thresholds are +25% in the targets' sum of products or +40% in volume against the nadir, and -50% "
    "or -65% against the baseline; for non-enhancing disease also -25% or -40%. The nadir is the smallest volume since "
    "the baseline. The targets are the baseline's, with all that they merge with or split into. A change in volume of "
    f"under {REPEATABILITY_PERCENT}% or {SMALLEST_CHANGE_ML} mL is within repeatability, and crosses no threshold. "
    "The sum of products crosses one only if the targets' volume has changed by that share too."
)
PICTURES = "The pictures show the scans as the model saw them, cut to the brain. The patient's right is on the left."


def visit_name(visit: FollowedVisit) -> str:
    return str(visit.date or visit.name)


def headline(followed: FollowUp) -> str:
    region, last = followed.region, followed.visits[-1]
    size = f"{region.display_name.capitalize()}, {visit_name(last)}: {in_millilitres(followed.volumes_ml(region)[-1])}"
    return f"{size} mL; {followed.assessment(-1).verdict}."


def conclusion(followed: FollowUp) -> list[str]:
    """The last visit against the nadir and the baseline, in short paragraphs. The first is the headline."""
    found, paragraphs = followed.assessment(-1), [headline(followed)]
    if found.from_nadir and found.from_baseline and found.nadir is not None:
        if found.nadir != followed.baseline:
            paragraphs.append(_against(followed, "nadir", found.nadir, found.from_nadir))
        paragraphs.append(_against(followed, "baseline", followed.baseline, found.from_baseline))
    if found.ml_per_month is not None:
        doubling = f", which doubles the volume in {found.doubling_days:.0f} days" if found.doubling_days else ""
        paragraphs.append(f"Since the visit before: {found.ml_per_month:+z.2f} mL a month{doubling}.")
    for region in (each for each in followed.lesion_regions if each is not followed.region):
        if new := followed.assessment(-1, region).new_lesions:
            paragraphs.append(f"New in the {region.display_name}: lesion {', '.join(track.name for track in new)}.")
    if (last := followed.visits[-1]).origin is not Origin.REVIEWED:
        paragraphs += [place.notice for place in last.labels.record.places]
    return paragraphs + [_resection(followed, each) for each in followed.resections]


def likeness_notes(followed: FollowUp) -> list[str]:
    notes = []
    if unshared := frozenset().union(*followed.given_sequences).difference(followed.sequences):
        pairs = zip(followed.visits, followed.given_sequences, strict=True)
        lacking = [f"{visit_name(visit)} lacks {in_words(unshared - own)}" for visit, own in pairs if unshared - own]
        notes.append(f"Only {in_words(followed.sequences)} was used, since {'; '.join(lacking)}.")
    if len(followed.visits) > 1 and not followed.days:
        notes.append("Not every visit has a date: they are taken in the order given, and no growth rate is told.")
    return notes + not_compared(followed.regions)


def visit_notes(followed: FollowUp) -> list[str]:
    """What the method noted at each automatic visit; a note that several share stands once."""
    numbers: dict[str, list[str]] = {}
    for number, visit in enumerate(followed.visits, 1):
        for note in visit.labels.record.provenance.notes if visit.origin is not Origin.REVIEWED else ():
            numbers.setdefault(note, []).append(str(number))
    return [f"Visit{'s' * (len(own) > 1)} {', '.join(own)}: {note}" for note, own in numbers.items()]


def warnings(followed: FollowUp) -> list[str]:
    return [f"Check {visit_name(visit)}. {' '.join(visit.doubts)}" for visit in followed.visits if visit.doubts]


def visit_table(followed: FollowUp, region: Region) -> Tabular:
    """A row for each visit."""
    header = ["Visit", "Outline", "Size assessment", "Volume, mL", "From baseline", "From nadir"]
    header += ["Products, mm²", "From baseline", "From nadir"]
    volumes, products, rows = followed.volumes_ml(region), followed.products_mm2(region), []
    for index, visit in enumerate(followed.visits):
        found = followed.assessment(index, region)
        changes = found.from_baseline, found.from_nadir
        new = f"; new: lesion {', '.join(track.name for track in found.new_lesions)}" if found.new_lesions else ""
        by = "" if visit.steadied_by is None else f" by {visit.steadied_by + 1}"
        row = [f"{index + 1}: {visit_name(visit)}", visit.origin + by, found.verdict + new]
        row += [in_millilitres(volumes[index]), *(in_per_cent(own.total.volume_ml) if own else "" for own in changes)]
        row += [f"{products[index]:.0f}" if any(products) else "no target"]
        row += [in_per_cent(own.targets.product_mm2) if own else "" for own in changes]
        if followed.days:
            row.append("" if found.ml_per_month is None else f"{found.ml_per_month:+z.2f}")
        rows.append(row)
    return Tabular(header + ["mL a month"] * bool(followed.days), rows, 3)


def lesion_table(followed: FollowUp, region: Region) -> Tabular:
    """A row for each lesion of 0.1 mL or more, with its volume at each visit; and one for the cavity."""
    rows = []
    for track in followed.tracks[region]:
        location = followed.location_of(track)
        volumes = [in_millilitres(volume) if volume else "none" for volume in track.volumes_ml]
        rows.append([track.name + " (target)" * track.is_target, location.description if location else "", *volumes])
    cavities = [visit.cavity_ml for visit in followed.visits]
    if any(cavities):
        rows.append(["Resection cavity", "", *(in_millilitres(volume) if volume else "none" for volume in cavities)])
    numbers = [f"Visit {number}, mL" for number in range(1, len(followed.visits) + 1)]
    return Tabular(["Lesion", "Location", *numbers], rows, 2)


def _against(followed: FollowUp, role: str, index: int, change: LesionChange) -> str:
    size = in_millilitres(followed.volumes_ml(change.region)[index])
    return " ".join([f"Against the {role} ({visit_name(followed.visits[index])}, {size} mL):", *findings(change)])


def _resection(followed: FollowUp, resection: Resection) -> str:
    sizes = f"{in_millilitres(resection.residual_ml)} of {in_millilitres(resection.before_ml)} mL"
    extent = "" if resection.extent_percent is None else f"; the extent of resection is {resection.extent_percent:.0f}%"
    when = visit_name(followed.visits[resection.index])
    return f"After surgery ({when}), the residual {resection.region.display_name} is {sizes}{extent}."
