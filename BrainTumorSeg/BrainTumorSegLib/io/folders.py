"""Finding the image files and the DICOM files in a tree of folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import InputError
from .names import ImageName, image_ending, parse_name, parse_names

_DICOM_ENDINGS = (".dcm", ".ima")
_FIRST_TAGS = (b"\2\0\0\0", b"\2\0\1\0", b"\x08\0\0\0", b"\x08\0\5\0", b"\x08\0\x08\0")  # of files without a preamble


def image_folders(root: Path, above: frozenset[Path] = frozenset()) -> Iterator[tuple[Path, list[ImageName]]]:
    """Each folder that holds images, from the root down, with those images. Links back to `above` are not followed."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder." if root.exists() else f"{root} does not exist.")
    if root.resolve() in above:
        return
    wrapped = {folder: _wrapped_image(folder) for folder in subfolders(root)}
    if images := [*_images_in(root), *filter(None, wrapped.values())]:
        yield root, parse_names(images, case_name(root))
    for folder in (folder for folder, image in wrapped.items() if not image):
        yield from image_folders(folder, above | {root.resolve()})


def files_below(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In the order of their names, but for hidden ones. Links back to `above` are not followed."""
    if (real := folder.resolve()) not in above:
        for path in _visible(folder):
            yield from files_below(path, above | {real}) if path.is_dir() else [path]


def subfolders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def case_name(folder: Path) -> str:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 - a link's own name counts, so it is not resolved
    if folder.name == "anat":
        folder = folder.parent
    return f"{folder.parent.name}_{folder.name}" if folder.name.startswith("ses-") else folder.name


def is_dicom(path: Path) -> bool:
    """By its first bytes, since DICOM files often have no ending; by its ending if it is cut off or unreadable."""
    if image_ending(path) or path.name == "DICOMDIR" or not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            start = stream.read(132)
    except OSError:
        start = b""
    is_cut_off = path.suffix.lower() in _DICOM_ENDINGS and not any(start)
    return start[128:] == b"DICM" or start[:4] in _FIRST_TAGS or is_cut_off


def _wrapped_image(folder: Path) -> Path | None:
    """The image in a folder that is named after it and holds no other, as in BraTS 2015."""
    named = parse_name(folder)
    images = _images_in(folder) if named.sequence or named.is_labels else []
    return images[0] if len(images) == 1 and images[0].name.startswith(folder.name) else None


def _images_in(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if image_ending(path) and not path.is_dir()]


def _visible(folder: Path) -> list[Path]:
    try:
        names = sorted(os.listdir(folder), key=os.path.normcase)  # noqa: PTH208 - sorting paths is slow
        return [folder / name for name in names if not name.startswith((".", "__MACOSX"))]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
