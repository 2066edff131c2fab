import re
from pathlib import Path

import pytest

from BrainTumorSegLib.io.names import parse_name, parse_names
from BrainTumorSegLib.io.recognition import DICOM_FIELDS, recognise

# Most are descriptions from public collections, by GE, Siemens and Philips scanners.
DESCRIBED = {
    "t1": "AX T1 PRE|t1 axial: Processed_CaPTk|Ax 3DT1 SPGR S|sT1W_3D_TFE|T1 FLAIR|SAG BRAVO|MP RAGE SAG|T1w|T1/S/SE"
    "|3D_AX_T1_precontrast|t1_mprage_sag prae KM|AX T1 W/O CONTRAST|T1 post-op|t1_se_tra nativ|Ax T1 24 cm|T1 pre gad",
    "t1c": "AX T1 POST|t1_mprage_tra_p2_iso KM|AX 3D SPGR +C|t1 axial stealth-post|COR T1 FLAIR P0ST|T1wCE|AX T1 SE C+"
    "|3D_AX_T1_postcontrast|Ax FSPGR BRAVO+C|t1_mpr_tra_p2_iso_postGd|POST AX T1  FS FSE|T1W_SE GAD|t1vol+gad|T1c"
    "|3D T1GD|T1 pre-op +C|T1 SE mit KM|T1 with contrast|sT1W_3D_TFE Gado",
    "t2": "Axial T2 tse|Ax T2 PROPELLER C+|T2W_TSE|O-Ax PD&T2 FSE-V S|T2 SAG SPACE|Ax T2 POST|pd+t2_tra_tse",
    "flair": "T2 FLAIR|t2_tirm_tra_dark-fluid|Axial Flair T2 POST|t2_spc_da-fl_sag|3D_Brain_VIEW_FLAIR_SHC"
    "|AXIALT2FLAIR",
    None: "3-pl T2* FGRE S|localizer|AAHead_Scout_MPR_cor|Survey|Ax T2* GRE|Ax_T2_fl2d_hemo|T2W_FFE|O-Ax T2 DW-EPI"
    "|ep2d_diff_3scan_trace_ADC|ep2d_perf BOLUS|axial_t1_mprage_post_gad_SUB|t2_swi_tra|TOF_3D_multi-slab|AX PD"
    "|T1 map|Screen Save|SAG STIR|t2_ci3d_tra|whole_spine/T1-Sag|t1_mp2rage_INV1",
}


def header(description="", timings=(), **more):
    fields = dict(zip(("RepetitionTime", "EchoTime", "InversionTime"), map(str, timings), strict=False))
    return {"Modality": "MR", "SeriesDescription": description} | fields | more


def sequences(*headers):
    return [guess.sequence for guess in recognise([("", fields) for fields in headers])]


@pytest.mark.parametrize("sequence", DESCRIBED)
def test_clinical_descriptions_are_understood_as_fields_and_as_slicers_node_names(sequence):
    texts = DESCRIBED[sequence].split("|")
    assert {text: sequences(header(text))[0] for text in texts} == dict.fromkeys(texts, sequence)
    assert {guess.sequence for guess in recognise([(f"7: {text}", {}) for text in texts])} == {sequence}


@pytest.mark.parametrize(
    ("fields", "sequence"),
    [
        (header("", (500, 12)), "t1"),
        (header("", (1900, 2.5, 900), ScanningSequence="GR\\IR"), "t1"),
        (header("AXIAL 3D GAD", (8, 3)), "t1c"),
        (header("", (4000, 100)), "t2"),
        (header("", (9000, 120, 2500)), "flair"),
        (header("", (3000, 15)), None),
        (header("", (4000, 80, 160)), None),
        (header("", (6000, 90), ScanningSequence="EP"), None),
        (header("", (600, 20), ScanningSequence="GR"), None),
        (header("AX FLAIR", (2000, 9, 860)), "t1"),
        (header("t2_tirm_tra", (9000, 110, 2500)), "flair"),
        (header("AX T2", (600, 20), ScanningSequence="GR"), None),
        (header("AX T1", ProtocolName="BRAIN WITH CONTRAST"), "t1"),
        (header("", ProtocolName="WIP T1W_3D_TFE Gd"), "t1c"),
        (header("", AcquisitionContrast="FLUID_ATTENUATED"), "flair"),
        (header("AX T1", ImageType="DERIVED\\PRIMARY\\M\\SUB"), None),
        (header("", (3.8, 1.1), AcquisitionContrast="T1", ScanningSequence="GR"), None),
        (header("", (8, 3.7), AcquisitionContrast="T1", ScanningSequence="GR"), "t1"),
        (header("", (8, 3.7), AcquisitionContrast="T1", ProtocolName="WIP B0_map"), None),
        (header("", (8, 3.7), AcquisitionContrast="T1", ImageType="ORIGINAL\\PRIMARY\\T1\\FIELD_MAP"), None),
        (header("", (3000, 30), AcquisitionContrast="T2"), None),
        (header("T1 VIBE", (3.8, 1.1)), "t1"),
        (header("AX T1", Modality="CT"), None),
        (header("AX T1", ContrastBolusAgent="0.1 mmol/kg Dotarem"), "t1c"),
        (header("AX T1", ContrastBolusAgent="NONE"), "t1"),
        (header("AX T1 PRE", ContrastBolusAgent="Dotarem"), "t1"),
    ],
)
def test_other_fields_fill_in_and_correct_the_description(fields, sequence):
    assert sequences(fields) == [sequence]


def test_an_agent_that_is_copied_into_every_series_tells_nothing():
    texts = ("AX T1", "AX T2", "AX T1 POST")
    assert sequences(*(header(text, ContrastBolusAgent="Gd") for text in texts)) == ["t1", "t2", "t1c"]


def test_volumes_from_files_go_by_the_files_rules():
    names = ("T2_study_t1", "BraTS-GLI-00000-000-t1c", "x_t1_seg", "MRBrainTumor1", "9_AX_3D_SPGR_+C", "t2_dark-fluid")
    guesses = recognise([(name, {}) for name in names])
    assert [guess.sequence for guess in guesses] == ["t1", "t1c", None, None, "t1c", "flair"]


def test_the_tags_are_those_of_the_keywords():
    from pydicom.datadict import keyword_for_tag

    assert [keyword_for_tag(int(tag.replace(",", ""), 16)) for tag in DICOM_FIELDS.values()] == list(DICOM_FIELDS)


@pytest.mark.parametrize("sequence", DESCRIBED)
def test_a_file_that_is_named_after_its_series_is_the_same_sequence(sequence):
    names = [re.sub(r"[ /:]+", "_", text) for text in DESCRIBED[sequence].split("|")]
    for start in ("", "7_", "case012_"):
        found = {name: parse_name(Path(f"{start}{name}.nii.gz")).sequence for name in names}
        assert found == dict.fromkeys(names, sequence)


@pytest.mark.parametrize(
    ("sequence", "texts"),
    [
        ("t1c", "POST_GAD_AX_T1 T1W_3D_TFE_GADO t1_post_to_flair t1c_reg_t1 t1_gd_wo_skull"),
        ("t1", "AX_T1_FLAIR t1_tirm_tra_dark-fluid t1_to_flair t1_to_t1_post t1_to_t1ce post_treatment_t1"),
        ("flair", "flair_to_t1 FLAIR_in_T1_space flair2t1 sub-01_space-T1w_FLAIR t2_space_flair flair_to_t1_flair"),
        ("t2", "t2_to_flair T2_reg_T1c"),
    ],
)
def test_names_and_descriptions_follow_one_set_of_rules(sequence, texts):
    for text in texts.split():
        assert (parse_name(Path(f"{text}.nii")).sequence, *sequences(header(text))) == (sequence, sequence), text


@pytest.mark.parametrize("case", ["sub01_T1", "KM", "c", "pilot", "Cal", "post_01", "flair_a", "pre"])
def test_what_the_files_of_a_case_share_says_nothing_of_their_sequences(case):
    words = ["t1", "t1c", "t2", "flair"]
    assert [name.sequence for name in parse_names([Path(f"{case}_{word}.nii") for word in words], "x")] == words
