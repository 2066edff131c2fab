"""The report as plain data: for JSON, and as the rows of a table."""

from collections.abc import Iterator
from dataclasses import asdict

from ..core.labels import Region
from ..follow_up.pair import Comparison
from ..io.provenance import Record
from ..measure.change import LesionChange, Match, Trend
from ..measure.diameters import DEFINITION, Diameters
from ..measure.location import Location
from ..measure.measurements import Lesion, Measurements
from ..measured_visit import MeasuredVisit
from .content import Report
from .course.numbers import response_data
from .data import Data, rounded, trend_data


def report_data(report: Report) -> Data:
    data = _visit(report.visit) | {"definition": DEFINITION}
    return data | _follow_up(report.follow_up) if report.follow_up else data


def report_rows(report: Report) -> list[Data]:
    """A row for each region and each lesion; with an earlier visit, also for each change."""
    return [{"labels": report.visit.tissues.name} | rounded(row) for row in _rows(report)]


def _visit(visit: MeasuredVisit) -> Data:
    found, labels = visit.measurements, visit.segmentation
    reading = labels.provenance.reading
    has_record = labels.provenance.made is not None
    return {
        "labels": visit.tissues.name,
        "volumes_ml": dict(found.volumes_ml),
        "tissues_ml": dict(found.tissues_ml),
        "user_segments": [
            {"name": name, "volume_ml": volume, "proposed": name in found.proposed_segments}
            for name, volume in found.user_segments_ml
        ],
        "side": found.side,
        "location": _location(found.location),
        "foci": found.foci,
        "core_diameters_mm": list(found.core_diameters.lengths_mm) if found.core_diameters else None,
        "lesion_region": found.lesion_region,
        "lesions": [_lesion(lesion) for lesion in found.lesions],
        "sum_of_products_mm2": found.sum_of_products_mm2(found.lesion_region),
        "whole_tumour": _whole_tumour(found) if Region.WHOLE in found.lesions_by_region else None,
        "notes": list(found.notes),
        "reading": labels.reading or None,
        "edited": labels.is_edited if has_record else None,
        "provenance": Record.of(labels, reading.convention if reading else None).to_data() if has_record else None,
    }


def _whole_tumour(found: Measurements) -> Data:
    return (_diameters(found.whole_diameters) if found.whole_diameters else {}) | {
        "lesions": [_lesion(lesion) for lesion in found.lesions_by_region[Region.WHOLE]],
        "sum_of_products_mm2": found.sum_of_products_mm2(Region.WHOLE),
    }


def _lesion(lesion: Lesion) -> Data:
    return {
        "number": lesion.number,
        "volume_ml": lesion.volume_ml,
        "side": lesion.side,
        "location": _location(lesion.location),
        "target": lesion.target,
        "target_by_user": lesion.target_by_user,
    } | _diameters(lesion.diameters)


def _location(location: Location | None) -> Data | None:
    return {"description": location.description, "side": location.side} | asdict(location) if location else None


def _diameters(diameters: Diameters) -> Data:
    return {
        "diameters_mm": list(diameters.lengths_mm),
        "product_mm2": diameters.product_mm2,
        "measurable": diameters.measurable,
        "why_not_measurable": diameters.why_not_measurable,
        "plane": diameters.plane,
        "lines_by_user": diameters.by_user,
        "ends_ras": [[line.start, line.end] for line in (diameters.longest, diameters.perpendicular)],
    }


def _follow_up(follow_up: Comparison) -> Data:
    change, alignment = follow_up.change, follow_up.alignment
    return {
        "previous": _visit(follow_up.previous),
        "change": {
            **response_data(follow_up.followed, 1),
            "aligned": alignment.sure,
            "alignment": alignment.note,
            "notes": list(follow_up.notes),
            "previous_to_present_ras": alignment.transform.tolist(),
            "volumes_ml": {region: trend_data(trend) for region, trend in change.volumes_ml.items()},
            "lesions": {region: _lesion_change(lesions) for region, lesions in change.lesions.items()},
        },
    }


def _lesion_change(change: LesionChange) -> Data:
    return {
        "matches": [_match(match) | {"course": match.course, "target": match.is_target} for match in change.matches],
        "targets": _match(change.targets),
        "volume_ml": trend_data(change.total.volume_ml),
        "within_repeatability": not change.total.volume_ml.direction,
    }


def _match(match: Match) -> Data:
    return {
        "before": [lesion.number for lesion in match.before],
        "now": [lesion.number for lesion in match.now],
        "volume_ml": trend_data(match.volume_ml),
        "product_mm2": trend_data(match.product_mm2),
    }


def _rows(report: Report) -> Iterator[Data]:
    found, change = report.visit.measurements, report.follow_up.change if report.follow_up else None
    for region, volume in found.volumes_ml.items():
        row: Data = {"row": "region", "region": region, "lesion": None, "volume_ml": volume}
        if region in found.lesions_by_region:
            row["sum_of_products_mm2"] = found.sum_of_products_mm2(region)
        if region is Region.WHOLE:
            row["side"] = found.side
        yield row | (_volume_cells(change.volumes_ml[region]) if change and region in change.volumes_ml else {})
    for kind, volumes in (("tissue", found.tissues_ml.items()), ("user's segment", found.user_segments_ml)):
        yield from ({"row": kind, "region": name, "volume_ml": volume} for name, volume in volumes)
    for region, lesions in found.lesions_by_region.items():
        for lesion in lesions:
            longest, perpendicular = lesion.diameters.lengths_mm
            yield {
                "row": "lesion",
                "region": region,
                "lesion": lesion.number,
                "volume_ml": lesion.volume_ml,
                "side": lesion.side,
                "longest_mm": longest,
                "perpendicular_mm": perpendicular,
                "product_mm2": lesion.diameters.product_mm2,
                "measurable": lesion.diameters.measurable,
                "target": lesion.target,
                "location": lesion.location.description if lesion.location else None,
            }
    for region, lesion_change in change.lesions.items() if change else ():
        for match in lesion_change.matches:
            yield {"row": match.course, "region": region, "target": match.is_target} | _match_cells(match)
        yield {"row": "targets", "region": region} | _match_cells(lesion_change.targets)
    if report.follow_up:
        response = response_data(report.follow_up.followed, 1)
        yield {"row": "response", "response": response["response"], "reason": response["reason"]}


def _match_cells(match: Match) -> Data:
    # Joined by a word: a spreadsheet reads "1,2" as a number and "1-2" or "1/2" as a date.
    now, before = (" and ".join(str(lesion.number) for lesion in visit) for visit in (match.now, match.before))
    product = match.product_mm2
    return _volume_cells(match.volume_ml) | {
        "lesion": now,
        "previous_lesion": before,
        "product_mm2": product.now,
        "previous_product_mm2": product.before,
        "product_change_percent": product.percent,
    }


def _volume_cells(trend: Trend) -> Data:
    return {"volume_ml": trend.now, "previous_volume_ml": trend.before, "volume_change_percent": trend.percent}
