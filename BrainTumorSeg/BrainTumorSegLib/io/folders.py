"""Finding the image files in a tree of folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..core.errors import InputError
from .names import ImageName, image_ending, parse_name


def image_folders(root: Path) -> Iterator[tuple[Path, list[ImageName]]]:
    """Each folder that holds images, from the root down, with those images."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder." if root.exists() else f"{root} does not exist.")
    yield from _walk(root, frozenset())


def case_name(folder: Path) -> str:
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 - a link's own name counts, so it is not resolved
    if folder.name == "anat":
        folder = folder.parent
    return f"{folder.parent.name}_{folder.name}" if folder.name.startswith("ses-") else folder.name


def subfolders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def files_below(folder: Path) -> Iterator[Path]:
    """In the order of their names, but for hidden ones."""
    return _files_below(folder, frozenset())


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) not in above:
        for path in _visible(folder):
            yield from _files_below(path, above | {real}) if path.is_dir() else [path]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, list[ImageName]]]:
    if folder.resolve() in above:  # a link that leads back up
        return
    images, below = _contents(folder)
    further = []
    for subfolder in below:
        if wrapped := _wrapped_image(subfolder):
            images.append(wrapped)
        else:
            further.append(subfolder)
    if images:
        name = case_name(folder)
        yield folder, [parse_name(path, name) for path in images]
    for subfolder in further:
        yield from _walk(subfolder, above | {folder.resolve()})


def _wrapped_image(folder: Path) -> Path | None:
    """The image in a folder that is named after it and holds no other, as in BraTS 2015."""
    named = parse_name(folder)
    if not (named.sequence or named.is_labels):
        return None
    images = _contents(folder)[0]
    return images[0] if len(images) == 1 and images[0].name.startswith(folder.name) else None


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's image files and its subfolders, but for hidden ones."""
    visible = _visible(folder)
    below = [path for path in visible if path.is_dir()]
    return [path for path in visible if image_ending(path) and not path.is_dir()], below


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error
