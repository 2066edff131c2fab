"""Sizes over time, on balls whose volumes are known. The outlines are reviewed, and all lie in one space."""

import datetime
import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib import InputError, Region, Study, Visit, follow_patient
from BrainTumorSegLib.core.criteria import Criteria
from BrainTumorSegLib.core.labels import ALL_REGIONS, Tissue
from BrainTumorSegLib.core.provenance import IMPORTED
from BrainTumorSegLib.core.segmentation import CAVITY, UserSegment
from BrainTumorSegLib.core.study import Identity
from BrainTumorSegLib.follow_up import builder
from BrainTumorSegLib.follow_up.same_patient import Alignment, DifferentPatientsError
from BrainTumorSegLib.measure.grids import cropped
from BrainTumorSegLib.measure.measurements import LesionChoice
from BrainTumorSegLib.report.content import Report
from BrainTumorSegLib.report.course import wording
from BrainTumorSegLib.report.course.folder import write_follow_up_page
from BrainTumorSegLib.report.course.numbers import follow_up_data, follow_up_rows, outcome_row, response_data
from support.results import result_of
from support.shapes import balls, grid, with_ellipsoid

HERE, THERE, ASIDE = (0, 0, 0), (27, 0, 0), (0, -27, 0)
NEW_YEAR = datetime.date(2024, 1, 1)


@pytest.fixture(autouse=True)
def in_one_space(monkeypatch):
    monkeypatch.setattr(builder, "align", lambda *_, same_patient: Alignment(np.eye(4), True, ""))


def visit(*lesions, **more):
    return visit_with(balls(*lesions, side_mm=80), **more)


def visit_with(tissues, day=None, name="visit", sequences=("t1c", "flair"), identity=None, segments=(), **more):
    scan = replace(tissues, array=tissues.array + np.float32(1))
    study = Study(dict.fromkeys(sequences, scan), identity=identity)
    date = None if day is None else NEW_YEAR + datetime.timedelta(day)
    return Visit(name, study, date, result_of(tissues, ALL_REGIONS, IMPORTED, user_segments=segments), **more)


def in_edema(edema_mm, enhancing_mm, **more):
    tissues = with_ellipsoid(grid(), edema_mm, tissue=Tissue.EDEMA)
    return visit_with(with_ellipsoid(tissues, enhancing_mm), **more)


def follow(*visits, **options):
    return follow_patient(visits, pictures=False, **options)


def responses(followed):
    return [assessment.response for assessment in followed.assessments]


def told(followed):
    return " ".join([*wording.conclusion(followed), *wording.warnings(followed)])


@pytest.fixture
def relapse():
    sizes = {0: 30, 60: 29.5, 120: 26, 180: 18, 240: 22}
    return follow(*(visit((size, HERE), day=day, name=f"day {day}") for day, size in reversed(sizes.items())))


def test_growth_is_judged_against_the_nadir_and_shrinkage_against_the_baseline(relapse):
    assert relapse.days == [0, 60, 120, 180, 240]
    assert [each.source for each in relapse.visits] == [4, 3, 2, 1, 0]
    assert responses(relapse) == ["baseline", "SD", "SD", "PR", "PD"]
    targets = relapse.part(-1, Region.ENHANCING).sums["volume"]
    assert targets.nadir == 3
    assert targets.from_nadir.percent == pytest.approx(100 * ((22 / 18) ** 3 - 1), abs=3)
    ml_per_month, doubling_days = relapse.growth_rate(4, Region.ENHANCING)
    assert ml_per_month == pytest.approx(math.pi / 6 * (2.2**3 - 1.8**3) / 60 * 30.44, rel=0.05)
    assert doubling_days == pytest.approx(60 / math.log2((22 / 18) ** 3), rel=0.05)
    products = [relapse.target_sum(index, Region.ENHANCING)[1] for index in range(5)]
    assert products == pytest.approx([900, 870, 676, 324, 484], rel=0.12)
    assert "since the nadir of 2024-06-29" in wording.reason(relapse, 4)


def test_a_course_is_summed_up_in_one_row(relapse):
    row = outcome_row(relapse)
    assert (row["best_response"], row["progression_date"], row["days_to_progression"]) == ("SD", "2024-08-28", 240)
    assert row["best_change_percent"] == pytest.approx(100 * ((18 / 30) ** 3 - 1), abs=2)


def test_the_user_sets_the_baseline(relapse):
    assert responses(relapse.with_baseline(2))[:3] == [None, None, "baseline"]
    visits = [visit((20, HERE), day=day, name=name) for day, name in ((0, "a"), (31, "b"))]
    assert [follow(*visits, baseline=name).baseline for name in ("b", "2024-02-01", "scans/a/")] == [1, 1, 0]
    with pytest.raises(InputError, match="They are a, b"):
        follow(*visits, baseline="c")


def test_lesions_keep_their_numbers_through_growth_absence_and_merging():
    followed = follow(
        visit((20, HERE), (12, THERE)),
        visit((12, HERE), (16, THERE), (8, ASIDE)),
        visit((12, HERE), (16, THERE)),
        visit((42, HERE), (16, THERE), (8, ASIDE)),
    )
    merged, third = followed.lesions(Region.ENHANCING)
    assert [(each.track.name, followed.is_target(each)) for each in (merged, third)] == [("1+2", True), ("3", False)]
    assert [bool(volume) for volume in third.track.volumes_ml] == [False, True, False, True]
    assert [each.track.name for each in followed.new_lesions(1, Region.ENHANCING)] == ["3"]


def test_the_baselines_targets_stay_when_others_outgrow_them():
    unchosen = (LesionChoice(Region.ENHANCING, THERE, target=False),)
    followed = follow(visit((14, HERE), (12, THERE), choices=unchosen), visit((14, HERE), (17, THERE)))
    before, now = (followed.target_sum(index, Region.ENHANCING)[1] for index in (0, 1))
    assert before == now == pytest.approx(14**2, rel=0.15)
    assert "In all, the enhancing tumour has grown by" in told(followed)


def test_a_lesion_keeps_the_plane_of_the_baseline():
    upright, flat = ((30, 14, 30), HERE), ((30, 30, 14), HERE)
    (lesion,) = follow(visit(upright), visit(flat)).lesions(Region.ENHANCING)
    assert [diameters[0].plane for diameters in lesion.diameters] == ["coronal", "coronal"]
    assert lesion.diameters[1][0].lengths_mm == pytest.approx((30, 14), abs=1.1)


def test_thick_slices_are_compared_with_the_same_plane_of_thin_ones():
    thin, thick = (visit_with(with_ellipsoid(grid((1, 1, mm)), (36, 14, 36))) for mm in (1, 4))
    followed = follow(thin, thick, measure="products")
    assert followed.part(1, Region.ENHANCING).sums["products"].from_baseline.percent == pytest.approx(0, abs=5)
    assert followed.target_sum(0, Region.ENHANCING) == follow(thin).target_sum(0, Region.ENHANCING)
    assert "is compared in axial slices" in " ".join(wording.likeness_notes(followed))


@pytest.mark.parametrize("measure", ["volume", "products"])
@pytest.mark.parametrize(
    ("visits", "expected", "words"),
    [
        ([[30], [32]], "SD", "reaches no threshold"),
        ([[30], [20], [24]], "PD", "since the nadir"),
        ([[30], []], "CR", "No longer outlined: lesion 1"),
        ([[30], [30, 12]], "PD", "a new measurable lesion (lesion 2)"),
        ([[30], [30, 7]], "SD", "New since the baseline: lesion 2"),
        ([[20, 7], [20, 17]], "PD", "has made lesion 2 measurable"),
        ([[7], [8.5]], "SD", "no threshold applies"),
        ([[], [8.5]], "SD", "not measurable (under 10 mm)"),
        ([[8], []], "SD", "No longer outlined: lesion 1"),
    ],
)
def test_worked_examples_from_outlines(visits, expected, words, measure):
    followed = follow(*(visit(*zip(sizes, (HERE, THERE), strict=False)) for sizes in visits), measure=measure)
    assert responses(followed)[-1] == expected
    assert words in told(followed)


def test_a_ring_with_a_thin_wall_is_no_target_and_says_why():
    ring = visit_with(with_ellipsoid(balls((40, HERE), side_mm=80), 30, tissue=Tissue.NECROSIS))
    followed = follow(ring, ring)
    (lesion,) = follow_up_data(followed)["lesions"]["enhancing"]
    assert (responses(followed)[1], lesion["target"]) == ("SD", False)
    assert lesion["why_not_measurable"] == ["a thin wall, with no nodule"] * 2


def test_a_speck_of_enhancement_does_not_hide_a_growing_glioma():
    visits = in_edema(53, 5), in_edema(65, 5)
    assert responses(follow(*visits))[1] == "PD"
    declared = follow(*visits, disease="enhancing")
    assert responses(declared)[1] == "SD"
    assert "the whole tumour has grown by 8" in told(declared)


@pytest.mark.parametrize("order", [1, -1])
def test_a_scan_that_ends_within_the_lesion_is_not_evaluable(order):
    whole = balls((30, HERE), side_mm=80)
    followed = follow(*[visit_with(whole), visit_with(cropped(whole, np.s_[0:45, 0:80, 0:80]))][::order])
    assert responses(followed)[1] == "NE"
    assert "not wholly imaged" in told(followed)


def test_a_lesion_beyond_the_scan_is_neither_gone_nor_new():
    both = balls((30, (0, 0, -15)), (14, (0, 0, 25)), side_mm=80)
    whole, lower = visit_with(both), visit_with(cropped(both, np.s_[0:52, 0:80, 0:80]))
    assert responses(follow(whole, lower))[1] == responses(follow(lower, whole))[1] == "NE"


def test_a_visit_without_a_needed_sequence_is_not_evaluable_and_costs_the_others_nothing():
    followed = follow(in_edema(44, 20), in_edema(44, 20, sequences=["flair"]), in_edema(44, 26))
    assert responses(followed) == ["baseline", "NE", "PD"]
    assert "no scan or outline that shows the enhancing part" in wording.reason(followed, 1)


def test_radiotherapy_sets_the_baseline_and_clinical_data_give_the_overall_response():
    course = [(0, 20, 0), (70, 30, 2), (112, 35, 2), (168, 30, "8 mg")]
    visits = [visit((mm, HERE), day=day, steroid_dose=dose, clinical_status="Stable") for day, mm, dose in course]
    early = follow(*visits[:3], radiotherapy_end="2024-02-12")
    assert "progressive disease (PD) by imaging, preliminary" in wording.headline(early)
    followed = follow(*visits, radiotherapy_end="2024-02-12")
    assert responses(followed) == [None, "baseline", "PD", "SD"]
    assert wording.headline(followed) == "2024-06-17: stable disease (SD) by imaging; overall not evaluable (NE)."
    assert "pseudoprogression" in told(followed)
    assert responses(followed.with_criteria(Criteria())) == ["baseline", "PD", "PD", "PD"]


@pytest.mark.parametrize(
    ("of_visit", "options", "cause"),
    [
        ({"steroid_dose": "high"}, {}, "number of mg"),
        ({"steroid_dose": -1}, {}, "number of mg"),
        ({"clinical_status": "KPS 70"}, {}, "better, stable, worse"),
        ({}, {"disease": "GBM"}, "enhancing, non-enhancing, mixed"),
        ({}, {"radiotherapy_end": "03/04/2024"}, "no date"),
        ({}, {"radiotherapy_end": "2024-04-03"}, "date"),
    ],
)
def test_what_cannot_be_read_is_refused(of_visit, options, cause):
    with pytest.raises(InputError, match=cause):
        follow(visit(), visit(**of_visit), **options)


@pytest.mark.parametrize("seed", range(4))
def test_later_visits_and_the_order_given_change_no_measurement(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1e-3, 8, 13, 22, 34], (4, 3)) * (1, 0.7, 0.7)
    visits = [
        visit(*zip(each, (HERE, (24, 0, 0), ASIDE), strict=True), day=60 * at, name=str(at))
        for at, each in enumerate(sizes)
    ]
    followed = follow(*visits)
    assert follow_up_data(follow(*(visits[at] for at in rng.permutation(4)))) == follow_up_data(followed)

    earlier = follow(*visits[:3])
    for index in range(3):
        alone, within = (follow_up_data(each)["visits"][index] | {"confirmed": None} for each in (earlier, followed))
        assert alone == within


@pytest.mark.parametrize("measure", ["volume", "products"])
def test_two_visits_give_what_the_report_gives(measure):
    before, now = visit((20, HERE), (12, THERE)), visit((25, HERE), (8, ASIDE))
    reported = Report.of(now, before, criteria=Criteria.of(measure=measure)).follow_up.followed
    assert response_data(reported, 1) == response_data(follow(before, now, measure=measure), 1)


def test_surgery_gives_the_extent_of_resection_and_a_new_baseline():
    cavity = (UserSegment.of(CAVITY, balls((24, HERE), side_mm=80).array),)
    followed = follow(visit((30, HERE)), visit((12, THERE), segments=cavity), visit((12, THERE), segments=cavity))
    (resection,) = followed.resections
    assert resection.extent_percent == pytest.approx(100 * (1 - (12 / 30) ** 3), abs=0.5)
    assert (followed.baseline, responses(followed)[2]) == (1, "SD")
    assert followed.visits[1].cavity_ml == pytest.approx(math.pi / 6 * 2.4**3, rel=0.03)
    assert f"extent of resection is {resection.extent_percent:.0f}%" in wording.conclusion(followed)[-1]


def test_surgery_gives_the_residual_non_enhancing_volume():
    followed = follow(in_edema(50, 30), in_edema(30, 10, post_operative=True))
    assert follow_up_rows(followed)[1]["residual_non_enhancing_ml"] == pytest.approx(math.pi / 6 * 26, rel=0.02)
    assert "The residual non-enhancing tumour, with its edema, is 13." in told(followed)


def test_marked_visits_in_a_row_share_one_operation():
    followed = follow(*(visit((9, HERE), post_operative=marked) for marked in (False, True, True, False, True)))
    assert ([each.index for each in followed.resections], followed.baseline) == ([1, 4], 4)


def test_only_regions_that_the_shared_sequences_tell_are_compared():
    followed = follow(visit((20, HERE), name="a", sequences=["flair"]), visit((20, HERE), name="b"))
    assert list(follow_up_data(followed)["visits"][1]["volumes_ml"]) == ["whole"]
    notes = " ".join(wording.likeness_notes(followed))
    assert "a lacks contrast T1" in notes
    assert "The response leaves out the enhancing part" in notes
    with pytest.raises(InputError, match="no region to compare"):
        follow(visit(sequences=["t1c"]), visit(sequences=["flair"]))


def test_two_patients_are_refused_even_with_an_anonymous_visit_between():
    visits = [visit(identity=each) for each in (Identity("Lee, Ann", "17"), None, Identity("Roe, Bob", "18"))]
    with pytest.raises(DifferentPatientsError, match="--same-patient"):
        follow(*visits)
    assert [each.name for each in follow(*visits, same_patient=True).visits] == ["visit", "visit-2", "visit-3"]


def test_visits_without_dates_keep_their_order_and_dates_against_it_are_refused():
    followed = follow(visit((20, HERE), day=9), visit((30, HERE)))
    assert (followed.days, followed.growth_rate(1, Region.ENHANCING)) == (None, (None, None))
    with pytest.raises(InputError, match="is later"):
        follow(visit(day=9), visit(), visit(day=1))


def test_identity_is_only_on_the_page_and_names_stay_text(tmp_path):
    ann = Identity("Lee, Ann", "K-17")
    followed = pickle.loads(
        pickle.dumps(follow(*(visit((20, HERE), day=day, name="<b>ann", identity=ann) for day in (0, 9))))
    )
    assert "Lee" not in json.dumps([follow_up_data(followed), follow_up_rows(followed)])
    write_follow_up_page(followed, tmp_path / "a.html")
    write_follow_up_page(followed, tmp_path / "b.html", anonymous=True)
    named, anonymous = ((tmp_path / name).read_text(encoding="utf-8") for name in ("a.html", "b.html"))
    for text in ("Lee, Ann", "K-17", "2024-01-10", "&lt;b&gt;ann"):
        assert text in named
        assert text not in anonymous


def test_a_new_lesion_stays_progression_when_it_grows_into_a_target():
    target = (40, (-12, 0, 0))
    followed = follow(visit(target), visit(target, (12, (22, 0, 0))), visit(target, (26, (20, 0, 0))))
    assert [each.track.name for each in followed.lesions(Region.ENHANCING)] == ["1+2"]
    assert responses(followed) == ["baseline", "PD", "PD"]
    assert "Progression is dated to visit-2" in told(followed)


@pytest.mark.parametrize(
    ("sequences", "expected"),
    [
        ([("t1c", "flair"), ("t1c", "flair"), ("t1c", "t2")], ["PD", "NE"]),
        ([("t1c", "flair"), ("t1c", "t2")], ["NE"]),
        ([("t1c", "flair"), ("t1c",), ("flair",)], ["NE", "NE"]),
    ],
)
def test_a_visit_with_other_sequences_erases_no_response(sequences, expected, tmp_path):
    followed = follow(*(in_edema(mm, 15, sequences=own) for mm, own in zip((44, 60, 60), sequences, strict=False)))
    assert responses(followed)[1:] == expected
    write_follow_up_page(followed, tmp_path / "page.html")


def test_what_a_visit_cannot_show_is_no_zero_in_the_json():
    data = follow_up_data(follow(in_edema(44, 20), in_edema(44, 20, sequences=["flair"]), in_edema(44, 20)))
    assert data["lesions"]["enhancing"][0]["volumes_ml"][1] is None
    assert "enhancing" not in data["visits"][1]["sum_of_products_mm2"]


def test_a_second_operation_is_no_response():
    visits = visit((30, HERE), day=30), visit(day=150, post_operative=True), visit(day=210), visit((14, HERE), day=270)
    followed = follow(*visits, radiotherapy_end=NEW_YEAR)
    assert responses(followed) == ["baseline", "NE", "NE", "PD"]
    assert "operation" in wording.reason(followed, 1)


def test_a_lesion_that_comes_back_is_named():
    assert "Back again: lesion 1" in told(follow(visit((30, HERE)), visit(), visit((8, HERE))))


def test_every_new_lesion_is_named():
    places = [(x, y, 25) for x in (-27, -9, 9, 27) for y in (-20, 20)]
    sentences = told(follow(visit((20, HERE)), visit((20, HERE), *((7, place) for place in places))))
    assert sentences.count("New since") == 6
    assert "Also new: lesions 8, 9 of the enhancing tumour" in sentences


def test_a_scan_that_cuts_the_tumour_gives_no_growth_and_no_percentage():
    whole = balls((30, HERE), side_mm=80)
    cut = cropped(whole, np.s_[0:43, 0:80, 0:80])
    followed = follow(*(visit_with(each, day) for each, day in ((whole, 0), (cut, 60), (whole, 120))))
    assert not followed.growths(2)
    changes = [(row["volume_from_baseline_percent"], row["doubling_days"]) for row in follow_up_rows(followed)]
    assert changes[1:] == [(None, None), (0, None)]

    from_cut = follow(visit_with(cut), visit_with(whole))
    assert outcome_row(from_cut)["best_change_percent"] is None
    assert "may miss a part of it" in told(from_cut)


def test_a_patients_row_gives_the_part_and_the_data_that_decided():
    row = outcome_row(follow(in_edema(40, 12), in_edema(60, 8)))
    assert (row["region"], row["best_change_percent"]) == ("whole", pytest.approx(100 * (1.5**3 - 1), abs=5))
    declined = follow(*(visit((20, HERE), clinical_status=status) for status in (None, math.nan, "worse")))
    assert (outcome_row(declined)["progression"], outcome_row(declined)["basis"]) == ("visit-3", "partly overall")


def test_a_date_may_be_text_or_have_a_time():
    dates = "2024-01-01", datetime.datetime(2024, 3, 1, 9, 30)
    assert follow(*(replace(visit((9, HERE)), date=date) for date in dates), radiotherapy_end=NEW_YEAR).days == [0, 60]
    with pytest.raises(InputError, match="needs the scans"):
        follow(visit(), replace(visit(), scans=None))


def test_a_report_refuses_dates_against_the_order_even_without_scans():
    earlier, later = (replace(visit((20, HERE), day=day), scans=None) for day in (0, 60))
    with pytest.raises(InputError, match="2024-03-01"):
        Report.of(earlier, later)
