"""Sizes over time, on balls whose volumes are known. The outlines are reviewed, and all lie in one space."""

import datetime
import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib import InputError, Region, Study, VisitInput, follow_patient
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.provenance import IMPORTED
from BrainTumorSegLib.core.segmentation import CAVITY, UserSegment
from BrainTumorSegLib.core.study import Identity
from BrainTumorSegLib.follow_up import following, wording
from BrainTumorSegLib.follow_up.course import Verdict
from BrainTumorSegLib.follow_up.outputs import follow_up_data, follow_up_rows, write_follow_up_page
from BrainTumorSegLib.follow_up.wording import likeness_notes
from BrainTumorSegLib.measure.measurements import LesionChoice
from BrainTumorSegLib.report.comparison import Alignment, DifferentPatientsError
from BrainTumorSegLib.report.content import Report
from support.results import result_of, visit_of
from support.shapes import balls

HERE, THERE, ASIDE = (0, 0, 0), (27, 0, 0), (0, -27, 0)
NEW_YEAR = datetime.date(2024, 1, 1)


@pytest.fixture(autouse=True)
def in_one_space(monkeypatch):
    monkeypatch.setattr(following, "align", lambda *_, same_patient: Alignment(np.eye(4), True, ""))


def visit(*lesions, day=None, name="visit", sequences=("t1c", "flair"), identity=None, segments=(), **more):
    tissues = balls(*lesions, side_mm=72)
    scan = replace(tissues, array=tissues.array + np.float32(1))
    study = Study(dict.fromkeys(sequences, scan), identity=identity)
    date = None if day is None else NEW_YEAR + datetime.timedelta(day)
    return VisitInput(name, study, date, result_of(tissues, ALL_REGIONS, IMPORTED, user_segments=segments), **more)


def follow(*visits, **options):
    return follow_patient(visits, pictures=False, **options)


def verdicts(followed):
    return [followed.assessment(index).verdict for index in range(len(followed.visits))]


@pytest.fixture
def relapse():
    sizes = {0: 30, 60: 29.5, 120: 26, 180: 18, 240: 22}
    return follow(*(visit((size, HERE), day=day, name=f"day {day}") for day, size in reversed(sizes.items())))


def test_growth_is_judged_against_the_nadir_and_shrinkage_against_the_baseline(relapse):
    assert relapse.days == [0, 60, 120, 180, 240]
    assert [each.source for each in relapse.visits] == [4, 3, 2, 1, 0]
    assert verdicts(relapse) == [
        Verdict.BASELINE,
        Verdict.UNCHANGED,
        Verdict.BELOW_THRESHOLDS,
        Verdict.SHRINKAGE,
        Verdict.GROWTH,
    ]
    last = relapse.assessment(-1)
    assert (last.nadir, last.from_nadir.thresholds, last.from_baseline.thresholds) == (3, [25, 40], [])
    assert last.from_nadir.total.volume_ml.percent == pytest.approx(100 * ((22 / 18) ** 3 - 1), abs=3)
    assert last.ml_per_month == pytest.approx(math.pi / 6 * (2.2**3 - 1.8**3) / 60 * 30.44, rel=0.05)
    assert last.doubling_days == pytest.approx(60 / math.log2((22 / 18) ** 3), rel=0.05)
    assert relapse.products_mm2(Region.ENHANCING) == pytest.approx([900, 870, 676, 324, 484], rel=0.12)
    assert "Against the nadir (2024-06-29" in wording.conclusion(relapse)[1]


def test_the_user_sets_the_baseline(relapse):
    assert verdicts(relapse.with_baseline(2))[:3] == [*[Verdict.BEFORE_BASELINE] * 2, Verdict.BASELINE]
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
    tracks = followed.tracks[Region.ENHANCING]
    assert [(track.name, track.is_target) for track in tracks] == [("1+2", True), ("3", False)]
    assert [bool(volume) for volume in tracks[1].volumes_ml] == [False, True, False, True]
    assert [track.name for track in followed.assessment(1).new_lesions] == ["3"]


def test_the_baselines_targets_stay_when_others_outgrow_them():
    unchosen = (LesionChoice(Region.ENHANCING, THERE, target=False),)
    followed = follow(visit((14, HERE), (12, THERE), choices=unchosen), visit((14, HERE), (17, THERE)))
    before, now = followed.products_mm2(Region.ENHANCING)
    assert before == now == pytest.approx(14**2, rel=0.15)


def test_a_new_measurable_lesion_is_told_beside_a_large_one():
    assert verdicts(follow(visit((32, HERE)), visit((32, HERE), (12, ASIDE))))[1] is Verdict.NEW_LESION


def test_a_few_voxels_more_are_within_repeatability_and_a_return_from_nothing_is_growth():
    assert verdicts(follow(visit((6, HERE)), visit((8, HERE))))[1] is Verdict.UNCHANGED
    assert verdicts(follow(visit((20, HERE)), visit(), visit((9, HERE))))[1:] == [Verdict.SHRINKAGE, Verdict.GROWTH]
    assert verdicts(follow(visit(), visit()))[1] is Verdict.UNCHANGED


def test_two_visits_give_what_the_report_gives():
    before, now = visit((20, HERE), (12, THERE)), visit((25, HERE), (11, ASIDE))
    change = Report.of(visit_of(now.outline.tissues), visit_of(before.outline.tissues)).follow_up.change
    reported, followed = change.lesions[Region.ENHANCING], follow(before, now).assessment(1).from_nadir
    assert [(each.course, each.volume_ml) for each in reported.matches] == [
        (each.course, each.volume_ml) for each in followed.matches
    ]
    assert reported.thresholds == followed.thresholds == [40]


def test_surgery_gives_the_extent_of_resection_and_a_new_baseline():
    cavity = (UserSegment.of(CAVITY, balls((24, HERE), side_mm=72).array),)
    followed = follow(visit((30, HERE)), visit((12, THERE), segments=cavity), visit((12, THERE), segments=cavity))
    (resection,) = followed.resections
    assert resection.extent_percent == pytest.approx(100 * (1 - (12 / 30) ** 3), abs=0.5)
    assert (followed.baseline, verdicts(followed)[2]) == (1, Verdict.UNCHANGED)
    assert followed.visits[1].cavity_ml == pytest.approx(math.pi / 6 * 2.4**3, rel=0.03)
    assert "extent of resection is 94%" in wording.conclusion(followed)[-1]


def test_marked_visits_in_a_row_share_one_operation():
    followed = follow(*(visit((9, HERE), post_operative=marked) for marked in (False, True, True, False, True)))
    assert ([each.index for each in followed.resections], followed.baseline) == ([1, 4], 4)


def test_only_regions_that_the_shared_sequences_tell_are_compared():
    followed = follow(visit((20, HERE), name="a"), visit((20, HERE), name="b", sequences=["flair"]))
    assert list(follow_up_data(followed)["visits"][0]["volumes_ml"]) == ["whole"]
    assert "b lacks contrast T1" in likeness_notes(followed)[0]
    with pytest.raises(InputError, match="no region to compare"):
        follow(visit(sequences=["t1c"]), visit(sequences=["flair"]))


def test_two_patients_are_refused_even_with_an_anonymous_visit_between():
    visits = [visit(identity=each) for each in (Identity("Lee, Ann", "17"), None, Identity("Roe, Bob", "18"))]
    with pytest.raises(DifferentPatientsError, match="--same-patient"):
        follow(*visits)
    assert [each.name for each in follow(*visits, same_patient=True).visits] == ["visit", "visit-2", "visit-3"]


def test_visits_without_dates_keep_their_order_and_dates_against_it_are_refused():
    followed = follow(visit((20, HERE), day=9), visit((30, HERE)))
    assert (followed.days, followed.assessment(1).ml_per_month) == (None, None)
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
