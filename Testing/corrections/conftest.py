import pytest

from BrainTumorSegLib.corrections import CaseMemory
from BrainTumorSegLib.phantom import make_phantom


@pytest.fixture(scope="package")
def phantom():
    return make_phantom()


@pytest.fixture(scope="package")
def memory(phantom):
    return CaseMemory.of(phantom.study)
