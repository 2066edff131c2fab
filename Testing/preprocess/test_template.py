from dataclasses import replace

import numpy as np

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import Convention
from BrainTumorSegLib.io.images import write_volume
from BrainTumorSegLib.preprocess.template import Template
from support.clinical import dice
from support.patients import patient


def test_a_template_is_symmetric_brain_shaped_and_free_of_the_tumours(tmp_path):
    tissues = patient().tissues
    labels = replace(tissues, array=Convention.BRATS_2023.from_tissues(tissues.array))
    for name, volume in {**patient().study.scans, "seg": labels}.items():
        write_volume(volume, tmp_path / "cases" / "a" / f"a_{name}.nii")
    assert main(["template", str(tmp_path / "cases"), "-o", str(tmp_path / "template.npz")]) == 0
    template = Template.load(tmp_path / "template.npz")
    assert dice(template.height < 0, Template.load().height < 0) > 0.9
    flair = template.images["flair"]
    np.testing.assert_array_equal(flair, flair[..., ::-1])
    scan = patient().study.scans["flair"].array
    tumour_level = np.median(scan[tissues.array > 0]) / np.median(scan[scan > 0])
    assert np.quantile(flair[template.height < 0], 0.995) < tumour_level
