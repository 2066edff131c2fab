"""Fixtures for every test: the real cases, where they are at hand."""

from functools import partial

import pytest

from support.real_cases import SHARED_DATA, unpacked


@pytest.fixture(scope="session")
def real_case(tmp_path_factory):
    """A function from the name of a case or a head to its folder. Skips the test where the cases are absent."""
    if not (SHARED_DATA / "unpack.py").exists():
        pytest.skip("the labelled cases are not beside the project")
    return partial(unpacked, tmp_path_factory.mktemp("cases"))
