"""RANO's rules alone, on ideal balls. Unless a test says otherwise, visits are 8 weeks apart from the baseline on."""

import math

import numpy as np
import pytest

from BrainTumorSegLib.core.criteria import ClinicalStatus, Criteria, Disease, Measure
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.follow_up.course_rules import TimePoint, assess, default_baseline, outcome
from BrainTumorSegLib.follow_up.size_rules import LesionSizes, Reason, Size, choose_targets

CUT = Size(10, 900, (30, 30), is_measurable=True, is_imaged=False)
RING = Size(19.4, 25, (5, 5))
STABLE, WORSE = ClinicalStatus.STABLE, ClinicalStatus.WORSE

both_measures = pytest.mark.parametrize("measure", Measure)


def ball(mm, core_mm=0):
    if isinstance(mm, Size):
        return mm
    return Size(math.pi / 6000 * mm**3, mm**2, (mm, mm), mm >= 10, reaches_beyond_core=mm - core_mm >= 20)


def time_points(enhancing=(), whole=None, weeks=None, doses=None, statuses=None):
    """Each lesion is a list of its diameters at the visits. Without `whole`, all of the tumour enhances."""
    cores = [[each if isinstance(each, int | float) else 99 for each in lesion] for lesion in enhancing]
    sizes = {Region.ENHANCING: [[ball(mm) for mm in lesion] for lesion in enhancing]}
    around = whole or enhancing
    cores += [[0] * len(around[0])] * len(around)
    sizes[Region.WHOLE] = [list(map(ball, lesion, core)) for lesion, core in zip(around, cores, strict=False)]

    points = []
    for at in range(len(around[0])):
        parts = {
            region: [LesionSizes((number,), tuple(each[: at + 1])) for number, each in enumerate(lesions, 1)]
            for region, lesions in sizes.items()
        }
        day = 7 * weeks[at] if weeks else 56 * at
        points.append(TimePoint(parts, day, doses and doses[at], statuses and statuses[at]))
    return points


def assessed(*enhancing, measure=Measure.VOLUME, disease=Disease.MIXED, radiotherapy_end=None, **more):
    points = time_points(enhancing, **more)
    baseline = default_baseline([point.day for point in points], [False] * len(points), radiotherapy_end)
    return assess(points, baseline, Criteria(disease, measure), radiotherapy_end)[1:]


def responses(*lesions, **options):
    return " ".join(each.response for each in assessed(*lesions, **options))


@both_measures
@pytest.mark.parametrize(
    ("lesions", "expected", "reason"),
    [
        ([[30, 32]], "SD", Reason.NO_THRESHOLD),
        ([[30, 35]], "PD", Reason.GROWTH),
        ([[30, 20, 20]], "PR PR", Reason.SHRINKAGE),
        ([[30, 20, 24]], "PR PD", Reason.GROWTH),
        ([[30, 0]], "CR", Reason.ALL_GONE),
        ([[30, 30], [0, 12]], "PD", Reason.NEW_LESION),
        ([[30, 30], [0, 7]], "SD", Reason.NO_THRESHOLD),
        ([[30, 18, 16], [0, 12, 12]], "PD PD", Reason.NEW_LESION),
        ([[20, 20], [7, 17]], "PD", Reason.BECAME_MEASURABLE),
        ([[7, 9]], "SD", Reason.NOTHING_MEASURABLE),
        ([[0, 9]], "SD", None),
        ([[7, 14]], "PD", Reason.BECAME_MEASURABLE),
        ([[8, 0]], "SD", Reason.NOTHING_MEASURABLE),
        ([[30, CUT]], "NE", Reason.NOT_WHOLLY_IMAGED),
    ],
)
def test_the_worked_examples(lesions, expected, reason, measure):
    deciding = assessed(*lesions, measure=measure)[-1].deciding
    assert (responses(*lesions, measure=measure), deciding and deciding.reason) == (expected, reason)


@both_measures
def test_a_response_is_preliminary_until_it_has_lasted_four_weeks(measure):
    assert [each.confirmed for each in assessed([30, 20, 20], measure=measure)] == [True, True]
    assert [each.confirmed for each in assessed([30, 20, 20], measure=measure, weeks=[0, 8, 11])] == [False, False]
    assert not assessed([30, 20, 24], measure=measure)[0].confirmed
    assert assessed([30, 0], measure=measure)[0].confirmed is False


@both_measures
def test_a_ring_with_a_thin_wall_is_no_enhancing_target(measure):
    (visit,) = assessed([RING, RING], whole=[[40, 40]], measure=measure)
    assert (visit.response, visit.parts[0].summed) == ("SD", ())


@both_measures
def test_only_non_enhancing_disease_has_a_minor_response(measure):
    assert responses(whole=[[40, 33]], measure=measure) == "MR"
    assert responses([40, 33], measure=measure) == "SD"


@both_measures
def test_the_non_enhancing_part_counts_unless_the_disease_is_declared_enhancing(measure):
    (visit,) = assessed([15, 15], whole=[[40, 56]], measure=measure)
    assert (visit.response, visit.deciding.region) == ("PD", Region.WHOLE)
    assert responses([15, 15], whole=[[40, 56]], measure=measure, disease=Disease.ENHANCING) == "SD"


@both_measures
def test_early_growth_that_does_not_go_on_was_pseudoprogression(measure):
    baseline, early, later = assessed([20, 30, 35, 30], measure=measure, weeks=[-6, 4, 10, 18], radiotherapy_end=0)
    assert [each.response for each in (baseline, early, later)] == ["baseline", "PD", "SD"]
    assert (early.confirmed, early.is_pseudoprogression) == (False, True)


@both_measures
def test_more_steroids_leave_a_response_not_evaluable(measure):
    (visit,) = assessed([30, 20], measure=measure, doses=[2, 8], statuses=[STABLE, STABLE])
    assert (visit.response, visit.overall) == ("PR", "NE")


@pytest.mark.parametrize(
    ("sizes", "weeks", "best", "progression", "confirmed"),
    [
        ([30, 35], [4, 10], "PD", 1, False),
        ([30, 35, 41], [4, 10, 18], "PD", 1, True),
        ([30, 35, 41], [4, 10, 12], "PD", 1, False),
        ([30, 35, 36], [4, 10, 18], "SD", None, None),
        ([30, 35, 36, 42], [4, 10, 18, 26], "SD", 3, True),
        ([30, 35], [4, 13], "PD", 1, True),
        ([30, 20, 24], [4, 20, 28], "SD", 2, True),
        ([30, 20, 20, 24, 0, 0], [4, 20, 28, 36, 44, 52], "PR", 3, True),
    ],
)
def test_the_best_response_and_the_date_of_progression(sizes, weeks, best, progression, confirmed):
    points = time_points([sizes], weeks=weeks)
    found = outcome(points, assess(points, 0, Criteria(), 0))
    assert (found.best_response, found.progression, found.is_progression_confirmed) == (best, progression, confirmed)


@pytest.mark.parametrize(
    ("size", "doses", "status", "overall"),
    [
        (20, [4, 4], STABLE, "PR"),
        (20, [4, 4], WORSE, "PD"),
        (0, [4, 0], STABLE, "CR"),
        (0, [4, 2], STABLE, "PR"),
        (30, [0, 2], STABLE, "NE"),
        (40, [0, 2], STABLE, "PD"),
        (20, [None, 2], STABLE, None),
        (20, [2, 2], None, None),
        (20, [None, None], None, None),
    ],
)
def test_the_overall_response(size, doses, status, overall):
    assert assessed([30, size], doses=doses, statuses=[None, status])[0].overall == overall


@pytest.mark.parametrize(
    ("enhancing", "whole", "expected"),
    [([20, 12], [50, 50], "PR"), ([20, 0], [50, 41], "MR"), ([20, 0], [50, 50], "SD"), ([20, 0], [50, 60], "PD")],
)
def test_two_parts_give_one_response(enhancing, whole, expected):
    assert responses(enhancing, whole=[whole]) == expected


def test_progression_outranks_a_lesion_that_is_not_wholly_imaged():
    assert responses([30, CUT], [0, 12]) == "PD"


def test_a_visit_that_is_not_evaluable_is_no_nadir():
    assert responses([30, CUT, 30]) == "NE SD"


def test_the_measure_decides_and_the_other_never_vetoes():
    flattened = Size(ball(30).volume_ml, 36**2, (36, 36), is_measurable=True)
    assert [responses([30, flattened], measure=measure) for measure in Measure] == ["SD", "PD"]


def test_targets_are_three_or_two_of_each_part():
    sizes = [[12], [30], [20], [25], [8]]
    assert choose_targets(time_points(sizes)[0].parts, Disease.MIXED) == {Region.ENHANCING: {2, 3, 4}}
    mixed = time_points(sizes, whole=[[40], [60], [50]])[0].parts
    assert choose_targets(mixed, Disease.MIXED) == {Region.ENHANCING: {2, 4}, Region.WHOLE: {2, 3}}


def test_the_baseline_is_after_radiotherapy_or_else_after_the_last_operation():
    days, operations = [0, 10, 100, 200], [False, True, False, False]
    assert [default_baseline(days, operations, end) for end in (60, 300, None)] == [2, 1, 1]
    assert default_baseline([None] * 4, [False] * 4, None) == 0


@both_measures
@pytest.mark.parametrize("seed", range(25))
def test_a_later_visit_changes_no_earlier_response(seed, measure):
    rng = np.random.default_rng(seed)
    lesions = rng.choice([0, 0, 7, 9, 12, 17, 20, 24, 30], (3, 6)).tolist()
    points = time_points(lesions, weeks=np.cumsum(rng.integers(1, 9, 6)).tolist())
    whole_course = assess(points, 0, Criteria(measure=measure), 0)
    for count in range(1, 6):
        so_far = assess(points[:count], 0, Criteria(measure=measure), 0)
        assert [(each.response, each.parts) for each in so_far] == [
            (each.response, each.parts) for each in whole_course[:count]
        ]


@both_measures
@pytest.mark.parametrize(("later_mm", "expected", "progression"), [(26, "PD PD", 1), (12, "PD SD", None)])
def test_a_new_lesion_that_goes_on_growing_confirms_progression(later_mm, expected, progression, measure):
    points = time_points([[60, 60, 60], [0, 12, later_mm]], weeks=[4, 10, 18])
    found = assess(points, 0, Criteria(measure=measure), 0)
    assert " ".join(each.response for each in found[1:]) == expected
    assert outcome(points, found).progression == progression


@pytest.mark.parametrize(("last_mm", "progression"), [(36, 3), (42, 1)])
def test_only_growth_since_the_preliminary_scan_dates_progression_back(last_mm, progression):
    points = time_points([[30, 35, 22, last_mm]], weeks=[4, 10, 13, 24])
    found = outcome(points, assess(points, 0, Criteria(), 0))
    assert (found.progression, found.is_progression_confirmed) == (progression, True)


def test_growth_long_before_radiotherapy_needs_no_confirmation():
    assert assessed([30, 40], radiotherapy_end=365)[0].confirmed


def test_a_tumour_that_is_gone_with_its_speck_of_enhancement_is_a_complete_response():
    assert responses([4, 0], whole=[[40, 0]]) == "CR"


@pytest.mark.parametrize(("whole_mm", "expected"), [(43, "PR"), (46, "PD")])
def test_edema_that_a_shrinking_core_uncovers_must_reach_the_threshold(whole_mm, expected):
    assert responses([30, 20], whole=[[40, whole_mm]]) == expected
