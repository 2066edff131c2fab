import numpy as np
import pytest
from skimage.graph import MCP
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from BrainTumorSegLib.corrections.distances import Discriminant, Gaussian, path_costs
from BrainTumorSegLib.corrections.simulation import Brushwork, add_random_stroke, disc_stroke, with_gross_error
from support.tiny_cases import tiny_example


def test_path_costs_are_close_to_dijkstras_and_never_below():
    costs = np.random.default_rng(0).uniform(0.5, 2, (2, 9, 11, 13)).astype(np.float32)
    seeds = np.array([[1, 2, 3], [7, 9, 0]])
    costs[:, *seeds.T] = 0
    for found, own in zip(path_costs(costs, seeds), costs, strict=True):
        exact, _ = MCP(own, fully_connected=False).find_costs(seeds)
        assert (found >= exact - 1e-4).all()
        assert found.mean() < 1.1 * exact.mean()


def test_the_discriminant_is_fishers():
    rng = np.random.default_rng(0)
    first, second = (rng.normal(size=(3, 3)) @ rng.normal(0, 4, (3, 500)) + shift for shift in (3, -2))
    intensities = np.hstack([first, second])
    expected = LinearDiscriminantAnalysis().fit(intensities.T, np.arange(1000) < 500).decision_function(intensities.T)
    discriminant = Discriminant.between(Gaussian.of(first), Gaussian.of(second))
    assert discriminant.score(intensities) * discriminant.separation == pytest.approx(expected, abs=0.01, rel=0.01)


@pytest.mark.parametrize(
    ("brushwork", "counts"),
    [
        (Brushwork.SLOPPY, {2: 49}),
        (Brushwork.THOROUGH, {2: 29, 255: 20}),
        (Brushwork.NEAT, {2: 29}),
        (Brushwork.SPARING, {2: 9}),
    ],
)
def test_a_stroke_is_a_disc_that_stops_as_the_brushwork_says(brushwork, counts):
    truth, tissues = np.zeros((2, 3, 11, 11), np.uint8)
    truth[:, 5:], tissues[:, 6:] = 2, 2
    stroke = disc_stroke(tissues, truth, np.array([1, 5, 5]), 4, brushwork=brushwork)
    assert dict(zip(*np.unique(stroke[stroke != 0], return_counts=True), strict=True)) == counts
    assert not stroke[::2].any()


def test_the_simulated_user_paints_the_truth_into_each_gross_error():
    brain, truth = tiny_example(0)
    for seed in range(20):
        rng, strokes = np.random.default_rng(seed), np.zeros_like(truth)
        tissues = with_gross_error(truth, brain.mask, rng)
        add_random_stroke(strokes, tissues, truth, rng)
        assert ((strokes != 0) & (strokes % 255 == truth) & (tissues != truth)).any()
