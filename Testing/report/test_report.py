import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import BrainTumorSegLib
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS, TISSUE_COLOURS, Region, Tissue
from BrainTumorSegLib.core.segmentation import Segmentation
from BrainTumorSegLib.core.study import Study
from BrainTumorSegLib.io.cases import load_study
from BrainTumorSegLib.io.provenance import Provenance
from BrainTumorSegLib.measure.change import Growth
from BrainTumorSegLib.phantom import make_phantom
from BrainTumorSegLib.report.content import Report, Visit, align
from BrainTumorSegLib.report.numbers import report_data
from BrainTumorSegLib.report.page import write_page
from BrainTumorSegLib.report.pictures import visit_pictures
from BrainTumorSegLib.report.wording import NOT_ALIGNED, POOR_AGREEMENT, RESEARCH_USE
from support.shapes import balls, grid, moved, with_ellipsoid

BALL = balls((30, (0, 0, 0)))
MARKUP = '<img src=x onerror="alert(1)">&amp;'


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


def record(tissues, **facts):
    return Provenance.of(Segmentation(tissues, ALL_REGIONS, "cascade", **facts))


def test_the_page_tells_how_the_labels_were_made_and_that_they_were_edited(tmp_path):
    made = record(BALL, doubts=("Faint.",), model={"cases": 88}, inputs={"t1c": "post.nii"}, preparation=("Aligned.",))
    text = Page(Report.of(Visit(BALL, provenance=made)), tmp_path / "a.html").text
    for fact in ("Check this result. Faint.", "cases: 88", "contrast T1: post.nii", "Aligned.", "cascade", "Edited no"):
        assert fact in text
    assert text.count(RESEARCH_USE) == 1
    assert "Edited yes" in Page(Report.of(Visit(balls((28, (0, 0, 0))), provenance=made)), tmp_path / "a.html").text
    assert "Method not recorded" in Page(Report.of(Visit(BALL)), tmp_path / "a.html").text


def test_names_stay_text_and_the_page_needs_no_other_file(tmp_path):
    made = record(BALL, notes=(MARKUP,), doubts=(MARKUP,), model={MARKUP: MARKUP}, inputs={"t2": MARKUP})
    visit = Visit(replace(BALL, name=MARKUP), provenance=made)
    page = Page(Report.of(visit, visit), tmp_path / "a.html")
    assert f"Change since {MARKUP}" in page.text
    assert not page.tags & {"script", "link"}
    assert len(page.addresses) == 3
    for address in page.addresses:
        assert Image.open(io.BytesIO(base64.b64decode(address.removeprefix("data:image/png;base64,")))).width > 900


def test_a_change_names_the_threshold_and_no_verdict(tmp_path):
    now = balls((36, (0, 0, 0)), (14, (30, 20, 0)))
    text = Page(Report.of(Visit(now), Visit(BALL)), tmp_path / "a.html").text
    for sentence in ("threshold of +25%", "threshold of +40%", "New lesions: 1, of which measurable: 1.", NOT_ALIGNED):
        assert sentence in text
    assert not re.search("progress|(partial|complete|minor) response|stable", text, re.I)


@pytest.mark.parametrize(("now", "before"), [(grid(), BALL), (BALL, grid()), (grid(), grid())])
def test_a_visit_may_have_no_tumour(tmp_path, now, before):
    report = Report.of(Visit(now), Visit(before))
    assert ("None of the earlier lesions is left" in Page(report, tmp_path / "a.html").text) == (before is BALL)
    json.dumps(report_data(report), allow_nan=False)


def test_labels_of_the_whole_tumour_alone_claim_no_other_region(tmp_path):
    report = Report.of(Visit(with_ellipsoid(grid(), 30, tissue=Tissue.EDEMA), (Region.WHOLE,)))
    assert not re.search("Enhancing|core", Page(report, tmp_path / "a.html").text)
    assert list(report_data(report)["volumes_ml"]) == ["whole"]


@pytest.mark.parametrize("degrees", [(0, 0, 0), (25, -10, 30)])
def test_the_lines_are_drawn_across_the_lesion_at_their_length(degrees):
    tissues = moved(with_ellipsoid(grid(), (50, 24, 6), (8, -5, 3)), degrees)
    picture, _ = next(visit_pictures(Visit(tissues)))
    axial = np.array(picture)[:-34, : picture.width // 3]
    outline, lines = (
        np.argwhere((axial == colour).all(axis=-1))
        for colour in (np.round(np.multiply(TISSUE_COLOURS[Tissue.ENHANCING], 255)), (0, 225, 255))
    )
    np.testing.assert_allclose(lines.mean(axis=0), outline.mean(axis=0), atol=4)
    for pixels in (outline, lines):
        assert np.linalg.norm(pixels[:, None] - pixels, axis=-1).max() / 2 == pytest.approx(50, abs=2)


@pytest.fixture(scope="module")
def phantom():
    return make_phantom()


def test_an_earlier_visit_in_another_position_is_aligned(phantom):
    scan, position = phantom.study.reference, ((10, -6, 14), (35, -20, 15))
    previous = Visit(moved(phantom.tissues, *position), study=Study({"t1c": moved(scan, *position)}))
    report = Report.of(Visit(phantom.tissues, study=phantom.study), previous)
    assert report.follow_up.alignment.sure
    assert {match.course for match in report.follow_up.change.lesions[Region.ENHANCING].matches} == {"matched"}
    growth = report.growth_map(Region.WHOLE).array
    assert np.count_nonzero(growth == Growth.KEPT) > 0.97 * np.count_nonzero(growth)


def test_two_people_are_not_aligned_in_silence(real_case):
    first, second = (load_study(real_case(name)).reference for name in ("BraTS2021_00014", "BraTS2021_00003"))
    assert align(first, second).note == POOR_AGREEMENT


def test_labels_outside_the_scan_are_refused(phantom):
    with pytest.raises(InputError, match="lies outside"):
        Visit(moved(phantom.tissues, shift=(300, 0, 0)), study=phantom.study)


def test_the_report_needs_only_what_slicer_bundles():
    script = "import sys, BrainTumorSegLib.report.page, BrainTumorSegLib.report.numbers; print(*sys.modules)"
    folder = Path(BrainTumorSegLib.__file__).parents[1]
    imported = subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).split()
    assert not {"sklearn", "skimage", "pywt", "matplotlib", "tqdm"} & set(imported)


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_prints_it_on_two_pages_of_a4(tmp_path, phantom):
    write_page(Report.of(Visit(phantom.tissues, study=phantom.study.only(["t1c"]))), tmp_path / "a.html")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    flags = ["--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, f"--print-to-pdf={tmp_path / 'a.pdf'}", (tmp_path / "a.html").as_uri()]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    pdf = (tmp_path / "a.pdf").read_bytes()
    pages = np.array(re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pdf), float)
    np.testing.assert_allclose(pages / 72 * 25.4, [(210, 297)] * 2, atol=0.5)
    assert pdf.count(b"/Subtype /Image") == 2
