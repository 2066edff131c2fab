"""The options with which a command is told one case's scans."""

import argparse
from pathlib import Path

from ..core.sequences import ALL_SEQUENCES
from ..io.cases import CaseFiles, find_case


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    """For the commands that prepare the scans."""
    parser.add_argument("case", metavar="CASE_DIR", nargs="?", type=Path, help="a folder of images or of DICOM")
    add_scan_arguments(parser)
    parser.add_argument("--brain-mask", metavar="FILE", type=Path, help="your own mask: not zero in the brain")
    parser.add_argument(
        "--trust-sequences", action="store_true", help="do not refuse a scan that looks like another sequence"
    )


def add_scan_arguments(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    for sequence in ALL_SEQUENCES:
        words = f"the {prefix.replace('-', ' ')}{sequence.display_name} scan"
        parser.add_argument(f"--{prefix}{sequence}", metavar="SCAN", type=Path, help=words)


def given_case(arguments: argparse.Namespace) -> CaseFiles:
    return find_case(arguments.case, **given_scans(arguments), brain_mask=arguments.brain_mask)


def given_scans(arguments: argparse.Namespace, prefix: str = "") -> dict[str, Path]:
    paths = {sequence.value: getattr(arguments, f"{prefix}{sequence}".replace("-", "_")) for sequence in ALL_SEQUENCES}
    return {name: path for name, path in paths.items() if path}
