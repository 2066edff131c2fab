"""
The tests that run inside desktop Slicer, in its real window: by Reload and Test, ctest or scripts/verify_in_slicer.py.

They close the open scene. They use a DICOM database of their own, and download nothing.
"""

import sys
import unittest
from collections.abc import Sequence

_FILES = ("clinical_path", "scenes", "tools", "layout")


def run_all(patterns: Sequence[str] = ()) -> unittest.TestResult:
    """Run the tests whose names hold one of the patterns, or all, and print each outcome."""
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{pattern}*" for pattern in patterns] or None
    suite = loader.loadTestsFromNames([f"{__name__}.{name}" for name in _FILES])
    return unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(suite)  # Slicer logs stderr as errors
