"""Labels and scans that do not belong together, and visits that must not be compared as they are."""

import datetime
from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib import load_study, segment
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import Region
from BrainTumorSegLib.core.notices import Code, Notice
from BrainTumorSegLib.core.study import Identity, Study
from BrainTumorSegLib.follow_up.same_patient import check_visits
from BrainTumorSegLib.io.cases import find_case
from BrainTumorSegLib.io.label_files import read_label_file
from BrainTumorSegLib.measure.change import Growth
from BrainTumorSegLib.measure.grids import cropped
from BrainTumorSegLib.measured_visit import MeasuredVisit
from BrainTumorSegLib.report.content import Report
from BrainTumorSegLib.visit import Visit
from support.patients import healthy_stranger, patient
from support.results import measured, result_of, visit_of
from support.shapes import balls, moved

BORN, MARCH, JUNE = datetime.date(1960, 1, 2), datetime.date(2024, 3, 1), datetime.date(2024, 6, 1)
ANN = Identity("Lee, Ann", "17", BORN, MARCH)


@pytest.mark.parametrize("sequence", ["t1c", "t1"])
@pytest.mark.parametrize(("shift", "cause"), [((60, 0, 0), "was not drawn on"), ((300, 0, 0), "lies outside")])
def test_a_scan_whose_origin_is_off_is_refused(sequence, shift, cause):
    with pytest.raises(InputError, match=cause):
        measured(patient().tissues, study=Study({sequence: moved(patient().study.scans[sequence], shift=shift)}))


def test_another_persons_scans_give_no_side():
    scans = healthy_stranger().study.scans
    visit = measured(patient().tissues, study=Study({"t1c": scans["t1c"]}))
    assert (visit.measurements.side, visit.measurements.notes) == (None, (Notice(Code.NOT_THESE_SCANS),))
    box = np.s_[0:, 10:230, 10:230]
    with pytest.raises(InputError, match="another person"):
        measured(patient().tissues, study=Study({"t1c": cropped(scans["t1c"], box)}))
    assert measured(patient().tissues, study=Study({"t1": cropped(scans["t1"], box)})).mismatch == Notice(
        Code.UNCONFIRMED_SCANS
    )


def test_cropped_labels_belong_to_their_scans():
    assert measured(cropped(patient().tissues, np.s_[20:, 30:, 40:]), study=patient().study).mismatch is None


def test_real_outlines_are_known_from_another_patients(real_case):
    first, second = (real_case(name) for name in ("BraTS2021_00014", "BraTS2021_00003"))
    own, other = (
        visit_of(read_label_file(find_case(each).labels).tissues, study=load_study(each)) for each in (first, second)
    )
    assert [MeasuredVisit.of(each).mismatch for each in (own, other)] == [None, None]
    assert measured(own.outline.tissues, study=other.scans).mismatch == Notice(Code.NOT_THESE_SCANS)
    with pytest.raises(InputError, match="do not show the same head"):
        Report.of(own, other)


@pytest.mark.parametrize(
    ("later", "cause"),
    [
        (Identity("Roe, Bob", "18"), "by their ID and name"),
        (Identity("Lee, Ann", "18"), "by their ID"),
        (Identity("Lee, Ann", "17", datetime.date(1971, 1, 1)), "by their birth date"),
        (Identity("Roe, Bob"), "by their name"),
    ],
)
def test_two_patients_are_refused_unless_the_user_knows_better(later, cause):
    with pytest.raises(InputError, match=cause):
        check_visits(ANN, later)
    assert check_visits(ANN, later, same_patient=True)


def test_one_patient_may_have_another_hospitals_id_or_another_name():
    assert check_visits(ANN, Identity("LEE ANN", "K-9", BORN, JUNE))
    # Then, as without DICOM, the scans must show one head.
    assert not check_visits(ANN, Identity("Roe, Ann", "17", BORN, JUNE))
    assert not check_visits(ANN, Identity())


def test_dates_the_wrong_way_round_are_refused():
    with pytest.raises(InputError, match="2024-06-01, is later"):
        check_visits(replace(ANN, date=JUNE), ANN, same_patient=True)


def test_an_earlier_visit_in_another_position_is_registered():
    tissues, scan, position = patient().tissues, patient().study.reference, ((10, -6, 14), (35, -20, 15))
    previous = visit_of(moved(tissues, *position), study=Study({"t1c": moved(scan, *position)}))
    report = Report.of(visit_of(tissues, study=Study({"t1c": scan})), previous)
    assert report.follow_up.alignment.sure
    assert {match.course for match in report.follow_up.change.lesions[Region.ENHANCING].matches} == {"matched"}
    growth = report.growth_map(Region.WHOLE).array
    assert np.count_nonzero(growth == Growth.KEPT) > 0.97 * np.count_nonzero(growth)


def test_visits_with_different_sequences_and_the_same_pixels_have_not_changed():
    def visit(study):
        return Visit("", study, outline=segment(study, "cascade"))

    report = Report.of(visit(patient().study.only(["t1c", "flair"])), visit(patient().study.only(["t2", "flair"])))
    assert {region: trend.percent for region, trend in report.follow_up.change.volumes_ml.items()} == {"whole": 0}
    assert "segmented again from FLAIR" in " ".join(report.follow_up.notes)
    assert set(np.unique(report.growth_map(Region.WHOLE).array)) == {0, Growth.KEPT}


def made_from(*sequences):
    tissues = balls((20, (0, 0, 0)), side_mm=30)
    return Visit("", None, outline=result_of(tissues, inputs=dict.fromkeys(sequences, "scan")))


@pytest.mark.parametrize(
    ("earlier", "regions"),
    [(("t2", "flair"), ["whole"]), (("t1c",), ["core", "enhancing"]), (("t1c", "flair"), ["core", "enhancing"])],
)
def test_without_scans_only_regions_are_compared_that_the_same_sequences_showed(earlier, regions):
    follow_up = Report.of(made_from("t1", "t1c", "t2", "flair"), made_from(*earlier)).follow_up
    assert list(follow_up.change.volumes_ml) == regions
    assert "Not compared" in follow_up.notes[-1]


def test_results_of_two_models_are_not_taken_for_alike():
    shipped = made_from("t1c", "flair")
    tuned = replace(shipped, outline=shipped.outline.with_provenance(model={"cases": 12}))
    assert "different models" in Report.of(tuned, shipped).follow_up.notes[0]
    assert Report.of(shipped, shipped).follow_up.notes == ()


def test_a_mask_of_the_core_is_compared_with_the_core_of_full_labels():
    before, now = (balls((diameter, (0, 0, 0)), side_mm=30) for diameter in (16, 24))
    pair = Report.of(visit_of(now), visit_of(before, (Region.CORE,))).follow_up
    assert (list(pair.change.volumes_ml), pair.followed.assessments[1].response) == (["core"], "NE")
    assert pair.change.lesions[Region.CORE].total.volume_ml.percent == pytest.approx(100 * (1.5**3 - 1), abs=6)


def test_visits_without_a_shared_sequence_are_refused():
    with pytest.raises(InputError, match="no region to compare"):
        Report.of(made_from("t1c"), made_from("flair"))
