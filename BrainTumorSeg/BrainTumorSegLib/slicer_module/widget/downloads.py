"""Asking before a package is downloaded."""

import slicer

from ...core.errors import InputError
from ...methods.registry import MethodInfo
from ..logic.packages import install_packages, missing_packages


def offer_packages(method: MethodInfo, training: bool = False) -> None:
    """Install what the method lacks, or raise the `InputError` that says why it cannot run."""
    if missing := " and ".join(missing_packages(method, training)):
        need = f"{method.name} needs {missing}, which Slicer does not include."
        if not slicer.util.confirmOkCancelDisplay(f"{need} Download and install now? This is needed only once."):
            raise InputError(f"{need} Nothing was installed.")
        install_packages(method, training)
