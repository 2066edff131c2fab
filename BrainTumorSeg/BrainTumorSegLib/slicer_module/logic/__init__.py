"""The only code that touches MRML. The panel imports nothing of it but these names."""

from .follow_up import SceneFollowUp
from .inputs import MASK_CLASSES, ScanNodes
from .job import Cancelled, Job
from .logic import Logic
from .nodes import OUTPUT_CLASSES, SCAN_CLASS, Node, Table
from .outline import Outline
from .record import ResultRecord
from .visits import SceneVisit

__all__ = ["MASK_CLASSES", "OUTPUT_CLASSES", "SCAN_CLASS", "Cancelled", "Job", "Logic", "Node"]
__all__ += ["Outline", "ResultRecord", "ScanNodes", "SceneFollowUp", "SceneVisit", "Table"]
