"""Corrections: a few strokes on a segmentation are carried through the mistakes that they lie in."""

from ..core.labels import NOT_TUMOUR
from .memory import CaseMemory
from .refinement import refine

__all__ = ["NOT_TUMOUR", "CaseMemory", "refine"]
