"""A follow-up as plain data and as a page."""

from pathlib import Path

from ..core.labels import Region
from ..io.outputs import check_output
from ..measure.change import REPEATABILITY_PERCENT, LesionChange
from ..report.numbers import Data, lesion_change_data, rounded
from ..report.page import write_document
from . import wording
from .course import FollowUp, Origin
from .document import describe

TABLE = "follow-up.csv"


def write_follow_up_page(
    followed: FollowUp, path: str | Path, *, anonymous: bool = False, overwrite: bool = False
) -> None:
    """A path that ends in .pdf gives a PDF, and any other HTML. `anonymous` leaves out the patient, dates and names."""
    check_output(Path(path), overwrite=overwrite)
    write_document(describe(followed.anonymised() if anonymous else followed), Path(path), overwrite=overwrite)


def follow_up_data(followed: FollowUp) -> Data:
    """For JSON. Visits are referred to by their index in `visits`."""
    return {
        "visits": [_visit(followed, index) for index in range(len(followed.visits))],
        "baseline": followed.baseline,
        "sequences": list(followed.sequences),
        "regions": list(followed.regions),
        "region": followed.region,
        "lesions": {
            region: [{"name": each.name, "target": each.is_target, "volumes_ml": each.volumes_ml} for each in tracks]
            for region, tracks in followed.tracks.items()
        },
        "resections": [
            {
                "visit": each.index,
                "region": each.region,
                "before_ml": each.before_ml,
                "residual_ml": each.residual_ml,
                "extent_percent": each.extent_percent,
            }
            for each in followed.resections
        ],
        "repeatability_percent": REPEATABILITY_PERCENT,
        "conclusion": [*wording.conclusion(followed), wording.NO_CATEGORY],
        "notes": wording.likeness_notes(followed),
    }


def follow_up_rows(followed: FollowUp) -> list[Data]:
    """A row for each visit, with the change of the region to go by. What cannot be told is None."""
    region, resections = followed.region, {each.index: each for each in followed.resections}
    products, days, rows = followed.products_mm2(region), followed.days, []
    for index, visit in enumerate(followed.visits):
        found, volumes = followed.assessment(index), _volumes(followed, index)
        row: Data = {"case": visit.name, "visit": index + 1, "date": visit.date and str(visit.date)}
        row["days_from_baseline"] = days[index] - days[followed.baseline] if days else None
        row |= {"outline": visit.origin, **{f"{each}_ml": volumes.get(each) for each in Region}}
        row |= {"cavity_ml": visit.cavity_ml, "region": region, "sum_of_products_mm2": products[index]}
        row["assessment"] = found.verdict
        for role, change in (("baseline", found.from_baseline), ("nadir", found.from_nadir)):
            row[f"volume_from_{role}_percent"] = change.total.volume_ml.percent if change else None
            row[f"products_from_{role}_percent"] = change.targets.product_mm2.percent if change else None
        row |= {"ml_per_month": found.ml_per_month, "doubling_days": found.doubling_days}
        row["new_lesions"] = len(found.new_lesions) if index else None
        row["extent_of_resection_percent"] = resections[index].extent_percent if index in resections else None
        rows.append(rounded(row | {"sequences": " ".join(followed.sequences), "doubts": " ".join(visit.doubts)}))
    return rows


def _volumes(followed: FollowUp, index: int) -> dict[Region, float]:
    return dict(followed.visits[index].measurements.volumes_ml)


def _visit(followed: FollowUp, index: int) -> Data:
    visit = followed.visits[index]
    return {
        "name": visit.name,
        "date": visit.date and str(visit.date),
        "outline": visit.origin,
        "steadied_by": visit.steadied_by,
        "volumes_ml": _volumes(followed, index),
        "cavity_ml": visit.cavity_ml,
        "sum_of_products_mm2": {region: followed.products_mm2(region)[index] for region in followed.lesion_regions},
        "assessment": {region: _assessment(followed, index, region) for region in followed.lesion_regions},
        "aligned": visit.is_aligned,
        "to_first_ras": visit.to_first.tolist(),
        "doubts": list(visit.doubts),
        "notes": [] if visit.origin is Origin.REVIEWED else list(visit.labels.record.provenance.notes),
    }


def _assessment(followed: FollowUp, index: int, region: Region) -> Data:
    def against(change: LesionChange | None) -> Data | None:
        return lesion_change_data(change) if change else None

    found = followed.assessment(index, region)
    return {
        "verdict": found.verdict,
        "nadir": found.nadir,
        "from_baseline": against(found.from_baseline),
        "from_nadir": against(found.from_nadir),
        "new_lesions": [track.name for track in found.new_lesions],
        "ml_per_month": found.ml_per_month,
        "doubling_days": found.doubling_days,
    }
