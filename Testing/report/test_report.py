"""The report's pages, as HTML and as PDF."""

import base64
import datetime
import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from PIL import Image

import BrainTumorSegLib
from BrainTumorSegLib.core.labels import TISSUE_COLOURS, Region, Tissue
from BrainTumorSegLib.core.segmentation import UserSegment
from BrainTumorSegLib.core.study import Identity, Study
from BrainTumorSegLib.core.volume import Volume
from BrainTumorSegLib.measure.diameters import Line
from BrainTumorSegLib.report.content import Report
from BrainTumorSegLib.report.numbers import report_data, report_rows
from BrainTumorSegLib.report.page import write_page
from BrainTumorSegLib.report.panels import LINE_COLOUR, Background, View, panel
from BrainTumorSegLib.report.pictures import lesion_figure
from BrainTumorSegLib.report.wording import ATLAS_ESTIMATE, RESEARCH_USE
from support.patients import patient
from support.results import measured, result_of, visit_of
from support.shapes import balls, grid, moved, with_ellipsoid
from support.volumes import reordered

BALL = balls((30, (0, 0, 0)))
MARKUP = '<img src=x onerror="alert(1)">&amp; #panic() *a* $b$'
YELLOW = np.round(np.multiply(TISSUE_COLOURS[Tissue.ENHANCING], 255))


class Page(HTMLParser):
    def __init__(self, report, path):
        super().__init__()
        self.text, self.tags, self.addresses = "", set(), []
        write_page(report, path)
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def pdf_pages(report, path):
    """Each page's text and its number of pictures."""
    write_page(report, path)
    pages = list(pypdfium2.PdfDocument(path.read_bytes()))
    np.testing.assert_allclose([page.get_size() for page in pages], [(595, 842)] * len(pages), atol=1)
    return [
        (
            " ".join(page.get_textpage().get_text_range().split()),
            sum(isinstance(each, pypdfium2.PdfImage) for each in page.get_objects()),
        )
        for page in pages
    ]


def record(tissues, **facts):
    return result_of(tissues, **facts).as_made().provenance


@pytest.fixture(scope="module")
def visit():
    identity = Identity("Yamada (山田 太郎)", "ID-4711", datetime.date(1961, 2, 3), datetime.date(2024, 5, 6))
    study = replace(patient().study.only(["t1c", "flair"]), identity=replace(identity, series={"t1c": "9, AX POST"}))
    tissues = replace(patient().tissues, name="yamada.nii")
    made = record(tissues, inputs={"t1c": "yamada_t1c.nii"}, doubts=("yamada_t1c.nii is faint.",))
    return visit_of(tissues, study=study, provenance=made)


def test_the_first_page_stands_alone_and_hashes_come_last(visit, tmp_path):
    report = Report.of(visit, reviewer="Ζωή Иванова 김민준")
    found = report.visit.measurements
    (first, pictures), *_, (last, _) = pages = pdf_pages(report, tmp_path / "a.pdf")
    html = Page(report, tmp_path / "a.html").text
    facts = ["山田 太郎", "ID-4711", "2024-05-06", "9, AX POST", "Ζωή Иванова 김민준", "not edited", "is faint."]
    facts += [f"{volume:.1f} mL" for volume in (*found.volumes_ml.values(), *found.tissues_ml.values())]
    for fact in (*facts, found.location.description, "precentral gyrus", "One focus", ATLAS_ESTIMATE, RESEARCH_USE):
        assert fact in first
        assert fact in html
    assert (len(pages), pictures) == (3, 2)
    assert all("ID-4711" in text for text, _ in pages)
    assert [visit.outline.provenance.made.digest[:30] in text.replace(" ", "") for text in (first, last)] == [
        False,
        True,
    ]


def test_identity_is_in_no_table_and_in_no_anonymous_report(visit, tmp_path):
    identity = "山田|ID-4711|1961|2024-05-06|AX POST"
    named, anonymous = Report.of(visit), Report.of(visit, anonymous=True)
    assert not re.search(identity, json.dumps([report_data(named), report_rows(named)], ensure_ascii=False))
    texts = [text for text, _ in pdf_pages(anonymous, tmp_path / "a.pdf")]
    texts += [Page(anonymous, tmp_path / "a.html").text, json.dumps(report_data(anonymous))]
    texts += pypdfium2.PdfDocument((tmp_path / "a.pdf").read_bytes()).get_metadata_dict().values()
    assert "is faint" in texts[0]
    assert not re.search(f"{identity}|yamada", " ".join(texts), re.I)


def test_the_page_tells_how_the_labels_were_made_and_that_they_were_edited(tmp_path):
    made = record(BALL, doubts=("Faint.",), model={"cases": 88}, inputs={"t1c": "post.nii"}, preparation=("Aligned.",))
    text = Page(Report.of(visit_of(BALL, provenance=made)), tmp_path / "a.html").text
    for fact in ("Check this result. Faint.", "cases: 88", "contrast T1: post.nii", "Aligned.", "cascade", "Edited no"):
        assert fact in text
    assert "then edited" in Page(Report.of(visit_of(balls((28, (0, 0, 0))), provenance=made)), tmp_path / "a.html").text
    assert "Method not recorded" in Page(Report.of(visit_of(BALL)), tmp_path / "a.html").text


def test_the_users_lines_and_targets_are_marked_as_the_users(tmp_path):
    lines = Line((-14, 0, 0), (14, 0, 0)), Line((0, -11, 0), (0, 11, 0))
    choice = measured(BALL).measurements.lesions[0].choose(lines=lines, target=False)
    report = Report.of(visit_of(BALL, choices=(choice,)))
    text = Page(report, tmp_path / "a.html").text
    assert re.search(r"28\.0 . 22\.0 \(user's\) no \(user's\)", text)
    assert "22.0 mm, drawn by the user" in text
    (lesion,) = report_data(report)["lesions"]
    assert (lesion["diameters_mm"], lesion["lines_by_user"], lesion["target_by_user"]) == ([28, 22], True, True)


def test_a_segment_that_the_user_added_is_measured_and_drawn_but_is_no_tumour(tmp_path):
    cavity = balls((20, (0, 24, 0))).array
    visit = visit_of(
        BALL, user_segments=(UserSegment.of("resection cavity", cavity, (1, 0, 1)), UserSegment.of("", 0 * cavity))
    )
    data = report_data(Report.of(visit))
    assert data["user_segments"][0] == {
        "name": "resection cavity",
        "volume_ml": pytest.approx(4.19, abs=0.05),
        "proposed": False,
    }
    assert data["volumes_ml"] == measured(BALL).measurements.volumes_ml
    assert re.search(r"Resection cavity \(user's\).* 4\.2 mL", pdf_pages(Report.of(visit), tmp_path / "a.pdf")[0][0])
    shown = Report.of(visit).visit
    picture = np.array(lesion_figure(shown, shown.measurements.lesions[0]).image)
    assert np.argwhere((picture == (255, 0, 255)).all(axis=-1))[:, 0].max() < len(picture) / 3  # at the front


def test_names_stay_text_and_the_page_needs_no_other_file(tmp_path):
    made = record(BALL, notes=(MARKUP,), doubts=(MARKUP,), model={MARKUP: MARKUP}, inputs={"t2": MARKUP})
    visit = visit_of(replace(BALL, name=MARKUP), provenance=made)
    report = Report.of(visit, visit, reviewer="caf\udce9")
    page = Page(report, tmp_path / "a.html")
    assert f"Change since {MARKUP}" in page.text
    assert f"Check this result. {MARKUP}" in pdf_pages(report, tmp_path / "a.pdf")[0][0]
    assert not page.tags & {"script", "link"}
    assert page.addresses
    for address in page.addresses:
        assert Image.open(io.BytesIO(base64.b64decode(address.removeprefix("data:image/jpeg;base64,")))).width > 900


def test_a_change_gives_the_response_with_its_reason(tmp_path):
    now = balls((36, (0, 0, 0)), (14, (30, 20, 0)))
    text = Page(Report.of(visit_of(now), visit_of(BALL)), tmp_path / "a.html").text
    for words in (
        "progressive disease (PD) by imaging",
        "a new measurable lesion",
        "has grown by 8",
        "were not aligned",
    ):
        assert words in text


@pytest.mark.parametrize(("now", "before"), [(grid(), BALL), (BALL, grid()), (grid(), grid())])
def test_a_visit_may_have_no_tumour(tmp_path, now, before):
    report = Report.of(visit_of(now), visit_of(before))
    assert ("No longer outlined" in Page(report, tmp_path / "a.html").text) == (before is BALL)
    assert ("No tumour is outlined" in pdf_pages(report, tmp_path / "a.pdf")[0][0]) == (now is not BALL)
    json.dumps(report_data(report), allow_nan=False)


def test_a_healthy_head_is_shown(tmp_path):
    scan = patient().study.reference
    empty = replace(scan, array=np.zeros(scan.array.shape, np.uint8))
    assert pdf_pages(Report.of(visit_of(empty, study=Study({"t1c": scan}))), tmp_path / "a.pdf")[0][1] == 1


@pytest.mark.parametrize(
    ("region", "tissue", "others"),
    [("whole", Tissue.EDEMA, "enhancing|core|edema"), ("core", 1, "enhancing|whole"), ("enhancing", 3, "whole|core")],
)
def test_labels_of_one_region_claim_no_other(tmp_path, region, tissue, others):
    report = Report.of(visit_of(with_ellipsoid(grid(), 30, tissue=tissue), (Region(region),)))
    assert not re.search(others, pdf_pages(report, tmp_path / "a.pdf")[0][0], re.I)
    assert list(report_data(report)["volumes_ml"]) == [region]


@pytest.mark.parametrize("degrees", [(0, 0, 0), (25, -10, 30)])
def test_the_lines_are_drawn_across_the_lesion_to_scale(degrees):
    visit = measured(moved(with_ellipsoid(grid(), (50, 24, 6), (8, -5, 3)), degrees))
    picture = np.array(lesion_figure(visit, visit.measurements.lesions[0]).image)[:, :560]
    outline, lines = (np.argwhere((picture == colour).all(axis=-1))[::3] for colour in (YELLOW, LINE_COLOUR))
    bar = np.count_nonzero(picture[-11].min(axis=-1) > 200)  # of 10 mm
    np.testing.assert_allclose(lines.mean(axis=0), outline.mean(axis=0), atol=12)
    for pixels in (outline, lines):
        assert 10 * np.linalg.norm(pixels[:, None] - pixels, axis=-1).max() / bar == pytest.approx(50, abs=3)


@pytest.mark.parametrize(("axes", "flips"), [((0, 1, 2), ()), ((2, 0, 1), (0, 2))])
def test_views_are_radiological_and_slices_count_from_the_bottom(axes, flips):
    ball = with_ellipsoid(grid(), 10, (20, 25, 15))  # right, front and top
    mask = reordered(Volume(ball.array > 0, ball.ijk_to_ras), axes, flips)
    axial = View.of_slice(mask, np.array([20, 25, 15.2]), 100)
    assert axial.title == "slice 56/80"
    for view, expected in ((axial, (25, 20)), (axial.coronal(), (15, 20)), (axial.sagittal(), (15, 25))):
        picture = np.array(panel(Background(""), view.around(np.zeros(3), 100), 200, [(mask, (1, 0, 0))]))
        up_and_left = (99.5 - np.argwhere((picture == (255, 0, 0)).all(axis=-1)).mean(axis=0)) / 2
        np.testing.assert_allclose(up_and_left, expected, atol=0.6)


def test_html_needs_only_what_slicer_bundles():
    script = "import sys, BrainTumorSegLib.report.page, BrainTumorSegLib.report.numbers; print(*sys.modules)"
    folder = Path(BrainTumorSegLib.__file__).parents[1]
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).split()
    assert not {"sklearn", "skimage", "pywt", "matplotlib", "tqdm", "typst"} & set(imported)
