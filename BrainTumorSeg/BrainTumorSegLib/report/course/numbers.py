"""A follow-up as plain data: for JSON, and as the rows of a table."""

from ...core.criteria import Measure
from ...core.labels import Region
from ...follow_up.course import FollowUp, Resection
from ...follow_up.size_rules import PartResponse
from ...follow_up.sizes import FollowedLesion
from ...measure.change import REPEATABILITY_PERCENT, Trend
from ..data import Data, rounded, trend_data
from . import wording


def follow_up_data(followed: FollowUp) -> Data:
    """For JSON. Visits are referred to by their index in `visits`."""
    criteria, outcome = followed.criteria, followed.outcome
    return {
        "visits": [_visit(followed, index) for index in range(len(followed.visits))],
        "baseline": followed.baseline,
        "disease": criteria.disease,
        "measure": criteria.measure,
        "radiotherapy_end": criteria.radiotherapy_end and str(criteria.radiotherapy_end),
        "best_response": outcome.best_response,
        "progression": outcome.progression,
        "sequences": list(followed.sequences),
        "regions": list(followed.regions),
        "region": followed.region,
        "lesions": {
            region: [_lesion(followed, lesion) for lesion in followed.lesions(region)]
            for region in followed.lesion_regions
        },
        "resections": [_resection(resection) for resection in followed.resections],
        "repeatability_percent": REPEATABILITY_PERCENT,
        "conclusion": wording.conclusion(followed),
        "notes": wording.likeness_notes(followed),
    }


def response_data(followed: FollowUp, index: int) -> Data:
    """Give one visit's response with its evidence."""
    assessment = followed.assessments[index]
    return {
        "response": assessment.response,
        "reason": wording.reason(followed, index),
        "confirmed": assessment.confirmed,
        "pseudoprogression": assessment.is_pseudoprogression,
        "overall_response": assessment.overall,
        "parts": {part.region: _part(part) for part in assessment.parts},
        "findings": wording.findings(followed, index),
        "warnings": wording.visit_warnings(followed, index),
    }


def follow_up_rows(followed: FollowUp) -> list[Data]:
    """Give a row for each visit. Sizes and changes are those of the region to show first. What is unknown is None."""
    resections = {resection.index: resection for resection in followed.resections}
    days, rows = followed.days, []
    for index, visit in enumerate(followed.visits):
        assessment, resection = followed.assessments[index], resections.get(index)
        row: Data = {"case": visit.name, "visit": index + 1, "date": visit.date and str(visit.date)}
        row["days_from_baseline"] = days[index] - days[followed.baseline] if days else None
        row |= {"outline": visit.origin, "response": assessment.response, "confirmed": assessment.confirmed}
        row |= {"overall_response": assessment.overall, "reason": wording.reason(followed, index)}
        row |= {f"{region}_ml": visit.measurements.volumes_ml.get(region) for region in Region}
        row |= {"cavity_ml": visit.cavity_ml, **_size_cells(followed, index)}
        row["extent_of_resection_percent"] = resection.extent_percent if resection else None
        row["residual_non_enhancing_ml"] = visit.non_enhancing_ml if resection else None
        row["sequences"] = " ".join(followed.sequences)
        row["findings"] = " ".join(wording.findings(followed, index))
        row["doubts"] = " ".join(wording.visit_warnings(followed, index))
        rows.append(rounded(row))
    return rows


def outcome_row(followed: FollowUp) -> Data:
    """Sum up one patient. The best change is that of the targets from the baseline, up to progression."""
    outcome, baseline = followed.outcome, followed.visits[followed.baseline]
    progression = None if outcome.progression is None else followed.visits[outcome.progression]
    counted = range(followed.baseline + 1, (outcome.progression or len(followed.visits) - 1) + 1)
    changes = filter(None, (_deciding_change(followed, index) for index in counted))
    best_change, region = min(changes, default=(None, followed.region))
    row: Data = {"baseline": baseline.name, "baseline_date": baseline.date and str(baseline.date)}
    row |= {"best_response": outcome.best_response, "progression": progression and progression.name}
    row["progression_date"] = str(progression.date) if progression and progression.date else None
    row["days_to_progression"] = None
    if progression and progression.day is not None and baseline.day is not None:
        row["days_to_progression"] = progression.day - baseline.day
    row["progression_confirmed"] = outcome.is_progression_confirmed
    row["best_change_percent"] = best_change
    row |= {"region": region, "measure": followed.criteria.measure, "disease": followed.criteria.disease}
    overall = [followed.assessments[index].overall for index in counted]
    row["basis"] = "imaging" if not any(overall) else "overall" if all(overall) else "partly overall"
    row["findings"] = " ".join(wording.findings(followed, counted[-1])) if counted else ""
    row["reviewed"] = all(visit.is_reviewed for visit in followed.visits)
    return rounded(row)


def _deciding_change(followed: FollowUp, index: int) -> tuple[float, Region] | None:
    """Give the targets' change from the baseline in the part that decides, or else in the first that has targets."""
    assessment = followed.assessments[index]
    for part in (assessment.deciding, *assessment.parts):
        percent = part.sums[followed.criteria.measure].from_baseline.percent if part and part.sums else None
        if part and percent is not None:
            return percent, part.region
    return None


def _size_cells(followed: FollowUp, index: int) -> Data:
    region, measure = followed.region, followed.criteria.measure
    volumes, part = followed.comparable_ml(region, index), followed.part(index, region)
    targets_ml, products_mm2 = followed.target_sum(index, region) or (None, None)
    cells: Data = {"region": region, "measure": measure, "targets_ml": targets_ml, "sum_of_products_mm2": products_mm2}

    now, earlier = volumes[index], [ml for ml in volumes[followed.baseline : index] if ml is not None]
    is_compared = now is not None and earlier and volumes[followed.baseline] is not None
    cells["volume_from_baseline_percent"] = Trend(earlier[0], now or 0).percent if is_compared else None
    cells["volume_from_nadir_percent"] = Trend(min(earlier), now or 0).percent if is_compared else None
    for name, by in (("products", Measure.PRODUCTS), ("targets", measure)):
        total = part.sums[by] if part and part.sums else None
        cells[f"{name}_from_baseline_percent"] = total.from_baseline.percent if total else None
        cells[f"{name}_from_nadir_percent"] = total.from_nadir.percent if total else None

    cells["ml_per_month"], cells["doubling_days"] = followed.growth_rate(index, region)
    cells["new_lesions"] = len(followed.new_lesions(index, region)) if index > followed.baseline else None
    return cells


def _visit(followed: FollowUp, index: int) -> Data:
    visit = followed.visits[index]
    shown = [region for region in followed.lesion_regions if region in visit.measurements.volumes_ml]
    sums = {region: followed.target_sum(index, region) for region in shown}
    return {
        "name": visit.name,
        "date": visit.date and str(visit.date),
        "outline": visit.origin,
        "volumes_ml": dict(visit.measurements.volumes_ml),
        "cavity_ml": visit.cavity_ml,
        "sum_of_products_mm2": {region: total[1] if total else 0.0 for region, total in sums.items()},
        **response_data(followed, index),
        "steroid_dose": visit.steroid_dose,
        "clinical_status": visit.clinical_status,
        "candidates": [
            {
                "region": candidate.region,
                "volume_ml": candidate.place.volume_ml,
                "position_ras": candidate.place.position,
                "description": wording.candidate_in_words(followed, index, candidate),
            }
            for candidate in visit.candidates
        ],
        "aligned": visit.alignment.sure,
        "to_first_ras": visit.to_first.tolist(),
        "doubts": list(visit.doubts),
        "notes": [] if visit.is_reviewed else list(visit.labels.record.provenance.notes),
    }


def _part(part: PartResponse) -> Data:
    sums = {
        str(measure): {
            "from_baseline": trend_data(total.from_baseline),
            "nadir": total.nadir,
            "from_nadir": trend_data(total.from_nadir),
        }
        for measure, total in (part.sums or {}).items()
    }
    return {"response": part.response, **dict.fromkeys(Measure), **sums}


def _lesion(followed: FollowUp, lesion: FollowedLesion) -> Data:
    best = [diameters[0] if diameters else None for diameters in lesion.diameters]
    return {
        "name": lesion.track.name,
        "target": followed.is_target(lesion),
        "volumes_ml": [size.volume_ml or (0.0 if size.is_imaged else None) for size in lesion.sizes.sizes],
        "diameters_mm": [diameters and list(diameters.lengths_mm) for diameters in best],
        "planes": [diameters and diameters.plane for diameters in best],
        "why_not_measurable": [diameters and lesion.why_not_measurable(at) for at, diameters in enumerate(best)],
    }


def _resection(resection: Resection) -> Data:
    rest = resection.non_enhancing_ml
    return {
        "visit": resection.index,
        "region": resection.region,
        "before_ml": resection.before_ml,
        "residual_ml": resection.residual_ml,
        "extent_percent": resection.extent_percent,
        "residual_non_enhancing_ml": rest and rest.now,
    }
