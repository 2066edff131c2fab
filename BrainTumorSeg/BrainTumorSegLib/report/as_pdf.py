"""A document as a PDF of A4 pages, set by Typst. Text reaches the layout as JSON data, so it is never run as markup."""

import json
import tempfile
from pathlib import Path
from typing import Any

from .blocks import Block, ColourKey, Document, Figure

_LAYOUT = Path(__file__).with_name("layout.typ")


def as_pdf(document: Document) -> bytes:
    """Letters come from the computer's fonts; Chinese, Japanese and Korean ones are there without any."""
    import noto_cjk_sans_jp_regular
    import typst

    with tempfile.TemporaryDirectory() as folder:  # Typst reads pictures from files only
        sections = [[_data(block, Path(folder)) for block in section] for section in document.sections]
        content = json.dumps(vars(document) | {"sections": sections}, ensure_ascii=False)
        return typst.compile(  # type: ignore[misc]  # its hints want the source and the root to be of one type
            _LAYOUT.read_bytes(),
            root=folder,
            font_paths=[str(Path(noto_cjk_sans_jp_regular.__file__).parent)],
            sys_inputs={"document": content.encode(errors="replace").decode()},
        )


def _data(block: Block, folder: Path) -> dict[str, Any]:
    fields = vars(block) | {"kind": type(block).__name__}
    if isinstance(block, Figure):
        fields |= {"image": f"/{id(block)}.jpg", "aspect": block.image.width / block.image.height}
        (folder / f"{id(block)}.jpg").write_bytes(block.jpeg)
    return fields | ({"entries": block.in_hex} if isinstance(block, ColourKey) else {})
