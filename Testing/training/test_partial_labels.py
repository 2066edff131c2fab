"""Training on the labels that sites have: masks of one region, cases without a tumour, and a mix of them."""

from dataclasses import replace

import numpy as np
import pytest

from BrainTumorSegLib import InputError, Region, segment
from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.labels import ALL_REGIONS
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.cascade import training
from BrainTumorSegLib.methods.model_file import Model
from BrainTumorSegLib.methods.registry import METHODS
from BrainTumorSegLib.training.examples import Example, StoredCase
from BrainTumorSegLib.training.training_set import TrainingSet
from support.tiny_cases import brief_training, taken_as_prepared, tiny_example, tiny_study, write_case

STUDY, TRUTH = tiny_study(100)
MASK_OF = {"whole": (0, 1, 1, 1, 1), "enhancing": (0, 0, 0, 255, 0), "all": (0, 1, 2, 4, 3)}


@pytest.fixture(scope="module", autouse=True)
def small_scale():
    with brief_training(), taken_as_prepared(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "SPECIALISTS", training.SPECIALISTS[-1:])
        yield


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, kind in enumerate([*MASK_OF] * 3):
        write_case(tmp_path / kind / f"case{seed}", *tiny_study(seed), MASK_OF[kind])
    write_case(tmp_path / "controls" / "control", *tiny_study(20, healthy=True))
    (tmp_path / "controls" / "control" / "control_seg.nii").unlink()


def scores(model):
    result = segment(STUDY, model=model)
    return {region: dice(region.mask(result.tissues.array), region.mask(TRUTH.array)) for region in result.regions}


@pytest.mark.parametrize("region", ["whole", "enhancing"])
def test_masks_of_one_region_give_a_model_that_tells_only_that(region):
    assert main(f"train {region} --region {region} -o m.npz".split()) == 0
    assert scores("m.npz") == {region: pytest.approx(1, abs=0.2)}
    if region == "enhancing":
        with pytest.raises(InputError, match="takes a contrast T1"):
            segment(STUDY.only(["flair"]), model="m.npz")


def test_in_a_mix_no_mask_teaches_that_the_other_regions_are_absent():
    command = "train all whole enhancing --region enhancing=enhancing --region whole --no-tumour controls -o m.npz"
    assert main(command.split()) == 0
    assert scores("m.npz") == dict.fromkeys(ALL_REGIONS, pytest.approx(1, abs=0.2))
    assert not segment(tiny_study(101, healthy=True)[0], model="m.npz").tissues.array.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("whole", "Say what it outlines"),
        ("all controls", "--no-tumour"),
        ("all --region whole=absent", "none of the cases lies there"),
        ("whole --region whole --method voxel-forest", "do not tell the tumour core"),
    ],
)
def test_what_is_unclear_or_of_no_use_is_refused(arguments, message, capsys, tmp_path):
    assert main(f"train {arguments} -o m.npz".split()) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "m.npz").exists()


@pytest.mark.parametrize("told", ALL_REGIONS)
def test_a_region_that_is_not_told_is_unknown_exactly_where_it_could_be_either(told):
    brain, tissues = tiny_example(0)
    mask = told.mask(tissues)
    example = Example.from_tissues(brain, mask * np.uint8(told.tissues[0]), (told,))
    for row, region in enumerate(ALL_REGIONS):
        lies_outside = row < ALL_REGIONS.index(told)
        assert np.array_equal(example.unknown[row], brain.mask & ~mask if lies_outside else mask & (region is not told))
        assert np.array_equal(example.truth[row], mask & (lies_outside or region is told))


def test_fine_tuning_takes_up_another_style_and_keeps_what_the_new_cases_lack(tmp_path):
    """The new cases have only two sequences, and count the enhancing tumour as edema."""
    assert main(["train", "all", "-o", "start.npz"]) == 0
    start, cases = Model.load(tmp_path / "start.npz"), []
    for seed in range(3):
        brain, tissues = tiny_example(seed)
        cases.append(StoredCase(str(seed), ("t1c", "flair"), tmp_path / f"stored{seed}"))
        cases[-1].save(brain.only(cases[-1].sequences), np.where(tissues == 3, np.uint8(2), tissues))
    tuned = TrainingSet([], cases, None, tmp_path).train(
        METHODS["cascade"], cases, seed=0, progress=silent, start_from=start
    )
    before, after = (segment(STUDY.only(["t1c", "flair"]), model=model).volumes_ml for model in (start, tuned))
    assert after[Region.ENHANCING] < before[Region.ENHANCING] / 2
    assert tuned.sequences == start.sequences
    assert scores(replace(tuned, regions=(Region.WHOLE,)))[Region.WHOLE] > 0.8
