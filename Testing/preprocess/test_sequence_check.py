from itertools import combinations

import numpy as np
import pytest

from BrainTumorSegLib.core.brain import Brain
from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.core.sequences import ALL_SEQUENCES, MriSequence
from BrainTumorSegLib.io.cases import load_study
from BrainTumorSegLib.preprocess.preparation import prepare
from BrainTumorSegLib.preprocess.sequence_check import check_sequences_match
from support.patients import patient
from support.real_head import BRAIN, needs_real_head


@pytest.fixture(scope="module")
def brain():
    return prepare(patient().study).brain


def check(brain, **given):
    given = {MriSequence(role): scan for role, scan in given.items()}
    check_sequences_match(Brain({role: brain.images[scan] for role, scan in given.items()}, brain.mask), given)


def test_every_subset_of_a_correct_case_passes(brain):
    for size in range(1, 5):
        for subset in combinations(ALL_SEQUENCES, size):
            check(brain, **dict(zip(subset, subset, strict=True)))


@pytest.mark.parametrize(
    ("given", "finding"),
    [
        ({"flair": "t1"}, r"the FLAIR \(t1\) looks like a T1\."),
        ({"t2": "t1c"}, r"the T2 \(t1c\) looks like a T1\."),
        ({"flair": "t2"}, r"the FLAIR \(t2\) looks like a T2\."),
        ({"t1": "flair", "t1c": "t1c", "flair": "t1"}, r"T1 \(flair\) looks like a FLAIR, and the FLAIR .* a T1\."),
        ({"t1": "t1c", "t1c": "t1"}, r"T1 \(t1c\) looks like a contrast T1, and the contrast T1 .* a plain T1\."),
    ],
)
def test_a_wrong_sequence_is_refused_with_what_each_scan_looks_like(brain, given, finding):
    with pytest.raises(InputError, match=finding + " .*--trust-sequences"):
        check(brain, **given)


def test_a_scan_that_covers_too_little_is_not_checked(brain):
    slab = np.zeros_like(brain.images["t1"])
    slab[60:70] = brain.images["t1"][60:70]
    check(Brain({"slab": slab}, brain.mask), flair="slab")


@needs_real_head
def test_a_real_brain_from_elsewhere_passes_as_t1_only():
    brain = prepare(load_study(t1=BRAIN)).brain
    check(brain, t1="t1")
    check(brain, t1c="t1")
    for role in ("t2", "flair"):
        with pytest.raises(InputError, match="looks like a T1"):
            check(brain, **{role: "t1"})
