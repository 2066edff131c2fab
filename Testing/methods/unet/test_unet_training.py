"""The torch U-Net: that it is the numpy one, that it learns and resumes, and what augmentation does to the labels."""

# ruff: noqa: E402
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import ndimage

torch = pytest.importorskip("torch")

from BrainTumorSegLib.cli import main
from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.labels import ALL_REGIONS, Region, Tissue
from BrainTumorSegLib.core.progress import silent
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.unet import training
from BrainTumorSegLib.methods.unet.network import CANDIDATE_LOG_ODDS, forward_pass
from BrainTumorSegLib.methods.unet.training import fine_tuner, scanning, trainer
from BrainTumorSegLib.methods.unet.training.anatomy import FIRST_SCAN, MASK, Anatomy
from BrainTumorSegLib.methods.unet.training.layers import UNet
from BrainTumorSegLib.methods.unet.training.samples import Sampler, encoded
from BrainTumorSegLib.pipeline import load_model, segment
from BrainTumorSegLib.preprocess.sharpness import equalise_sharpness
from BrainTumorSegLib.training.examples import StoredCase
from support.tiny_cases import distance, taken_as_prepared, tiny_case, tiny_example, tiny_study, write_case

CPU = torch.device("cpu")
SHAPE = (48, 48, 48)  # with only two slices at 16 mm, torch's bfloat16 convolution on the CPU gives wrong gradients


def plain_sample(shown):
    """Without augmentation, on the grid that the numpy network gives the brain."""
    depth, height, width = (-length % 16 for length in shown.layers.shape[1:])
    layers = torch.nn.functional.pad(shown.layers.float(), (width // 2, width // 2, 0, height, 0, depth))
    mask = layers[MASK] > 0.5
    scans = zip(shown.sequences, layers[FIRST_SCAN:], strict=True)
    return encoded({each: (scan, mask & ~scan.isnan()) for each, scan in scans}, layers, mask, shown.regions)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(trainer, "TrainerConfig", partial(trainer.TrainerConfig, batch=2, shape=SHAPE, cube_mm=16))
    monkeypatch.setattr(trainer, "CONTINUED", replace(trainer.CONTINUED, shape=SHAPE, cube_mm=16, warm_up=1))
    tuning = partial(fine_tuner.FineTunerConfig, batch=1, shape=SHAPE, cube_mm=24, steps_a_view=3)
    monkeypatch.setattr(fine_tuner, "FineTunerConfig", tuning)


@pytest.fixture
def cases(tmp_path):
    """The last is healthy."""
    return [tiny_case(tmp_path, seed, healthy=seed == 2) for seed in range(3)]


def stored(folder, brain, tissues, regions=ALL_REGIONS, gaps=None):
    case = StoredCase("case", brain.sequences, folder, regions)
    case.save(brain, tissues, gaps or {})
    return case


@torch.no_grad()
def in_torch(network, case):
    """The coarse log odds, and the fine probabilities of the whole padded grid."""
    cells = plain_sample(Anatomy.of(case, CPU)).cells[None]
    first = network.eval().first_features(cells)
    features, coarse = network.coarse(network.context_features(first))
    return coarse[0].numpy(), network.fine(cells, first, features)[0].sigmoid().numpy()


@pytest.mark.parametrize("sequences", [ALL_SEQUENCES, (MriSequence.T1C, MriSequence.FLAIR)])
def test_numpy_and_torch_agree_on_two_lesions_with_padding_and_a_gap(sequences, tmp_path):
    (first, tissues), (second, _) = tiny_example(0), tiny_example(1)

    def joined(front, back):
        return np.pad(np.concatenate([front, back], axis=1), ((0, 4), (0, 20), (6, 6)))

    brain = Brain({s: joined(first.images[s], second.images[s]) for s in sequences}, joined(first.mask, second.mask))
    gaps = {MriSequence.FLAIR: brain.mask & (np.arange(36) > 20)[:, None, None]}
    case, weights = stored(tmp_path, brain, joined(tissues, tissues), gaps=gaps), load_model("unet", None).fitted.arrays
    box, found = forward_pass(case.brain(), weights, gaps)
    coarse, expected = in_torch(UNet.from_arrays(weights), case)
    candidates = np.kron(coarse[0] > CANDIDATE_LOG_ODDS + 0.05, np.ones((4, 4, 4), bool))[:36, :100, 2:-2] & brain.mask
    everywhere = np.zeros((3, *brain.shape))
    everywhere[:, *box] = found
    assert everywhere[0, :, :40].max() > 0.5 < everywhere[0, :, 40:].max()
    np.testing.assert_allclose(everywhere[:, candidates], expected[:, :36, :100, 2:-2][:, candidates], atol=0.01)


def test_training_lowers_the_loss_and_folding_keeps_the_result(cases):
    run = trainer.Trainer(cases, trainer.TrainerConfig(steps=1000, rate=2), seed=0)
    losses = []
    for _ in range(8):
        run.done = 0  # the same batch again
        losses.append(run.step().item())
    assert losses[-1] < 0.8 * losses[0]
    folded = UNet.from_arrays(run.network.to_arrays())
    found, expected = (in_torch(network, cases[0]) for network in (folded, run.network))
    assert np.linalg.norm(found[0] - expected[0]) < 0.01 * np.linalg.norm(expected[0])
    assert np.abs(found[1] - expected[1]).mean() < 0.003


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16], ids=["CPU's", "GPU's"])
def test_the_loss_is_low_only_where_the_labels_fit_the_result(precision, cases):
    run = trainer.Trainer(cases, trainer.TrainerConfig(cube_mm=24), seed=0)
    run.network = UNet.from_arrays(load_model("unet", None).fitted.arrays)
    samples = [plain_sample(Anatomy.of(case, CPU)) for case in cases[:2]]
    cells, _, weights = (torch.stack(parts).to(precision) for parts in zip(*samples, strict=True))
    own = torch.tensor(np.array([in_torch(run.network, case)[1] > 0.5 for case in cases[:2]])).to(precision)
    fitting, shifted = (run.loss(cells, own.roll(mm, -1), weights, np.random.default_rng(0)) for mm in (0, 2))
    assert fitting < 0.5 * shifted


def test_a_resumed_run_equals_an_unbroken_one(cases, tmp_path, monkeypatch):
    def interrupt(_, fraction):
        if fraction == 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0)
    fit, fractions = partial(training.fit, cases, seed=0, steps=4, checkpoints=tmp_path / "state"), []
    with pytest.raises(KeyboardInterrupt):
        fit(progress=interrupt)
    other = fit(seed=1, steps=1, progress=lambda _, fraction: fractions.append(fraction))
    resumed = fit(progress=lambda _, fraction: fractions.append(fraction))
    assert fractions == [1, 0.75, 1]
    np.testing.assert_equal(resumed.arrays, fit(progress=silent).arrays)
    assert not np.array_equal(other.arrays["stem.weight"], resumed.arrays["stem.weight"])
    assert not any((tmp_path / "state").iterdir())


def test_the_labels_follow_the_scans_through_augmentation(cases):
    sampler, scores, empty = Sampler(cases, SHAPE, CPU), [], 0
    for seed in range(80):
        cells, truth, weights = sampler.draw(np.random.default_rng(seed))
        assert cells.isfinite().all()
        assert (truth[:2] >= truth[1:] - 1e-3).all()
        assert weights[2].any() == cells[..., 33].any()
        empty += not truth.any()
        tumour = torch.nn.functional.avg_pool3d(truth[:1], 2)[0] * (cells[..., 35] == 1)
        if (tumour == 1).any():
            flair = cells[..., 24:32].mean(-1) * 4
            scores.append(flair[tumour == 1].median() - flair[(tumour == 0) & (cells[..., 35] == 1)].median())
    assert 1 < empty < 20
    assert min(scores) > 1


@pytest.mark.parametrize(("region", "tissue"), [(Region.WHOLE, Tissue.EDEMA), (Region.ENHANCING, Tissue.ENHANCING)])
def test_what_a_label_does_not_tell_has_no_weight(region, tissue, tmp_path):
    brain, tissues = tiny_example(0)
    case = stored(tmp_path, brain, np.uint8(tissue) * region.mask(tissues), (region,))
    weights = plain_sample(Anatomy.of(case, CPU)).weights.numpy()[:, :, :40] > 0
    outside, nowhere = brain.mask & (tissues == 0), np.zeros_like(brain.mask)
    expected = [brain.mask, outside, outside] if region is Region.WHOLE else [nowhere, nowhere, brain.mask]
    assert np.array_equal(weights, expected)


def test_training_shows_the_sharpness_that_segmenting_gives():
    rng, mask = np.random.default_rng(0), distance((64, 80, 80), (32, 40, 40), (30, 38, 38)) < 1
    scan = ndimage.gaussian_filter(rng.normal(0, 12, mask.shape), (2.5, 1.2, 0.8)).astype(np.float32) * mask
    expected = equalise_sharpness(Brain({MriSequence.T2: scan}, mask)).images[MriSequence.T2]
    found = scanning.equalised(torch.tensor(scan), torch.tensor(mask)).numpy() * mask
    assert np.abs(expected - scan).max() > 0.1
    np.testing.assert_allclose(found, expected, atol=0.001)


def test_the_command_goes_on_training_every_layer_from_the_given_weights(tmp_path):
    for seed in range(2):
        write_case(tmp_path / "site" / f"case{seed}", *tiny_study(seed))
    options = ["--continue-from", "shipped", "--steps", "3", "--labels", "brats2021"]
    with taken_as_prepared():
        assert main(["train", str(tmp_path / "site"), *options, "-o", str(tmp_path / "unet.npz")]) == 0
    before, after = load_model("unet", None), load_model("unet", tmp_path / "unet.npz")
    assert after.fitted.settings["of"] == before.training
    for name in (name for name in before.fitted.arrays if name.endswith(".weight")):
        old, new = (model.fitted.arrays[name].astype(np.float32) for model in (before, after))
        assert 0 < np.linalg.norm(new - old) < 0.01 * np.linalg.norm(old)


def test_cases_without_a_tumour_are_refused(cases):
    with pytest.raises(InputError, match="labels"):
        training.fit(cases[-1:], seed=0, progress=silent)


def test_the_command_fine_tunes_to_another_style_and_recommends_the_result(tmp_path, capsys):
    def without_edema(seed):
        study, truth = tiny_study(seed)
        return study, replace(truth, array=truth.array * (truth.array != Tissue.EDEMA))

    for seed in range(4):
        write_case(tmp_path / "site" / f"case{seed}", *without_edema(seed))
    model, (study, truth) = tmp_path / "site.npz", without_edema(9)
    options = ["--method", "unet", "--start-from", "shipped", "--steps", "60", "--labels", "brats2021"]
    with taken_as_prepared():
        assert main(["train", str(tmp_path / "site"), *options, "-o", str(model)]) == 0
        before, after = (
            dice(segment(study, "unet", each).tissues.array > 0, truth.array > 0) for each in (None, model)
        )
    assert "Use the new model: on 1 held-back case" in capsys.readouterr().out
    assert after > before + 0.2
    assert load_model(None, model).training["cases"] == 3
