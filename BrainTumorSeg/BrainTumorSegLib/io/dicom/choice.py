"""Which series of a DICOM folder to use for each sequence."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.sequences import ALL_SEQUENCES, MriSequence
from ..folders import files_below, is_dicom
from ..recognition import MR_MODALITIES, Guess, recognise
from .series import Series

Visits = Mapping[Path, tuple[str, ...]]

_SLAB_MM = 80  # too thin for a brain in any plane


def series_at(place: Path) -> list[Series]:
    """Every series below a folder, or the one that a file belongs to."""
    files = list(filter(is_dicom, files_below(place) if place.is_dir() else [place]))
    if not files:
        return []
    from .headers import find_series

    found = find_series(files if place.is_dir() else filter(is_dicom, sorted(place.parent.glob("[!.]*"))))
    found = [series for series in found if place.is_dir() or place in series.files]
    if not found:
        raise InputError(f"{place} is DICOM, but holds no image: it is an index, an outline, a report, or truncated.")
    return found


def holds_only_results(folder: Path) -> bool:
    """Whether there is DICOM below a folder, and all of it is outlines and reports."""
    found = False
    for path in filter(is_dicom, files_below(folder)):
        from .headers import LABEL_MODALITIES, modality_of

        if not (found := modality_of(path) in (*LABEL_MODALITIES, "SR")):
            break
    return found


def series_given(sequence: MriSequence, given: Path, in_case: Sequence[Series]) -> Series | None:
    """The series that the user means by a path, a number or a UID, or None if this is no DICOM."""
    if given.exists():
        found = [series for series in in_case if given in series.files] or series_at(given)
    else:
        found = [series for series in in_case if str(given) in (str(series.number), series.uid)]
        if in_case and not found and str(given).isdecimal():
            raise InputError(f"There is no series {given}. The case holds:\n  " + "\n  ".join(map(str, in_case)))
    volumes = [series for series in found if not series.not_a_volume] or found
    if len(volumes) > 1:
        options = "".join(f"\n  {_option(sequence, series, ())}" for series in volumes)
        raise InputError(f"{given} stands for more than one series. Choose by one of its files:{options}")
    return volumes[0] if volumes else None


def choose_series(
    place: Path, found: Sequence[Series], given: Mapping[MriSequence, Series], settled: Collection[MriSequence]
) -> tuple[dict[MriSequence, Series], dict[MriSequence, str], tuple[str, ...]]:
    """A series for each unsettled sequence, from the study of those given; the reasons; a line for each other."""
    visits = _visits(found)
    meant = {visits[series.files[0]] for series in given.values() if series.files[0] in visits}
    pool = [series for series in found if visits[series.files[0]] in meant or not meant]
    taken = {series.files[0] for series in given.values()}
    guessed = [
        (series, guess) for series, guess in zip(pool, _guesses(pool), strict=True) if series.files[0] not in taken
    ]
    wanted = [(series, guess) for series, guess in guessed if guess.sequence and guess.sequence not in settled]
    _refuse_two_studies(place, [series for series, _ in wanted], found, visits)
    best = {sequence: _best([pair for pair in wanted if pair[1].sequence is sequence]) for sequence in ALL_SEQUENCES}
    _refuse_two_candidates(place, {sequence: [one for one, _ in pairs] for sequence, pairs in best.items()}, found)
    chosen = {sequence: pairs[0] for sequence, pairs in best.items() if pairs}
    taken |= {series.files[0] for series, _ in chosen.values()}
    unused = tuple(
        f"{series}: {f'a spare {guess.sequence.display_name}' if guess.sequence else guess.reason}"
        for series, guess in guessed
        if series.files[0] not in taken
    )
    if not chosen and not settled:
        lines = "".join(f"\n  {line}" for line in unused)
        raise InputError(
            f"No series in {place} was recognised as a T1, T2 or FLAIR volume:{lines}\n"
            "If one is, give its number or its folder with --t1, --t1c, --t2 or --flair."
        )
    reasons = {sequence: guess.reason for sequence, (_, guess) in chosen.items()}
    return {sequence: series for sequence, (series, _) in chosen.items()}, reasons, unused


def by_visit(found: Sequence[Series]) -> list[list[Series]]:
    """The series of each visit that has a scan to segment."""
    visits, guesses = _visits(found), _guesses(found)
    wanted = dict.fromkeys(visits[one.files[0]] for one, guess in zip(found, guesses, strict=True) if guess.sequence)
    return [[series for series in found if visits[series.files[0]] == visit] for visit in wanted]


def check_series(chosen: Mapping[MriSequence, Series]) -> None:
    """Refuse, from their headers alone, series that cannot give a right result."""
    for sequence, series in chosen.items():
        if (modality := series.fields["Modality"]) not in MR_MODALITIES:
            raise InputError(f"The {series}, given as the {sequence.display_name}, is {modality}, not MRI.")
        series.ijk_to_ras()
    _refuse_two_patients(list(chosen.values()))


def _visits(found: Sequence[Series]) -> Visits:
    """
    What the series of one visit have in common, by their first files.

    Processed collections such as UPENN-GBM give each scan a study of its own, so those of one day count as one.
    """
    scans = Counter(series.study for series, guess in zip(found, _guesses(found), strict=True) if guess.sequence)
    return {
        series.files[0]: (series.patient, series.date, series.study * (scans[series.study] > 1)) for series in found
    }


def _guesses(pool: Sequence[Series]) -> list[Guess]:
    # A folder's name says something of a series only if that is alone in it.
    sharing = Counter(series.files[0].parent for series in pool)
    folders = [series.files[0].absolute().parent.name * (sharing[series.files[0].parent] == 1) for series in pool]
    guesses = recognise([(folder, series.fields) for folder, series in zip(folders, pool, strict=True)])
    return list(map(_in_view_of_slices, pool, guesses))


def _in_view_of_slices(series: Series, guess: Guess) -> Guess:
    if guess.sequence is None or series.damaged:
        return guess
    if series.not_a_volume:
        return Guess(None, series.not_a_volume)
    return Guess(None, "a thin slab") if guess.is_second_choice and series.depth_mm < _SLAB_MM else guess


def _best(candidates: Sequence[tuple[Series, Guess]]) -> list[tuple[Series, Guess]]:
    """Slabs and second choices stand back; any others are equally good."""
    ranks = [
        (bool(series.not_a_volume) or series.depth_mm < _SLAB_MM, guess.is_second_choice)
        for series, guess in candidates
    ]
    return [candidate for candidate, rank in zip(candidates, ranks, strict=True) if rank == min(ranks)]


def _refuse_two_patients(chosen: Sequence[Series]) -> None:
    patients = {series.patient: series for series in chosen if series.patient}
    if len(patients) > 1:
        first, second, *_ = patients.values()
        raise InputError(
            f"The {first} in {first.files[0].parent} and the {second} in {second.files[0].parent} are of two "
            "patients. Give one patient's scans."
        )


def _refuse_two_studies(place: Path, candidates: Sequence[Series], found: Sequence[Series], visits: Visits) -> None:
    _refuse_two_patients(candidates)
    studies = {visits[series.files[0]]: series for series in candidates}
    if len(studies) > 1:
        options = "".join(
            f"\n  {series.date or 'undated'}: {_option(None, series, found)}" for series in studies.values()
        )
        raise InputError(
            f"{place} holds more than one study. Give one study's folder, or choose any of its series with --t1, "
            f"--t1c, --t2 or --flair. They include:{options}"
        )


def _refuse_two_candidates(place: Path, best: Mapping[MriSequence, Sequence[Series]], found: Sequence[Series]) -> None:
    several = {sequence: candidates for sequence, candidates in best.items() if len(candidates) > 1}
    if several:
        names = " and more than one ".join(sequence.display_name for sequence in several)
        options = (_option(sequence, series, found) for sequence in several for series in several[sequence])
        hint = " If a T1 was taken after contrast, give it as --t1c." if MriSequence.T1 in several else ""
        raise InputError(
            f"{place} has more than one {names}.{hint} Add one of each of these; thinner slices are better:\n  "
            + "\n  ".join(options)
        )


def _option(sequence: MriSequence | None, series: Series, found: Sequence[Series]) -> str:
    """How to choose a series: by its number if no other has it, and otherwise by a file."""
    has_own_number = series.number is not None and [other.number for other in found].count(series.number) == 1
    value = series.number if has_own_number else series.files[0]
    return f"{f'--{sequence} ' if sequence else ''}{value}  for {series}, {series.not_a_volume or series.layout}"
