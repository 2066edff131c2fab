"""
The Python packages that a method or a format needs beyond Slicer's own, and installing them.

Nothing that is installed is ever replaced: Slicer was built with it, or another extension relies on it.
"""

import importlib
import importlib.metadata
import importlib.util
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from ...core.errors import InputError
from ...methods.registry import METHODS, method_named
from ...report import PDF_PACKAGES
from ..worker import pool

if TYPE_CHECKING:
    from packaging.requirements import Requirement

_DICOM_USES = {"dicom": "rtstruct", "seg": "seg", "rtstruct": "rtstruct", "sr": "sr"}
"""By use, the format. "dicom" stands for all three, of which the structure set needs the most."""


def missing_packages(use: str, training: bool = False) -> list[str]:
    """
    Give the names of the packages that Slicer lacks. Raises an `InputError` if it has one that is too old.

    Parameters
    ----------
    use
        A method's name, "pdf", "seg", "rtstruct", "sr", or "dicom" for the last three.
    training
        Whether the method is to be trained too.
    """
    return [requirement.name for requirement in _missing(use, training)]


def require_packages(use: str, training: bool = False) -> None:
    if missing := missing_packages(use, training):
        raise _refusal(use, missing, training)


def explain_missing(error: ModuleNotFoundError) -> Exception:
    """Name the package to install. Only the worker finds out which method a model file is of."""
    for method in METHODS.values():
        if error.name in method.packages:
            return _refusal(method.name, [_parsed(method.packages[error.name]).name], training=False)
    return error


def install_packages(use: str, training: bool = False) -> None:
    missing = _missing(use, training)
    if not missing:
        return
    torch = [requirement for requirement in missing if requirement.name == "torch"]
    others = [str(requirement) for requirement in missing if requirement not in torch]
    try:
        with _installed_versions_pinned():
            if torch:
                _install_torch(str(torch[0].specifier))
            if others:
                slicer.util.pip_install(["--only-binary=:all:", *others])
    except subprocess.CalledProcessError as error:
        names = " and ".join(requirement.name for requirement in missing)
        raise InputError(
            f"{names} could not be installed. Either this computer cannot reach the internet, or no version fits "
            "this computer and the packages that Slicer has. Slicer's log says which."
        ) from error
    importlib.invalidate_caches()
    pool.dismiss_idle()  # they remember what could not be imported


def _needed(use: str, training: bool) -> dict[str, str]:
    if use == "pdf":
        return PDF_PACKAGES
    if use in _DICOM_USES:
        from ...dicom_export import DICOM_PACKAGES

        return DICOM_PACKAGES[_DICOM_USES[use]]
    method = method_named(use)
    return method.packages | method.training_packages if training else method.packages


def _missing(use: str, training: bool) -> list["Requirement"]:
    missing = []
    for module, text in _needed(use, training).items():
        requirement = _parsed(text)
        if importlib.util.find_spec(module) is None:
            missing.append(requirement)
        elif requirement.specifier:
            version = importlib.metadata.version(requirement.name)
            if not requirement.specifier.contains(version, prereleases=True):
                raise _too_old(use, requirement, version)
    return missing


def _parsed(text: str) -> "Requirement":
    from packaging.requirements import Requirement  # not at every start of Slicer

    return Requirement(text)


@contextmanager
def _installed_versions_pinned() -> Iterator[None]:
    """Constrain pip through its environment, which also reaches the pip that the PyTorch extension runs."""
    names = {distribution.metadata["Name"] for distribution in importlib.metadata.distributions()} - {None}
    pins = [f"{name}=={importlib.metadata.version(name)}\n" for name in sorted(names)]
    before = os.environ.get("PIP_CONSTRAINT", "")
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("".join(pins), encoding="utf-8")
        os.environ["PIP_CONSTRAINT"] = f"{before} {constraints.as_uri()}"  # pip would split a path at its spaces
        try:
            yield
        finally:
            os.environ["PIP_CONSTRAINT"] = before


def _install_torch(versions: str) -> None:
    """The PyTorch extension picks the build that fits the computer, and all extensions then share it."""
    if importlib.util.find_spec("PyTorchUtils") is None:
        raise InputError(
            "torch comes through Slicer's PyTorch extension. Install that in the Extensions Manager, restart Slicer, "
            "and try again."
        )
    extension = importlib.import_module("PyTorchUtils").PyTorchUtilsLogic()
    extension.installTorch(torchVersionRequirement=versions)


def _too_old(use: str, requirement: "Requirement", version: str) -> InputError:
    if use in _DICOM_USES and requirement.name == "pydicom":
        return InputError("Writing DICOM takes Slicer 5.12. Here, export labels and use braintumorseg convert.")
    return InputError(
        f"{use} needs {requirement}, but Slicer has version {version}. That is left as it is, since Slicer or another "
        "extension may rely on it. Upgrade it yourself, or use a newer Slicer."
    )


def _refusal(use: str, missing: list[str], training: bool) -> InputError:
    return InputError(
        f"{use} needs {' and '.join(missing)}, which Slicer does not include. The panel offers the download; "
        f"or call BrainTumorSegLogic().install_packages({use!r}{', training=True' if training else ''})."
    )
