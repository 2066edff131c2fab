"""
How well a resection cavity is proposed, and painted with one stroke, where a tumour's core is replaced by fluid.

    PYTHONPATH=Testing python benchmarks/cavity.py CASE_DIR... --model MODEL
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from BrainTumorSegLib import CaseMemory, find_case, read_labels, read_study, refine, segment
from BrainTumorSegLib.measure.overlap import dice
from BrainTumorSegLib.methods.cavity import with_cavity
from support.surgery import resected


def scores(study, cavity, model):
    result = segment(study, model=model, probabilities=True, prepared=True)
    strokes = np.zeros_like(result.tissues.array)
    k, j, i = np.unravel_index(ndimage.uniform_filter(np.float32(cavity), 11).argmax(), cavity.shape)
    strokes[k, j - 2 : j + 3, i - 2 : i + 3] = 4
    painted = refine(CaseMemory.from_result(result), result, replace(result.tissues, array=strokes))
    return [dice(each.labels().array == 4, cavity) for each in (with_cavity(result, study), painted)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--model", type=Path, help="one that never saw the cases")
    arguments, rows = parser.parse_args(), []
    print("Dice: proposed and painted from all scans; the same from the contrast T1")
    for case in map(find_case, arguments.cases):
        study, cavity = resected(read_study(case), read_labels(case.labels).tissues.array)
        rows.append([*scores(study, cavity, arguments.model), *scores(study.only(["t1c"]), cavity, arguments.model)])
        print(case.name, np.round(rows[-1], 2), flush=True)
    print("median", np.median(rows, axis=0).round(2), "lowest", np.min(rows, axis=0).round(2))


if __name__ == "__main__":
    main()
