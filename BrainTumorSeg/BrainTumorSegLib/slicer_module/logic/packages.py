"""The packages that some methods need and Slicer does not bundle."""

import importlib
import importlib.metadata
import importlib.util
import subprocess
import tempfile
from pathlib import Path

import slicer

from ...core.errors import InputError
from ...methods.registry import METHODS, MethodInfo
from ..worker import pool

_KEPT_AS_BUNDLED = ("numpy", "scipy", "pillow")


def missing_packages(method: MethodInfo, training: bool = False) -> list[str]:
    """As pip names them."""
    needed = method.packages | (method.training_packages if training else {})
    return [package for module, package in needed.items() if importlib.util.find_spec(module) is None]


def require_packages(method: MethodInfo, training: bool = False) -> None:
    if missing := missing_packages(method, training):
        raise _refusal(method, missing, training)


def explain_missing(error: ModuleNotFoundError) -> Exception:
    """Which method a model file is of, and so what it needs, is found out only in the worker."""
    for method in METHODS.values():
        if error.name in method.packages:
            return _refusal(method, [method.packages[error.name]], training=False)
    return error


def install_packages(method: MethodInfo, training: bool = False) -> None:
    if not (missing := missing_packages(method, training)):
        return
    with tempfile.TemporaryDirectory() as folder:
        # Left to itself, pip would replace the numpy that Slicer was built with.
        constraints = Path(folder, "constraints.txt")
        pins = (f"{name}=={importlib.metadata.version(name)}\n" for name in _KEPT_AS_BUNDLED)
        constraints.write_text("".join(pins), encoding="utf-8")
        try:
            slicer.util.pip_install(["--only-binary=:all:", "-c", str(constraints), *missing])
        except subprocess.CalledProcessError as error:
            raise InputError(
                f"{' and '.join(missing)} could not be installed. Check that this computer can reach the internet, "
                "or choose a method that downloads nothing."
            ) from error
    importlib.invalidate_caches()
    pool.dismiss_idle()  # they remember what could not be imported


def _refusal(method: MethodInfo, missing: list[str], training: bool) -> InputError:
    return InputError(
        f"{method.name} needs {' and '.join(missing)}, which Slicer does not include. The panel offers the download; "
        f"or call BrainTumorSegLogic().install_packages({method.name!r}{', training=True' if training else ''})."
    )
